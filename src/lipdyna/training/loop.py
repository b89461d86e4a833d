"""`train`: the loop that drives an Agent through an environment."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import gymnasium as gym

from lipdyna.core.errors import InputError
from lipdyna.core.streams import Stream
from lipdyna.envs.episodes import Episode
from lipdyna.envs.making import EnvSource, describe, is_stock_simulator, opened, registered_id, time_limit
from lipdyna.storage.transition_log import transitions_of
from lipdyna.training.agent import Agent, EnvFacts
from lipdyna.training.config import Config
from lipdyna.training.evaluation import play, require_same_spaces
from lipdyna.training.resuming import default_folder
from lipdyna.training.run import Run, load
from lipdyna.training.signals import deferred_stop

log = logging.getLogger("lipdyna")


def train(
    env: EnvSource,
    config: Config | None = None,
    *,
    out: str | Path | None = None,
    eval_env: EnvSource | None = None,
    on_progress: Callable[[Agent], None] = lambda agent: None,
    **settings: Any,
) -> Run:
    """Train on an environment id, a `module:factory` string, a factory or an instance.

    Keywords are the settings of `Config`. The same call resumes an unfinished run in `out`.
    """
    given = (config or Config()).updated(settings)
    with ExitStack() as stack:
        instance = stack.enter_context(opened(env))
        facts = EnvFacts(describe(env, instance), registered_id(instance), time_limit(instance))
        out = out or default_folder(facts.name, given, repeatable=isinstance(env, str))
        raise_if_asked_to_stop = stack.enter_context(deferred_stop())
        agent = Agent(instance.observation_space, instance.action_space, given, out=out, facts=facts)
        stack.enter_context(agent)
        evaluator = _evaluation_env(env, instance, eval_env, agent, stack)
        if facts.time_limit is None and given.max_episode_steps is None:
            log.warning(
                "Episodes are truncated after %d steps (max_episode_steps).", agent.config.max_episode_steps
            )

        def pause() -> None:
            on_progress(agent)
            raise_if_asked_to_stop()

        _drive(agent, instance, evaluator, pause)
    return load(agent.folder.path)


def _drive(agent: Agent, env: gym.Env, evaluator: gym.Env | None, pause: Callable[[], None]) -> None:
    config, episode = agent.config, None
    while True:
        pause()
        for _ in agent.learn_in_rounds():
            pause()
        finished = agent.steps >= config.steps
        if evaluator and (
            finished or (config.eval_every and agent.steps and agent.steps % config.eval_every == 0)
        ):
            _evaluate(agent, evaluator)
        if finished:
            return pause()
        if episode is None:
            episode = _resumed_episode(agent, env)
        if episode is None or episode.over:
            episode = _new_episode(agent, env, agent.steps)
        try:
            step = episode.step(agent.act(episode.obs))
        except InputError as error:
            raise InputError(f"step {agent.steps + 1} was not stored: {error}") from None
        agent.observe(*step)


def _new_episode(agent: Agent, env: gym.Env, first_step: int) -> Episode:
    return Episode(
        env, Stream.EPISODES.integer(agent.config.seed, first_step), agent.config.max_episode_steps
    )


def _resumed_episode(agent: Agent, env: gym.Env) -> Episode | None:
    """The episode in which the run stopped, where repeating its steps is free and brings it back."""
    steps = agent.episode.steps
    if not steps or agent.episode.over:
        return None
    if is_stock_simulator(env):
        past = transitions_of(agent.log.records(len(agent.engine.replay) - steps))
        episode = _new_episode(agent, env, agent.steps - steps)
        if episode.retrace(past, agent.interface):
            return episode
    log.warning("The environment's state cannot be restored, so the run resumes with a new episode.")
    return None


def _evaluation_env(
    source: EnvSource, instance: gym.Env, eval_source: EnvSource | None, agent: Agent, stack: ExitStack
) -> gym.Env | None:
    if not agent.config.eval_episodes:
        return None
    # The user's own environment may be a rig of which only one can exist.
    if eval_source is None and (source is instance or not is_stock_simulator(instance)):
        log.info(
            "Only training returns are reported. For evaluations, give a second environment as eval_env."
        )
        return None
    evaluator = stack.enter_context(opened(source if eval_source is None else eval_source))
    if evaluator.unwrapped is not instance.unwrapped:
        require_same_spaces(evaluator, agent.interface)
        return evaluator
    if eval_source is not None:
        raise InputError(
            "eval_env must be a separate instance: evaluating would break into the training episode"
        )
    return None


def _evaluate(agent: Agent, env: gym.Env) -> None:
    config, position = agent.config, (agent.steps, agent.engine.updates)
    if agent.metrics.has("evaluation", *position):
        return
    result = play(agent.policy, env, config.eval_episodes, config.seed, config.max_episode_steps)
    agent.metrics.write("evaluation", *position, eval_return=result.mean_return, eval_returns=result.returns)
