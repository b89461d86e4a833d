"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from lipdyna.core.errors import InputError


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the command that installs what is missing."""
    try:
        yield
    except ImportError as error:
        raise InputError(f"{purpose} needs an extra: pip install 'lipdyna[{extra}]' ({error})") from error
