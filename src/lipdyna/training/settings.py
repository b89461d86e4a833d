"""How a setting is declared and checked."""

import math
import numbers
from dataclasses import dataclass, field
from typing import Any

from lipdyna.core.errors import InputError, unknown_name


@dataclass(frozen=True)
class Rule:
    help: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    # The setting also takes the user's own object, or a `module:name` string that points to one.
    plug_in: bool = False

    def check(self, name: str, kind: type, value: Any) -> Any:
        """The value as a plain `kind`."""
        if self.plug_in and _is_plug_in(value):
            return value
        if kind in (int, float):
            return self._check_number(name, kind, value)
        if not isinstance(value, bool if kind is bool else str):
            raise InputError(f"{name} must be {'true or false' if kind is bool else 'text'}, not {value!r}")
        if self.choices and value not in self.choices:
            raise unknown_name(name, str(value), self.choices)
        return value

    def _check_number(self, name: str, kind: type, value: Any) -> Any:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not is_number or (kind is int and value % 1 != 0):
            raise InputError(f"{name} must be a {'whole ' * (kind is int)}number, not {value!r}")
        if not self.low <= value <= self.high:
            raise InputError(f"{name} must be between {self.low:,} and {self.high:,}, not {value}")
        return kind(value)


def _is_plug_in(value: Any) -> bool:
    return ":" in value if isinstance(value, str) else not isinstance(value, numbers.Number | list | dict)


def number(low: float, high: float, help: str) -> Any:
    return field(default=None, metadata={"rule": Rule(help, low, high)})


def choice(choices: tuple[str, ...], help: str, plug_in: bool = False) -> Any:
    return field(default=None, metadata={"rule": Rule(help, choices=choices, plug_in=plug_in)})


def switch(help: str) -> Any:
    return field(default=None, metadata={"rule": Rule(help)})
