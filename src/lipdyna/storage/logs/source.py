"""Where a log is, and what its columns are called."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from lipdyna.core.errors import InputError


@dataclass(frozen=True)
class Log:
    """A log and the names of its columns. A name left at None is the default one, and "" means no column."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    obs: Sequence[str] | None = None
    action: Sequence[str] | None = None
    next_obs: Sequence[str] | None = None
    # A column, or a function(obs, action, next_obs) of one transition's flat arrays.
    reward: str | Callable[..., Any] | None = None
    terminated: str | None = None
    truncated: str | None = None
    episode: str | None = None
    time: str | None = None
    encoding: str = "utf-8-sig"

    def __str__(self) -> str:
        return os.fspath(self.path)


LogSource = Log | str | os.PathLike[str]
LogSources = LogSource | Iterable[LogSource] | None


def as_logs(data: LogSources) -> list[Log]:
    """One log or several, each a path or a `Log`."""
    if data is None:
        return []
    sources = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    for source in sources:
        if not isinstance(source, Log | str | os.PathLike):
            raise InputError(f"data takes paths and lipdyna.Log objects, not a {type(source).__name__}")
    return [source if isinstance(source, Log) else Log(source) for source in sources]
