"""Which of a table's columns holds what."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lipdyna.core.errors import InputError
from lipdyna.envs.interface import Interface
from lipdyna.envs.layout import Layout
from lipdyna.storage.logs.entries import entry_names
from lipdyna.storage.logs.limits import MAX_TABLE_COLUMNS
from lipdyna.storage.logs.source import Log

DEFAULT_NAMES = {
    "reward": ("reward", "rewards"),
    "terminated": ("terminated", "termination", "terminations"),
    "truncated": ("truncated", "truncation", "truncations", "timeout", "timeouts"),
    "episode": ("episode", "episode_id", "episode_index"),
    "time": ("time", "time_s", "t", "step", "timestamp"),
}
# Older libraries use these for both kinds of ending. Ignoring one would join episodes.
AMBIGUOUS_FLAGS = ("done", "dones", "terminal", "terminals")
NAMES_SHOWN = 12


@dataclass(frozen=True)
class Columns:
    """Positions in the header, by role. A role that the table lacks has none."""

    header: Sequence[str]
    roles: dict[str, list[int]]

    def of(self, *roles: str) -> list[int]:
        return [position for role in roles for position in self.roles[role]]

    @property
    def numeric(self) -> list[int]:
        return self.of("obs", "action", "reward", "next_obs")

    @property
    def used(self) -> list[int]:
        return self.of(*self.roles)


def plain(name: str) -> str:
    """`Obs 0`, `obs[0]` and `obs_0` are one name, and so is `# obs_0` as NumPy writes it."""
    return re.sub(r"[\s_\-#()\[\]\ufeff]+", "", name).casefold()


def wanted_names(log: Log, interface: Interface) -> set[str]:
    """Names that tell the header from a title above it."""
    names = [
        *entry_names(interface.obs, "obs"),
        *entry_names(interface.action, "action"),
        "obs_0",
        "action_0",
    ]
    return {plain(name) for name in [*names, *_listed(log.obs), *_listed(log.action)]}


def match_columns(header: Sequence[str], log: Log, interface: Interface) -> Columns:
    if len(header) > MAX_TABLE_COLUMNS:
        raise InputError(f"it has {len(header):,} columns, and the limit is {MAX_TABLE_COLUMNS:,}")
    names = _Header(header)
    roles = {
        "obs": names.vector("obs", log.obs, interface.obs, required=True),
        "action": names.vector("action", log.action, interface.action, required=True),
        "next_obs": names.vector("next_obs", log.next_obs, interface.obs, required=False),
    }
    for role in DEFAULT_NAMES:
        given = getattr(log, role)
        roles[role] = [names.find(given, role)] if given and not callable(given) else []
    ((most_named, count),) = Counter(roles["obs"] + roles["action"]).most_common(1)
    if count > 1:
        raise InputError(f"column {header[most_named]!r} is named {count} times among obs and action")
    taken = {position for positions in roles.values() for position in positions}

    def first_free(candidates: Sequence[str], role: str) -> list[int]:
        found = (names.find(name, role) for name in candidates if name in names)
        return [position for position in found if position not in taken][:1]

    for role, candidates in DEFAULT_NAMES.items():
        if getattr(log, role) is None:
            roles[role] = first_free(candidates, role)
    if log.terminated is None and not roles["terminated"] and (flag := first_free(AMBIGUOUS_FLAGS, "flag")):
        raise InputError(
            f"column {header[flag[0]]!r} could mean that the task ended or that time ran out; "
            f"give it as {option('terminated')} or as {option('truncated')}"
        )
    return Columns(header, roles)


def option(role: str) -> str:
    """How the user names a role's columns, on the command line and in Python."""
    return f"--{role.replace('_', '-')}-column{'s' * (role not in DEFAULT_NAMES)} (Log's {role}=)"


class _Header:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._positions = defaultdict(list)
        for position, name in enumerate(names):
            self._positions[plain(name)].append(position)

    def __contains__(self, name: str) -> bool:
        return plain(name) in self._positions

    def find(self, name: str, role: str) -> int:
        alike = self._positions.get(plain(name), [])
        # T and t may well be temperature and time.
        found = [position for position in alike if self._names[position].strip() == name] or alike
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name!r}; rename all but one")
        if not found:
            shown = ", ".join(repr(name[:40]) for name in self._names[:NAMES_SHOWN])
            more = "..." * (len(self._names) > NAMES_SHOWN)
            raise InputError(f"no column {name!r} among {shown}{more}; name yours with {option(role)}")
        return found[0]

    def vector(self, role: str, given: Sequence[str] | None, layout: Layout, required: bool) -> list[int]:
        names = entry_names(layout, role)
        if given is not None:
            listed = _listed(given)
            if len(listed) != len(names) and (listed or required):
                raise InputError(f"{role} needs {len(names)} columns, but {len(listed)} were named: {listed}")
            return [self.find(name, role) for name in listed]
        numbered = [f"{role}_{index}" for index in range(len(names))]
        spellings = [names, numbered, [role]] if len(names) == 1 else [names, numbered]
        present = next((spelling for spelling in spellings if any(name in self for name in spelling)), None)
        if present is None and not required:
            return []
        positions = [self.find(name, role) for name in present or names]
        if present == numbered and (extra := f"{role}_{len(names)}") in self:
            raise InputError(
                f"it has a column {extra}, but the space has only {len(names)} entries; "
                f"if the log is of this system, choose among them with {option(role)}"
            )
        return positions


def _listed(names: Sequence[str] | None) -> list[str]:
    if not names:
        return []
    return [names] if isinstance(names, str) else list(names)
