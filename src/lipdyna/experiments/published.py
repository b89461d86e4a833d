"""Other people's learning curves on the MuJoCo tasks, each with the file that it was taken from."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from lipdyna.core.errors import unknown_name
from lipdyna.envs.tasks import TASKS
from lipdyna.experiments.comparison import TaskRuns

COUNTERPARTS = {
    "mbpo": "Zheng et al.: Probabilistic ensemble",
    "single-prob": "Zheng et al.: Single probabilistic",
    "single-det": "Zheng et al.: Single deterministic",
    "spectral": "Zheng et al.: Spectral normalization",
    "robust": "Zheng et al.: Robust regularization",
    "sac": "SAC",
}
BASELINES = ("MBPO", "SAC")
STOCK_VERSION = "v4"
# For each env_version of the file: a word for legends, and what it means.
VERSIONS = {
    "v2": (
        "v2",
        "v2 is the old mujoco-py version, and the paper's values were read off its plots (about ±100)",
    ),
    "v4": ("v4", "v4 is the stock task; v5 has small changes, such as the friction of one foot of Walker2d"),
    "MB-v0 (authors v4 variant)": (
        "modified v4",
        "DHMBPO ran on its authors' variants of v4, with unclipped velocities and the termination rule given",
    ),
    "DHMBPO-paper rerun (env variant unverified)": (
        "rerun",
        "a rerun is by DHMBPO's authors, on a version of the task that we could not verify",
    ),
}


@dataclass
class Published:
    algorithm: str
    version: str
    repository: str
    curves: dict[str, dict[int, float]] = field(default_factory=dict)  # task, then step, to mean return
    interpolated: set[int] = field(default_factory=set)

    @property
    def label(self) -> str:
        return f"{self.algorithm} ({VERSIONS[self.version][0]})"

    def on(self, task: TaskRuns) -> dict[int, float]:
        """The points that lie within the task's runs."""
        if task.env not in TASKS or task.returns != "eval_return":
            return {}
        last, curve = max(run.last_step for run in task.runs), self.curves.get(task.env.split("-")[0], {})
        return {step: curve[step] for step in sorted(curve) if step <= last}


@cache
def all_published() -> dict[str, Published]:
    found: dict[str, Published] = {}
    text = (files("lipdyna.experiments") / "published_returns.csv").read_text(encoding="utf-8")
    for row in csv.DictReader(text.splitlines()):
        name, step = row["algorithm"], int(row["env_steps"])
        entry = found.setdefault(name, Published(name, row["env_version"], row["source"].split(":")[0]))
        entry.curves.setdefault(row["task"], {})[step] = float(row["mean"])
        if "[interpolated]" in row["source"]:
            entry.interpolated.add(step)
    return found


def select(tasks: list[TaskRuns], names: Sequence[str] = ()) -> list[Published]:
    """Those of `names` that have a point to show. `all` and `none` are names too."""
    known = all_published()
    for name in names:
        if name not in (valid := [*known, "all", "none"]):
            raise unknown_name("published curve", name, valid)
    chosen = list(known) if "all" in names else list(names) or _fitting(tasks)
    entries = [known[name] for name in dict.fromkeys(chosen) if name != "none"]
    return [entry for entry in entries if any(entry.on(task) for task in tasks)]


def credit(shown: list[Published]) -> str:
    by_repository: dict[str, list[str]] = {}
    for entry in shown:
        by_repository.setdefault(entry.repository, []).append(entry.algorithm.split(":")[0])
    sources = "; ".join(
        f"{', '.join(dict.fromkeys(names))} from github.com/{repository}"
        for repository, names in by_repository.items()
    )
    versions = "; ".join(dict.fromkeys(VERSIONS[entry.version][1] for entry in shown))
    text = f"Dashed: published means. {sources}. Task versions differ: {versions}."
    if steps := sorted({step for entry in shown for step in entry.interpolated}):
        text += (
            f" Some published values at {', '.join(f'{step:,}' for step in steps)} steps are interpolated."
        )
    return text if shown else ""


def _fitting(tasks: list[TaskRuns]) -> list[str]:
    """The paper's methods meet the paper's curves. Any other meets the records: no rival is chosen."""
    methods = dict.fromkeys(run.settings["method"] for task in tasks for run in task.runs)
    names = [COUNTERPARTS[method] for method in methods if method in COUNTERPARTS]
    if all(method.removesuffix("-prob") in (*COUNTERPARTS, "single", "det-ensemble") for method in methods):
        return names
    everyone = list(all_published().values())
    for entries in (everyone, [entry for entry in everyone if entry.version == STOCK_VERSION]):
        for task in tasks:
            ends = {entry.algorithm: max(points.items()) for entry in entries if (points := entry.on(task))}
            names += sorted(ends, key=ends.__getitem__)[-1:]
    return [*names, *BASELINES]
