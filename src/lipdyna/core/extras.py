"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from lipdyna.core.errors import InputError


@contextmanager
def needing_extra(extra: str, purpose: str, then: str = "") -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ImportError as error:
        command = f"pip install 'lipdyna[{extra}]'" + (then and f" && {then}")
        raise InputError(f"{purpose} needs an extra: {command} ({error})") from error
