"""Soft actor-critic, on real transitions or, as in MBPO, mostly on imagined ones."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from lipdyna.core.mlp import Layers
from lipdyna.core.ring import Ring
from lipdyna.core.scaling import Scales
from lipdyna.core.streams import draw_key
from lipdyna.core.transitions import Batch, pack, packed_width, unpack
from lipdyna.core.types import Array
from lipdyna.dynamics.world import World
from lipdyna.learners.actor_critic import ActorCritic, Networks
from lipdyna.learners.base import LearnerState, Lesson, Report, roll_out, scan_updates

ROLLOUTS_PER_CALL = 1000


@dataclass(frozen=True)
class HorizonSchedule:
    """A rollout length that grows linearly between two steps."""

    first: int = 1
    last: int = 1
    start_step: int = 0
    end_step: int = 1

    def at(self, step: int) -> int:
        return int(np.interp(step, (self.start_step, self.end_step), (self.first, self.last)))


@dataclass(frozen=True)
class Imagination:
    world: World
    rows_per_refit: int
    rounds_kept: int
    real_fraction: float
    horizon: HorizonSchedule


@dataclass(frozen=True)
class Sac:
    actor_critic: ActorCritic
    batch_size: int
    imagination: Imagination | None = None

    def init(self, rng: np.random.Generator) -> LearnerState:
        core, plan = self.actor_critic, self.imagination
        width = packed_width(core.obs_size, core.action_size)
        imagined = Ring.empty(plan.rows_per_refit * plan.rounds_kept, width) if plan else None
        return LearnerState(core.init(rng), imagined, np.zeros((), np.float32))

    def after_refit(self, state: LearnerState, lesson: Lesson) -> LearnerState:
        if self.imagination is None:
            return state
        wanted, horizon = self.imagination.rows_per_refit, self.imagination.horizon.at(lesson.rows)
        while wanted > 0:
            starts = min(ROLLOUTS_PER_CALL, self.imagination.rows_per_refit)
            state, kept = roll_out(
                self.actor_critic, self.imagination.world, pack, state, lesson, starts, horizon
            )
            wanted -= kept
        return state

    def improve(self, state: LearnerState, lesson: Lesson, updates: int) -> tuple[LearnerState, Report]:
        real_rows = round(self.batch_size * (self.imagination.real_fraction if self.imagination else 1))
        model_error = lesson.world.error[1:] if lesson.world else np.zeros(self.actor_critic.obs_size, "f")
        real, key = lesson.draw(updates, real_rows), draw_key(lesson.rng)
        networks, report = self._improve(
            state.networks, state.imagined, lesson.scales, model_error, real, key
        )
        return state._replace(networks=networks), report

    def update(
        self, networks: Networks, scales: Scales, model_error: Array, batch: Batch, noise: Array, key: Array
    ) -> tuple[Networks, Report]:
        core = self.actor_critic
        target = self.soft_target(networks, scales, batch, noise[0])
        networks, critics = core.step_critics(
            networks, scales, batch.obs, batch.action, target, model_error, key
        )
        networks = core.step_targets(networks)
        gradients, entropy = jax.grad(self.actor_loss, has_aux=True)(
            networks.actor.params, networks, scales, batch.obs, noise[1]
        )
        networks = core.step_temperature(core.step_actor(networks, gradients), entropy)
        return networks, Report(critics, entropy)

    def soft_target(self, networks: Networks, scales: Scales, batch: Batch, noise: Array) -> Array:
        """`r + discount * (1 - terminated) * (min Q_target(s', a') - temperature * log pi(a' | s'))`."""
        core = self.actor_critic
        action, log_density = core.sample(networks.actor.params, scales, batch.next_obs, noise)
        value = core.values(networks.target_critics, scales, batch.next_obs, action).min(axis=0)
        soft_value = value - networks.temperature * log_density
        return batch.reward / scales.reward_unit + core.discount * (1 - batch.terminated) * soft_value

    def actor_loss(
        self, actor: Layers, networks: Networks, scales: Scales, obs: Array, noise: Array
    ) -> tuple[Array, Array]:
        """`mean(temperature * log pi(a | s) - min Q(s, a))`, and the entropy."""
        action, log_density = self.actor_critic.sample(actor, scales, obs, noise)
        value = self.actor_critic.values(networks.critics.params, scales, obs, action).min(axis=0)
        return jnp.mean(networks.temperature * log_density - value), -log_density.mean()

    @partial(jax.jit, static_argnums=0, donate_argnums=1)
    def _improve(
        self,
        networks: Networks,
        imagined: Ring | None,
        scales: Scales,
        model_error: Array,
        real: Batch,
        key: Array,
    ) -> tuple[Networks, Report]:
        core, (updates, real_rows) = self.actor_critic, real.reward.shape
        row_key, noise_key, penalty_key = jax.random.split(key, 3)
        batches = real
        if imagined is not None:
            rows = imagined.sample(row_key, (updates, self.batch_size - real_rows))
            batches = unpack(jnp.concatenate([pack(real), rows], axis=1), core.obs_size)
        noise = jax.random.normal(noise_key, (updates, 2, self.batch_size, core.action_size))
        inputs = (batches, noise, jax.random.split(penalty_key, updates))
        return scan_updates(
            lambda networks, row: self.update(networks, scales, model_error, *row), networks, inputs
        )
