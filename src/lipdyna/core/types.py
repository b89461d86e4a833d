"""Aliases for values that may be NumPy or JAX arrays, or trees of them."""

from typing import Any

type Array = Any
type Tree = Any
