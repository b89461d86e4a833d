"""Figures of curves: every seed, and each variant's interquartile mean with its interval."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from lipdyna.experiments.canvas import canvas, shortened
from lipdyna.experiments.comparison import TaskRuns, labels
from lipdyna.experiments.curves import DIAGNOSTICS
from lipdyna.experiments.published import COUNTERPARTS, Published, credit
from lipdyna.experiments.statistics import interquartile_mean, iqm_band

MAX_COLUMNS = 6
MAX_POINTS = 300
# Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
PUBLISHED_COLOURS = ("#222222", "#8c564b", "#7b52ab", "#6b8e23", "#888888", "#c2477f", "#b8860b", "#2a9d9a")
MARKERS = "osD^vP*X<>ph"
NAMES = {
    "eval_return": "Return",
    "episode_return": "Training return",
    "value_aware_error": "Value-aware model error",
    "value_aware_bound": "Value-aware bound",
    "model_error": "Model error",
    "regression_error": "Regression error",
    "lipschitz_local": "Local Lipschitz (lower)",
    "lipschitz_global": "Global Lipschitz (upper)",
    "predicted_value": "Predicted value",
    "realised_return": "Realised return",
}
LINEAR = ("eval_return", "episode_return", "predicted_value", "realised_return")
HOW_TO_READ = (
    "Thin lines: single seeds. Bold: their interquartile mean with a 95% bootstrap interval, "
    "dotted where some seeds have ended."
)


def colours(tasks: list[TaskRuns]) -> dict[str, Any]:
    names = labels(tasks)
    if len(names) <= len(COLOURS):
        return dict(zip(names, COLOURS, strict=False))
    return dict(zip(names, matplotlib.colormaps["turbo"](np.linspace(0.03, 0.97, len(names))), strict=True))


def returns_by_step(tasks: list[TaskRuns], published: list[Published]) -> Figure:
    styles = _published_styles(tasks, published)
    entries = [(Line2D([], [], **style), entry.label) for entry, style in styles]
    caption = f"{HOW_TO_READ} {credit(published)}"
    figure, axes = canvas(
        len(tasks), min(len(tasks), MAX_COLUMNS), [*_legend(tasks), *entries], caption, _height(tasks)
    )
    for panel, task in zip(axes, tasks, strict=True):
        for entry, style in styles:
            if points := entry.on(task):
                panel.plot(list(points), list(points.values()), clip_on=False, **style)
        _draw(panel, task, task.returns, colours(tasks))
    return figure


def returns_by_time(tasks: list[TaskRuns]) -> Figure | None:
    if not any(task.has("wall_s") for task in tasks):
        return None
    caption = f"{HOW_TO_READ} Times compare only between runs on like machines under like load."
    figure, axes = canvas(len(tasks), min(len(tasks), MAX_COLUMNS), _legend(tasks), caption, _height(tasks))
    for panel, task in zip(axes, tasks, strict=True):
        _draw(panel, task, task.returns, colours(tasks), x="wall_s")
    return figure


def diagnostics(tasks: list[TaskRuns]) -> Figure | None:
    columns = [column for column in DIAGNOSTICS if any(task.has(column) for task in tasks)]
    if not columns:
        return None
    panels = [(task, column) for column in columns for task in tasks]
    across = min(len(tasks), MAX_COLUMNS) if len(tasks) > 2 else min(len(panels), 4)
    caption = f"{HOW_TO_READ} Each point is the mean since the one before."
    figure, axes = canvas(len(panels), across, _legend(tasks), caption)
    for panel, (task, column) in zip(axes, panels, strict=True):
        _draw(panel, task, column, colours(tasks))
    return figure


def compact(value: float, _: object = None) -> str:
    """A tick label."""
    for suffix, size in (("M", 1e6), ("k", 1e3)):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.4g}{suffix}"
    if 0 < abs(value) < 1e-3:  # its zeros would push the axis's name off the figure
        return np.format_float_scientific(float(f"{value:.3g}"), trim="-", exp_digits=1)
    return f"{value:.4g}"


def _height(tasks: list[TaskRuns]) -> float:
    return 3.8 if len(tasks) == 1 else 2.9


def _legend(tasks: list[TaskRuns]) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    for label, colour in colours(tasks).items():
        counts = [len(task.variants[label]) for task in tasks if label in task.variants]
        seeds = " to ".join(map(str, sorted({min(counts), max(counts)})))
        entries.append(
            (Line2D([], [], color=colour, lw=2.2), f"{label} ({seeds} seed{'s' * (seeds != '1')})")
        )
    return entries


def _published_styles(tasks: list[TaskRuns], published: list[Published]) -> list[tuple[Published, dict]]:
    """A curve has the colour of our run of the same method."""
    ours = {COUNTERPARTS[label]: colour for label, colour in colours(tasks).items() if label in COUNTERPARTS}
    line = {"ls": (0, (3, 2)), "lw": 1, "ms": 4.5, "mfc": "white", "mew": 1.1, "zorder": 4}
    return [
        (entry, line | {"color": ours.get(entry.algorithm, colour), "marker": marker})
        for entry, colour, marker in zip(published, cycle(PUBLISHED_COLOURS), cycle(MARKERS))
    ]


def _draw(panel: Axes, task: TaskRuns, y: str, colour_of: dict[str, Any], x: str = "step") -> None:
    longest = max(run.points(y, x)[0].max(initial=0) for run in task.runs)
    unit, size = ("hours", 3600) if longest > 10_800 else ("minutes", 60) if longest > 180 else ("seconds", 1)
    name, size = ("Real steps", 1) if x == "step" else (f"Wall time, {unit}", size)
    values = np.concatenate([run.points(y, x)[1] for run in task.runs])
    positive = values[values > 0]
    if y not in LINEAR and len(positive) and positive.max() > 10 * positive.min():
        panel.set_yscale("log")
        panel.yaxis.set_minor_locator(NullLocator())
        few_decades = positive.max() < 100 * positive.min()
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 3) if few_decades else (1,), numticks=6))
    else:
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    for label, runs in task.variants.items():
        seeds = [(xs / size, ys) for xs, ys in (run.points(y, x) for run in runs) if len(xs)]
        if seeds:
            _draw_variant(panel, seeds, colour_of[label])
    if not len(values):
        panel.text(0.5, 0.5, "No values", transform=panel.transAxes, ha="center", color="#777777")
    panel.set(
        title=shortened(task.env, 30), xlabel=name, ylabel=NAMES[y], xlim=(0, 1.02 * longest / size or 1)
    )
    panel.xaxis.set_major_locator(MaxNLocator(5 if x == "step" else 4, steps=[1, 2, 2.5, 5, 10]))
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(FuncFormatter(compact))


def _draw_variant(panel: Axes, seeds: Sequence[tuple[np.ndarray, np.ndarray]], colour: Any) -> None:
    lines = [np.column_stack(seed) for seed in seeds]
    panel.add_collection(LineCollection(lines, colors=[colour], linewidths=0.6, alpha=0.4))
    if lone := [line for line in lines if len(line) == 1]:
        panel.plot(*np.concatenate(lone).T, ".", color=colour)
    grid = np.unique(np.concatenate([xs for xs, _ in seeds]))
    grid = np.linspace(grid[0], grid[-1], MAX_POINTS) if len(grid) > MAX_POINTS else grid
    grid = grid[grid >= max(xs[0] for xs, _ in seeds)]
    values = np.column_stack([np.interp(grid, xs, ys, right=np.nan) for xs, ys in seeds])
    complete = np.isfinite(values).all(1)
    if complete.any():
        middle, low, high = iqm_band(values[complete])
        panel.fill_between(grid[complete], low, high, color=colour, alpha=0.16, lw=0)
        panel.plot(grid[complete], middle, color=colour, lw=2.2, zorder=3)
    if not complete.all():
        rest = slice(max(complete.sum() - 1, 0), None)
        middle = np.array([interquartile_mean(row[np.isfinite(row)]) for row in values[rest]])
        panel.plot(grid[rest], middle, ":", color=colour, lw=1.8, zorder=3)
