"""`lipdyna export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

import lipdyna
from lipdyna.cli.parsing import RunArgument, parse


@dataclass
class Options:
    """Write a run's policy or transitions to a portable file.

    An exported policy takes raw observations and gives deterministic actions in the user's units.
    """

    run: RunArgument
    """The run folder."""
    file: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="FILE")]
    """.onnx or .npz for the policy; .csv, .tsv, .parquet or NAME-v0 (Minari) for the transitions."""
    obs_dtype: str | None = None
    """The type of the ONNX input, float32 or float64. By default that of the run's observations."""


def main(arguments: list[str]) -> None:
    options = parse("export", Options, arguments)
    print(f"Wrote {lipdyna.export(options.run, options.file, obs_dtype=options.obs_dtype)}")
