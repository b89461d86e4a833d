"""Sort runs into tasks, and a task's runs into variants whose runs differ only in their seed."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lipdyna.envs.tasks import TASKS
from lipdyna.experiments.curves import RETURNS, Curves
from lipdyna.training.presets import BASE
from lipdyna.training.resuming import FREE_SETTINGS

# Runs that differ only in these are samples of the same thing.
INCIDENTAL = frozenset({"seed", "eval_every", "eval_episodes", *FREE_SETTINGS})


@dataclass(frozen=True)
class TaskRuns:
    env: str
    variants: dict[str, list[Curves]]  # by label

    @property
    def runs(self) -> list[Curves]:
        return [run for runs in self.variants.values() for run in runs]

    @property
    def returns(self) -> str:
        """Training returns stand in only where no run was evaluated, so the two are never mixed."""
        return "eval_return" if self.has("eval_return") else "episode_return"

    def has(self, column: str) -> bool:
        return any(len(run.points(column)[0]) for run in self.runs)

    def until(self, step: int) -> TaskRuns:
        cut = {label: [run.until(step) for run in runs] for label, runs in self.variants.items()}
        return TaskRuns(self.env, cut)


def compare(runs: Iterable[Curves]) -> list[TaskRuns]:
    by_env, order = _grouped(runs, lambda run: run.env), list(TASKS)
    tasks = []
    for env in sorted(by_env, key=lambda env: order.index(env) if env in order else len(order)):
        variants: dict[str, list[Curves]] = {}
        for method, same_method in _grouped(by_env[env], lambda run: run.settings["method"]).items():
            variants |= _variants(method, same_method)
        tasks.append(TaskRuns(env, variants))
    return tasks


def labels(tasks: list[TaskRuns]) -> list[str]:
    return list(dict.fromkeys(label for task in tasks for label in task.variants))


def differing(runs: list[Curves]) -> list[str]:
    """The settings whose values are not all alike."""
    names = dict.fromkeys(name for run in runs for name in run.settings if name not in INCIDENTAL)
    return [name for name in names if len({setting_text(run, name) for run in runs}) > 1]


def setting_text(run: Curves, name: str) -> str:
    # A run of lipdyna's that is older than a setting ran with it off. Another library's run has no settings.
    older = BASE if "learner" in run.settings else {}
    value = run.settings.get(name, older.get(name, "unset"))
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _variants(method: str, runs: list[Curves]) -> dict[str, list[Curves]]:
    names = differing(runs)
    groups = list(_grouped(runs, lambda run: _values(run, names)).values())
    # Settings that merely follow from the chosen ones stay out of the labels, where the rest suffice.
    chosen = [name for name in names if any(name in run.given for run in runs)]
    if len({_values(group[0], chosen) for group in groups}) == len(groups):
        names = chosen
    groups.sort(key=lambda group: [_sortable(group[0].settings.get(name)) for name in names])
    return {
        ", ".join([method, *(f"{name}={setting_text(group[0], name)}" for name in names)]): _distinct(group)
        for group in groups
    }


def _distinct(runs: list[Curves]) -> list[Curves]:
    """A run that is given twice, say as a folder and in a CSV file, would count as two seeds that agree."""
    kept: dict[int, list[Curves]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: -run.last_step):
        same_seed = kept[run.settings["seed"]]
        if not any(_repeats(run, longer) for longer in same_seed):
            same_seed.append(run)
    return [run for seed in sorted(kept) for run in kept[seed]]


def _repeats(run: Curves, longer: Curves) -> bool:
    for column in RETURNS:
        (steps, values), (other_steps, other_values) = run.points(column), longer.points(column)
        _, here, there = np.intersect1d(steps, other_steps, return_indices=True)
        if len(here):
            return np.array_equal(values[here], other_values[there])
    return run.name == longer.name


def _values(run: Curves, names: list[str]) -> tuple[str, ...]:
    return tuple(setting_text(run, name) for name in names)


def _sortable(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (np.inf, str(value))


def _grouped[T](runs: Iterable[Curves], key: Callable[[Curves], T]) -> dict[T, list[Curves]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups
