"""The least time that a training step's matrix products can take."""

import timeit

# Passes through a network: forward, to the inputs as well, and to the weights as well.
FORWARD, TO_INPUTS, TO_WEIGHTS = 1, 2, 3
CRITICS = 2


def seconds_per_multiply_add():
    """From a chain of 256 x 256 float32 products, which stay in the cache."""
    import jax

    size, chain = 256, 20
    multiply = jax.jit(
        lambda matrix: jax.lax.fori_loop(0, chain, lambda _, x: x @ matrix, matrix, unroll=True)
    )
    matrix = jax.numpy.eye(size)
    return min(timeit.repeat(lambda: multiply(matrix).block_until_ready(), number=1, repeat=30)) / (
        chain * size**3
    )


def multiply_adds_per_step(config, actions):
    """Fits that stop early are left out, so the floor of the paper's methods errs low."""
    from lipdyna.core.mlp import MLP
    from lipdyna.training.assembly import build_model_network

    def weights(network, inputs, outputs):
        return sum(rows * columns for rows, columns in network.shapes(inputs, outputs))

    columns, batch = config.columns, config.batch_size
    actor = weights(MLP((config.actor_width,) * config.depth), columns, 2 * actions)
    critics = CRITICS * weights(MLP((config.width,) * config.depth), columns + actions, 1)
    outcomes = (columns + 1) * (2 if config.model == "gaussian" else 1)
    model = weights(build_model_network(config), columns + actions, outcomes + 1)
    per_row = critics * (FORWARD + TO_INPUTS + TO_WEIGHTS)
    if config.learner == "value-gradient":
        per_row += config.horizon * model * TO_INPUTS + (config.horizon + 1) * actor * TO_WEIGHTS
        start_rows = config.start_horizon / 4 / (config.update_every * config.updates_per_step)
        per_row += start_rows * (actor + model) * FORWARD
        per_refit = config.model_steps * config.model_batch_size * config.members * model * TO_WEIGHTS
    else:
        per_row += actor * (FORWARD + TO_WEIGHTS)
        per_refit = 0 if config.model == "none" else config.imagined_rows * (actor + model)
    if config.regulariser == "adversarial":
        attacked_actor = CRITICS * actor * (config.adversarial_action == "policy")
        search = config.adversarial_steps * (critics + attacked_actor) * TO_INPUTS
        per_row += config.adversarial_fraction * (search + attacked_actor + critics * TO_WEIGHTS)
    return config.updates_per_step * batch * per_row + per_refit / config.refit_every
