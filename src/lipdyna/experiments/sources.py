"""Gather curves from run folders, folders of runs and CSV files."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from lipdyna.core.errors import InputError, StorageError
from lipdyna.experiments.curves import Curves, read_run, run_folders
from lipdyna.experiments.curves_csv import read_curves

log = logging.getLogger("lipdyna")
CURVES_FILE = "curves.csv"


def gather(sources: Iterable[str | Path]) -> tuple[list[Curves], list[str]]:
    """The runs, and a line for each one that cannot be read."""
    runs, roots = [], []
    for source in (Path(source).expanduser() for source in sources):
        if source.is_file():
            runs += read_curves(source)
        elif not source.is_dir():
            raise InputError(f"{source} does not exist")
        elif any(run_folders(source)):
            roots.append(source)
        elif (source / CURVES_FILE).is_file():
            runs += read_curves(source / CURVES_FILE)
        else:
            raise InputError(f"{source} holds no run folder and no {CURVES_FILE}")
    found, faults = runs_under(*roots) if roots else ([], [])
    return runs + found, faults


def runs_under(*roots: Path) -> tuple[list[Curves], list[str]]:
    """Each run is named by its path below the roots, so that no name tells of the user's machine."""
    resolved = [root.resolve() for root in roots]
    base = Path(os.path.commonpath(resolved))
    runs, faults = [], []
    for folder in (folder for root in resolved for folder in run_folders(root)):
        name = base.name if folder == base else folder.relative_to(base).as_posix()
        try:
            runs.append(read_run(folder, name))
        except StorageError as error:
            log.warning("%s", error)
            faults.append(f"{name} is damaged and was left out.")
    return runs, faults
