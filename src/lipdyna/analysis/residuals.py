"""Ask why a model errs, by trying to predict its errors.

What the present state and action predict, the model has failed to learn. What only earlier steps
predict, the observation does not show. The rest is noise, or too intricate for this probe.
"""

from typing import NamedTuple

import numpy as np

from lipdyna.analysis.prediction import steps_left
from lipdyna.core.scaling import Standardiser, outcome_of
from lipdyna.core.transitions import Batch

HISTORY = 2
MIN_ROWS = 100
FOLDS = 4
# Neighbouring rows are alike, so folds are made of blocks.
BLOCKS = 16
RANDOM_FEATURES = 128
MAX_LINEAR_FEATURES = 256
RIDGES = (1e-6, 1e-4, 1e-2, 1, 1e4)


class Explained(NamedTuple):
    """Per outcome, the mean squared error before and after a correction that was fitted on other rows."""

    before: np.ndarray
    after: np.ndarray


def by_present(real: Batch, errors: np.ndarray, rng: np.random.Generator) -> Explained | None:
    if len(errors) < MIN_ROWS:
        return None
    return Explained(np.mean(errors**2, axis=0), _unexplained(_present(real, rng), errors))


def by_history(
    real: Batch, ends: np.ndarray, errors: np.ndarray, rng: np.random.Generator
) -> Explained | None:
    """What earlier steps explain beyond the present."""
    now = np.flatnonzero(steps_left(ends) > HISTORY) + HISTORY
    if len(now) < MIN_ROWS:
        return None
    present, step = _present(real, rng)[now], np.hstack([outcome_of(real), real.action, errors])
    past = _linear(np.hstack([step[now - lag] for lag in range(1, HISTORY + 1)]), rng)
    # Nothing is hidden either if the present predicts the outcome itself, with no help from the model.
    both = np.hstack([errors, outcome_of(real)])[now]
    before = _unexplained(present, both).reshape(2, -1).min(axis=0)
    # Alone as well: the many features of the present can drown a few telling ones of the past.
    after = [_unexplained(features, errors[now]) for features in (past, np.hstack([present, past]))]
    return Explained(before, np.min([before, *after], axis=0))


def _present(real: Batch, rng: np.random.Generator) -> np.ndarray:
    inputs = _linear(np.hstack([real.obs, real.action]), rng)
    mixed = inputs @ _mixing(inputs.shape[1], RANDOM_FEATURES, rng) + rng.standard_normal(RANDOM_FEATURES)
    return np.hstack([inputs, np.tanh(mixed)])


def _linear(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    standard, width = Standardiser.fit(columns)(columns.astype(np.float64)), columns.shape[1]
    return standard if width <= MAX_LINEAR_FEATURES else standard @ _mixing(width, MAX_LINEAR_FEATURES, rng)


def _mixing(inputs: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((inputs, outputs)) / np.sqrt(inputs)


def _unexplained(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The cross-validated mean squared error of ridge regression, at each target's best ridge."""
    rows = len(features)
    features, fold = np.column_stack([features, np.ones(rows)]), np.arange(rows) * BLOCKS // rows % FOLDS
    losses = np.zeros((len(RIDGES), targets.shape[1]))
    for held in (fold == index for index in range(FOLDS)):
        known = features[~held]
        variances, axes = np.linalg.eigh(known.T @ known / len(known))
        moments, rotated = axes.T @ (known.T @ targets[~held]) / len(known), features[held] @ axes
        for loss, ridge in zip(losses, RIDGES, strict=True):
            loss += np.square(rotated @ (moments / (variances + ridge)[:, None]) - targets[held]).sum(axis=0)
    return losses.min(axis=0) / rows
