"""Pair each time step with the next, wherever the log shows that one followed from the other."""

from typing import NamedTuple

import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.transitions import Transitions
from lipdyna.storage.logs.cells import Steps
from lipdyna.storage.logs.columns import option

# A step may differ from the usual one by less than this share. More is nearer to a lost or repeated row.
TIME_TOLERANCE = 0.5
LAST_ROW = "it is the last of its episode, so its outcome is unknown"


class Pairs(NamedTuple):
    transitions: Transitions  # with a column per entry of each space, and zeros if there is no reward
    rows: np.ndarray  # the file's row of each transition
    dropped: dict[str, np.ndarray]  # the rows that gave none, by reason
    unseen_endings: np.ndarray  # terminal rows whose own observation stands in for the next


def pair_steps(steps: Steps) -> Pairs:
    repeats = _repeats(steps)
    dropped = {"it repeats the row before": steps.rows[repeats]}
    if repeats.any():
        values = {role: array[~repeats] for role, array in steps.values.items()}
        steps = Steps(steps.columns, steps.rows[~repeats], values, steps.cut[~repeats], steps.words[~repeats])
    values = steps.values
    (terminated, terminated_known), (truncated, truncated_known) = map(
        _flag, (values["terminated"], values["truncated"])
    )
    complete = terminated_known & truncated_known & _known(steps, "obs", "action", "reward", "next_obs")
    faults = {
        "the line is cut off": steps.cut,
        "it is text": steps.words,
        "a cell is empty or not finite": ~complete,
    }
    # Units under the header are no loss.
    ignored = np.logical_and.accumulate(steps.words)
    successor, next_obs = np.arange(len(steps.rows)), values["next_obs"]
    unseen = np.zeros(len(successor), bool)
    if not next_obs.size:
        breaks = _breaks(steps, terminated | truncated)
        linked = ~np.any(list(breaks.values()), axis=0)
        # A closing row holds the observation in which an episode ended, and no action.
        closes = linked & _next(_observation_only(steps))
        terminated, truncated = (
            terminated | (closes & _next(terminated)),
            truncated | (closes & _next(truncated)),
        )
        ignored[1:] |= (closes & (terminated | truncated | _next(breaks[LAST_ROW])))[:-1]
        # Dropping these would hide every ending from the agent, and what follows one has no value anyway.
        unseen = terminated & ~linked
        faults |= {reason: rows & ~unseen for reason, rows in breaks.items()}
        successor, next_obs = successor + linked, values["obs"]
    keep = ~ignored
    for reason, rows in faults.items():
        dropped[reason], keep = steps.rows[keep & rows], keep & ~rows
    reward = values["reward"][keep, 0] if values["reward"].size else np.zeros(keep.sum())
    transitions = Transitions(
        values["obs"][keep],
        values["action"][keep],
        reward,
        next_obs[successor[keep]],
        terminated[keep],
        truncated[keep],
    )
    dropped = {reason: rows for reason, rows in dropped.items() if len(rows)}
    return Pairs(transitions, steps.rows[keep], dropped, steps.rows[keep & unseen])


def _breaks(steps: Steps, flagged: np.ndarray) -> dict[str, np.ndarray]:
    """The rows that the next row does not follow from, by reason."""
    episode, time = steps.values["episode"], steps.values["time"]
    ends = flagged & ~_next(_observation_only(steps))
    ends[:-1] |= (np.abs(np.diff(episode, axis=0)) > 0).any(axis=1)
    ends[-1] = True
    placed = _known(steps, "episode", "time")
    breaks = {
        LAST_ROW: ends,
        "its episode or time is empty": ~placed,
        "the next row is incomplete": ~_next(placed & _known(steps, "obs")),
    }
    if time.size:
        breaks["time jumps or repeats after it"] = _jumps(steps, ~ends & placed & _next(placed))
    return breaks


def _jumps(steps: Steps, inside: np.ndarray) -> np.ndarray:
    elapsed = np.diff(steps.values["time"][:, 0], append=np.nan)
    forward = elapsed[inside & (elapsed > 0)]
    usual = np.quantile(forward, 0.5, method="lower") if len(forward) else 0
    # The margin keeps rounding from deciding about a step of exactly one and a half.
    jumps = inside & ~(np.abs(elapsed - usual) < 0.999 * TIME_TOLERANCE * usual)
    if jumps.sum() > inside.sum() / 2:
        name, first = steps.columns.header[steps.columns.of("time")[0]], jumps.argmax()
        raise InputError(
            f"{name!r} does not rise by even steps (first after row {steps.rows[first]}); sort or resample "
            f'the log, or name another column with {option("time")}, or "" for none'
        )
    return jumps


def _repeats(steps: Steps) -> np.ndarray:
    """Rows written twice. Without a time they cannot be told from a system at rest."""
    repeats = np.zeros(len(steps.rows), bool)
    later = np.flatnonzero(np.diff(steps.values["time"], axis=0) == 0) + 1
    # With next_obs each row stands alone, and a coarse clock is no fault.
    if not steps.values["next_obs"].size:
        pairs = ((array[later], array[later - 1]) for array in steps.values.values())
        same = [((row == before) | (np.isnan(row) & np.isnan(before))).all(axis=1) for row, before in pairs]
        repeats[later] = np.all(same, axis=0)
    return repeats


def _flag(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its value and whether that is known. In a column that never says false, an empty cell does."""
    return (column == 1).any(axis=1), ~np.isnan(column).any(axis=1) | ~(column == 0).any()


def _known(steps: Steps, *roles: str) -> np.ndarray:
    return ~np.any([np.isnan(steps.values[role]).any(axis=1) for role in roles], axis=0)


def _observation_only(steps: Steps) -> np.ndarray:
    """Where no column tells episodes apart, a row with a reward may be the damaged start of the next."""
    no_action, no_reward = (np.isnan(steps.values[role]).all(axis=1) for role in ("action", "reward"))
    return _known(steps, "obs") & no_action & (no_reward | bool(steps.columns.of("episode")))


def _next(rows: np.ndarray) -> np.ndarray:
    return np.append(rows[1:], False)
