"""Errors whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class LipdynaError(Exception):
    """The base of every error that lipdyna raises on purpose."""


class InputError(LipdynaError, ValueError):
    """A setting, environment, observation or file that cannot be used."""


class StorageError(LipdynaError):
    """A run folder that cannot be opened or written."""


class DivergenceError(LipdynaError):
    """Learning left the range of meaningful numbers."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid one."""
    by_lower_case = {candidate.lower(): candidate for candidate in valid}
    (nearest,) = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return InputError(f"unknown {kind} {name!r}; the nearest is {by_lower_case[nearest]!r}")
