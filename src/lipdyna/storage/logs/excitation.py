"""Tell whether logged actions follow from the observation.

If they do, no state was met with two different actions, and a model cannot tell what an action does.
"""

import numpy as np

from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface

MIN_ROWS = 50
SAMPLE_ROWS = 4000
QUERIES = 200
MAX_LOCAL_COLUMNS = 32
# Actions follow from the observation if four in five can be guessed to this share of their deviation.
GUESSED_SHARE = 0.8
GUESSED_WITHIN = 0.05


def determined_actions(rows: Transitions, interface: Interface) -> list[str]:
    """The action columns that one half of the log predicts in the other half."""
    if len(rows) < MIN_ROWS:
        return []
    sample = rows[:: len(rows) // SAMPLE_ROWS + 1]
    deviation = sample.obs.std(axis=0)
    obs = (sample.obs - sample.obs.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    # Long stretches, since a held action is easy to guess from the step before.
    unseen = np.arange(len(obs)) * 4 // len(obs) % 2 == 1
    queries = np.flatnonzero(unseen)[:: unseen.sum() // QUERIES + 1]
    known_obs, known_action, action = obs[~unseen], sample.action[~unseen], sample.action[queries]
    low, high = sample.action.min(axis=0), sample.action.max(axis=0)
    unsaturated = ((known_action > low) & (known_action < high) | (low == high)).all(axis=1)
    guesses = [_linear(known_obs[unsaturated], known_action[unsaturated], obs[queries])]
    if obs.shape[1] <= MAX_LOCAL_COLUMNS:
        guesses.append(np.array([_local(known_obs, known_action, query) for query in obs[queries]]))
    errors = [np.quantile(abs(guess.clip(low, high) - action), GUESSED_SHARE, axis=0) for guess in guesses]
    determined = np.min(errors, axis=0) <= GUESSED_WITHIN * sample.action.std(axis=0)
    free = interface.bounds[0] < interface.bounds[1]
    return [name for name, flagged in zip(interface.action.names, determined & free, strict=True) if flagged]


def _local(obs: np.ndarray, action: np.ndarray, query: np.ndarray) -> np.ndarray:
    nearest = np.argsort(np.square(obs - query).sum(axis=1))[: 3 * (obs.shape[1] + 1)]
    return _linear(obs[nearest], action[nearest], query[None])[0]


def _linear(obs: np.ndarray, action: np.ndarray, queries: np.ndarray) -> np.ndarray:
    weights = np.linalg.lstsq(np.column_stack([obs, np.ones(len(obs))]), action, rcond=1e-6)[0]
    return queries @ weights[:-1] + weights[-1]
