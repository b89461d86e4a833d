"""One iteration of the paper's Algorithm 1, model-based approximate value iteration."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from lipdyna.core.mlp import Layers
from lipdyna.core.scaling import Scales
from lipdyna.core.types import Array
from lipdyna.dynamics.world import World, WorldState
from lipdyna.learners.actor_critic import ActorCritic, Networks


class Fit(NamedTuple):
    """In the user's units of reward, squared."""

    regression_error: Array
    target_variance: Array


@dataclass(frozen=True)
class ValueIteration:
    """Q is the mean of the critics, and the policy is the actor's central action."""

    core: ActorCritic
    world: World
    inner_steps: int

    @partial(jax.jit, static_argnums=0, donate_argnums=1)
    def iterate(
        self, networks: Networks, model: WorldState, scales: Scales, obs: Array, key: Array
    ) -> tuple[Networks, Fit]:
        """Improve the policy, then regress Q on a frozen target.

        `obs` holds `inner_steps + 1` batches of states. The fit is measured on the last, which is spare.
        """
        core = self.core
        action_key, model_key, penalty_key = jax.random.split(key, 3)
        action = jax.random.uniform(action_key, (*obs.shape[:2], core.action_size), minval=-1)

        def policy_step(networks: Networks, obs: Array) -> tuple[Networks, None]:
            def loss(actor: Layers) -> Array:
                return -self.value(actor, networks, scales, obs).mean()

            return core.step_actor(networks, jax.grad(loss)(networks.actor.params)), None

        def critic_step(networks: Networks, row: tuple[Array, Array, Array, Array]) -> tuple[Networks, None]:
            obs, action, target, key = row
            return core.step_critics(networks, scales, obs, action, target, model.error[1:], key)[0], None

        networks, _ = jax.lax.scan(policy_step, networks, obs[:-1])
        frozen, model_keys = networks, jax.random.split(model_key, len(obs))
        target = jax.lax.map(lambda row: self.target(frozen, model, scales, *row), (obs, action, model_keys))
        rows = (obs[:-1], action[:-1], target[:-1], jax.random.split(penalty_key, self.inner_steps))
        networks, _ = jax.lax.scan(critic_step, networks, rows)
        residual = core.values(networks.critics.params, scales, obs[-1], action[-1]).mean(axis=0) - target[-1]
        return networks, Fit(
            *(size * scales.reward_unit**2 for size in (jnp.mean(residual**2), target[-1].var()))
        )

    def value(self, actor: Layers, networks: Networks, scales: Scales, obs: Array) -> Array:
        """`Q(s, pi(s))`, in `Scales.reward_unit`."""
        action = self.core.actor.central(actor, scales.inputs(obs))
        return self.core.values(networks.critics.params, scales, obs, action).mean(axis=0)

    def target(
        self, networks: Networks, model: WorldState, scales: Scales, obs: Array, action: Array, key: Array
    ) -> Array:
        """`r + discount * (1 - terminated) * Q(s', pi(s'))`, with r and s' from the model."""
        step = self.world.step(
            model, scales, obs, action, jax.random.normal(key, (len(obs), self.world.outcomes))
        )
        # The theory assumes a bounded Q. Unbounded, it feeds on its own extrapolation beyond the data.
        low, high = scales.reward_range / (scales.reward_unit * (1 - self.core.discount))
        value = self.value(networks.actor.params, networks, scales, step.next_obs)
        future = (1 - step.terminated) * value.clip(jnp.minimum(low, 0), jnp.maximum(high, 0))
        return step.reward / scales.reward_unit + self.core.discount * future
