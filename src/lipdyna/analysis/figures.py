"""A diagnosis as one figure."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipdyna.analysis.diagnosis import CURVES, Diagnosis

CURVE_PANELS = {
    "Errors in value, squared": ("value_aware_error", "value_aware_bound", "regression_error"),
    "Plain model error": ("model_error",),
    "Slope of the critics": ("lipschitz_local", "lipschitz_global"),
    "Value against return": ("predicted_value", "realised_return"),
}
NAMES_SHOWN = 10


def draw(diagnosis: Diagnosis) -> Figure:
    figure = Figure(figsize=(13, 7), dpi=110, layout="constrained")
    panels = figure.subplots(2, 3).ravel()
    # A run that learned from logs alone has all its rows at one step.
    steps = {step for curve in diagnosis.curves.values() for step in curve["step"]}
    axis, label = ("step", "Real steps") if len(steps) > 1 else ("updates", "Updates")
    for axes, (title, names) in zip(panels, CURVE_PANELS.items(), strict=False):
        curves = {name: diagnosis.curves[name] for name in names if name in diagnosis.curves}
        for name, curve in curves.items():
            axes.plot(curve[axis], curve["value"], ".-", markersize=3, linewidth=1, label=CURVES[name])
        positive = curves and all(max(curve["value"]) > 0 for curve in curves.values())
        axes.set(title=title, xlabel=label)
        axes.set_yscale("log" if positive and "predicted_value" not in names else "linear")
    _draw_prediction(panels[4], diagnosis.prediction)
    _draw_calibration(panels[5], diagnosis.calibration)
    for axes in panels:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small", frameon=False)
        elif not axes.has_data():
            axes.text(0.5, 0.5, "Not measured in this run", ha="center", transform=axes.transAxes)
            axes.set(xticks=[], yticks=[], xlabel="")
    return figure


def _draw_prediction(axes: Axes, rows: list[dict[str, Any]]) -> None:
    axes.set(title='Prediction error / that of "nothing changes"', xlabel="Steps ahead")
    rows = [row for row in rows if row["ratio"]]
    worst = sorted((row for row in rows if row["steps"] == 1), key=lambda row: -row["ratio"])[:NAMES_SHOWN]
    for name in (row["name"] for row in worst):
        steps, ratios = zip(
            *((row["steps"], row["ratio"]) for row in rows if row["name"] == name), strict=True
        )
        axes.semilogy(steps, ratios, ".-", linewidth=1, label=_literal(name))
    if worst:
        axes.axhline(1, color="black", linestyle=":")
        axes.set_xticks(sorted({row["steps"] for row in rows}))


def _draw_calibration(axes: Axes, rows: list[dict[str, Any]]) -> None:
    axes.set(title="Outcomes inside the model's 95% band")
    if worst := sorted(rows, key=lambda row: row["coverage"])[:NAMES_SHOWN]:
        axes.barh([_literal(row["name"]) for row in worst], [row["coverage"] for row in worst])
        axes.axvline(0.95, color="black", linestyle=":")
        axes.set_xlim(0, 1)


def _literal(name: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return name.replace("$", r"\$")
