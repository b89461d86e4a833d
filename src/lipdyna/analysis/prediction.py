"""How well a model predicts real transitions: their next states, their spread and their ends."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

from lipdyna.core.scaling import Scales, outcome_of
from lipdyna.core.transitions import Batch
from lipdyna.core.types import Array
from lipdyna.dynamics.world import World, WorldState

CHUNK_ROWS = 512
HORIZONS = (1, 2, 5, 10, 20)
MIN_STARTS = 10
NORMAL_95 = 1.96


@dataclass(frozen=True)
class Predictor:
    """A fitted model, on the host. An outcome is the reward, then the change of each column."""

    world: World
    state: WorldState
    scales: Scales

    def __call__(self, obs: np.ndarray, action: np.ndarray, noise: float = 0.0) -> Batch:
        """With no `noise`, the central prediction."""
        chunks = np.resize(np.arange(len(obs)), (-(-len(obs) // CHUNK_ROWS), CHUNK_ROWS))
        shift = np.full((CHUNK_ROWS, self.world.outcomes), noise, np.float32)
        parts = [
            _step(self.world, self.state, self.scales, obs[rows], action[rows], shift) for rows in chunks
        ]
        return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(obs)], *parts)

    def errors(self, real: Batch) -> np.ndarray:
        return outcome_of(self(real.obs, real.action)).astype(np.float64) - outcome_of(real)

    def noise(self, real: Batch) -> np.ndarray:
        """The deviation that rollouts get. Clipping can cut one side short, so the wider side counts."""
        low, centre, high = (outcome_of(self(real.obs, real.action, noise)) for noise in (-1, 0, 1))
        return np.maximum(np.abs(centre - low), np.abs(high - centre))


def steps_left(ends: np.ndarray) -> np.ndarray:
    """How many rows, from each on, belong to its episode."""
    rows, last = np.arange(len(ends)), np.append(np.flatnonzero(ends), len(ends) - 1)
    return last[np.searchsorted(last, rows)] - rows + 1


def open_loop_errors(
    predictor: Predictor, real: Batch, ends: np.ndarray, names: list[str]
) -> list[dict[str, Any]]:
    """The root mean square error after k steps with the real actions, beside that of "nothing changes"."""
    left, starts, obs = steps_left(ends), np.arange(len(ends)), real.obs
    rows = []
    for steps in range(1, max(HORIZONS) + 1):
        going = left[starts] >= steps
        if going.sum() < (MIN_STARTS if steps > 1 else 1):
            break
        starts, now = starts[going], starts[going] + steps - 1
        obs = predictor(obs[going], real.action[now]).next_obs
        if steps in HORIZONS:
            errors = (root_mean_square(guess - real.next_obs[now]) for guess in (obs, real.obs[starts]))
            rows += [
                {"name": name, "steps": steps, "model": model, "unchanged": unchanged}
                | {"ratio": model / unchanged if unchanged else None}
                for name, model, unchanged in zip(names, *errors, strict=True)
            ]
    return rows


def calibration(errors: np.ndarray, noise: np.ndarray, names: list[str]) -> list[dict[str, Any]]:
    """Per outcome that has noise. For a calibrated Gaussian, `surprise` is 1 and `coverage` 0.95."""
    rows = []
    for name, error, deviation in zip(names, errors.T, noise.T, strict=True):
        if (noisy := deviation > 0).any():
            size = np.abs(error[noisy]) / deviation[noisy]
            rows.append(
                {"name": name, "surprise": root_mean_square(size), "coverage": np.mean(size <= NORMAL_95)}
            )
    return rows


def termination_scores(probability: np.ndarray, terminated: np.ndarray) -> dict[str, Any]:
    predicted, real = probability > 0.5, terminated > 0
    hits, alarms, terminals = (int(flags.sum()) for flags in (predicted & real, predicted, real))
    return {
        "terminals": terminals,
        "predicted": alarms,
        "precision": hits / alarms if alarms else None,
        "recall": hits / terminals if terminals else None,
    }


def root_mean_square(values: np.ndarray) -> Any:
    return np.sqrt(np.square(values, dtype=np.float64).mean(axis=0))


@partial(jax.jit, static_argnums=0)
def _step(world: World, state: WorldState, scales: Scales, obs: Array, action: Array, noise: Array) -> Batch:
    return world.step(state, scales, obs, action, noise)
