"""Turn a table's cells into numbers, with NaN for what is missing."""

from typing import NamedTuple

import numpy as np
import polars as pl

from lipdyna.core.errors import InputError
from lipdyna.envs.layout import Layout
from lipdyna.storage.logs.columns import Columns, option
from lipdyna.storage.logs.tables import Block, Table

MISSING = ("", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "missing")
TRUTH = {"true": "1", "yes": "1", "y": "1", "t": "1", "false": "0", "no": "0", "n": "0", "f": "0"}
MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


class Steps(NamedTuple):
    """One row per time step."""

    columns: Columns
    rows: np.ndarray  # the file's row numbers
    values: dict[str, np.ndarray]  # by role, of shape (rows, that role's columns)
    cut: np.ndarray
    words: np.ndarray  # rows of text alone: units, a comment, the header again


def read_steps(table: Table) -> Steps:
    numbers = _Numbers(table.columns)
    blocks = [_steps(block, table.columns, numbers) for block in table.blocks]
    if not sum(len(block.rows) for block in blocks):
        raise InputError("it has a header but no rows")
    numbers.require_one_notation(table.separator)
    _, rows, values, cut, words = zip(*blocks, strict=True)
    # Popping frees each role's blocks before the next is joined.
    joined = {role: np.concatenate([block.pop(role) for block in values]) for role in table.columns.roles}
    return Steps(table.columns, np.concatenate(rows), joined, np.concatenate(cut), np.concatenate(words))


def require_discrete_values(steps: Steps, layout: Layout) -> None:
    categories = [pair for field in layout.fields for pair in field.categories or [None] * field.entries]
    for role in ("obs", "next_obs"):
        for position, values, pair in zip(
            steps.columns.of(role), steps.values[role].T, categories, strict=False
        ):
            if pair and (bad := ~(np.isnan(values) | np.isin(values, range(pair[0], sum(pair))))).any():
                name, index = steps.columns.header[position], bad.argmax()
                raise InputError(
                    f"row {steps.rows[index]}: {name} is {values[index]:g}, outside its discrete space"
                )


def _steps(block: Block, columns: Columns, numbers: _Numbers) -> Steps:
    flags, size = columns.of("terminated", "truncated"), len(block.rows)
    read = {position: numbers.read(block, position) for position in [*columns.numeric, *flags]}
    no_numbers = np.all([np.isnan(read[position][0]) for position in columns.numeric], axis=0)
    words = no_numbers & np.any([read[position][1] for position in columns.numeric], axis=0)
    usable = ~(words | block.cut)
    for position, (values, unreadable) in read.items():
        if position in flags:
            unreadable = unreadable | ~(np.isnan(values) | (values == 0) | (values == 1))
        if len(bad := np.flatnonzero(unreadable & usable)):
            kind = "0, 1, true or false" if position in flags else "a plain number"
            raise InputError(f"{_cell(block, columns, position, int(bad[0]))}, not {kind}")
    parsed = {position: values for position, (values, _) in read.items()}
    by_role = {}
    for role, positions in columns.roles.items():
        by_role[role] = array = np.empty((size, len(positions)), order="F")
        for index, position in enumerate(positions):
            if role == "episode":
                array[:, index] = _labels(block.cells[position])
            elif role == "time":
                array[:, index] = _times(block, position, usable, columns, numbers)
            else:
                array[:, index] = parsed[position]
        array[np.isinf(array) | ~usable[:, None]] = np.nan
    return Steps(columns, block.rows, by_role, block.cut, words)


