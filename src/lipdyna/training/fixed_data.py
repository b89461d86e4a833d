"""The fixed set of transitions that Algorithm 1 starts from: drawn, or stored."""

import logging
from typing import Any

import gymnasium as gym
import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.streams import Stream
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface
from lipdyna.envs.making import registered_id
from lipdyna.storage.logs.reading import read_log
from lipdyna.storage.logs.source import LogSources, as_logs
from lipdyna.training.config import Config
from lipdyna.training.loop import train

# Cart position, pole angle and their rates. Random play never gets near the ends of the rail, and one
# full push changes the rates by so much that a narrower box leaves Q to extrapolate.
PENDULUM_BOX = np.array([1.0, 0.2, 3.0, 5.0])
PENDULUMS = ("InvertedPendulum-v4", "InvertedPendulum-v5")

log = logging.getLogger("lipdyna")


def draw_transitions(env: gym.Env, config: Config) -> Transitions:
    """Uniform actions, from uniform states on the inverted pendulum and along episodes elsewhere."""
    if registered_id(env) in PENDULUMS:
        return _from_uniform_states(env, config.steps, Stream.ACTING.generator(config.seed))
    # A run that never leaves its warm-up, so that every real transition is on disk.
    shared = {name: getattr(config, name) for name in ("steps", "seed", "max_episode_steps")}
    run = train(env, method="sac", warmup_steps=config.steps + 1, eval_episodes=0, **shared)
    log.info("The transitions are kept in %s; give it as data to use them again.", run.path)
    return run.transitions


def stored_transitions(data: Transitions | LogSources, interface: Interface) -> list[Transitions]:
    if not isinstance(data, Transitions):
        return [read_log(source, interface) for source in as_logs(data)]
    widths = {
        "obs": (interface.obs.size,),
        "next_obs": (interface.obs.size,),
        "action": (interface.action.size,),
    }
    for name, array in vars(data).items():
        if np.shape(array) != (shape := (len(data), *widths.get(name, ()))):
            raise InputError(f"data.{name} has shape {np.shape(array)}, not {shape}")
    if len(data) and (fault := interface.first_fault(data)):
        raise InputError(f"transition {fault[0] + 1} of data: {fault[1]}")
    return [data]


def _from_uniform_states(env: gym.Env, rows: int, rng: np.random.Generator) -> Transitions:
    interface = Interface.of(env.observation_space, env.action_space)
    simulator: Any = env.unwrapped
    simulator.reset(seed=0)
    obs = rng.uniform(-PENDULUM_BOX, PENDULUM_BOX, (rows, len(PENDULUM_BOX)))
    action = interface.scale_action(rng.uniform(-1, 1, (rows, interface.free_actions)))

    def outcome(state: np.ndarray, push: np.ndarray) -> tuple:
        simulator.set_state(*np.split(state, 2))
        return simulator.step(push)[:3]

    next_obs, reward, terminated = map(np.array, zip(*map(outcome, obs, action, strict=True), strict=True))
    return Transitions(obs, action, reward.astype(float), next_obs, terminated, truncated=~terminated)
