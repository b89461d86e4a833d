"""Facts about the MuJoCo benchmark tasks, with the paper's settings for each (its Table 2)."""

from collections.abc import Callable
from dataclasses import dataclass

from lipdyna.core.types import Array


@dataclass(frozen=True)
class Task:
    terminated: Callable[[Array], Array]
    entropy_target: float
    adversarial_weight: float
    spectral_limit: float
    columns: int | None = None
    model_width: int = 200
    warmup_steps: int = 5000
    # MBPO's rollout schedule: last horizon, step at which growth starts, step at which it ends.
    horizon_schedule: tuple[int, int, int] = (1, 0, 1)


def _between(low: float, x: Array, high: float) -> Array:
    return (low < x) & (x < high)


def _hopper_terminated(obs: Array) -> Array:
    return ~((obs[..., 0] > 0.7) & (abs(obs[..., 1]) < 0.2) & (abs(obs[..., 1:]) < 100).all(axis=-1))


def _walker_terminated(obs: Array) -> Array:
    return ~(_between(0.8, obs[..., 0], 2) & (abs(obs[..., 1]) < 1))


def _cheetah_terminated(obs: Array) -> Array:
    return obs.__array_namespace__().zeros(obs.shape[:-1], bool)


def _ant_terminated(obs: Array) -> Array:
    return ~(_finite(obs) & (obs[..., 0] >= 0.2) & (obs[..., 0] <= 1))


def _humanoid_terminated(obs: Array) -> Array:
    return ~_between(1, obs[..., 0], 2)


def _pendulum_terminated(obs: Array) -> Array:
    return ~(_finite(obs) & (abs(obs[..., 1]) <= 0.2))


def _finite(obs: Array) -> Array:
    return obs.__array_namespace__().isfinite(obs).all(axis=-1)


_BY_NAME = {
    "Hopper": Task(_hopper_terminated, -1, 0.01, 20, horizon_schedule=(15, 20_000, 150_000)),
    "Walker2d": Task(_walker_terminated, -3, 0.1, 20),
    "HalfCheetah": Task(_cheetah_terminated, -3, 0.1, 25),
    "Ant": Task(_ant_terminated, -4, 0.1, 25, 27, 400, horizon_schedule=(25, 20_000, 100_000)),
    "Humanoid": Task(_humanoid_terminated, -2, 1.0, 30, 45, 400, horizon_schedule=(25, 20_000, 300_000)),
    "InvertedPendulum": Task(_pendulum_terminated, -0.05, 0.01, 20, warmup_steps=500),
}
TASKS = {f"{name}-v{version}": task for name, task in _BY_NAME.items() for version in (4, 5)}
