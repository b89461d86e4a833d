"""Each variant's return at one step of each task, and what follows from those across tasks."""

from dataclasses import dataclass

import numpy as np

from lipdyna.experiments.comparison import TaskRuns
from lipdyna.experiments.curves import PHASES, Curves
from lipdyna.experiments.statistics import Estimate, probability_of_improvement, stratified_iqm

MAX_RIVALS = 8


@dataclass(frozen=True)
class Score:
    task: TaskRuns
    label: str
    step: int
    runs: list[Curves]  # those that have a return at the step
    returns: np.ndarray
    iqm: Estimate

    @property
    def left_out(self) -> int:
        return len(self.task.variants[self.label]) - len(self.runs)

    def median(self, column: str) -> float:
        values = np.array([value_at(run, column, self.step) for run in self.runs])
        return float(np.nanmedian(values)) if np.isfinite(values).any() else np.nan


def score(tasks: list[TaskRuns], step: int | None) -> list[Score]:
    """Without `step`, the last that all of a task's runs reached: leaving out the failed would flatter."""
    scores = []
    for task in tasks:
        at = _common_step(task) if step is None else step
        for label, runs in task.variants.items():
            returns = np.array([value_at(run, task.returns, at) for run in runs])
            if (reached := np.isfinite(returns)).any():
                kept = [run for run, keep in zip(runs, reached, strict=True) if keep]
                scores.append(
                    Score(task, label, at, kept, returns[reached], stratified_iqm([returns[reached]]))
                )
    return scores


def value_at(run: Curves, column: str, step: int) -> float:
    steps, values = run.points(column)
    return float(np.interp(step, steps, values, left=np.nan, right=np.nan)) if len(steps) else np.nan


def across_tasks(scores: list[Score]) -> dict[str, Estimate]:
    """For the variants that have every task. On each, 0 is the lowest return seen and 1 the best score."""
    tasks = {score.task.env: score.task for score in scores}
    ranges = {}
    for env, task in tasks.items():
        low = min(run.points(task.returns)[1].min(initial=np.inf) for run in task.runs)
        high = max(score.returns.max() for score in scores if score.task is task)
        ranges[env] = low, high - low or 1
    return {
        label: stratified_iqm([(by_env[env] - low) / span for env, (low, span) in ranges.items()])
        for label, by_env in _returns(scores).items()
        if len(by_env) == len(tasks) > 1
    }


def improvements(scores: list[Score]) -> dict[str, dict[str, Estimate | None]]:
    """Each variant against each rival, on the tasks that both have. Of many, the rivals are the best few."""
    returns = _returns(scores)
    peers = {
        score.task.env: [other.iqm.value for other in scores if other.task is score.task] for score in scores
    }
    beaten = {
        label: np.mean(
            [np.mean(s.iqm.value > np.array(peers[s.task.env])) for s in scores if s.label == label]
        )
        for label in returns
    }
    ranked = sorted(returns, key=lambda label: -beaten[label])

    def against(label: str, rival: str) -> Estimate | None:
        shared = [env for env in returns[label] if env in returns[rival]]
        if label == rival or not shared:
            return None
        return probability_of_improvement(
            *([returns[side][env] for env in shared] for side in (label, rival))
        )

    return {label: {rival: against(label, rival) for rival in ranked[:MAX_RIVALS]} for label in ranked}


def phase_milliseconds(runs: list[Curves]) -> np.ndarray | None:
    """The median time per step after the warm-up, for each of PHASES and then for all the rest."""
    times = []
    for run in runs:
        clocks = np.array([run.columns[name] for name in (*PHASES, "wall_s")])
        timed = np.flatnonzero(np.isfinite(clocks[:-1]).any(0) & np.isfinite(clocks[-1]))
        if len(timed) and (steps := run.columns["step"][timed[-1]] - run.settings.get("warmup_steps", 0)) > 0:
            *phases, wall = np.nan_to_num(clocks[:, timed[-1]])
            times.append(np.array([*phases, max(wall - sum(phases), 0)]) * 1000 / steps)
    return np.median(times, 0) if times else None


def _common_step(task: TaskRuns) -> int:
    steps = [steps for run in task.runs if len(steps := run.points(task.returns)[0])]
    if not steps:
        return 0
    shared = set(steps[0]).intersection(*steps) if task.returns == "eval_return" else set()
    return int(max(shared, default=min(own[-1] for own in steps)))


def _returns(scores: list[Score]) -> dict[str, dict[str, np.ndarray]]:
    returns: dict[str, dict[str, np.ndarray]] = {}
    for score in scores:
        returns.setdefault(score.label, {})[score.task.env] = score.returns
    return returns
