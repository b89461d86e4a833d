"""Writes that a crash or a full disk cannot leave half done."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lipdyna.core.errors import StorageError

PARTIAL_SUFFIX = ".partial"
SYNC_SECONDS = 1.0


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error


def replace_file(path: Path, content: bytes) -> None:
    """Afterwards the file holds all of the old content or all of the new."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with writing(path):
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


class AppendOnlyFile:
    """Each append reaches the operating system at once, so it outlives the process."""

    def __init__(self, path: Path, whole_bytes: int) -> None:
        """Anything after `whole_bytes` is a torn record, and is cut off."""
        self._path, self._size, self._synced = path, whole_bytes, 0.0
        with writing(path):
            self._file = path.open("ab", buffering=0)
            self._file.truncate(whole_bytes)

    def append(self, content: bytes) -> None:
        with writing(self._path):
            try:
                rest = memoryview(content)
                while rest:
                    rest = rest[self._file.write(rest) :]
                if time.monotonic() - self._synced > SYNC_SECONDS:
                    self.sync()
            except BaseException:
                self._file.truncate(self._size)
                raise
        self._size += len(content)

    def sync(self) -> None:
        """Make what was appended outlive a power cut too."""
        with writing(self._path):
            os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    def close(self) -> None:
        self._file.close()
