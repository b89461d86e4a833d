"""The networks and update steps that every learner shares."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lipdyna.core.mlp import MLP, Layers
from lipdyna.core.optimiser import Adam, Averaging, Trained, move_towards
from lipdyna.core.scaling import Scales
from lipdyna.core.types import Array, Tree
from lipdyna.learners.actor import Actor
from lipdyna.regularisers.base import CriticView, Regulariser

CRITICS = 2


class Networks(NamedTuple):
    actor: Trained
    averaged_actor: Layers  # what the user's policy is made from
    critics: Trained
    target_critics: tuple[Layers, ...]
    log_temperature: Trained
    regulariser: tuple[Tree, ...]

    @property
    def temperature(self) -> Array:
        return jnp.exp(self.log_temperature.params)


class CriticReport(NamedTuple):
    value: Array
    regression_error: Array
    penalty: Array


@dataclass(frozen=True)
class ActorCritic:
    """Values and the temperature are measured in `Scales.reward_unit`."""

    obs_size: int
    action_size: int
    actor: Actor
    critic: MLP
    regulariser: Regulariser
    actor_optimiser: Adam
    critic_optimiser: Adam
    temperature_optimiser: Adam
    actor_averaging: Averaging
    discount: float
    target_rate: float
    entropy_target: float
    initial_temperature: float = 1.0
    value_scale: float = 1.0  # a critic network's output times this is a value

    def init(self, rng: np.random.Generator) -> Networks:
        actor = self.actor.network.init(rng, self.obs_size, 2 * self.action_size)
        critics = tuple(self.critic.init(rng, self.obs_size + self.action_size, 1) for _ in range(CRITICS))
        return Networks(
            actor=self.actor_optimiser.init(actor),
            averaged_actor=jax.tree.map(np.copy, actor),
            critics=self.critic_optimiser.init(critics),
            target_critics=jax.tree.map(np.copy, critics),
            log_temperature=self.temperature_optimiser.init(np.array(np.log(self.initial_temperature), "f")),
            regulariser=tuple(self.regulariser.init(critic, rng.spawn(1)[0]) for critic in critics),
        )

    def sample(self, actor: Layers, scales: Scales, obs: Array, noise: Array) -> tuple[Array, Array]:
        """An action and its log density."""
        return self.actor.sample(actor, scales.inputs(obs), noise)

    def values(self, critics: tuple[Layers, ...], scales: Scales, obs: Array, action: Array) -> Array:
        """Q of each critic, with shape (critics, rows)."""
        return self.value_scale * jnp.stack([self._output(critic, scales, obs, action) for critic in critics])

    def step_critics(
        self,
        networks: Networks,
        scales: Scales,
        obs: Array,
        action: Array,
        target: Array,
        model_error: Array,
        key: Array,
    ) -> tuple[Networks, CriticReport]:
        """One regularised regression step of every critic towards `target`."""

        def report(critic: Layers) -> CriticReport:
            view = CriticView(
                q=lambda obs, action: self._output(critic, scales, obs, action),
                policy=lambda obs: self.actor.central(networks.actor.params, scales.inputs(obs)),
                obs=obs,
                action=action,
                value=self._output(critic, scales, obs, action),
                obs_deviation=scales.obs.deviation,
                model_error=model_error,
            )
            error = jnp.mean((view.value - target / self.value_scale) ** 2)
            return CriticReport(view.value.mean(), error, self.regulariser.penalty(view, key))

        def loss(critics: tuple[Layers, ...]) -> tuple[Array, CriticReport]:
            total = jax.tree.map(lambda *terms: sum(terms), *map(report, critics))
            return total.regression_error + total.penalty, total

        gradients, total = jax.grad(loss, has_aux=True)(networks.critics.params)
        trained = self.critic_optimiser.step(networks.critics, gradients)
        critics, states = zip(
            *map(self.regulariser.project, trained.params, networks.regulariser, strict=True), strict=True
        )
        unit = self.value_scale * scales.reward_unit
        mean = CriticReport(
            *(term * unit**power / CRITICS for term, power in zip(total, (1, 2, 2), strict=True))
        )
        return networks._replace(critics=trained._replace(params=critics), regulariser=states), mean

    def step_targets(self, networks: Networks) -> Networks:
        targets = move_towards(networks.target_critics, networks.critics.params, self.target_rate)
        return networks._replace(target_critics=targets)

    def step_actor(self, networks: Networks, gradients: Layers) -> Networks:
        actor = self.actor_optimiser.step(networks.actor, gradients)
        averaged = self.actor_averaging.step(networks.averaged_actor, actor)
        return networks._replace(actor=actor, averaged_actor=averaged)

    def step_temperature(self, networks: Networks, entropy: Array) -> Networks:
        """Lower the temperature while the entropy is above its target, and raise it while below."""
        trained = self.temperature_optimiser.step(networks.log_temperature, entropy - self.entropy_target)
        return networks._replace(log_temperature=trained)

    def _output(self, critic: Layers, scales: Scales, obs: Array, action: Array) -> Array:
        return self.critic(critic, jnp.concatenate([scales.inputs(obs), action], axis=-1))[:, 0]
