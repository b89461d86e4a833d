"""A grid of panels above a legend and a caption. It is laid out in inches, which saves a drawing pass."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PANEL_WIDTH, PANEL_HEIGHT, MIN_WIDTH = 2.5, 2.6, 7.5
LEFT, RIGHT, ABOVE, BELOW = 0.66, 0.16, 0.32, 0.5
LEGEND_LINE, LEGEND_CHARACTER, LEGEND_HANDLE = 0.19, 0.07, 0.6
CAPTION_LINE, CAPTION_CHARACTER = 0.16, 0.06
MAX_LABEL_CHARACTERS = 90
MAX_LEGEND_ENTRIES = 60
STYLE = {
    "text.parse_math": False,  # names are the user's own text
    "font.size": 9,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.titley": 1.0,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 130,
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def shortened(text: str, length: int = MAX_LABEL_CHARACTERS) -> str:
    half = length // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half + 1 :]}"


def canvas(
    panels: int,
    columns: int,
    legend: Sequence[tuple[Artist, str]] = (),
    caption: str = "",
    panel_height: float = PANEL_HEIGHT,
    label_characters: int = 0,
) -> tuple[Figure, list[Axes]]:
    """`label_characters` leaves room for names to the left of each row."""
    if len(legend) > MAX_LEGEND_ENTRIES:
        legend, caption = (), f"Too many variants for a legend. {caption}"
    names = [shortened(name) for _, name in legend]
    margin, rows = label_characters * LEGEND_CHARACTER, math.ceil(panels / columns)
    width = max(margin + columns * PANEL_WIDTH, MIN_WIDTH)
    entry_width = LEGEND_HANDLE + LEGEND_CHARACTER * max(map(len, names), default=0)
    legend_columns = max(int(width // entry_width), 1)
    lines = textwrap.wrap(caption, int((width - 0.3) / CAPTION_CHARACTER), break_on_hyphens=False)
    foot = 0.1 + CAPTION_LINE * len(lines)
    base = foot + 0.1 + LEGEND_LINE * math.ceil(len(names) / legend_columns)
    height = base + rows * panel_height
    figure, cell = Figure((width, height)), (width - margin) / columns
    axes = []
    for row, column in (divmod(index, columns) for index in range(panels)):
        x, y = margin + column * cell + LEFT, height - (row + 1) * panel_height + BELOW
        size = (cell - LEFT - RIGHT) / width, (panel_height - ABOVE - BELOW) / height
        axes.append(figure.add_axes((x / width, y / height, *size)))
    if legend:
        handles, place = [handle for handle, _ in legend], (0.5, (base + 0.04) / height)
        figure.legend(handles, names, loc="upper center", bbox_to_anchor=place, ncols=legend_columns)
    figure.text(0.15 / width, 0.08 / height, "\n".join(lines), size=8, color="#444444", linespacing=1.35)
    return figure, axes