class _Numbers:
    """Reads decimal points and decimal commas, and makes sure that a file keeps to one."""

    def __init__(self, columns: Columns) -> None:
        self._columns, self._numeric = columns, set(columns.numeric)
        self._point: str | None = None
        self._comma: str | None = None
        self._comma_is_decimal = False

    def read(self, block: Block, position: int) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which cells hold something else than a number or a mark for a missing one."""
        cells = block.cells[position]
        unreadable = np.zeros(len(cells), bool)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64).to_numpy(), unreadable
        cells = cells.cast(pl.String)
        values = cells.cast(pl.Float64, strict=False)
        # Each stage costs as much again, so it runs only where the one before left something unread.
        if values.null_count() > cells.null_count():
            with_points = cells.str.replace(",", ".", literal=True)
            values = with_points.cast(pl.Float64, strict=False)
            if values.null_count() > cells.null_count():
                tidy = (
                    with_points.str.strip_chars().str.to_lowercase().str.replace("\u2212", "-", literal=True)
                )
                values = tidy.replace(TRUTH).cast(pl.Float64, strict=False)
                unreadable = (values.is_null() & ~tidy.is_in(MISSING).fill_null(True)).to_numpy()
            if position in self._numeric and not self._comma_is_decimal:
                self._note_commas(
                    block, position, cells.str.contains(",", literal=True) & values.is_not_null()
                )
        if self._point is None and position in self._numeric:
            points = (cells.str.contains(".", literal=True) & values.is_not_null()).arg_true()
            self._point = _cell(block, self._columns, position, points[0]) if len(points) else None
        return values.to_numpy(), unreadable

    def require_one_notation(self, separator: str | None) -> None:
        advice = "save the numbers with one kind of decimal mark and no thousands separator"
        if self._comma and self._point:
            raise InputError(f"{self._comma}, but {self._point}; {advice}")
        if self._comma and not (self._comma_is_decimal or separator == ";"):
            raise InputError(f"{self._comma}, where the comma may mark thousands or decimals; {advice}")

    def _note_commas(self, block: Block, position: int, has_comma: pl.Series) -> None:
        if len(commas := has_comma.arg_true()):
            self._comma = self._comma or _cell(block, self._columns, position, commas[0])
            cells = block.cells[position].gather(commas).cast(pl.String).str.strip_chars()
            self._comma_is_decimal = not cells.str.replace("\u2212", "-").str.contains(MAYBE_THOUSANDS).all()


def _labels(cells: pl.Series) -> np.ndarray:
    """Numbers that are equal where the labels are. A hash of 52 bits is exact in a float."""
    text = cells.cast(pl.String).str.strip_chars().str.to_lowercase().str.replace(r"^(\d+)[.,]0+$", "$1")
    missing = (text.is_in(MISSING) | (text == "nan")).fill_null(True).to_numpy()
    return np.where(missing, np.nan, text.hash().to_numpy() >> 12)


def _times(
    block: Block, position: int, usable: np.ndarray, columns: Columns, numbers: _Numbers
) -> np.ndarray:
    cells = block.cells[position]
    if cells.dtype.is_temporal():
        return cells.to_physical().cast(pl.Float64).to_numpy()
    values, unreadable = numbers.read(block, position)
    if not (unreadable := unreadable & usable).any():
        return values
    text = cells.cast(pl.String).str.strip_chars().str.replace(r"(:\d\d),", "$1.")
    # Clock times and stopwatch readings, with or without a date. Only their differences matter.
    clock = text.str.extract_groups(r"(?:(\d+):)?(\d+):(\d+(?:\.\d+)?)").struct.unnest().cast(pl.Float64)
    seconds = (3600 * clock[:, 0].fill_null(0) + 60 * clock[:, 1] + clock[:, 2]).to_numpy()
    if len(bad := np.flatnonzero(unreadable & np.isnan(seconds))):
        raise InputError(
            f"{_cell(block, columns, position, int(bad[0]))}, not a number or a time of day; "
            f'name another column with {option("time")}, or "" for none'
        )
    return seconds


def _cell(block: Block, columns: Columns, position: int, index: int) -> str:
    content = str(block.cells[position][int(index)])[:40]
    return f"{columns.header[position].strip()} in row {block.rows[index]} is {content!r}"
