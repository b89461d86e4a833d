"""Open a CSV, TSV or Parquet file as blocks of cells, so that memory holds numbers and little text."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from lipdyna.core.errors import InputError
from lipdyna.envs.interface import Interface
from lipdyna.storage.logs.columns import Columns, match_columns, plain, wanted_names
from lipdyna.storage.logs.limits import MAX_TABLE_COLUMNS, require_within_limit, row_limit
from lipdyna.storage.logs.source import Log

SEPARATORS = ",;\t|"
ONLY_NUMBERS = re.compile(r"[\WeE]*\d[\W\deE]*")
UNFINISHED = re.compile(r".*\de[+-]?|tru?|fa|fals?", re.IGNORECASE)
TITLE_LINES = 200
MAX_HEADER_CHARACTERS = 4 << 20
BLOCK_CHARACTERS = 16 << 20
MAX_CELL_LINES = 1000
# Added to each line as one more cell. It shows where the line ended, which empty cells do not.
END = "\x01"


class Block(NamedTuple):
    cells: dict[int, pl.Series]  # the used columns, by their position in the header
    rows: np.ndarray  # as a spreadsheet numbers them
    cut: np.ndarray  # whether the row stops before its last used cell is complete


class Table(NamedTuple):
    columns: Columns
    blocks: Iterator[Block]
    separator: str | None = None


def open_parquet(path: Path, log: Log, interface: Interface) -> Table:
    table = pl.scan_parquet(path, glob=False)
    require_within_limit(table.select(pl.len()).collect().item(), interface)
    cells: list[tuple[str, pl.Expr]] = []
    for position, (name, dtype) in enumerate(table.collect_schema().items()):
        column = pl.nth(position)
        if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
            column = column.cast(pl.List(pl.Float64))
            size = min(table.select(column.list.len().max()).collect().item() or 0, MAX_TABLE_COLUMNS + 1)
            cells += [(f"{name}_{i}", column.list.get(i, null_on_oob=True)) for i in range(size)]
        else:
            cells.append((name, column))
    columns = match_columns([name for name, _ in cells], log, interface)
    frame = table.select(cells[position][1].alias(str(position)) for position in set(columns.used)).collect()
    block = Block(_by_position(frame, columns), np.arange(1, len(frame) + 1), np.zeros(len(frame), bool))
    return Table(columns, iter([block]))


def open_text(path: Path, log: Log, interface: Interface) -> Table:
    with path.open(encoding=log.encoding) as file:
        top = file.read(MAX_HEADER_CHARACTERS).split("\n", TITLE_LINES)[:TITLE_LINES]
    if not any(line.strip() for line in top):
        raise InputError("the file is empty")
    line, separator, header = _header(top, wanted_names(log, interface))
    columns = match_columns(header, log, interface)
    if path.stat().st_size > row_limit(interface):
        with path.open("rb") as raw:
            lines = 0
            for chunk in iter(partial(raw.read, BLOCK_CHARACTERS), b""):
                lines += chunk.count(b"\n")
                require_within_limit(lines - line, interface)
    return Table(columns, _blocks(path, log.encoding, line, separator, columns), separator)


def _header(lines: list[str], wanted: set[str]) -> tuple[int, str, list[str]]:
    """The line and separator that give most of the wanted names, or failing that most cells."""
    best, best_score = (1, ",", [""]), (-1, 0)
    for number, line in enumerate(lines, start=1):
        if best_score[0] > 0 and ONLY_NUMBERS.fullmatch(line):
            break
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            score = (len(wanted & set(map(plain, cells))), len(cells))
            if score > best_score:
                best, best_score = (number, separator, cells), score
    return best


def _blocks(path: Path, encoding: str, header_line: int, separator: str, columns: Columns) -> Iterator[Block]:
    first_row = header_line + 1
    with path.open(encoding=encoding) as file:
        list(islice(file, header_line))
        while text := file.read(BLOCK_CHARACTERS):
            parts = [text, file.readline()]
            quotes = sum(part.count('"') for part in parts)
            while quotes % 2 and parts[-1] and len(parts) < MAX_CELL_LINES:
                parts.append(file.readline())
                quotes += parts[-1].count('"')
            block, rows = _block("".join(parts), first_row, separator, columns)
            yield block
            first_row += rows


def _block(text: str, first_row: int, separator: str, columns: Columns) -> tuple[Block, int]:
    width, finished = len(columns.header), text.endswith("\n")
    if not finished:
        # A file that ends within a quoted cell was cut there.
        text += '"' * (text[text.rfind("\n") + 1 :].count('"') % 2 & text.count('"') % 2) + "\n"
    names = separator.join(map(str, range(width + 1)))
    content = (names + "\n" + text.replace("\n", f"{separator}{END}\n")).encode()
    try:
        frame = pl.read_csv(content, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    except pl.exceptions.ComputeError as error:
        odd = (number for number, line in enumerate(text.split("\n"), first_row) if line.count('"') % 2)
        raise InputError(f"row {next(odd, first_row)} or a later one has a stray quotation mark") from error
    rows, past_last = np.arange(first_row, first_row + len(frame)), frame[:, width].fill_null("")
    if len(long := ((past_last != END) & (past_last.str.strip_chars() != "")).arg_true()):
        raise InputError(
            f"row {rows[long[0]]} has more cells than the header's {width}; "
            f"a cell that holds {separator!r} needs quotation marks"
        )
    cut = frame.select(pl.any_horizontal(pl.nth(range(max(columns.used) + 1)).eq_missing(END)))[:, 0]
    if not finished:
        cut[-1] = cut[-1] or _last_cell_is_cut(frame, columns)
    empty = pl.all().is_null() | pl.all().str.strip_chars(f" \t{END}").eq("")
    filled = frame.select(~pl.all_horizontal(empty))[:, 0]
    kept = filled.to_numpy()
    return Block(_by_position(frame.filter(filled), columns), rows[kept], cut.to_numpy()[kept]), len(rows)


def _last_cell_is_cut(frame: pl.DataFrame, columns: Columns) -> bool:
    """Many whole files lack the last newline too. A cell shorter than any above it is taken as cut."""
    cells = frame.row(-1)
    position = cells.index(END) - 1 if END in cells else -1
    if position not in columns.used:
        return False
    *above, last = frame[:, position].tail(20).fill_null("").str.replace(r"^\s*-", "").to_list()
    shortest = min((len(cell) for cell in above if cell not in ("", END)), default=0)
    # True is shorter than False, but a flag that can be read is whole.
    short = 0 < len(last) < shortest and position not in columns.of("terminated", "truncated")
    return short or bool(UNFINISHED.fullmatch(last))


def _by_position(frame: pl.DataFrame, columns: Columns) -> dict[int, pl.Series]:
    return {position: frame[str(position)] for position in columns.used}
