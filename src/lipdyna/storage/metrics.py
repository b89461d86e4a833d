"""`metrics.jsonl`: one JSON object per line, each with `kind`, `step`, `updates` and `wall_s`."""

import json
import math
import time
from pathlib import Path
from typing import Any

from lipdyna.core.errors import StorageError
from lipdyna.storage.files import AppendOnlyFile


def read_metrics(path: Path) -> list[dict[str, Any]]:
    """The complete rows. The last line may be torn, or still being written."""
    rows = []
    for number, line in enumerate(_whole_lines(path).splitlines(), 1):
        try:
            if line.strip():
                rows.append(json.loads(line))
        except ValueError as error:
            raise StorageError(f"{path} is damaged at line {number}; delete that line to go on") from error
    return rows


class MetricsWriter:
    def __init__(self, path: Path) -> None:
        rows = read_metrics(path)
        self.latest = {row["kind"]: row for row in rows}
        self._start = time.monotonic() - (rows[-1]["wall_s"] if rows else 0)
        self._file = AppendOnlyFile(path, len(_whole_lines(path)))

    def has(self, kind: str, step: int, updates: int) -> bool:
        last = self.latest.get(kind)
        return last is not None and (step, updates) <= (last["step"], last["updates"])

    def write(self, kind: str, step: int, updates: int, **values: Any) -> None:
        """A run that catches up from a checkpoint passes old positions again; those rows are skipped."""
        if self.has(kind, step, updates):
            return
        row = {
            "kind": kind,
            "step": step,
            "updates": updates,
            "wall_s": round(time.monotonic() - self._start, 3),
        }
        # JSON has no NaN.
        row |= {
            name: value
            for name, value in values.items()
            if not isinstance(value, float) or math.isfinite(value)
        }
        self._file.append(json.dumps(row).encode() + b"\n")
        self.latest[kind] = row

    def close(self) -> None:
        self._file.close()


def _whole_lines(path: Path) -> bytes:
    content = path.read_bytes() if path.exists() else b""
    return content[: content.rfind(b"\n") + 1]
