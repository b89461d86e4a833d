"""Read logs of any kind as checked transitions, and say what was left out."""

import csv
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lipdyna.core.errors import InputError
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface, one_number
from lipdyna.storage.folder import RunFolder
from lipdyna.storage.logs.cells import read_steps, require_discrete_values
from lipdyna.storage.logs.columns import Columns, option
from lipdyna.storage.logs.entries import from_entries
from lipdyna.storage.logs.limits import require_within_limit
from lipdyna.storage.logs.minari_sets import find_minari, read_minari
from lipdyna.storage.logs.pairing import LAST_ROW, Pairs, pair_steps
from lipdyna.storage.logs.source import Log, LogSources, as_logs
from lipdyna.storage.logs.tables import open_parquet, open_text
from lipdyna.storage.transition_log import TransitionLog, transitions_of

logger = logging.getLogger("lipdyna")

Rewards = Callable[[Transitions], np.ndarray]
# Where the transition with an index came from, in words.
Place = Callable[[int], str]
ROWS_SHOWN = 20
OTHER_FORMATS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".gz",
    ".zip",
    ".mat",
    ".npz",
    ".npy",
    ".json",
    ".jsonl",
    ".h5",
    ".pkl",
)


def read_logs(data: LogSources, interface: Interface) -> Transitions:
    if not (logs := as_logs(data)):
        raise InputError("no log was given")
    return Transitions.concatenate(read_log(log, interface) for log in logs)


def read_log(log: Log, interface: Interface, known_rewards: Rewards | None = None) -> Transitions:
    """`known_rewards` serves a table that has no reward of its own."""
    try:
        rows, place = _read(log, interface, known_rewards)
        if not len(rows):
            raise InputError("it holds no transitions")
        if callable(log.reward):
            rows = replace(rows, reward=_rewards(log.reward, rows, place))
        if fault := interface.first_fault(rows):
            raise InputError(f"{place(fault[0])}: {fault[1]}")
    except InputError as error:
        raise InputError(f"{log}: {error}") from error.__cause__
    return rows


def _read(log: Log, interface: Interface, known_rewards: Rewards | None) -> tuple[Transitions, Place]:
    path = Path(log.path).expanduser()
    try:
        if folder := find_minari(path):
            return _read_minari(folder, interface)
        if path.is_dir():
            return _read_run(RunFolder(path), interface)
        return _read_table(path, log, interface, known_rewards)
    except UnicodeError as error:
        raise InputError(
            f"it is not {log.encoding.removesuffix('-sig').upper()} text; save it as UTF-8, or give "
            "--data-encoding (Log's encoding=), such as cp1252 or utf-16"
        ) from error
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from error
    except (pl.exceptions.PolarsError, csv.Error, LookupError) as error:
        raise InputError(f"cannot read it: {str(error).splitlines()[0]}") from error


def _read_table(
    path: Path, log: Log, interface: Interface, known_rewards: Rewards | None
) -> tuple[Transitions, Place]:
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"lipdyna does not read {path.suffix} files; save the log as CSV, TSV or Parquet")
    opener = open_parquet if path.suffix.lower() in (".parquet", ".pq") else open_text
    table = opener(path, log, interface)
    lacks_rewards = not (table.columns.of("reward") or callable(log.reward))
    if lacks_rewards and known_rewards is None:
        raise InputError(
            f"it has no reward column; name one with {option('reward')}, or give a "
            "function(obs, action, next_obs) as --reward-function (Log's reward=)"
        )
    steps = read_steps(table)
    require_discrete_values(steps, interface.obs)
    pairs = pair_steps(steps)
    _report(log, table.columns, pairs)
    rows, numbers = pairs.transitions, pairs.rows
    obs, next_obs = (from_entries(interface.obs, entries) for entries in (rows.obs, rows.next_obs))
    rows = replace(rows, obs=obs, next_obs=next_obs)
    if lacks_rewards and known_rewards:
        rows = replace(rows, reward=known_rewards(rows))
    return rows, lambda index: f"row {numbers[index]}"


def _report(log: Log, columns: Columns, pairs: Pairs) -> None:
    reasons = {reason: f"{_listed(rows)}: {reason}" for reason, rows in pairs.dropped.items()}
    if not len(pairs.rows):
        raise InputError(f"no row gives a transition ({'; '.join(reasons.values())})")
    for reason, message in reasons.items():
        logger.log(logging.INFO if reason == LAST_ROW else logging.WARNING, "%s: dropped %s.", log, message)
    if len(pairs.unseen_endings):
        logger.warning(
            "%s: the task ends in %s, but no row shows where, so the last observation stands in. "
            "A closing row, with an observation and no action, would show it.",
            log,
            _listed(pairs.unseen_endings),
        )
    if not columns.of("episode", "time", "truncated", "next_obs") and (log.episode, log.time) == (None, None):
        logger.warning(
            "%s: no column shows resets or gaps in time, so each row is taken to follow from the one before. "
            "If one does, give it as %s or %s.",
            log,
            option("episode"),
            option("time"),
        )


def _read_minari(folder: Path, interface: Interface) -> tuple[Transitions, Place]:
    if not (episodes := dict(read_minari(folder, interface))):
        raise InputError("it holds no episodes")
    starts = np.cumsum([0, *map(len, episodes.values())])

    def place(index: int) -> str:
        episode = np.searchsorted(starts, index, side="right") - 1
        return f"episode {list(episodes)[episode]}, step {index - starts[episode]}"

    return Transitions.concatenate(episodes.values()), place


def _read_run(folder: RunFolder, interface: Interface) -> tuple[Transitions, Place]:
    if not folder.config.exists():
        raise InputError("this folder is neither a run nor a Minari data set; name the files in it")
    stored = folder.read_manifest().interface
    if (stored.obs, stored.action) != (interface.obs, interface.action):
        raise InputError("that run's observation or action space is not the environment's")
    records = TransitionLog(folder.transitions, stored).records()
    require_within_limit(len(records), interface)
    return transitions_of(records), lambda index: f"transition {index + 1}"


def _rewards(function: Callable[..., Any], rows: Transitions, place: Place) -> np.ndarray:
    rewards = np.empty(len(rows))
    for index, row in enumerate(zip(rows.obs.copy(), rows.action.copy(), rows.next_obs.copy(), strict=True)):
        try:
            reward = function(*row)
            rewards[index] = reward if isinstance(reward, float) else one_number(reward, "its result")[0]
        except Exception as error:
            raise InputError(f"{place(index)}: reward(obs, action, next_obs) failed: {error!r}") from error
    return rewards


def _listed(rows: np.ndarray) -> str:
    """Row numbers, with stretches as ranges."""
    jumps = np.flatnonzero(np.diff(rows) > 1)
    firsts, lasts = rows[np.append(0, jumps + 1)], rows[np.append(jumps, -1)]
    shown = zip(firsts[:ROWS_SHOWN], lasts, strict=False)
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in shown)
    return f"row{'s' * (len(rows) > 1)} {text}" + f"... ({len(rows):,} in all)" * (len(firsts) > ROWS_SHOWN)
