"""Figures with a row for each variant: its return at the compared step, and where its time goes."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from lipdyna.experiments.canvas import ABOVE, BELOW, canvas, shortened
from lipdyna.experiments.comparison import TaskRuns, labels
from lipdyna.experiments.curve_figures import COLOURS, MAX_COLUMNS, NAMES, colours, compact
from lipdyna.experiments.scores import Score, phase_milliseconds
from lipdyna.experiments.statistics import Estimate

ROW_HEIGHT = 0.26
PHASE_NAMES = ("Model", "Actor and critics", "Diagnostics", "Acting, evaluation and the rest")
PHASE_COLOURS = (*COLOURS[:3], "#bbbbbb")


def final_scores(tasks: list[TaskRuns], scores: list[Score], overall: dict[str, Estimate]) -> Figure | None:
    scored = {score.task.env: score for score in scores}
    if not scored:
        return None
    names, colour_of = labels(tasks), colours(tasks)
    caption = "Dots: single seeds. Bars: the interquartile mean and its 95% stratified bootstrap interval."
    figure, axes = _rows(names, [*scored, *["All tasks"] * bool(overall)], [], caption)
    panels = dict(zip(scored, axes, strict=False))

    def mark(panel: Axes, label: str, estimate: Estimate) -> None:
        row = names.index(label)
        panel.plot(
            [estimate.low, estimate.high],
            [row, row],
            c=colour_of[label],
            lw=9,
            alpha=0.35,
            solid_capstyle="butt",
        )
        panel.plot(estimate.value, row, "|", c="black", ms=12, mew=1.6, zorder=4)

    for score in scores:
        panel, rows = panels[score.task.env], np.full(len(score.returns), names.index(score.label))
        panel.plot(score.returns, rows, ".", c=colour_of[score.label], ms=5, zorder=3)
        panel.set_xlabel(f"{NAMES[score.task.returns]} at {score.step:,} steps")
        mark(panel, score.label, score.iqm)
    for label, estimate in overall.items():
        axes[-1].set_xlabel("Normalised return")
        mark(axes[-1], label, estimate)
    return figure


def time_by_phase(tasks: list[TaskRuns]) -> Figure | None:
    times = {
        task.env: {
            label: phases
            for label, runs in task.variants.items()
            if (phases := phase_milliseconds(runs)) is not None
        }
        for task in tasks
    }
    times = {env: by_label for env, by_label in times.items() if by_label}
    if not times:
        return None
    names = labels(tasks)
    legend: list[tuple[Artist, str]] = [
        (Patch(color=colour), name) for colour, name in zip(PHASE_COLOURS, PHASE_NAMES, strict=True)
    ]
    figure, axes = _rows(
        names, list(times), legend, "Wall time per step after the warm-up; medians of the seeds."
    )
    for panel, by_label in zip(axes, times.values(), strict=True):
        for label, phases in by_label.items():
            spans = list(zip(np.cumsum(phases) - phases, phases, strict=True))
            panel.broken_barh(spans, (names.index(label) - 0.33, 0.66), facecolors=PHASE_COLOURS)
        panel.set(xlabel="Milliseconds per step", xlim=(0, None))
    return figure


def _rows(
    names: list[str], titles: list[str], legend: list[tuple[Artist, str]], caption: str
) -> tuple[Figure, list[Axes]]:
    names, columns = [shortened(name) for name in names], min(len(titles), MAX_COLUMNS)
    height = ABOVE + BELOW + ROW_HEIGHT * (len(names) + 0.5)
    figure, axes = canvas(len(titles), columns, legend, caption, height, max(max(map(len, names)) - 5, 0))
    for index, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        panel.set(title=shortened(title, 30), ylim=(len(names) - 0.4, -0.6), yticks=[])
        if index % columns == 0:
            panel.set_yticks(range(len(names)), names)
        panel.grid(False, axis="y")
        panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        panel.xaxis.set_major_formatter(FuncFormatter(compact))
    return figure, axes
