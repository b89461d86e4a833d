"""Show a run's progress: one live line on a terminal, plain lines anywhere else."""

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
        self._live = console.is_terminal
        columns = (BarColumn(bar_width=20), TextColumn("{task.description}", markup=False))
        self._progress = Progress(*columns, console=console, auto_refresh=False, disable=not self._live)
        self._task = self._progress.add_task("")
        self._pace: deque[tuple[float, int]] = deque(maxlen=PACE_WINDOW)
        self._refreshed = self._printed = -float("inf")
        self._evaluation: dict | None = None
        self._started = self._finished = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._started and self._live:
            self._progress.stop()

    def __call__(self, agent: "Agent") -> None:
        now, evaluation = time.monotonic(), agent.metrics.latest.get("evaluation")
        finished = agent.steps >= agent.config.steps
        news = evaluation is not self._evaluation or finished != self._finished
        if not news and now - self._refreshed < REFRESH_SECONDS:
            return
        if not self._started:
            verb = "Resuming" if agent.steps else "Training"
            print(f"{verb} {agent.config.method} in {agent.folder.path}", flush=True)
            self._progress.start()
        if agent.engine.clock.owed_steps > 2 * agent.config.update_every or not agent.engine.updates:
            self._pace.clear()  # the warm-up and a backlog of updates say nothing about the pace
        self._pace.append((now, agent.steps))
        self._started, self._finished, self._refreshed, self._evaluation = True, finished, now, evaluation
        line = self._line(agent)
        if self._live:
            self._progress.update(
                self._task, description=line, completed=agent.steps, total=agent.config.steps
            )
            self._progress.refresh()
        elif news or now - self._printed >= PLAIN_LINE_SECONDS:
            print(line, flush=True)
            self._printed = now

    def _line(self, agent: "Agent") -> str:
        parts = [f"step {agent.steps:,}/{agent.config.steps:,}"]
        if self._evaluation:
            parts.append(f"return {self._evaluation['eval_return']:.5g} at {self._evaluation['step']:,}")
        elif episode := agent.metrics.latest.get("episode"):
            parts.append(f"training return {episode['episode_return']:.5g}")
        (then, steps_then), (now, steps) = self._pace[0], self._pace[-1]
        if steps_then < steps < agent.config.steps:
            seconds = (agent.config.steps - steps) * (now - then) / (steps - steps_then)
            parts.append(f"{timedelta(seconds=round(seconds))} left")
        elif agent.engine.clock.owed_steps > agent.config.update_every:
            parts.append(f"{agent.engine.clock.owed_steps * agent.config.updates_per_step:,} updates due")
        return "  ".join(parts)
