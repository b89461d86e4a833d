"""A fixed-size store on the device that keeps the newest rows."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from lipdyna.core.types import Array


class Ring(NamedTuple):
    rows: Array
    cursor: Array
    size: Array

    @classmethod
    def empty(cls, capacity: int, width: int) -> Self:
        return cls(np.zeros((capacity, width), np.float32), np.zeros((), np.int32), np.zeros((), np.int32))

    def add(self, rows: Array, keep: Array) -> Ring:
        """Write the rows marked in `keep`. The others, NaN included, never touch the store."""
        capacity, count = len(self.rows), keep.sum(dtype=jnp.int32)
        slots = jnp.where(keep, (self.cursor + jnp.cumsum(keep) - 1) % capacity, capacity)
        return Ring(
            jnp.asarray(self.rows).at[slots].set(rows, mode="drop"),
            (self.cursor + count) % capacity,
            jnp.minimum(self.size + count, capacity),
        )

    def sample(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self.rows[jax.random.randint(key, shape, 0, self.size)]
