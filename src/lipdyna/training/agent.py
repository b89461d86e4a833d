"""The agent: it acts, stores what happened, and learns when asked to."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from lipdyna.core.errors import DivergenceError, InputError, StorageError
from lipdyna.core.streams import Stream
from lipdyna.core.transitions import EpisodeTally
from lipdyna.envs.interface import Interface
from lipdyna.envs.tasks import TASKS
from lipdyna.storage.checkpoint import load_checkpoint, save_checkpoint
from lipdyna.storage.folder import Manifest, RunFolder
from lipdyna.storage.logs.source import LogSources
from lipdyna.storage.metrics import MetricsWriter
from lipdyna.storage.policy_file import save_policy
from lipdyna.storage.transition_log import TransitionLog
from lipdyna.training.config import Config
from lipdyna.training.engine import Engine
from lipdyna.training.experience import Experience
from lipdyna.training.log_import import LogImport
from lipdyna.training.resolve import resolve
from lipdyna.training.resuming import continued, default_folder
from lipdyna.training.schedule import Clock

NOISE_BLOCK = 256


class EnvFacts(NamedTuple):
    """What `train` knows of an environment beyond its spaces."""

    name: str | None = None
    task: str | None = None
    time_limit: int | None = None


NO_FACTS = EnvFacts()


class Agent:
    """For users who own the control loop. An `out` folder that holds the same run is resumed.

    `data` is passed to `add_logs`. Other keywords are the settings of `Config`.
    """

    config: Config
    metrics: MetricsWriter
    _experience: Experience
    _closed: bool
    _state_is_whole: bool
    _saved_at: float
    _saved_updates: int

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        config: Config | None = None,
        *,
        out: str | Path | None = None,
        data: LogSources = None,
        facts: EnvFacts = NO_FACTS,
        **settings: Any,
    ) -> None:
        given = (config or Config()).updated(settings)
        self.interface = Interface.of(observation_space, action_space)
        self.folder = RunFolder(out or default_folder(facts.name, given, repeatable=False))
        with ExitStack() as resources:
            self._open(given, facts, data, resources)
            self._resources = resources.pop_all()

    @property
    def steps(self) -> int:
        """Transitions observed so far, not counting imported ones."""
        return self.engine.schedule.live_rows

    @property
    def episode(self) -> EpisodeTally:
        """The episode that was observed last."""
        return self._experience.episode

    @property
    def log(self) -> TransitionLog:
        return self._experience.log

    def act(self, obs: Any, *, deterministic: bool = False) -> Any:
        """The next action, with exploration unless `deterministic`. It never trains or compiles."""
        flat = self.interface.obs.flatten(obs)
        if deterministic:
            return self.interface.shape_action(self.policy.flat_action(flat))
        # Noise follows from the step, so that a resumed run repeats it. It also moves on without `observe`.
        block, row = divmod(self.steps + self._unobserved_actions, NOISE_BLOCK)
        self._unobserved_actions += 1
        uniform, normal = _noise(self.config.seed, block, self.interface.free_actions)
        if self.engine.schedule.warming_up:
            return self.interface.shape_action(self.interface.scale_action(uniform[row]))
        return self.interface.shape_action(self._explorer.flat_action(flat, normal[row]))

    def observe(
        self, obs: Any, action: Any, reward: Any, next_obs: Any, terminated: Any, truncated: Any
    ) -> None:
        """Store one transition in the run folder. The action need not come from `act`."""
        self._require_open()
        try:
            row = self.interface.transition(obs, action, reward, next_obs, terminated, truncated)
            if fault := self.interface.first_fault(row):
                raise InputError(fault[1])
        except InputError as error:
            raise InputError(f"step {self.steps + 1} was not stored: {error}") from None
        self._experience.add(row, imported=False)
        self._unobserved_actions = 0
        self._log_episode()

    def add_logs(self, data: LogSources) -> int:
        """Store the logs' transitions that the run does not hold yet, and return their number.

        A log is a path or a `Log`. Logs end the warm-up, and the next `learn` learns from them.
        """
        self._require_open()
        return LogImport(data, self.interface, self.config).store(self._experience)

    def learn(self) -> int:
        """Do the updates that are due, save the policy, and return the number of updates."""
        before = self.engine.updates
        for _ in self.learn_in_rounds():
            pass
        if self.engine.updates != before:
            save_policy(self.folder.policy, self.policy)
        return self.engine.updates - before

    def learn_in_rounds(self) -> Iterator[None]:
        """The same updates, pausing after each short round, for callers with a time budget."""
        self._require_open()
        if not self._state_is_whole:
            self._load_checkpoint()
        while self.engine.round_is_due():
            # A round reuses the state's memory, so an error or Ctrl-C within it leaves no usable state.
            self._state_is_whole = False
            try:
                metrics = self.engine.learn_round()
            except DivergenceError as error:
                self.metrics.write(
                    "divergence", self.engine.clock.live_rows, self.engine.updates, reason=str(error)
                )
                raise DivergenceError(
                    f"at step {self.engine.clock.live_rows} {error}. {self.folder.path} keeps every "
                    "transition and the last good checkpoint. Try a lower learning_rate or a regulariser."
                ) from None
            self.policy, self._explorer = self.engine.policies()
            self._state_is_whole = True
            if metrics is not None:
                self.metrics.write("learning", self.engine.clock.live_rows, self.engine.updates, **metrics)
            if time.monotonic() - self._saved_at >= self.config.checkpoint_seconds:
                self.save()
            yield

    def save(self) -> None:
        """Write a checkpoint. Learning since the last one is never lost, but would be redone."""
        self._require_open()
        self._experience.file.sync()
        if self._state_is_whole and self._saved_updates != self.engine.updates:
            save_policy(self.folder.policy, self.policy)
            save_checkpoint(self.folder.checkpoint, self.engine.state, self.engine.clock._asdict())
            self._saved_updates = self.engine.updates
        self._saved_at = time.monotonic()

    def close(self) -> None:
        """Save, and release the folder."""
        if not self._closed:
            try:
                self.save()
            finally:
                self._closed = True
                self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, given: Config, facts: EnvFacts, data: LogSources, resources: ExitStack) -> None:
        task = TASKS.get(facts.task or "")
        config = resolve(given, self.interface, task, facts.time_limit)
        manifest = Manifest(facts.name, facts.task, config.to_json(), list(given.given()), self.interface)
        # Built before the folder is touched, so that a bad setting or log leaves nothing behind.
        self.engine = Engine(config, self.interface, task)
        logs = LogImport(data, self.interface, config)
        resources.callback(self.folder.claim().release)
        stored = self.folder.read_manifest() if self.folder.config.exists() else None
        if stored is not None:
            config = continued(stored, manifest, config, self.folder.path)
            settings = config.to_json() | {"steps": max(config.steps, stored.settings["steps"])}
            manifest = replace(stored, settings=settings)
            self.engine = Engine(config, self.interface, TASKS.get(stored.task or ""))
        if manifest != stored:
            self.folder.write_manifest(manifest)
        self.config, self._closed, self._unobserved_actions = config, False, 0
        self.metrics = MetricsWriter(self.folder.metrics)
        resources.callback(self.metrics.close)
        self.engine.stopwatch.carry_on_from(self.metrics.latest.get("learning", {}))
        self._experience = Experience(self.folder.transitions, self.engine)
        resources.callback(self._experience.file.close)
        self._load_checkpoint()
        self._log_episode()
        logs.store(self._experience)
        self.save()

    def _load_checkpoint(self) -> None:
        engine = self.engine
        self._saved_updates, self._saved_at = -1, time.monotonic()
        if self.folder.checkpoint.exists():
            engine.state, header = load_checkpoint(self.folder.checkpoint, engine.state)
            engine.clock = engine.schedule.within_rows(Clock(**header))
            self._saved_updates = engine.updates if self.folder.policy.exists() else -1
        self.policy, self._explorer = engine.policies()
        self._state_is_whole = True

    def _log_episode(self) -> None:
        if self.episode.over and not self.metrics.has("episode", self.steps, updates=0):
            values = {"episode_return": self.episode.total_reward, "episode_steps": self.episode.steps}
            self.metrics.write("episode", self.steps, self.engine.updates, **values)

    def _require_open(self) -> None:
        if self._closed:
            raise StorageError("this Agent is closed; make a new one on the same folder to go on")


@lru_cache(maxsize=8)
def _noise(seed: int, block: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform and normal noise for a block of steps. A generator per step would double the cost of `act`."""
    rng = Stream.ACTING.generator(seed, block)
    return rng.uniform(-1, 1, (NOISE_BLOCK, size)), rng.standard_normal((NOISE_BLOCK, size), np.float32)
