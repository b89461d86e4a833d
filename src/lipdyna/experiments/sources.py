"""Gather curves from run folders, folders of runs and CSV files."""

import logging
from collections.abc import Iterable
from pathlib import Path

from lipdyna.core.errors import InputError, StorageError
from lipdyna.experiments.curves import Curves, read_run, run_folders
from lipdyna.experiments.curves_csv import read_curves

log = logging.getLogger("lipdyna")
CURVES_FILE = "curves.csv"


def gather(sources: Iterable[str | Path]) -> tuple[list[Curves], list[str]]:
    """The runs, and a line for each one that cannot be read."""
    runs, faults = [], []
    for source in (Path(source).expanduser().absolute() for source in sources):
        if source.is_file():
            runs += read_curves(source)
        elif not source.is_dir():
            raise InputError(f"{source} does not exist")
        elif any(run_folders(source)):
            found, damaged = runs_under(source)
            runs, faults = runs + found, faults + damaged
        elif (source / CURVES_FILE).is_file():
            runs += read_curves(source / CURVES_FILE)
        else:
            raise InputError(f"{source} holds no run folder and no {CURVES_FILE}")
    return runs, faults


def runs_under(root: Path) -> tuple[list[Curves], list[str]]:
    root = root.expanduser().absolute()
    runs, faults = [], []
    for folder in run_folders(root):
        name = root.resolve().name if folder == root else folder.relative_to(root).as_posix()
        try:
            runs.append(read_run(folder, name))
        except StorageError as error:
            log.warning("Left out: %s", error)
            faults.append(f"{name} is damaged and was left out.")
    return runs, faults
