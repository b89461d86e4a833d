"""Find the part of a log that a run already holds.

The transitions themselves are compared. A list of imported files could disagree with them after a crash,
and would miss a log that was renamed, has grown or overlaps another.
"""

from collections.abc import Iterable

import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.transitions import Transitions

# The constants of the SplitMix64 generator's mixing step.
_MIX = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


class HeldRows:
    def __init__(self, stored: Iterable[Transitions]) -> None:
        self._keys, self._outcomes = [np.empty(0, np.uint64)], [np.empty((0, 2))]
        for rows in stored:
            self._keys.append(_keys(rows))
            self._outcomes.append(_outcomes(rows))

    def take_new(self, rows: Transitions) -> Transitions:
        """The rows that are not held yet. From now on they count as held."""
        keys, outcomes, stored = _keys(rows), _outcomes(rows), np.concatenate(self._keys)
        new = np.ones(len(rows), bool)
        if len(stored):
            match = _matches(keys, stored)
            new = _new_stretches(match < 0, rows.episode_ends())
            if new.mean() <= 0.5:
                self._require_same_outcomes(outcomes[~new], match[~new], stored)
        self._keys.append(keys[new])
        self._outcomes.append(outcomes[new])
        return rows if new.all() else rows[new]

    def _require_same_outcomes(self, outcomes: np.ndarray, match: np.ndarray, stored: np.ndarray) -> None:
        before = np.concatenate(self._outcomes)[match]
        differs = (np.abs(outcomes - before) > 1e-3 * np.abs(before).max(axis=0)).any(axis=1)
        if differs.any():
            # A step that occurs many times may have had many rewards.
            keys, counts = np.unique(stored, return_counts=True)
            if np.isin(stored[match[differs]], keys[counts == 1]).any():
                raise InputError("the run holds these steps with other rewards or endings; start a new run")


def _matches(keys: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """For the n-th row with some key, the index of the n-th stored row with that key, or -1."""
    order, stored_order = np.argsort(keys, kind="stable"), np.argsort(stored, kind="stable")
    keys, stored = keys[order], stored[stored_order]
    occurrence = np.arange(len(keys)) - np.searchsorted(keys, keys)
    slot = np.searchsorted(stored, keys) + occurrence
    found = slot < np.searchsorted(stored, keys, side="right")
    match = np.full(len(keys), -1)
    match[order[found]] = stored_order[slot[found]]
    return match


def _new_stretches(unmatched: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A plant at rest repeats earlier rows exactly, so a row is not old merely because it matches.

    An episode that starts with a new row is new throughout. In another, only the two ends can be old.
    """
    starts = np.flatnonzero(np.append(True, ends[:-1]))
    episode, index = np.cumsum(np.append(0, ends[:-1])), np.arange(len(ends))
    first = np.minimum.reduceat(np.where(unmatched, index, len(ends)), starts)
    last = np.maximum.reduceat(np.where(unmatched, index, -1), starts)
    return unmatched[starts][episode] | ((first[episode] <= index) & (index <= last[episode]))


def _keys(rows: Transitions) -> np.ndarray:
    keys = np.zeros(len(rows), np.uint64)
    for start in range(0, len(rows), 8192):
        part, key = rows[start : start + 8192], keys[start : start + 8192]
        # Adding zero makes -0.0 and 0.0 one value.
        for column in (np.hstack([part.obs, part.action, part.next_obs]).T.copy() + 0.0).view(np.uint64):
            key += column
            for shift, factor in _MIX:
                key ^= key >> shift
                key *= np.uint64(factor)
    return keys


def _outcomes(rows: Transitions) -> np.ndarray:
    return np.column_stack([rows.reward, rows.terminated])
