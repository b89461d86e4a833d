"""A copy of a run's metrics for TensorBoard."""

from collections.abc import Iterable
from typing import Any

from lipdyna.core.extras import needing_extra
from lipdyna.storage.folder import RunFolder
from lipdyna.storage.metrics import read_metrics

FLUSH_SECONDS = 5


def require_tensorboard() -> Any:
    with needing_extra("tensorboard", "TensorBoard logging"):
        from tensorboardX import SummaryWriter
    return SummaryWriter


class TensorBoardLog:
    """It starts with the rows that the run already has, which replace those of any earlier event file."""

    def __init__(self, folder: RunFolder) -> None:
        path = str(folder.path / "tensorboard")
        self._writer = require_tensorboard()(path, purge_step=0, flush_secs=FLUSH_SECONDS)
        self._latest: dict[str, dict[str, Any]] = {}
        self.add(read_metrics(folder.metrics))

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        """A row that is still the latest of its kind is not written again."""
        for row in rows:
            if row == self._latest.get(row["kind"]):
                continue
            self._latest[row["kind"]] = row
            for name, value in row.items():
                if name != "step" and isinstance(value, int | float):
                    self._writer.add_scalar(f"{row['kind']}/{name}", value, row["step"])

    def close(self) -> None:
        self._writer.close()
