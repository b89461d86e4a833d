"""The learned environment: one or more networks, their scaling, and any rules the user knows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from lipdyna.core.mlp import MLP, Layers
from lipdyna.core.scaling import Scales, clip_near, outcome_of
from lipdyna.core.transitions import Batch
from lipdyna.core.types import Array
from lipdyna.dynamics.gated import GatedNetwork
from lipdyna.dynamics.models import Model

# Terminals are rare, so an untrained head should say "alive".
TERMINATION_BIAS = -4.0


class WorldState(NamedTuple):
    members: Layers  # every array has a leading member axis
    elites: Array  # the members that make predictions
    noise_scale: Array  # per outcome, set by calibration
    error: Array  # per outcome, the size of the error on unseen data, in the user's units


class Misses(NamedTuple):
    error: Array  # per row and outcome, in scaled units
    spread: Array  # the model's own uncalibrated noise, likewise
    termination: Array  # per row, the predicted chance of an end less the real flag


@dataclass(frozen=True)
class World:
    model: Model
    network: MLP | GatedNetwork
    obs_size: int
    action_size: int
    members: int = 1
    elites: int = 1
    clip_predictions: bool = False
    termination_weight: float = 0.1
    # Known rules replace the learned heads. They take (obs, action in [-1, 1], next_obs) in the user's units.
    termination_rule: Callable[[Array, Array, Array], Array] | None = None
    reward_rule: Callable[[Array, Array, Array], Array] | None = None

    @property
    def outcomes(self) -> int:
        return self.obs_size + 1

    def init(self, rng: np.random.Generator) -> WorldState:
        sizes = (self.obs_size + self.action_size, self.model.parameters_per_target * self.outcomes + 1)
        members = [self.network.init(rng, *sizes) for _ in range(self.members)]
        return WorldState(
            jax.tree.map(lambda *arrays: np.stack(arrays), *members),
            elites=np.arange(self.elites, dtype=np.int32),
            noise_scale=np.ones(self.outcomes, np.float32),
            error=np.zeros(self.outcomes, np.float32),
        )

    def forward(self, member: Layers, scales: Scales, obs: Array, action: Array) -> tuple[Array, Array]:
        """One member's distribution parameters and termination logit."""
        output = self.network(member, jnp.concatenate([scales.obs(obs), action], axis=-1))
        parameters, logit = jnp.split(output, [output.shape[1] - 1], axis=1)
        return parameters.reshape(len(obs), -1, self.outcomes), logit[:, 0] + TERMINATION_BIAS

    def loss(self, member: Layers, scales: Scales, batch: Batch) -> Array:
        output, logit = self.forward(member, scales, batch.obs, batch.action)
        loss = self.model.loss(output, self._targets(output, scales, batch))
        if self.termination_rule is None:
            loss += (
                self.termination_weight * optax.sigmoid_binary_cross_entropy(logit, batch.terminated).mean()
            )
        return loss

    def misses(self, member: Layers, scales: Scales, batch: Batch) -> Misses:
        output, logit = self.forward(member, scales, batch.obs, batch.action)
        target = scales.outcome(outcome_of(batch))
        centre = self.model.sample(output, jnp.zeros_like(target))
        spread = self.model.sample(output, jnp.ones_like(target)) - centre
        return Misses(centre - target, spread, jax.nn.sigmoid(logit) - batch.terminated)

    def step(self, state: WorldState, scales: Scales, obs: Array, action: Array, noise: Array) -> Batch:
        """Imagine one transition per row, differentiably. `noise` is standard normal, one per outcome.

        Row i goes to elite i mod `elites`, so callers shuffle the rows or the elites.
        """
        output, logit = self._forward_elites(state, scales, obs, action)
        outcome = scales.outcome.invert(self.model.sample(output, noise * state.noise_scale))
        reward, next_obs = outcome[:, 0], obs + outcome[:, 1:]
        if self.clip_predictions:
            next_obs = clip_near(next_obs, scales.obs_range)
        known = (obs + scales.origin, action, next_obs + scales.origin)
        if self.reward_rule is not None:
            reward = self.reward_rule(*known)
        terminated = jax.nn.sigmoid(logit) if self.termination_rule is None else self.termination_rule(*known)
        return Batch(obs, action, reward, next_obs, terminated.astype(jnp.float32))

    def shuffle_elites(self, state: WorldState, key: Array) -> WorldState:
        return state if self.elites == 1 else state._replace(elites=jax.random.permutation(key, state.elites))

    def _targets(self, output: Array, scales: Scales, batch: Batch) -> Array:
        """A log may end an episode without its last state, and then repeats the one before.

        The model's own predictions, one deviation up and down in turn, stand in: they teach it nothing.
        """
        known = scales.outcome(outcome_of(batch))
        signs = jnp.broadcast_to(np.resize([1.0, -1.0], (len(known), 1)), known.shape)
        unlogged = (batch.terminated > 0) & (batch.next_obs == batch.obs).all(axis=1)
        is_state = np.arange(self.outcomes) > 0
        own = self.model.sample(jax.lax.stop_gradient(output), signs)
        return jnp.where(unlogged[:, None] & is_state, own, known)

    def _forward_elites(
        self, state: WorldState, scales: Scales, obs: Array, action: Array
    ) -> tuple[Array, Array]:
        if self.members == 1:
            return self.forward(jax.tree.map(lambda array: array[0], state.members), scales, obs, action)

        # Dealing the rows out costs one forward pass in all, not one per member.
        def deal(rows: Array) -> Array:
            padded = jnp.pad(rows, ((0, -len(rows) % self.elites), (0, 0)))
            return padded.reshape(-1, self.elites, rows.shape[1])

        elites = jax.tree.map(lambda array: jnp.asarray(array)[state.elites], state.members)
        dealt = jax.vmap(self.forward, (0, None, 1, 1), 1)(elites, scales, deal(obs), deal(action))
        return jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:])[: len(obs)], dealt)
