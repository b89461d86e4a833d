"""`lipdyna sweep`."""

import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from lipdyna.cli.parsing import parse_with_settings
from lipdyna.core.cores import usable_cores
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

    def point_to_report(_: list[Path]) -> None:
        print(f"For figures: lipdyna report {shlex.quote(str(out))}")

    run_sweep(read_toml(options.grid), out, options, config, point_to_report)


def run_sweep(
    grid: dict[str, Any],
    out: Path,
    options: SweepOptions,
    config: Config,
    afterwards: Callable[[list[Path]], None],
) -> None:
    """`afterwards` gets the run folders if there are any, also when some runs have failed."""
    from lipdyna.cli.sweep_display import SweepDisplay, print_plan
    from lipdyna.experiments import local, slurm
    from lipdyna.experiments.curves import run_folders
    from lipdyna.experiments.curves_csv import write_curves
    from lipdyna.experiments.grid import expand
    from lipdyna.experiments.plan import plan
    from lipdyna.experiments.sources import CURVES_FILE, runs_under

    if options.workers is not None and not 1 <= options.workers <= MAX_WORKERS:
        raise InputError(f"workers must be between 1 and {MAX_WORKERS:,}, not {options.workers}")
    lists = {name: list(values) for name in ("env", "seeds") if (values := getattr(options, name))}
    out, cluster = out.expanduser(), slurm.parameters(grid.get("slurm", {}))
    runs = plan(expand(grid, config.given() | lists), out)
    due = [run for run in runs if not run.finished]
    if options.slurm:
        cluster |= {"array_parallelism": options.workers} if options.workers else {}
        cores, statuses = cluster.get("array_parallelism", len(runs)), slurm.run_on_slurm(due, out, cluster)
    else:
        usable = len(usable_cores())
        cores, statuses = (
            min(options.workers or usable, usable),
            local.run_locally(due, options.workers or usable),
        )
    print_plan(runs, out, cores, each_run=options.dry_run)
    if options.dry_run:
        return
    if options.slurm and due:
        print("The jobs go on if this command is stopped. Run it again to watch them.", flush=True)

    def save_curves() -> None:
        if curves := runs_under(out)[0]:
            write_curves(out / CURVES_FILE, curves)

    try:
        with SweepDisplay(due, save_curves) as display, closing(statuses):
            for status in statuses:
                display(status)
    finally:
        save_curves()
    if folders := [folder for run in runs for folder in run_folders(Path(run.order.folder))]:
        print(f"The curves of every seed are in {out / CURVES_FILE}")
        afterwards(folders)
    if display.failures:
        print("Failed:", *(f"  {run.order.log}: {cause}" for run, cause in display.failures), sep="\n")
        raise LipdynaError(
            f"{len(display.failures)} of {len(runs)} runs failed; the same command retries them"
        )
