"""How the values of a Gymnasium space map to flat float64 vectors.

Columns come in the order of `gymnasium.spaces.flatten` with Dict keys sorted. Unlike that function,
a layout takes batches, keeps float64, checks each field and can be stored as JSON.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from lipdyna.core.errors import InputError

SUPPORTED = "Box, Discrete, MultiDiscrete and MultiBinary spaces, alone or inside Dict and Tuple"


@dataclass(frozen=True)
class Field:
    """One array of a space. With `categories`, a (first value, count) per entry, it is one-hot encoded."""

    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    categories: tuple[tuple[int, int], ...] = ()

    @cached_property
    def entries(self) -> int:
        return math.prod(self.shape)

    def label(self, role: str) -> str:
        return ".".join([role, *map(str, self.path)])

    def column_names(self, role: str) -> list[str]:
        label = self.label(role)
        names = (
            [f"{label}_{index}" for index in range(self.entries)] if self.shape or not self.path else [label]
        )
        if not self.categories:
            return names
        return [
            f"{name}={first + offset}"
            for name, (first, count) in zip(names, self.categories, strict=True)
            for offset in range(count)
        ]

    def read(self, value: Any, role: str) -> np.ndarray:
        try:
            for key in self.path:
                value = value[key]
            return np.array(value, np.float64)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{self.label(role)} is missing or is not an array of numbers") from error

    def encode(self, array: np.ndarray, batch: tuple[int, ...], role: str) -> np.ndarray:
        shape = array.shape[len(batch) :]
        single_number = self.entries == 1 == math.prod(shape)
        if array.shape[: len(batch)] != batch or not (shape == self.shape or single_number):
            raise InputError(f"{self.label(role)} has shape {array.shape}, but its space has {self.shape}")
        flat = array.reshape(*batch, self.entries)
        if not np.isfinite(flat).all():
            where = tuple(np.argwhere(~np.isfinite(flat))[0])
            raise InputError(f"{self.label(role)}[{where[-1]}] is {flat[where]}")
        if not self.categories:
            return flat
        hot = np.concatenate(
            [flat[..., [i]] == np.arange(first, first + n) for i, (first, n) in enumerate(self.categories)],
            axis=-1,
        )
        if (hot.sum(axis=-1) != self.entries).any():
            raise InputError(f"{self.label(role)} holds a value outside its discrete space")
        return hot.astype(np.float64)


@dataclass(frozen=True)
class Layout:
    role: str
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, space: spaces.Space, role: str) -> Self:
        return cls(role, tuple(_field(path, leaf, role) for path, leaf in leaves(space)))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fields = (
            Field(tuple(field["path"]), tuple(field["shape"]), tuple(map(tuple, field["categories"])))
            for field in stored["fields"]
        )
        return cls(stored["role"], tuple(fields))

    @cached_property
    def size(self) -> int:
        return sum(sum(count for _, count in field.categories) or field.entries for field in self.fields)

    @property
    def names(self) -> list[str]:
        return [name for field in self.fields for name in field.column_names(self.role)]

    def flatten(self, value: Any, *, allow_batch: bool = False) -> np.ndarray:
        """A checked copy of shape (size,), or (rows, size) for a batch."""
        arrays = [field.read(value, self.role) for field in self.fields]
        is_batch = allow_batch and all(
            array.ndim == len(field.shape) + 1 for field, array in zip(self.fields, arrays, strict=True)
        )
        batch = arrays[0].shape[:1] if is_batch else ()
        parts = [
            field.encode(array, batch, self.role) for field, array in zip(self.fields, arrays, strict=True)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def nest(self, arrays: list[np.ndarray]) -> Any:
        """Put one array per field back into the space's dictionaries and tuples."""
        return _nest([(field.path, array) for field, array in zip(self.fields, arrays, strict=True)])


def leaves(space: spaces.Space, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple, spaces.Space]]:
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces):
            yield from leaves(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*path, index))
    else:
        yield path, space


def _field(path: tuple[str | int, ...], space: spaces.Space, role: str) -> Field:
    label = Field(path, ()).label(role)
    if isinstance(space, spaces.Discrete):
        return Field(path, (), ((int(space.start), int(space.n)),))
    if isinstance(space, spaces.MultiDiscrete):
        return Field(
            path,
            space.shape,
            tuple(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)),
        )
    if not isinstance(space, spaces.Box | spaces.MultiBinary):
        raise InputError(f"{label} is a {type(space).__name__} space; lipdyna supports {SUPPORTED}")
    field = Field(path, space.shape)
    if field.entries >= 256 and len(field.shape) >= (2 if space.dtype == np.uint8 else 3):
        raise InputError(
            f"{label} is an image of shape {field.shape}; lipdyna supports state vectors: {SUPPORTED}"
        )
    return field


def _nest(items: list[tuple[tuple, np.ndarray]]) -> Any:
    if not items[0][0]:
        return items[0][1]
    keys = dict.fromkeys(path[0] for path, _ in items)
    parts = {key: _nest([(path[1:], array) for path, array in items if path[0] == key]) for key in keys}
    return tuple(parts.values()) if isinstance(items[0][0][0], int) else parts
