"""The paper's trade-off: value iteration under each regulariser, from weak to strong."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from lipdyna.core.errors import InputError
from lipdyna.core.transitions import Transitions
from lipdyna.storage.files import replace_file, writing
from lipdyna.storage.logs.source import LogSources
from lipdyna.training.config import Config
from lipdyna.training.iteration_settings import Iterations
from lipdyna.training.value_iteration import Source, solver

log = logging.getLogger("lipdyna")

SEEDS = (100, 101, 102, 103, 104)
SETTING = {"spectral": "spectral_limit", "adversarial": "adversarial_weight"}
STRENGTHS = {"spectral": (6, 4, 2, 1.4, 1, 0.5, 0.25), "adversarial": (0.1, 0.3, 1, 3, 10, 100)}
PANELS = {
    "value_aware_error": "Value-aware model error",
    "regression_error": "Regression error",
    "unexplained": "Regression error / variance of targets",
    "mean_return": "Return",
}


def sweep_strengths(
    env: Source,
    out: str | Path,
    config: Config | None = None,
    *,
    seeds: Sequence[int] = SEEDS,
    strengths: Mapping[str, Sequence[float]] = STRENGTHS,
    data: Transitions | LogSources = None,
    plan: Iterations | None = None,
) -> pl.DataFrame:
    """Write `trade-off.csv`, a row per seed and strength, and `trade-off.png` to the folder `out`."""
    config, out = config or Config(), Path(out).expanduser()
    if fixed := {"seed", "regulariser", *SETTING.values()} & config.given().keys():
        raise InputError(f"the sweep sets {', '.join(sorted(fixed))} itself")
    configs = [config.updated({"seed": seed}) for seed in dict.fromkeys(seeds)]
    if not configs:
        raise InputError("the sweep needs at least one seed")
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
    rows = []
    for seeded in configs:
        for row in _sweep_seed(env, seeded, strengths, data, plan or Iterations()):
            rows.append(row)
            table = pl.DataFrame(rows, infer_schema_length=None)
            replace_file(out / "trade-off.csv", table.write_csv().encode())
    with writing(out / "trade-off.png"):
        draw(table).savefig(out / "trade-off.png")
    return table


def summarise(table: pl.DataFrame) -> pl.DataFrame:
    """Means over the seeds."""
    return _with_share(table).group_by("regulariser", "strength", maintain_order=True).mean().drop("seed")


def draw(table: pl.DataFrame) -> Figure:
    """Dots are single seeds, and lines join their means."""
    table, means = _with_share(table), summarise(table)
    panels = {name: title for name, title in PANELS.items() if name in table.columns}
    figure = Figure(figsize=(3.4 * len(panels), 3.4), dpi=110, layout="constrained")
    colours = {"none": "black", "spectral": "tab:blue", "adversarial": "tab:orange"}
    for axes, (name, title) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for regulariser, colour in colours.items():
            single, mean = (rows.filter(regulariser=regulariser) for rows in (table, means))
            axes.scatter(single["lipschitz_local"], single[name], s=9, color=colour, alpha=0.35, linewidths=0)
            axes.plot(
                mean["lipschitz_local"], mean[name], "o-", color=colour, markersize=4, label=regulariser
            )
        axes.set(title=title, xlabel="Measured local Lipschitz constant", xscale="log")
        axes.set_yscale("linear" if name == "mean_return" else "log")
    figure.axes[0].legend(frameon=False)
    return figure


def _sweep_seed(
    env: Source,
    config: Config,
    strengths: Mapping[str, Sequence[float]],
    data: Transitions | LogSources,
    plan: Iterations,
) -> Iterator[dict[str, Any]]:
    cases = [(name, float(strength)) for name, values in strengths.items() for strength in values]
    with solver(env, config, data, plan) as solve:
        for name, strength in [("none", None), *cases]:
            label = name if strength is None else f"{SETTING[name]} {strength:g}"
            log.info("Seed %d: %s", config.seed, label)
            solution = solve(regulariser=name, **({} if strength is None else {SETTING[name]: strength}))
            measured = solution.metrics[-1] | (
                {"mean_return": fmean(solution.returns)} if solution.returns else {}
            )
            rounded = {key: float(f"{value:.5g}") for key, value in measured.items() if key != "iteration"}
            yield {"regulariser": name, "strength": strength, "seed": config.seed} | rounded


def _with_share(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(unexplained=pl.col("regression_error") / pl.col("target_variance"))
