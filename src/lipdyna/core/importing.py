"""Find the object that a `module:name` string from the user points to."""

import pkgutil
from typing import Any

from lipdyna.core.errors import InputError


def import_object(reference: str) -> Any:
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {reference!r}: {error}") from error


def name_of(thing: Any) -> str:
    """`module:name` of a function or class, or of an object's class."""
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}:{named.__qualname__}"
