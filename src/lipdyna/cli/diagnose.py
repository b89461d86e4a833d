"""`lipdyna diagnose`."""

import json
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import tyro

import lipdyna
from lipdyna.cli.log_options import LogOptions
from lipdyna.cli.parsing import RunArgument, parse
from lipdyna.cli.tables import print_table
from lipdyna.core.errors import InputError

if TYPE_CHECKING:
    from lipdyna.analysis.diagnosis import Diagnosis

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
NAMES_SHOWN = 20
TERMINATION_HEADINGS = {
    "rows": "Rows",
    "terminals": "Real ends",
    "predicted": "Predicted",
    "precision": "Precision",
    "recall": "Recall",
}


@dataclass
class Options(LogOptions):
    """Say what limits a run. Its model is checked on --data, on fresh episodes, or on its own last steps."""

    run: RunArgument
    """The run folder."""
    figures: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None
    """Draw the curves and errors to this .png, .svg or .pdf file."""
    env: Annotated[str | None, tyro.conf.arg(metavar="ENV")] = None
    """Play 2,000 fresh steps on this Gymnasium id or module:factory. A stock simulator is used unasked."""
    model: Annotated[str | None, tyro.conf.arg(metavar="MODULE:NAME")] = None
    """Needed if the run has a model of your own."""
    json: bool = False
    """Print every measurement as JSON."""


def main(arguments: list[str]) -> None:
    options = parse("diagnose", Options, arguments)
    figures = options.figures and options.figures.expanduser()
    if figures and not (figures.suffix.lower() in FIGURE_SUFFIXES and figures.parent.is_dir()):
        raise InputError(f"--figures must be a {', '.join(FIGURE_SUFFIXES)} file in a folder that exists")
    diagnosis = lipdyna.diagnose(options.run, options.env, data=options.logs(), model=options.model)
    if figures:
        from lipdyna.analysis.figures import draw
        from lipdyna.storage.files import writing

        with writing(figures):
            draw(diagnosis).savefig(figures)
    if options.json:
        print(json.dumps(diagnosis.to_json()))
    else:
        _print_curves(diagnosis)
        _print_model(diagnosis)
        _print_paragraph(str(diagnosis))


def _print_curves(diagnosis: Diagnosis) -> None:
    from lipdyna.analysis.diagnosis import CURVES

    if checked := diagnosis.checked_on:
        caveat = " The model has trained on them, so they flatter it; --data or --env gives a fair check."
        flatters = diagnosis.prediction and not checked.unseen
        _print_paragraph(
            f"Checked on {checked.rows:,} transitions from {checked.source}.{caveat * bool(flatters)}"
        )
        print()
    rows = [
        {"name": title, "recent": diagnosis.recent(name), "final": diagnosis.final.get(name)}
        | {"first": diagnosis.curves[name]["value"][0] if name in diagnosis.curves else None}
        for name, title in CURVES.items()
        if name in diagnosis.curves or name in diagnosis.final
    ]
    print_table(rows, {"name": "", "first": "First logged", "recent": "Lately", "final": "Checked now"})


def _print_model(diagnosis: Diagnosis) -> None:
    rows: dict[str, dict[str, Any]] = {}
    for row in diagnosis.prediction:
        rows.setdefault(row["name"], {"name": row["name"], "size": row["model"]})[f"k={row['steps']}"] = row[
            "ratio"
        ]
    for row in diagnosis.calibration:
        rows.setdefault(row["name"], {}).update(row)
    worst = sorted(rows, key=lambda name: -(rows[name].get("k=1") or 0))[:NAMES_SHOWN]
    horizons = {f"k={row['steps']}": f"k={row['steps']}" for row in diagnosis.prediction}
    print_table(
        [row for name, row in rows.items() if name in worst],
        {"name": "", "size": "Error", **horizons, "surprise": "Error /\nnoise", "coverage": "In 95%\nband"},
        'One-step error, and error after k steps as a share of that of "nothing changes"'
        + f" (the worst {NAMES_SHOWN}; --json has all)" * (len(rows) > NAMES_SHOWN),
    )
    print_table(diagnosis.termination, TERMINATION_HEADINGS, "Learned termination")


def _print_paragraph(text: str) -> None:
    print(textwrap.fill(text, shutil.get_terminal_size().columns, break_on_hyphens=False))
