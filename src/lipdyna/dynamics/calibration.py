"""Measure a model on transitions it was not trained on, and scale its noise to match."""

from functools import partial

import jax
import numpy as np

from lipdyna.core.replay import Replay
from lipdyna.core.scaling import Scales
from lipdyna.dynamics.world import Misses, World, WorldState

CHUNK_ROWS = 256
# The running estimates remember about this many rows, however often they are updated.
MEMORY_ROWS = 700
# One surprise, such as a column that starts to move, must not set the noise for thousands of steps.
MAX_SURPRISE = 10.0
# A normal variable's deviation over its mean absolute value.
DEVIATION_PER_ABSOLUTE = float(np.sqrt(np.pi / 2))


def measure(world: World, state: WorldState, scales: Scales, replay: Replay, rows: np.ndarray) -> Misses:
    """Every member's misses, along a leading axis."""
    chunks = np.resize(rows, (-(-len(rows) // CHUNK_ROWS), CHUNK_ROWS))
    parts = [_measure_chunk(world, state.members, scales, replay[chunk]) for chunk in chunks]
    return jax.tree.map(lambda *arrays: np.concatenate(arrays, axis=1)[:, : len(rows)], *parts)


def calibrate(
    world: World, state: WorldState, scales: Scales, replay: Replay, unseen: np.ndarray, scale_noise: bool
) -> WorldState:
    """Update the running error, and with `scale_noise` the factor on the model's noise."""
    error, spread, _ = (
        part[np.asarray(state.elites)] for part in measure(world, state, scales, replay, unseen)
    )
    size = _deviation(error) * np.asarray(scales.outcome.deviation)
    state = state._replace(error=_blend(state.error, size, len(unseen)))
    if not scale_noise:
        return state
    surprise = np.divide(np.abs(error), spread, out=np.zeros_like(error), where=spread > 0)
    factor = _deviation(np.minimum(surprise, MAX_SURPRISE))
    return state._replace(noise_scale=_blend(state.noise_scale, factor, len(unseen)))


@partial(jax.jit, static_argnums=0)
def _measure_chunk(world: World, members: tuple, scales: Scales, batch: tuple) -> Misses:
    return jax.vmap(world.misses, (0, None, None))(members, scales, batch)  # type: ignore[arg-type]


def _deviation(values: np.ndarray) -> np.ndarray:
    return np.abs(values).mean(axis=(0, 1)) * DEVIATION_PER_ABSOLUTE


def _blend(old: np.ndarray, new: np.ndarray, rows: int) -> np.ndarray:
    return (new + (np.asarray(old) - new) * np.exp(-rows / MEMORY_ROWS)).astype(np.float32)
