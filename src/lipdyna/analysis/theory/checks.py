"""Refuse values for which a result says nothing."""

import numbers

import numpy as np
from numpy.typing import ArrayLike

from lipdyna.core.errors import InputError


def require_in(interval: str, **values: float) -> None:
    """`interval` is written as in mathematics: "(0, 1)", "[0, inf)"."""
    low, high = map(float, interval[1:-1].split(","))
    closed_ends = [end for end, bracket in ((low, interval[0]), (high, interval[-1])) if bracket in "[]"]
    for name, value in values.items():
        if not (isinstance(value, numbers.Real) and (low < value < high or value in closed_ends)):
            raise InputError(f"{name} must be a number in {interval}, not {value!r}")


def finite_array(name: str, values: ArrayLike, dimensions: int) -> np.ndarray:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers") from error
    if array.ndim != dimensions or not array.size:
        raise InputError(
            f"{name} must be a non-empty array with {dimensions} axes, not of shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    return array


def distributions(name: str, values: ArrayLike, dimensions: int) -> np.ndarray:
    """Probabilities along the last axis."""
    array = finite_array(name, values, dimensions)
    totals = array.sum(axis=-1, keepdims=True)
    if (array < 0).any() or not np.allclose(totals, 1):
        raise InputError(f"{name} must hold probabilities that sum to 1 along the last axis")
    return array / totals
