"""One run's curves, reduced to the few rows that a figure needs, from a run folder."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lipdyna.storage.folder import RunFolder
from lipdyna.storage.metrics import read_metrics
from lipdyna.storage.transition_log import TransitionLog

RETURNS = ("eval_return", "episode_return")
DIAGNOSTICS = (
    "value_aware_error",
    "value_aware_bound",
    "model_error",
    "regression_error",
    "lipschitz_local",
    "lipschitz_global",
    "predicted_value",
    "realised_return",
)
PHASES = ("model_s", "policy_s", "diagnostics_s")
CLOCKS = ("wall_s", *PHASES)
COLUMNS = ("step", "wall_s", *RETURNS, *DIAGNOSTICS, *PHASES)
DIGITS = 6
# A run with fewer evaluations than this gets rows between them.
FEW_EVALUATIONS = 8
FILLED_ROWS = 40


@dataclass(frozen=True, eq=False)
class Curves:
    name: str
    env: str
    settings: dict[str, Any]
    given: list[str]
    columns: dict[str, np.ndarray]  # every one of COLUMNS, in order of step, with NaN for no value

    def points(self, y: str, x: str = "step") -> tuple[np.ndarray, np.ndarray]:
        known = np.isfinite(self.columns[x]) & np.isfinite(self.columns[y])
        return self.columns[x][known], self.columns[y][known]

    def until(self, step: int) -> Curves:
        kept = self.columns["step"] <= step
        return replace(self, columns={name: values[kept] for name, values in self.columns.items()})

    @property
    def last_step(self) -> int:
        return int(self.columns["step"].max(initial=0))


def run_folders(root: Path) -> Iterator[Path]:
    for folder, children, _ in os.walk(root, followlinks=True):
        run = RunFolder(folder)
        # A link back to a folder above would be walked for ever.
        children[:] = sorted(
            name for name in children if not run.path.resolve().is_relative_to((run.path / name).resolve())
        )
        if run.config.is_file() and run.metrics.is_file():
            children.clear()
            yield run.path


def read_run(path: Path, name: str) -> Curves:
    """Clocks take their last value in each interval, and everything else its mean."""
    folder = RunFolder(path)
    manifest, rows = folder.read_manifest(), read_metrics(folder.metrics)
    steps = np.array([row["step"] for row in rows], float)
    evaluations = {row["step"]: row for row in rows if "eval_return" in row}
    marks = _marks(list(evaluations), int(steps.max())) if rows else np.zeros(0)
    intervals, columns = np.searchsorted(marks, steps), {"step": marks}
    for column in COLUMNS[1:]:
        values = np.array([row.get(column) for row in rows], float)
        known, reduced = np.isfinite(values), np.full(len(marks), np.nan)
        if column in CLOCKS:
            np.fmax.at(reduced, intervals[known], values[known])
        elif column == "eval_return":
            reduced[:] = [evaluations.get(mark, {}).get(column, np.nan) for mark in marks]
        else:
            counts = np.bincount(intervals[known], minlength=len(marks))
            sums = np.bincount(intervals[known], values[known], minlength=len(marks))
            np.divide(sums, counts, out=reduced, where=counts > 0)
        # Rounded as in the CSV file, so that the file gives the same report as the folder.
        columns[column] = np.array([float(f"{value:.{DIGITS}g}") for value in reduced])
    used = np.isfinite(columns["wall_s"])
    columns = {column: values[used] for column, values in columns.items()}
    settings = manifest.settings
    # A run that began with a log is not another seed of one that did not.
    if imported := _imported_rows(
        TransitionLog(folder.transitions, manifest.interface), steps.max(initial=0)
    ):
        settings = settings | {"imported_rows": imported}
    return Curves(name, manifest.env or "your own system", settings, manifest.given, columns)


def _imported_rows(log: TransitionLog, steps: float) -> int:
    """Most logs hold no more rows than the run has steps, and need not be read."""
    if next(log.chunks(int(steps)), None) is None:
        return 0
    return sum(int(records["imported"].sum()) for records in log.chunks())


def _marks(evaluations: list[int], last: int) -> np.ndarray:
    """The steps at which the intervals end."""
    marks = {*evaluations, last}
    if len(evaluations) < FEW_EVALUATIONS:
        interval = max(math.ceil(last / FILLED_ROWS), 1)
        marks |= set(range(interval, last, interval))
    return np.array(sorted(marks), float)
