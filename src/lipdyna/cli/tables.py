"""Print rows of measurements as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

# Wider than any table: to fit a narrower terminal, rich would cut numbers short.
WIDTH = 1000


def print_table(rows: Sequence[Mapping[str, Any]], headings: Mapping[str, str], title: str = "") -> None:
    """A column for each of `headings` that some row has a value for."""
    names = [name for name in headings if any(row.get(name) is not None for row in rows)]
    if not names:
        return
    columns = (
        Column(headings[name], justify="left" if isinstance(rows[0].get(name), str) else "right")
        for name in names
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(_cell(row.get(name)) for name in names))
    # Names come from the user's environment, and must not be read as markup.
    console = Console(width=WIDTH, markup=False, emoji=False, highlight=False)
    if title:
        console.print(title, style="bold")
    console.print(table, "")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
    return "" if value is None else str(value)
