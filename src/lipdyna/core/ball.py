"""Search a box around each point for the largest value of a function."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from lipdyna.core.types import Array


def maximise_in_ball(
    objective: Callable[[Array], Array], centre: Array, radius: Array, key: Array, steps: int = 1
) -> Array:
    """FGSM (one step) or PGD in the infinity norm, from a uniform random start.

    `objective` gives one value per row, and `radius` may differ by column. The result is a constant
    to any outer gradient.
    """
    # One step goes as far as FGSM can; several together can cross the ball and come back a little.
    stride = min(2.0, 2.5 / steps)
    gradient = jax.grad(lambda point: objective(point).sum())

    def ascend(_: Array, offset: Array) -> Array:
        direction = jnp.sign(jax.lax.stop_gradient(gradient(centre + radius * offset)))
        return jnp.clip(offset + stride * direction, -1, 1)

    start = jax.random.uniform(key, centre.shape, minval=-1, maxval=1)
    offset = jax.lax.fori_loop(0, steps, ascend, start, unroll=steps == 1)
    return jax.lax.stop_gradient(centre + radius * offset)
