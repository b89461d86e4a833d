"""Bring logs into a run, once."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.importing import import_object
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface
from lipdyna.storage.logs.excitation import determined_actions
from lipdyna.storage.logs.overlap import HeldRows
from lipdyna.storage.logs.source import Log, LogSources, as_logs
from lipdyna.storage.transition_log import transitions_of
from lipdyna.training.config import Config
from lipdyna.training.experience import Experience

logger = logging.getLogger("lipdyna")


class LogImport:
    """Every log is read and checked before any is stored, so that a bad one leaves nothing behind."""

    def __init__(self, data: LogSources, interface: Interface, config: Config) -> None:
        self._interface = interface
        self._logs = [(log, self._read(log, config)) for log in as_logs(data)]

    def store(self, experience: Experience) -> int:
        """Add the transitions that the run does not hold yet, and return their number."""
        if not self._logs:
            return 0
        held, additions = HeldRows(map(transitions_of, experience.log.chunks())), []
        for log, rows in self._logs:
            try:
                additions.append(held.take_new(rows))
            except InputError as error:
                raise InputError(f"{log}: {error}") from None
        experience.require_room(total := sum(map(len, additions)))
        for (log, rows), new in zip(self._logs, additions, strict=True):
            experience.add(new, imported=True)
            old = f"; the run already held the other {len(rows) - len(new):,}" * (len(new) < len(rows))
            logger.info("%s: imported %s transitions%s.", log, f"{len(new):,}", old)
        experience.file.sync()
        if total:
            self._warn_of_fixed_controller(additions, total)
        return total

    def _read(self, log: Log, config: Config) -> Transitions:
        # A run without logs should not wait for the table reader.
        from lipdyna.storage.logs.reading import read_log

        if config.reward == "learned":
            return read_log(log, self._interface)
        function = import_object(config.reward) if isinstance(config.reward, str) else config.reward
        return read_log(log, self._interface, partial(_known_rewards, function, config.columns))

    def _warn_of_fixed_controller(self, additions: list[Transitions], total: int) -> None:
        sample = Transitions.concatenate(rows[:: total // 10_000 + 1] for rows in additions)
        if names := determined_actions(sample, self._interface):
            logger.warning(
                "In these logs %s follows from the observation, as under a fixed controller, so they say "
                "little about what actions do. Add random noise to the controller's output and log again.",
                ", ".join(names),
            )


def _known_rewards(function: Callable[..., Any], columns: int, rows: Transitions) -> np.ndarray:
    """The `reward` setting's values. In float32 a small signal on a large offset would be lost."""
    with jax.enable_x64(True):
        rewards = jax.vmap(function)(rows.obs[:, :columns], rows.action, rows.next_obs[:, :columns])
        return np.array(rewards, np.float64).reshape(len(rows))
