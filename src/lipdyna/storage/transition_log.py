"""The append-only log of real transitions: fixed-size records, each with a checksum."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

import numpy as np

from lipdyna.core.errors import StorageError
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface
from lipdyna.storage.files import AppendOnlyFile

CHUNK_BYTES = 16 << 20
_NAMES = [field.name for field in fields(Transitions)]


class TransitionLog:
    def __init__(self, path: Path, interface: Interface) -> None:
        self._path = path
        obs, action = (interface.obs.size,), (interface.action.size,)
        self._record = np.dtype(
            [
                ("obs", "<f8", obs),
                ("action", "<f8", action),
                ("reward", "<f8"),
                ("next_obs", "<f8", obs),
                ("terminated", "?"),
                ("truncated", "?"),
                ("imported", "?"),
                ("unused", "V1"),
                ("checksum", "<u4"),
            ]
        )
        self._weights = np.arange(1, self._record.itemsize // 2 - 2, 2, dtype=np.uint32)
        self._chunk_rows = max(1, CHUNK_BYTES // self._record.itemsize)

    def chunks(self, start: int = 0) -> Iterator[np.ndarray]:
        """The whole records from row `start` on. A torn end is left out; damage before it is an error."""
        size = self._record.itemsize
        rows = self._path.stat().st_size // size if self._path.exists() else 0
        first_bad = None
        for first in range(start, rows, self._chunk_rows):
            records = np.fromfile(
                self._path, self._record, min(self._chunk_rows, rows - first), offset=first * size
            )
            bad = self._checksum(records) != records["checksum"]
            if first_bad is None and bad.any():
                first_bad = first + int(bad.argmax())
            if first_bad is None:
                yield records
                continue
            # A crash tears one record at most, and a power cut may leave zeros after it.
            if records[max(0, first_bad + 1 - first) :].view(np.uint8).any():
                raise StorageError(
                    f"{self._path} is damaged at transition {first_bad}; restore it from a copy, "
                    f"or cut it to {first_bad * size} bytes to keep the transitions before that"
                )
            yield records[: max(0, first_bad - first)]

    def records(self, start: int = 0) -> np.ndarray:
        return np.concatenate([np.empty(0, self._record), *self.chunks(start)])

    def open_for_append(self, rows: int) -> AppendOnlyFile:
        return AppendOnlyFile(self._path, rows * self._record.itemsize)

    def encode(self, rows: Transitions, imported: bool) -> bytes:
        records = np.zeros(len(rows), self._record)
        for name in _NAMES:
            records[name] = getattr(rows, name)
        records["imported"] = imported
        records["checksum"] = self._checksum(records)
        return records.tobytes()

    def _checksum(self, records: np.ndarray) -> np.ndarray:
        """One plus a weighted sum of the words, so that zeros fail. A CRC per row is too slow."""
        words = records.view("<u4").reshape(len(records), self._record.itemsize // 4)
        return words[:, :-1] @ self._weights + np.uint32(1)


def transitions_of(records: np.ndarray) -> Transitions:
    return Transitions(*(np.ascontiguousarray(records[name]) for name in _NAMES))
