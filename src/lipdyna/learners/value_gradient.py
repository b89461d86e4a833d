"""The default learner: the actor ascends a short differentiable rollout through the model.

The two kinds of rollout, a longer one for start states and a short one for gradients, follow DHMBPO
(Kubo et al., TMLR 2025).
"""

from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lipdyna.core.mlp import Layers
from lipdyna.core.ring import Ring
from lipdyna.core.scaling import Scales
from lipdyna.core.streams import draw_key
from lipdyna.core.types import Array
from lipdyna.dynamics.rollouts import usable
from lipdyna.dynamics.world import World, WorldState
from lipdyna.learners.actor_critic import ActorCritic, Networks
from lipdyna.learners.base import LearnerState, Lesson, Report, roll_out, scan_updates

# Start states come from about this many of the latest batches of rollouts.
START_BATCHES_KEPT = 10
_start_state = attrgetter("obs")


class Rollout(NamedTuple):
    first_action: Array
    target: Array
    entropy: Array


@dataclass(frozen=True)
class ValueGradient:
    actor_critic: ActorCritic
    world: World
    batch_size: int
    horizon: int
    start_horizon: int

    def init(self, rng: np.random.Generator) -> LearnerState:
        starts = Ring.empty(START_BATCHES_KEPT * self.batch_size * self.start_horizon, self.world.obs_size)
        return LearnerState(self.actor_critic.init(rng), starts, np.zeros((), np.float32))

    def after_refit(self, state: LearnerState, lesson: Lesson) -> LearnerState:
        return state

    def improve(self, state: LearnerState, lesson: Lesson, updates: int) -> tuple[LearnerState, Report]:
        rollouts = max(1, self.batch_size // 4)
        state, _ = roll_out(
            self.actor_critic, self.world, _start_state, state, lesson, rollouts, self.start_horizon
        )
        keys = draw_key(lesson.rng)
        networks, report = self._improve(
            updates, state.networks, state.imagined, lesson.world, lesson.scales, keys
        )
        return state._replace(networks=networks), report

    def update(
        self, networks: Networks, world: WorldState, scales: Scales, obs: Array, noise: Array, key: Array
    ) -> tuple[Networks, Report]:
        core = self.actor_critic
        elite_key, penalty_key = jax.random.split(key)
        gradients, rollout = jax.grad(self.actor_loss, has_aux=True)(
            networks.actor.params, networks, world, scales, obs, noise, elite_key
        )
        networks, critics = core.step_critics(
            networks, scales, obs, rollout.first_action, rollout.target, world.error[1:], penalty_key
        )
        networks = core.step_targets(networks)
        networks = core.step_temperature(core.step_actor(networks, gradients), rollout.entropy)
        return networks, Report(critics, rollout.entropy)

    def actor_loss(
        self,
        actor: Layers,
        networks: Networks,
        world: WorldState,
        scales: Scales,
        obs: Array,
        noise: Array,
        key: Array,
    ) -> tuple[Array, Rollout]:
        """Minus the soft return of `horizon` model steps, ended with the critics' value."""
        core = self.actor_critic
        action_noise, model_noise = jnp.split(noise, [core.action_size], axis=-1)
        action, first_log_density = core.sample(actor, scales, obs, action_noise[0])
        first_action, total, weight = action, jnp.zeros(len(obs)), jnp.ones(len(obs))
        for depth in range(self.horizon):
            shuffled = self.world.shuffle_elites(world, jax.random.fold_in(key, depth))
            step = self.world.step(shuffled, scales, obs, action, model_noise[depth])
            keep = usable(step, scales)
            total += weight * jnp.where(keep, step.reward, 0) / scales.reward_unit
            weight *= core.discount * jnp.where(keep, 1 - step.terminated, 0)
            obs = jnp.where(keep[:, None], step.next_obs, obs)
            action, log_density = core.sample(actor, scales, obs, action_noise[depth + 1])
            total -= weight * networks.temperature * log_density
        value = core.values(networks.critics.params, scales, obs, action).mean(axis=0)
        target = total + weight * core.values(networks.target_critics, scales, obs, action).min(axis=0)
        soft_return = total + weight * value - networks.temperature * first_log_density
        return -soft_return.mean(), Rollout(first_action, target, -first_log_density.mean())

    @partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
    def _improve(
        self, updates: int, networks: Networks, starts: Ring, world: WorldState, scales: Scales, key: Array
    ) -> tuple[Networks, Report]:
        start_key, noise_key, update_key = jax.random.split(key, 3)
        noise_size = self.world.action_size + self.world.outcomes
        inputs = (
            starts.sample(start_key, (updates, self.batch_size)),
            jax.random.normal(noise_key, (updates, self.horizon + 1, self.batch_size, noise_size)),
            jax.random.split(update_key, updates),
        )
        return scan_updates(
            lambda networks, row: self.update(networks, world, scales, *row), networks, inputs
        )
