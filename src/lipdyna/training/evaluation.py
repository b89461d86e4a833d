"""Measure a policy's return with its deterministic actions."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import gymnasium as gym

from lipdyna.core.errors import InputError
from lipdyna.core.streams import Stream
from lipdyna.envs.episodes import Episode
from lipdyna.envs.interface import Interface
from lipdyna.envs.making import EnvSource, make_registered, opened
from lipdyna.learners.policy import Policy
from lipdyna.training.config import Config
from lipdyna.training.run import Run, load


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)


def evaluate(
    run: Run | str | Path, env: EnvSource | None = None, *, episodes: int = 10, seed: int = 0
) -> Evaluation:
    """Play episodes with a run's policy. An environment that is not a stock one must be given again."""
    run = run if isinstance(run, Run) else load(run)
    checked = Config(eval_episodes=episodes, seed=seed)
    if not checked.eval_episodes:
        raise InputError("episodes must be at least 1")
    with opened(env_of(run) if env is None else env) as instance:
        require_same_spaces(instance, run.manifest.interface)
        return play(run.policy, instance, checked.eval_episodes, checked.seed, run.config.max_episode_steps)


def env_of(run: Run) -> EnvSource:
    """A factory for the run's own environment, if Gymnasium can make it without importing anything."""
    task = run.manifest.task
    if task is None:
        raise InputError(
            f"{run.path} was trained on {run.manifest.env or 'your own system'}; give it with --env"
        )
    return lambda **options: make_registered(task, **options)


def require_same_spaces(env: gym.Env, interface: Interface) -> None:
    if Interface.of(env.observation_space, env.action_space) != interface:
        raise InputError("the environment's observation or action space differs from the run's")


def play(policy: Policy, env: gym.Env, episodes: int, seed: int, max_steps: int) -> Evaluation:
    returns = []
    for index in range(episodes):
        episode = Episode(env, Stream.EVALUATION.integer(seed, index), max_steps)
        while not episode.over:
            episode.step(policy.predict(episode.obs, deterministic=True)[0])
        returns.append(episode.total_reward)
    return Evaluation(returns)
