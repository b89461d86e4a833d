"""Transitions as the user sees them, and as the networks do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from lipdyna.core.types import Array


@dataclass(frozen=True, eq=False)
class Transitions:
    """Real transitions in the user's units, one per row, with flat float64 observations and actions."""

    obs: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_obs: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray

    def __len__(self) -> int:
        return len(self.reward)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        parts = list(parts)
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def episode_ends(self) -> np.ndarray:
        """Whether each row is followed by a reset: it is flagged so, or the next row starts elsewhere."""
        ends = self.terminated | self.truncated
        ends[:-1] |= (self.next_obs[:-1] != self.obs[1:]).any(axis=1)
        return ends

    def episodes(self) -> Iterator[Self]:
        starts = np.flatnonzero(self.episode_ends()[:-1]) + 1
        return (self[start:stop] for start, stop in pairwise([0, *starts, len(self)]) if stop)


class EpisodeTally(NamedTuple):
    """The latest episode of a sequence of transitions."""

    steps: int = 0
    total_reward: float = 0.0
    over: bool = False
    last_obs: np.ndarray | None = None

    def extended(self, rows: Transitions) -> EpisodeTally:
        ends = rows.episode_ends()
        start = np.flatnonzero(ends[:-1]).max(initial=-1) + 1
        goes_on = not start and not self.over and np.array_equal(rows.obs[0], self.last_obs)  # type: ignore[arg-type]
        steps, total = (self.steps, self.total_reward) if goes_on else (0, 0.0)
        total = float(np.cumsum([total, *rows.reward[start:]])[-1])
        return EpisodeTally(steps + len(rows) - int(start), total, bool(ends[-1]), rows.next_obs[-1].copy())


class Batch(NamedTuple):
    """Float32 transitions for learning: observations less the run's origin, actions in [-1, 1].

    `terminated` is a probability, so that a learned termination fits in as well.
    """

    obs: Array
    action: Array
    reward: Array
    next_obs: Array
    terminated: Array


def packed_width(obs_size: int, action_size: int) -> int:
    return 2 * obs_size + action_size + 2


def pack(batch: Batch) -> Array:
    """One row per transition, so that sampling is a single gather."""
    columns = [batch.obs, batch.next_obs, batch.action, batch.reward[..., None], batch.terminated[..., None]]
    return batch.obs.__array_namespace__().concatenate(columns, axis=-1)


def unpack(rows: Array, obs_size: int) -> Batch:
    return Batch(
        obs=rows[..., :obs_size],
        next_obs=rows[..., obs_size : 2 * obs_size],
        action=rows[..., 2 * obs_size : -2],
        reward=rows[..., -2],
        terminated=rows[..., -1],
    )
