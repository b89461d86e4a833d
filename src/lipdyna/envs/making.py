"""Build the user's environment, and tell what kind it is."""

import inspect
import math
import warnings
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym

from lipdyna.core.errors import InputError, unknown_name
from lipdyna.core.extras import needing_extra
from lipdyna.core.importing import import_object, name_of

type EnvSource = str | gym.Env | Callable[..., gym.Env]
DM_CONTROL_ADAPTER = "shimmy.dm_control"


def make_env(source: EnvSource, **options: Any) -> gym.Env:
    """The environment of an id, a `module:factory` string, a factory or an instance.

    A factory gets only those `options` that it takes.
    """
    env = _make_named(source, options) if isinstance(source, str) else _built(source, options)
    if isinstance(env, gym.vector.VectorEnv) or hasattr(env, "num_envs"):
        raise InputError(f"{type(env).__name__} is a vector environment; pass a single environment")
    if not isinstance(env, gym.Env):
        raise InputError(
            f"expected a gymnasium.Env, not {type(env).__name__}; an environment of the old gym package, "
            "with a four-value step, needs shimmy's GymV21CompatibilityV0"
        )
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gym.Space):
            raise InputError(f"{type(env.unwrapped).__name__} needs an {space} from gymnasium.spaces")
    return env


@contextmanager
def opened(source: EnvSource, **options: Any) -> Iterator[gym.Env]:
    """The environment, closed afterwards unless it is the caller's own instance."""
    env = make_env(source, **options)
    try:
        yield env
    finally:
        if env is not source:
            env.close()


def make_registered(env_id: str, **options: Any) -> gym.Env:
    """The environment of an id in Gymnasium's registry. It imports no module that the id names."""
    if env_id.startswith("dm_control/"):
        # dm_control warns about a missing display as it is imported.
        with (
            needing_extra("dm-control", env_id, then="pip install --no-deps dm-control"),
            warnings.catch_warnings(action="ignore"),
        ):
            import dm_control.suite  # noqa: F401
            import shimmy  # noqa: F401  (it registers the ids)
    if env_id not in gym.registry:
        raise unknown_name("environment", env_id, gym.registry)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            # Every step gets lipdyna's own checks, which accept more than Gymnasium's checker.
            return gym.make(env_id, disable_env_checker=True, **options)
    except (gym.error.Error, ImportError) as error:
        raise InputError(f"cannot make {env_id}: {error}") from error


def _make_named(source: str, options: dict[str, Any]) -> Any:
    module, colon, name = source.rpartition(":")
    if not colon:
        return make_registered(source, **options)
    if all(part.isidentifier() for part in name.split(".")):
        return _built(import_object(source), options)
    import_object(module)  # Gymnasium's `module:Id-v0`, where the module registers the id
    return make_registered(name, **options)


def _built(factory: Any, options: dict[str, Any]) -> Any:
    if not callable(factory):
        return factory
    # Annotations may name what is imported only for type checkers.
    parameters = inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return factory(**{name: value for name, value in options.items() if takes_any or name in parameters})


def layers(env: gym.Env) -> Iterator[gym.Env]:
    """The wrappers from the outside in, then the environment itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


def is_dm_control(env: gym.Env) -> bool:
    return type(env.unwrapped).__module__.startswith(DM_CONTROL_ADAPTER)


def is_stock_simulator(env: gym.Env) -> bool:
    """Whether none of it is the user's code. Only then are extra instances and steps known to be free."""
    return all(type(layer).__module__.startswith(("gymnasium.", DM_CONTROL_ADAPTER)) for layer in layers(env))


def registered_id(env: gym.Env) -> str | None:
    """The id from which `gym.make` alone rebuilds this environment, if there is one."""
    with warnings.catch_warnings(action="ignore"):
        spec = env.spec
    if spec is None or spec.id not in gym.registry or spec.additional_wrappers:
        return None
    stock = gym.registry[spec.id]
    options = [{**candidate.kwargs, "render_mode": None} for candidate in (spec, stock)]
    same = repr(options[0]) == repr(options[1]) and spec.max_episode_steps == stock.max_episode_steps
    return spec.id if same else None


def describe(source: EnvSource, env: gym.Env) -> str:
    """A name that tells this environment from others when a run is resumed."""
    if isinstance(source, str):
        return source
    return registered_id(env) or name_of(env.unwrapped)


def time_limit(env: gym.Env) -> int | None:
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    # DeepMind's suite keeps its own limit, which is infinite for a few tasks.
    if is_dm_control(env) and (own_limit := getattr(env.unwrapped, "_step_limit", math.inf)) < math.inf:
        limits.append(math.ceil(own_limit))
    return min(limits, default=None)
