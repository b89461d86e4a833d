"""How large a log may be."""

from lipdyna.core.errors import InputError
from lipdyna.core.limits import MAX_ROWS
from lipdyna.core.transitions import packed_width
from lipdyna.envs.interface import Interface

# 8 GB as float64: a million steps of Humanoid fit.
MAX_VALUES = 1_000_000_000
MAX_TABLE_COLUMNS = 20_000


def row_limit(interface: Interface) -> int:
    return min(MAX_ROWS, MAX_VALUES // packed_width(interface.obs.size, interface.action.size))


def require_within_limit(rows: int, interface: Interface) -> None:
    if rows > (limit := row_limit(interface)):
        raise InputError(f"the limit is {limit:,} rows for these spaces, and there are more; use a part")
