"""`train`: the loop that drives an Agent through an environment."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from lipdyna.core.errors import InputError
from lipdyna.core.importing import import_object, name_of
from lipdyna.core.streams import Stream
from lipdyna.envs.episodes import Episode
from lipdyna.envs.making import EnvSource, describe, is_stock_simulator, opened, registered_id, time_limit
from lipdyna.storage.logs.source import Log, LogSources, as_logs
from lipdyna.storage.tensorboard import TensorBoardLog, require_tensorboard
from lipdyna.storage.transition_log import transitions_of
from lipdyna.training.agent import Agent, EnvFacts
from lipdyna.training.config import Config
from lipdyna.training.evaluation import announce_cap, play, require_same_spaces
from lipdyna.training.resuming import default_folder
from lipdyna.training.run import Run, load
from lipdyna.training.signals import deferred_stop

log = logging.getLogger("lipdyna")
type Controller = Callable[[Any], Any]


def train(
    env: EnvSource,
    config: Config | None = None,
    *,
    out: str | Path | None = None,
    data: LogSources = None,
    eval_env: EnvSource | None = None,
    controller: Controller | str | None = None,
    learn_between_episodes: bool = False,
    tensorboard: bool = False,
    on_progress: Callable[[Agent], None] = lambda agent: None,
    **settings: Any,
) -> Run:
    """Train on an environment id, a `module:factory` string, a factory or an instance.

    Logs in `data` replace the random warm-up, and so does `controller(obs)`. With `learn_between_episodes`
    nothing slow happens within an episode. Other keywords are the settings of `Config`.
    The same call resumes an unfinished run in `out`.
    """
    given, logs = (config or Config()).updated(settings), as_logs(data)
    warm_up_with = import_object(controller) if isinstance(controller, str) else controller
    if not (warm_up_with is None or callable(warm_up_with)):
        raise InputError(
            f"controller must be a function from an observation to an action, not {controller!r}"
        )
    if tensorboard:
        require_tensorboard()
    with ExitStack() as stack:
        instance = stack.enter_context(opened(env))
        facts = EnvFacts(describe(env, instance), registered_id(instance), time_limit(instance))
        out = out or _with_sources(
            default_folder(facts.name, given, isinstance(env, str)), logs, warm_up_with
        )
        raise_if_asked_to_stop = stack.enter_context(deferred_stop())
        agent = Agent(
            instance.observation_space, instance.action_space, given, out=out, data=logs, facts=facts
        )
        stack.enter_context(agent)
        evaluator = _evaluation_env(env, instance, eval_env, agent, stack)
        board = stack.enter_context(closing(TensorBoardLog(agent.folder))) if tensorboard else None
        if facts.time_limit is None and given.max_episode_steps is None:
            announce_cap(agent.config.max_episode_steps)

        def pause() -> None:
            if board:
                board.add(agent.metrics.latest.values())
            on_progress(agent)
            raise_if_asked_to_stop()

        _Driver(agent, instance, evaluator, warm_up_with, learn_between_episodes, pause).run()
    return load(agent.folder.path)


@dataclass(frozen=True)
class _Driver:
    agent: Agent
    env: gym.Env
    evaluator: gym.Env | None
    controller: Controller | None
    learn_between_episodes: bool
    pause: Callable[[], None]  # called often, at points where the run may stop

    @property
    def finished(self) -> bool:
        return self.agent.steps >= self.agent.config.steps

    def run(self) -> None:
        episode = None if self.finished else _resumed_episode(self.agent, self.env)
        while not self.finished:
            self.pause()
            if episode is None or episode.over:
                self._learn_and_evaluate()
                episode = _new_episode(self.agent, self.env, self.agent.steps)
            elif not self.learn_between_episodes:
                self._learn_and_evaluate()
            self._step(episode)
        self.pause()
        self._learn_and_evaluate()
        self.pause()

    def _step(self, episode: Episode) -> None:
        agent = self.agent
        try:
            # Also when it is not used: this is what checks the first observation of an episode.
            action = agent.act(episode.obs)
            if self.controller is not None and agent.engine.schedule.warming_up:
                action = agent.interface.saturate(self.controller(deepcopy(episode.obs)))
            step = episode.step(action)
        except InputError as error:
            raise InputError(f"step {agent.steps + 1} was not stored: {error}") from None
        agent.observe(*step)

    def _learn_and_evaluate(self) -> None:
        agent, config = self.agent, self.agent.config
        for _ in agent.learn_in_rounds():
            self.pause()
        if self.evaluator is None:
            return
        last_step, every = agent.metrics.latest.get("evaluation", {}).get("step", 0), config.eval_every
        due = self.finished or (every and agent.steps // every > last_step // every)
        position = (agent.steps, agent.engine.updates)
        if due and not agent.metrics.has("evaluation", *position):
            limits = (config.eval_episodes, config.seed, config.max_episode_steps)
            result = play(agent.policy, self.evaluator, *limits, on_step=lambda *_: self.pause())
            agent.metrics.write(
                "evaluation", *position, eval_return=result.mean_return, eval_returns=result.returns
            )


def _with_sources(folder: Path, logs: list[Log], controller: Controller | None) -> Path:
    """Other logs or another controller make another run, so they change the default folder."""
    sources = [
        *sorted(str(Path(log.path).resolve()) for log in logs),
        *[name_of(controller)] * bool(controller),
    ]
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:6]
    return folder.with_name(f"{folder.name}-{digest}") if sources else folder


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
