"""`lipdyna reproduce`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from lipdyna.cli import report
from lipdyna.cli.parsing import parse_with_settings
from lipdyna.cli.sweep import SweepOptions, run_sweep
from lipdyna.experiments.paper import EXPERIMENTS, sweep_file
from lipdyna.training.config import read_toml


@dataclass
class Options(SweepOptions):
    """Run one of the paper's experiments, and write its report. The same command resumes.

    Without an experiment, list them. A setting given as a flag holds for every run.
    """

    experiment: Annotated[tyro.conf.Positional[str | None], tyro.conf.arg(metavar="EXPERIMENT")] = None
    """The experiment's name."""
    full: bool = False
    """The paper's steps and seeds, in place of the reduced size."""
    show_grid: bool = False
    """Print the experiment's sweep file, to edit and give to `lipdyna sweep`."""


def main(arguments: list[str]) -> None:
    options, config = parse_with_settings("reproduce", Options, arguments)
    if options.experiment is None:
        print("\n".join(f"{name:<19}{summary}" for name, summary in EXPERIMENTS.items()))
        return
    grid = sweep_file(options.experiment, options.full)
    if options.show_grid:
        print(grid.read_text(encoding="utf-8"), end="")
        return
    print(f"{EXPERIMENTS[options.experiment]}, at {'full' if options.full else 'reduced'} size.")
    out = options.out or Path("runs", grid.stem)

    def write_report(folders: list[Path]) -> None:
        report.report(report.Options(folders, out / "reports" / f"{grid.stem}.html"))

    run_sweep(read_toml(grid), out, options, config, write_report)
