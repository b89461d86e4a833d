"""What the loop needs from a learner."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import jax
import numpy as np

from lipdyna.core.errors import DivergenceError
from lipdyna.core.mlp import Layers
from lipdyna.core.replay import Replay
from lipdyna.core.ring import Ring
from lipdyna.core.scaling import Scales
from lipdyna.core.streams import draw_key
from lipdyna.core.transitions import Batch
from lipdyna.core.types import Array, Tree
from lipdyna.dynamics.rollouts import Tally, imagine
from lipdyna.dynamics.world import World, WorldState
from lipdyna.learners.actor_critic import ActorCritic, CriticReport, Networks


class LearnerState(NamedTuple):
    networks: Networks
    imagined: Ring | None
    dropped_rows: Array  # imagined rows thrown away so far for holding NaN or absurd values


class Lesson(NamedTuple):
    """What one round of learning may use."""

    replay: Replay
    rows: int  # only this many rows of the replay
    scales: Scales
    world: WorldState | None
    rng: np.random.Generator

    def draw(self, *shape: int) -> Batch:
        """Real transitions, drawn uniformly."""
        return self.replay[self.rng.integers(self.rows, size=shape)]


class Report(NamedTuple):
    critics: CriticReport
    entropy: Array


class Learner(Protocol):
    @property
    def actor_critic(self) -> ActorCritic: ...

    def init(self, rng: np.random.Generator) -> LearnerState: ...

    def after_refit(self, state: LearnerState, lesson: Lesson) -> LearnerState:
        """Called whenever the scales and the model have changed."""

    def improve(self, state: LearnerState, lesson: Lesson, updates: int) -> tuple[LearnerState, Report]:
        """Do `updates` updates in one compiled call. It may reuse the memory of `state`."""


def scan_updates(
    update: Callable[[Networks, Tree], tuple[Networks, Report]], networks: Networks, inputs: Tree
) -> tuple[Networks, Report]:
    """One update per leading row of `inputs`, and the mean of their reports."""
    networks, reports = jax.lax.scan(update, networks, inputs)
    return networks, jax.tree.map(lambda values: values.mean(), reports)


def roll_out(
    core: ActorCritic,
    world: World,
    pack: Callable[[Batch], Array],
    state: LearnerState,
    lesson: Lesson,
    starts: int,
    horizon: int,
) -> tuple[LearnerState, int]:
    """Add on-policy model rollouts from real states to `state.imagined`, and count the rows added."""
    obs, key = lesson.draw(starts).obs, draw_key(lesson.rng)
    actor = state.networks.actor.params
    ring, tally = _roll_out(
        core, world, pack, state.imagined, actor, lesson.world, lesson.scales, obs, horizon, key
    )
    kept, dropped = map(int, tally)
    if not kept:
        raise DivergenceError("the model predicts only NaN or absurd values")
    return LearnerState(state.networks, ring, np.array(float(state.dropped_rows) + dropped, np.float32)), kept


@partial(jax.jit, static_argnums=(0, 1, 2), donate_argnums=3)
def _roll_out(
    core: ActorCritic,
    world: World,
    pack: Callable[[Batch], Array],
    ring: Ring,
    actor: Layers,
    state: WorldState,
    scales: Scales,
    *rollout: Array,
) -> tuple[Ring, Tally]:
    def policy(obs: Array, noise: Array) -> Array:
        return core.sample(actor, scales, obs, noise)[0]

    return imagine(world, state, scales, policy, pack, ring, *rollout)
