"""Estimates from few seeds, after Agarwal et al., "Deep RL at the Edge of the Statistical Precipice" (2021).

A stratum is one task's scores. The bootstrap draws seeds within each stratum, and never draws tasks.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
PERCENTILES = (2.5, 97.5)


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN where one seed leaves nothing to resample."""

    value: float
    low: float
    high: float


def interquartile_mean(scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean of the middle half along the last axis. A score that straddles a quartile counts in part."""
    order = np.argsort(scores)
    shares = np.ones(scores.shape[-1]) if weights is None else weights[order]
    return (np.take_along_axis(scores, order, -1) * _middle_half(shares)).sum(-1)


def stratified_iqm(strata: Sequence[np.ndarray]) -> Estimate:
    """Each task weighs the same, however many seeds it has."""
    rng = np.random.default_rng(0)
    weights = np.concatenate([np.full(len(scores), 1 / len(scores)) for scores in strata])
    drawn = [rng.choice(np.sort(scores), (RESAMPLES, len(scores))) for scores in strata]
    value = interquartile_mean(np.concatenate(strata), weights)
    return _estimate(value, interquartile_mean(np.concatenate(drawn, -1), weights), strata)


def iqm_band(curves: np.ndarray) -> np.ndarray:
    """The interquartile mean and its interval, as three rows, of an array of [points, seeds]."""
    # With einsum, as the threads of a matrix product cost more than they save at this size.
    drawn = np.einsum("ps,sr->pr", np.sort(curves), _resampled_weights(curves.shape[1]))
    return np.vstack([interquartile_mean(curves), np.percentile(drawn, PERCENTILES, axis=1)])


def probability_of_improvement(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> Estimate:
    """How often one of our runs beats one of theirs, with a tie as half, averaged over the tasks."""
    rng = np.random.default_rng(0)
    values, drawn = [], []
    for x, y in zip(ours, theirs, strict=True):
        wins = (np.sign(np.sort(x)[:, None] - np.sort(y)) + 1) / 2
        rows, columns = (rng.multinomial(n, np.full(n, 1 / n), RESAMPLES) / n for n in wins.shape)
        values.append(wins.mean())
        drawn.append(np.einsum("rx,xy,ry->r", rows, wins, columns))
    return _estimate(np.mean(values), np.mean(drawn, 0), [*ours, *theirs])


@lru_cache(maxsize=32)
def _resampled_weights(seeds: int) -> np.ndarray:
    """Of each rank in each resample's interquartile mean. They are the same for every point of a curve."""
    ranks = np.sort(np.random.default_rng(0).integers(seeds, size=(RESAMPLES, seeds)))
    weights = np.zeros((seeds, RESAMPLES))
    np.add.at(weights, (ranks, np.arange(RESAMPLES)[:, None]), _middle_half(np.ones(seeds)))
    return weights


def _middle_half(shares: np.ndarray) -> np.ndarray:
    """The weight in the interquartile mean of each of some scores in rising order."""
    ends = np.cumsum(shares, -1) / shares.sum(-1, keepdims=True)
    return 2 * np.diff(np.clip(ends, 0.25, 0.75), prepend=0.25)


def _estimate(value: np.ndarray | np.floating, drawn: np.ndarray, strata: Sequence[np.ndarray]) -> Estimate:
    low, high = np.percentile(drawn, PERCENTILES) if min(map(len, strata)) > 1 else (np.nan, np.nan)
    return Estimate(float(value), float(low), float(high))
