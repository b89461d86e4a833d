"""Curves as a CSV file that is small enough to commit, and from which a report can be drawn again."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.experiments.curves import COLUMNS, Curves
from lipdyna.storage.files import replace_file

REQUIRED = ("env", "method", "seed", "step")
# A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first.
FORMULA_START = re.compile(r"'*[=+\-@\t\r]")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    replace_file(path, text.getvalue().encode())


def write_curves(path: Path, runs: Sequence[Curves]) -> None:
    """A run's settings stand on its first row only."""
    used = [
        name
        for name in COLUMNS
        if name == "step" or any(np.isfinite(run.columns[name]).any() for run in runs)
    ]
    rows = []
    for run in runs:
        identity = [run.name, run.env, run.settings["method"], run.settings["seed"]]
        about = [" ".join(run.given), json.dumps(run.settings, separators=(",", ":"))]
        for index, values in enumerate(zip(*(run.columns[name] for name in used), strict=True)):
            rows.append([*identity, *values, *(["", ""] if index else about)])
    write_table(path, ["run", "env", "method", "seed", *used, "given", "settings"], rows)


def read_curves(path: Path) -> list[Curves]:
    """Only REQUIRED and a return are needed, so another library's curves can be written by hand."""
    by_run: dict[tuple[str, ...], list[tuple[int, dict[str, str]]]] = defaultdict(list)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, skipinitialspace=True)
            header = [name.strip() for name in next(reader, [])]
            if missing := [name for name in REQUIRED if name not in header]:
                raise InputError(
                    f"{path} is not a comma-separated file of curves: it has no column {', '.join(missing)}"
                )
            for cells in reader:
                if not any(cells):
                    continue
                if len(cells) != len(header):
                    raise InputError(
                        f"{path}, line {reader.line_num}: {len(cells)} cells under {len(header)} columns"
                    )
                row = dict(zip(header, cells, strict=True))
                key = tuple(_text(row.get(name, "")) for name in ("run", "env", "method", "seed"))
                by_run[key].append((reader.line_num, row))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return [_curves(path, key, rows) for key, rows in by_run.items()]


def _curves(path: Path, key: tuple[str, ...], rows: list[tuple[int, dict[str, str]]]) -> Curves:
    name, env, method, seed = key
    name = name or f"{env}/{method}/seed-{seed}"
    table = np.array([[_number(path, line, row, column) for column in COLUMNS] for line, row in rows])
    table = table[table[:, 0].argsort()]
    if not (np.diff(table[:, 0]) > 0).all() or not np.isfinite(table[:, 0]).all():
        raise InputError(f"{path}: a step of {name} is missing or repeated; give each run its own seed")
    line, about = next(((line, row) for line, row in rows if row.get("settings")), rows[0])
    try:
        settings = dict(json.loads(about.get("settings", "{}"))) | {"method": method, "seed": int(seed)}
    except ValueError, TypeError:
        raise InputError(f"{path}, line {line}: the seed or the settings of {name} are damaged") from None
    columns = dict(zip(COLUMNS, table.T, strict=True))
    return Curves(name, env, settings, about.get("given", "").split(), columns)


def _number(path: Path, line: int, row: dict[str, str], column: str) -> float:
    try:
        return float(row.get(column) or "nan")
    except ValueError:
        raise InputError(f"{path}, line {line}: {column} must be a number, not {row[column]!r}") from None


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.10g}" if np.isfinite(value) else ""
    return f"'{value}" if isinstance(value, str) and FORMULA_START.match(value) else value


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell.strip()
