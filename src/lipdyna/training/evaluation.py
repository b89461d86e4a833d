"""Measure a policy's return with its deterministic actions."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import gymnasium as gym
import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.streams import Stream
from lipdyna.envs.episodes import Episode
from lipdyna.envs.interface import Interface
from lipdyna.envs.making import EnvSource, is_stock_simulator, make_registered, opened, time_limit
from lipdyna.learners.policy import Policy
from lipdyna.storage.transition_log import TransitionLog, transitions_of
from lipdyna.storage.video import filming, prepare_rendering
from lipdyna.training.config import Config
from lipdyna.training.run import Run, load

log = logging.getLogger("lipdyna")
# Enough steps to show a changed mass, and too few for rounding on another machine to grow.
COMPARED_STEPS = 10
COMPARISON_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)


def evaluate(
    run: Run | str | Path,
    env: EnvSource | None = None,
    *,
    episodes: int = 10,
    seed: int = 0,
    video: str | Path | None = None,
) -> Evaluation:
    """Play episodes with a run's policy, and film the first to `video`.

    An environment that is not a stock one must be given again.
    """
    run = run if isinstance(run, Run) else load(run)
    checked, policy = Config(eval_episodes=episodes, seed=seed), run.policy
    if not checked.eval_episodes:
        raise InputError("episodes must be at least 1")
    if video:
        prepare_rendering()
    with ExitStack() as stack:
        options = {"render_mode": "rgb_array"} if video else {}
        instance = stack.enter_context(opened(env_of(run) if env is None else env, **options))
        require_same_spaces(instance, run.manifest.interface)
        if env is None and is_stock_simulator(instance):
            _require_same_dynamics(instance, run)
        film = stack.enter_context(filming(instance, Path(video).expanduser())) if video else None
        return play(
            policy,
            instance,
            checked.eval_episodes,
            checked.seed,
            _episode_cap(instance, run),
            lambda episode, step: film(step) if film and episode == 0 else None,
        )


def env_of(run: Run) -> EnvSource:
    """A factory for the run's own environment, if Gymnasium can make it without importing anything."""
    task = run.manifest.task
    if task is None or not (task in gym.registry or task.startswith("dm_control/")):
        raise _needs_env(run, run.manifest.env or "your own system")
    return lambda **options: make_registered(task, **options)


def require_same_spaces(env: gym.Env, interface: Interface) -> None:
    if Interface.of(env.observation_space, env.action_space) != interface:
        raise InputError("the environment's observation or action space differs from the run's")


def announce_cap(steps: int) -> None:
    log.warning(
        "The environment declares no time limit, so episodes stop at %d steps (max_episode_steps).", steps
    )


def play(
    policy: Policy,
    env: gym.Env,
    episodes: int,
    seed: int,
    max_steps: int,
    on_step: Callable[[int, int], None] = lambda episode, step: None,
) -> Evaluation:
    """`on_step` is called before each step, with the indices of the episode and the step."""
    returns, interface = [], policy.interface
    for index in range(episodes):
        episode = Episode(env, Stream.EVALUATION.integer(seed, index), max_steps)
        while not episode.over:
            on_step(index, step := episode.steps)
            try:
                episode.step(interface.shape_action(policy.flat_action(interface.obs.flatten(episode.obs))))
            except InputError as error:
                raise InputError(f"at step {step + 1} of evaluation episode {index + 1}, {error}") from None
        returns.append(episode.total_reward)
    return Evaluation(returns)


def _episode_cap(env: gym.Env, run: Run) -> int:
    cap, limit = run.config.max_episode_steps, time_limit(env)
    if "max_episode_steps" in run.manifest.given:
        return cap
    if limit is None:
        announce_cap(cap)
    return limit or cap


def _require_same_dynamics(env: gym.Env, run: Run) -> None:
    """A simulator edited after `gym.make` keeps its id, but does not repeat the run's first steps."""
    interface = run.manifest.interface
    live = (rows[~rows["imported"]] for rows in TransitionLog(run.folder.transitions, interface).chunks())
    first = next((rows[:COMPARED_STEPS] for rows in live if len(rows)), None)
    if first is None:
        return
    past = transitions_of(first)
    episode = Episode(env, Stream.EPISODES.integer(run.config.seed, 0), COMPARED_STEPS)
    for action, reward, next_obs, ends in zip(
        past.action, past.reward, past.next_obs, past.episode_ends(), strict=True
    ):
        step = episode.step(interface.shape_action(action))
        stored, repeated = (
            np.append(next_obs, reward),
            np.append(interface.obs.flatten(step.next_obs), step.reward),
        )
        if not np.allclose(repeated, stored, COMPARISON_TOLERANCE, COMPARISON_TOLERANCE):
            raise _needs_env(run, f"a {run.manifest.task} that behaves unlike the stock one here")
        if ends:
            return


def _needs_env(run: Run, trained_on: str) -> InputError:
    return InputError(f"{run.path} was trained on {trained_on}; give the environment with --env or env=")
