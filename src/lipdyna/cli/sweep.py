"""`lipdyna sweep`."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from lipdyna.cli.parsing import parse_with_settings
from lipdyna.core.errors import InputError, LipdynaError
from lipdyna.training.config import Config, read_toml

MAX_WORKERS = 1024


@dataclass(kw_only=True)
class SweepOptions:
    out: Path | None = None
    """The sweep's folder. By default one under runs/, named after the sweep."""
    workers: int | None = None
    """How many runs train at once. By default one per usable core."""
    dry_run: bool = False
    """List the runs and their expected cost, and stop."""
    slurm: bool = False
    """Submit the runs as a Slurm job array, and watch it."""
    env: tuple[str, ...] = ()
    """These environments in place of the file's."""
    seeds: tuple[int, ...] = ()
    """These seeds in place of the file's."""


@dataclass
class Options(SweepOptions):
    """Train every combination of the lists in a TOML file. The same command resumes.

    A setting given as a flag holds for every run.
    """

    grid: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="GRID.toml")]
    """env and any settings, each a value or a list."""


def main(arguments: list[str]) -> None:
    options, config = parse_with_settings("sweep", Options, arguments)
    out = options.out or Path("runs", options.grid.stem)
    if run_sweep(read_toml(options.grid), out, options, config):
        print(f"For figures: lipdyna report {out}")


def run_sweep(grid: dict[str, Any], out: Path, options: SweepOptions, config: Config) -> bool:
    """Whether the runs are there, which after a dry run they need not be."""
    from lipdyna.cli.sweep_display import SweepDisplay, print_plan
    from lipdyna.experiments.curves_csv import write_curves
    from lipdyna.experiments.grid import expand
    from lipdyna.experiments.local import run_locally, usable_cores
    from lipdyna.experiments.plan import plan
    from lipdyna.experiments.sources import CURVES_FILE, runs_under

    if options.workers is not None and not 1 <= options.workers <= MAX_WORKERS:
        raise InputError(f"workers must be between 1 and {MAX_WORKERS:,}, not {options.workers}")
    lists = {name: list(values) for name in ("env", "seeds") if (values := getattr(options, name))}
    out = out.expanduser()
    runs = plan(expand(grid, config.given() | lists), out)
    due = [run for run in runs if not run.finished]
    workers = options.workers or len(usable_cores())
    statuses = run_locally(due, workers)
    print_plan(runs, out, min(workers, len(usable_cores())), each_run=options.dry_run)
    if options.dry_run:
        return False

    def save_curves() -> None:
        if curves := runs_under(out)[0]:
            write_curves(out / CURVES_FILE, curves)

    try:
        with SweepDisplay(due, save_curves) as display, closing(statuses):
            for status in statuses:
                display(status)
    finally:
        save_curves()
    if display.failures:
        for run, cause in display.failures:
            print(f"{run.name}: {cause} (log: {run.order.log})")
        raise LipdynaError(
            f"{len(display.failures)} of {len(runs)} runs failed; the same command retries them"
        )
    print(f"All runs are finished. Their curves are in {out / CURVES_FILE}")
    return True
