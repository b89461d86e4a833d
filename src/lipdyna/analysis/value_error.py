"""How much a model's error changes the value of the predicted state."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from lipdyna.core.scaling import Scales
from lipdyna.core.transitions import Batch
from lipdyna.core.types import Array
from lipdyna.dynamics.world import World, WorldState

MIN_SAMPLES = 4


class ModelErrors(NamedTuple):
    """One value per transition. Each is a square, so its mean is the metric of the same name."""

    value_aware_error: Array
    value_aware_bound: Array
    model_error: Array


def sample_next_obs(world: World, state: WorldState, scales: Scales, batch: Batch, key: Array) -> Array:
    """Successors of shape (rows, samples, columns), the same number from every elite.

    Each noise vector is also used negated, so a few samples give the exact mean of a linear function.
    """
    rows, pairs = len(batch.obs), world.elites * -(-MIN_SAMPLES // (2 * world.elites))
    noise = jax.random.normal(key, (rows, pairs, world.outcomes))
    noise = jnp.concatenate([noise, -noise], axis=1).reshape(-1, world.outcomes)
    obs, action = (jnp.repeat(array, 2 * pairs, axis=0) for array in (batch.obs, batch.action))
    return world.step(state, scales, obs, action, noise).next_obs.reshape(rows, 2 * pairs, -1)


def model_errors(
    value: Callable[[Array], Array], predicted: Array, real: Array, discount: float, gain: Array
) -> ModelErrors:
    """Compare `predicted` states (rows, samples, columns) with the `real` ones (rows, columns).

    The plain error is the squared distance of the mean prediction, after multiplying each column by `gain`.
    """
    states = jnp.concatenate([real[:, None], predicted], axis=1)
    values = value(states.reshape(-1, real.shape[1])).reshape(len(real), -1)
    change = discount * (values[:, 1:] - values[:, :1])
    distance = (predicted.mean(axis=1) - real) * gain
    return ModelErrors(change.mean(axis=1) ** 2, (change**2).mean(axis=1), (distance**2).sum(axis=1))
