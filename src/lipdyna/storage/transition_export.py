"""Write transitions as a table or a Minari data set, which `--data` reads back unchanged."""

import io
from pathlib import Path

import numpy as np
import polars as pl

from lipdyna.core.errors import InputError, unknown_name
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface
from lipdyna.storage.files import replace_file, writing
from lipdyna.storage.logs.entries import entry_names, to_entries
from lipdyna.storage.logs.minari_sets import VERSIONED_NAME, write_minari

KINDS = ("csv", "tsv", "parquet", "minari")


def kind_of(path: str | Path) -> str | None:
    """The kind that a path asks for: its suffix, or Minari for a name such as `pendulum-v0`."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix in KINDS:
        return suffix
    return "minari" if VERSIONED_NAME.search(Path(path).name) else None


def export_transitions(
    transitions: Transitions, interface: Interface, path: str | Path, kind: str | None = None
) -> None:
    path, kind = Path(path).expanduser(), kind or kind_of(path)
    if kind is None:
        raise InputError(f"{path} must end in .csv, .tsv or .parquet, or in -v0 for a Minari data set")
    if kind not in KINDS:
        raise unknown_name("format", kind, KINDS)
    if not len(transitions):
        raise InputError("there are no transitions to export")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "minari":
        write_minari(transitions, interface, path)
        return
    table, content = _table(transitions, interface), io.BytesIO()
    if kind == "parquet":
        table.write_parquet(content)
    else:
        table.write_csv(content, separator="\t" if kind == "tsv" else ",")
    replace_file(path, content.getvalue())


def _table(rows: Transitions, interface: Interface) -> pl.DataFrame:
    """One row per transition. The next observation has columns of its own, so no last step is lost."""
    ends = rows.episode_ends()
    columns = {"episode": np.cumsum(ends) - ends}
    for role, layout in (("obs", interface.obs), ("action", interface.action), ("next_obs", interface.obs)):
        values = [column for array in to_entries(layout, getattr(rows, role)) for column in array.T]
        columns |= dict(zip(entry_names(layout, role), values, strict=True))
    flags = {name: getattr(rows, name).astype(np.int8) for name in ("terminated", "truncated")}
    return pl.DataFrame(columns | {"reward": rows.reward} | flags)
