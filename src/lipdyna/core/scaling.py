"""Statistics of the real data that free the networks from the user's units."""

from typing import NamedTuple, Self

import numpy as np

from lipdyna.core.transitions import Batch
from lipdyna.core.types import Array

# A column that was nearly constant can jump by any number of deviations.
MAX_DEVIATIONS = 10.0
# A steady scaling trails the data by at most this factor in deviation, and this many deviations in mean.
MAX_LAG = 4.0
RANGE_MARGIN = 0.1


class Standardiser(NamedTuple):
    """Maps x to `(x - mean) * gain`, clipped to `limit`. A constant column has gain 0."""

    mean: Array
    deviation: Array
    gain: Array
    limit: Array

    @classmethod
    def fit(cls, rows: np.ndarray, limit: float = MAX_DEVIATIONS) -> Self:
        deviation = rows.std(axis=0, dtype=np.float64)
        moves = (rows != rows[0]).any(axis=0) & (deviation > np.finfo(np.float32).tiny)
        return cls.of(rows.mean(axis=0, dtype=np.float64), deviation * moves, limit)

    @classmethod
    def of(cls, mean: Array, deviation: Array, limit: Array) -> Self:
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
        return cls(*(np.asarray(value, np.float32) for value in (mean, deviation, gain, limit)))

    @classmethod
    def shift(cls, mean: np.ndarray) -> Self:
        return cls.of(mean, np.ones(len(mean)), np.inf)

    def __call__(self, x: Array) -> Array:
        return ((x - self.mean) * self.gain).clip(-self.limit, self.limit)

    def following(self, earlier: Self, growth: float) -> Self:
        """The scaling nearest to this one whose deviation is at most `growth` times the earlier one.

        A network trained under one scaling fails under another. One roll of an angle can raise its deviation
        fourfold, and that must not reach the policy at once. The mean is held back likewise.
        """
        mean, deviation = (
            np.where(earlier.gain > 0, *pair) for pair in zip(earlier[:2], self[:2], strict=True)
        )
        deviation = np.clip(growth * deviation, self.deviation / MAX_LAG, self.deviation)
        lag = (mean - self.mean) / np.where(deviation > 0, deviation, 1)
        mean = self.mean + np.sign(lag) * np.clip(np.abs(lag) - (growth - 1), 0, MAX_LAG) * deviation
        return self.of(mean, deviation, self.limit)

    def invert(self, standardised: Array) -> Array:
        return standardised * self.deviation + self.mean


class Scales(NamedTuple):
    origin: Array  # add it to a batch's observations to get the user's values
    obs: Standardiser  # the model's view of an observation
    inputs: Standardiser  # the actor's and critics' view
    outcome: Standardiser  # the model's targets
    reward_unit: Array  # values and the temperature are measured in this much reward
    obs_range: Array  # lowest and highest value seen, shape (2, columns)
    reward_range: Array

    @classmethod
    def fit(cls, data: Batch, origin: np.ndarray, standardise: bool, scale_targets: bool = False) -> Self:
        """With neither switch only the model's inputs are scaled, as in MBPO."""
        visited = np.concatenate([data.obs, data.next_obs])
        obs, outcomes = Standardiser.fit(visited), outcome_of(data)
        reward_size = np.sqrt(np.square(data.reward, dtype=np.float64).mean())
        return cls(
            origin=origin.astype(np.float32),
            obs=obs,
            inputs=obs if standardise else Standardiser.shift(-origin),
            outcome=(
                Standardiser.fit(outcomes, np.inf)
                if standardise or scale_targets
                else Standardiser.shift(np.zeros(outcomes.shape[1]))
            ),
            reward_unit=np.asarray(reward_size if standardise and reward_size else 1, np.float32),
            obs_range=np.stack([visited.min(axis=0), visited.max(axis=0)]),
            reward_range=np.stack([data.reward.min(), data.reward.max()]),
        )

    def following(self, earlier: Self, growth: float) -> Self:
        return self._replace(
            obs=self.obs.following(earlier.obs, growth), inputs=self.inputs.following(earlier.inputs, growth)
        )

    def widened(self, earlier: Self) -> Self:
        """With ranges that also cover the earlier ones, whose extremes a sample of the data may miss."""

        def union(first: Array, second: Array) -> Array:
            return np.stack([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])

        return self._replace(
            obs_range=union(self.obs_range, earlier.obs_range),
            reward_range=union(self.reward_range, earlier.reward_range),
        )


def outcome_of(batch: Batch) -> Array:
    """What a model predicts: the reward, then the change of each column."""
    xp = batch.obs.__array_namespace__()
    return xp.concatenate([batch.reward[..., None], batch.next_obs - batch.obs], axis=-1)


def clip_near(x: Array, seen_range: Array) -> Array:
    """Keep x within a small margin of the range seen."""
    low, high = seen_range
    margin = RANGE_MARGIN * (high - low)
    return x.clip(low - margin, high + margin)
