"""Show a sweep's plan and progress: live bars on a terminal, plain lines anywhere else."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from lipdyna.experiments.cost import duration
from lipdyna.experiments.plan import PlannedRun, Status

REFRESH_SECONDS = 2.0
PLAIN_LINE_SECONDS = 60.0
SAVE_SECONDS = 60.0
MAX_BARS = 16


def print_plan(runs: list[PlannedRun], out: Path, cores: int, each_run: bool) -> None:
    costs = []
    for run in runs:
        state = "finished"
        if not run.finished:
            step = run.step()
            costs.append(_seconds_left(run, step))
            state = f"{step:,}/{run.steps:,} steps, about {duration(costs[-1])} to go"
        if each_run:
            print(f"{run.name}  {state}")
    print(f"{len(runs):,} runs in {out}, {len(runs) - len(costs):,} of them finished.", flush=True)
    if costs:
        cores = min(cores, len(costs))
        spread = f", or {duration(max(sum(costs) / cores, *costs))} on {cores}" if cores > 1 else ""
        print(f"Expected cost: about {duration(sum(costs))} on one core{spread}.", flush=True)


class SweepDisplay:
    def __init__(self, runs: list[PlannedRun], save_curves: Callable[[], None]) -> None:
        self.failures: list[tuple[PlannedRun, str]] = []
        self._save_curves, self._count = save_curves, len(runs)
        self._left = {run.name: _seconds_left(run, run.step()) for run in runs}
        self._work = sum(self._left.values())
        console = Console()
        self._live = (
            Live(console=console, auto_refresh=False, transient=True) if console.is_terminal else None
        )
        self._began = self._saved = time.monotonic()
        self._shown = -float("inf")

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, status: Status) -> None:
        now = time.monotonic()
        for run, cause in status.ended:
            left = self._left.pop(run.name)
            if cause is not None:
                self.failures.append((run, cause))
                self._work -= left
            verdict = "finished" if cause is None else f"failed: {cause}"
            self._print(f"[{self._count - len(self._left)}/{self._count}] {run.name} {verdict}")
        if status.ended and now - self._saved >= SAVE_SECONDS:
            self._save_curves()
            self._saved = now
        if self._left and now - self._shown >= (REFRESH_SECONDS if self._live else PLAIN_LINE_SECONDS):
            self._show(status.running, now - self._began)
            self._shown = now

    def _show(self, running: list[PlannedRun], elapsed: float) -> None:
        bars = Table.grid(padding=(0, 1))
        for index, run in enumerate(running):
            step = run.step()
            self._left[run.name] = _seconds_left(run, step)
            if index < MAX_BARS:
                bars.add_row(
                    ProgressBar(run.steps, step, width=20), f"{step:,}/{run.steps:,}", Text(run.name)
                )
        line = f"{self._count - len(self._left)}/{self._count} runs ended, {len(running)} training"
        left = sum(self._left.values())
        if (done := self._work - left) > 0 and elapsed >= PLAIN_LINE_SECONDS:
            line += f", about {duration(left * elapsed / done)} left"
        if self._live:
            self._live.update(Group(Text(line), bars), refresh=True)
        else:
            self._print(line)

    def _print(self, line: str) -> None:
        if self._live:
            self._live.console.print(Text(line))
        else:
            print(line, flush=True)


def _seconds_left(run: PlannedRun, step: int) -> float:
    """Steps of the warm-up cost next to nothing."""
    learned = max(step - run.warmup_steps, 0) / max(run.steps - run.warmup_steps, 1)
    return run.core_seconds * (1 - learned)
