"""`lipdyna report`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from lipdyna.cli.parsing import parse
from lipdyna.core.errors import InputError


@dataclass
class Options:
    """Compare runs on one HTML page, with its figures beside it as PNG and PDF, and its numbers as CSV."""

    sources: Annotated[tyro.conf.Positional[list[Path]], tyro.conf.arg(metavar="DIR|CSV")]
    """Run folders, folders with runs anywhere below, or CSV files of curves."""
    out: Path = Path("report.html")
    """The page. The other files start with its name."""
    step: int | None = None
    """Score at this step, and end the figures there. By default the last that all runs of a task have."""
    published: tuple[str, ...] = ()
    """The published curves to overlay: names, all or none. By default those that fit the methods."""


def main(arguments: list[str]) -> None:
    options = parse("report", Options, arguments)
    if not options.sources:
        raise InputError("name at least one run folder, folder of runs or CSV file")
    report(options)


def report(options: Options) -> None:
    from lipdyna.experiments.report import number, write_report

    written = write_report(options.sources, options.out, step=options.step, overlays=options.published)
    for score in written.scores:
        value, low, high = map(number, score.iqm)
        spread = f" ({low} to {high}) over {len(score.runs)} seeds" if low else " from one seed"
        print(f"{score.task.env}  {score.label}  at {score.step:,}: IQM {value}{spread}")
    print(*written.notes, f"Wrote {written.page}, with PNG, PDF and CSV files beside it.", sep="\n")
