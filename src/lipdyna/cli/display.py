"""Show a run's progress: one live line on a terminal, plain lines anywhere else."""

import sys
import time
from collections import deque
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

if TYPE_CHECKING:
    from lipdyna.training.agent import Agent

REFRESH_SECONDS = 0.25
PLAIN_LINE_SECONDS = 15.0
# The pace is measured over this many refreshes, which spans several refits.
PACE_WINDOW = 400


class TrainingDisplay:
    def __init__(self) -> None:
        console = Console()
        # FORCE_COLOR makes rich take a pipe for a terminal.
        self._live = sys.stdout.isatty() and console.is_interactive
        columns = (BarColumn(bar_width=20), TextColumn("{task.description}", markup=False))
        self._progress = Progress(*columns, console=console, auto_refresh=False, disable=not self._live)
        self._task = self._progress.add_task("")
        self._pace: deque[tuple[float, int]] = deque(maxlen=PACE_WINDOW)
        self._refreshed = self._printed = -float("inf")
        self._evaluation: dict | None = None
        self._agent: Agent | None = None
        self._last_line = ""
        self._warming_up = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._agent is not None:
            self._show(self._agent, plain_too=True)
            if self._live:
                self._progress.stop()

    def __call__(self, agent: Agent) -> None:
        now, evaluation = time.monotonic(), agent.metrics.latest.get("evaluation")
        warming_up = agent.engine.schedule.warming_up
        news = evaluation is not self._evaluation or warming_up != self._warming_up
        if not news and now - self._refreshed < REFRESH_SECONDS:
            return
        if self._agent is None:
            verb = "Resuming" if agent.steps else "Training"
            print(f"{verb} {agent.config.method} in {agent.folder.path}", flush=True)
            self._progress.start()
        if agent.engine.updates and not _backlog(agent):
            self._pace.append((now, agent.steps))
        else:
            self._pace.clear()  # the warm-up and a backlog of updates say nothing about the pace
        self._agent, self._refreshed, self._evaluation, self._warming_up = agent, now, evaluation, warming_up
        self._show(agent, plain_too=news or now - self._printed >= PLAIN_LINE_SECONDS)

    def _show(self, agent: Agent, plain_too: bool) -> None:
        line = self._line(agent)
        if self._live:
            self._progress.update(
                self._task, description=line, completed=agent.steps, total=agent.config.steps
            )
            self._progress.refresh()
        elif plain_too and line != self._last_line:
            print(line, flush=True)
            self._printed, self._last_line = time.monotonic(), line

    def _line(self, agent: Agent) -> str:
        parts = [f"step {agent.steps:,}/{agent.config.steps:,}"]
        if self._evaluation:
            parts.append(f"return {self._evaluation['eval_return']:.5g} at {self._evaluation['step']:,}")
        elif episode := agent.metrics.latest.get("episode"):
            parts.append(f"training return {episode['episode_return']:.5g}")
        if not (self._warming_up or agent.engine.updates or agent.steps >= agent.config.steps):
            parts.append("starting to learn")
        elif updates := _backlog(agent):
            parts.append(f"{updates:,} updates due")
        elif self._pace and self._pace[0][1] < self._pace[-1][1] and agent.steps < agent.config.steps:
            (then, steps_then), (now, steps) = self._pace[0], self._pace[-1]
            seconds = (agent.config.steps - steps) * (now - then) / (steps - steps_then)
            parts.append(f"{timedelta(seconds=round(seconds))} left")
        return "  ".join(parts)


def _backlog(agent: Agent) -> int:
    """Updates beyond the usual round: a head start, an import, or catching up from a checkpoint."""
    engine, config = agent.engine, agent.config
    unseen = engine.schedule.live_rows - engine.clock.live_rows if engine.updates else 0
    steps = engine.clock.owed_steps + unseen
    return steps * config.updates_per_step if steps > 2 * config.update_every else 0
