"""Build the learner and the model that a resolved configuration describes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp

from lipdyna.core.errors import InputError
from lipdyna.core.importing import import_object, name_of
from lipdyna.core.mlp import MLP
from lipdyna.core.optimiser import Adam, Averaging
from lipdyna.core.types import Array
from lipdyna.dynamics.fitting import Fitter
from lipdyna.dynamics.gated import GatedNetwork
from lipdyna.dynamics.models import Deterministic, Gaussian, Model
from lipdyna.dynamics.world import World
from lipdyna.envs.interface import Interface
from lipdyna.envs.tasks import Task
from lipdyna.learners.actor import Actor
from lipdyna.learners.actor_critic import ActorCritic
from lipdyna.learners.base import Learner
from lipdyna.learners.sac import HorizonSchedule, Imagination, Sac
from lipdyna.learners.value_gradient import ValueGradient
from lipdyna.regularisers.adversarial import Adversarial
from lipdyna.regularisers.base import Regulariser
from lipdyna.regularisers.spectral import SpectralClipping
from lipdyna.training.config import Config

# With standardised data, a critic output of 1 stands for this share of a typical discounted return.
VALUE_SHARE = 0.3


def build_learner(config: Config, interface: Interface, world: World | None) -> Learner:
    core = build_actor_critic(config, interface)
    if world is None:
        return Sac(core, config.batch_size)
    if config.learner == "value-gradient":
        return ValueGradient(core, world, config.batch_size, config.horizon, config.start_horizon)
    horizon = HorizonSchedule(
        config.horizon, config.final_horizon, config.horizon_start_step, config.horizon_end_step
    )
    imagination = Imagination(
        world, config.imagined_rows, config.imagined_rounds, config.real_fraction, horizon
    )
    return Sac(core, config.batch_size, imagination)


def build_actor_critic(config: Config, interface: Interface) -> ActorCritic:
    def network(width: int) -> MLP:
        activation = "silu" if config.rms_norm else "relu"
        return MLP((width,) * config.depth, activation, config.rms_norm, _output_gain(config))

    adam = Adam(config.learning_rate, settle_after=config.settle_after)
    return ActorCritic(
        obs_size=config.columns,
        action_size=interface.free_actions,
        actor=Actor(network(config.actor_width), smooth_bounds=config.learner == "value-gradient"),
        critic=network(config.width),
        regulariser=build_regulariser(config),
        actor_optimiser=replace(adam, max_gradient_norm=config.actor_gradient_norm),
        critic_optimiser=adam,
        temperature_optimiser=Adam(0 if config.fixed_temperature else config.learning_rate),
        actor_averaging=Averaging(config.actor_averaging_rate, config.actor_averaging_share),
        discount=config.discount,
        target_rate=config.target_rate,
        entropy_target=config.entropy_target,
        initial_temperature=config.initial_temperature,
        value_scale=VALUE_SHARE / (1 - config.discount) if config.standardise else 1.0,
    )


def build_regulariser(config: Config) -> Regulariser:
    built_in = {
        "none": Regulariser(),
        "spectral": SpectralClipping(config.spectral_limit),
        "adversarial": Adversarial(
            config.adversarial_weight,
            config.adversarial_radius,
            config.adversarial_unit,
            config.adversarial_steps,
            config.adversarial_action,
            config.adversarial_fraction,
        ),
    }
    return _component(config.regulariser, built_in, Regulariser, "a subclass of lipdyna.Regulariser")


def build_world(config: Config, interface: Interface, task: Task | None) -> World | None:
    if config.model == "none":
        return None
    built_in = {"deterministic": Deterministic(), "gaussian": Gaussian(config.model_beta)}
    termination = task.terminated if task and config.termination == "task" else config.termination
    return World(
        model=_component(
            config.model, built_in, Model, "an object with loss, sample and parameters_per_target"
        ),
        network=build_model_network(config),
        obs_size=config.columns,
        action_size=interface.free_actions,
        members=config.members,
        elites=config.elites,
        clip_predictions=config.clip_predictions,
        termination_rule=_known_rule("termination", termination, interface, config.columns),
        reward_rule=_known_rule("reward", config.reward, interface, config.columns),
    )


def build_model_network(config: Config) -> MLP | GatedNetwork:
    if config.model_gated:
        return GatedNetwork(config.model_width, config.model_depth, _output_gain(config))
    return MLP((config.model_width,) * config.model_depth, "silu", config.rms_norm, _output_gain(config))


def build_fitter(config: Config, world: World) -> Fitter:
    return Fitter(
        world,
        Adam(config.model_learning_rate, config.model_weight_decay, config.model_gradient_norm),
        Averaging(config.model_averaging_rate, config.model_averaging_share),
        config.model_batch_size,
        config.model_holdout,
        config.model_recent_fraction,
        config.adapt_decay,
    )


@dataclass(frozen=True)
class KnownRule:
    """A user's `reward(obs, action, next_obs)` or `termination(next_obs)`, called row by row."""

    setting: str
    function: Callable[..., Array]
    interface: Interface

    def __call__(self, obs: Array, action: Array, next_obs: Array) -> Array:
        arguments = (
            (obs, self.interface.scale_action(action), next_obs) if self.setting == "reward" else (next_obs,)
        )
        return jax.vmap(lambda *row: jnp.reshape(self.function(*row), ()).astype(jnp.float32))(*arguments)


def _known_rule(setting: str, value: Any, interface: Interface, columns: int) -> KnownRule | None:
    if value == "learned":
        return None
    rule = KnownRule(setting, import_object(value) if isinstance(value, str) else value, interface)
    obs, action = (jax.ShapeDtypeStruct((2, size), jnp.float32) for size in (columns, interface.free_actions))
    try:
        jax.eval_shape(rule, obs, action, obs)
    except Exception as error:
        raise InputError(
            f"the {setting} function must turn flat arrays into one number with jax.numpy, "
            f"without `if`, `and` or `or`: {str(error).splitlines()[0]}"
        ) from error
    return rule


def _component(value: Any, built_in: dict[str, Any], kind: Any, wanted: str) -> Any:
    if isinstance(value, str):
        value = built_in[value] if value in built_in else import_object(value)
    component = value() if isinstance(value, type) else value
    if not isinstance(component, kind):
        raise InputError(f"{name_of(component)} is not {wanted}")
    try:
        hash(component)
    except TypeError as error:
        raise InputError(
            f"{name_of(component)} must be hashable: make it a frozen dataclass of plain values"
        ) from error
    return component


def _output_gain(config: Config) -> float:
    """With standardised targets, outputs near zero are a good start."""
    return 0.1 if config.standardise else 1.0
