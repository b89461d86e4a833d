"""Aliases for values that may be NumPy or JAX arrays, or trees of them."""

from typing import Any, TypeAlias

Array: TypeAlias = Any
Tree: TypeAlias = Any
