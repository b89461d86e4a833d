"""Bounds from below and above on how steeply a critic changes with the state."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from lipdyna.core.ball import maximise_in_ball
from lipdyna.core.mlp import MLP, Layers
from lipdyna.core.types import Array

SEARCH_STEPS = 5
STEEPEST_SLOPE = {"relu": 1.0, "silu": 1.09984}


def local_slopes(
    function: Callable[[Array], Array], centre: Array, unit: Array, radius: float, key: Array
) -> Array:
    """Per row, the steepest slope found within `radius` of `centre`: a lower bound on the constant.

    PGD finds the point of the box at which `function` differs most. The slopes at that point, at the
    centre and between the two are compared. Distances are Euclidean, with each column in its `unit`.
    """

    def moved(offset: Array) -> Array:
        return function(centre + offset * unit)

    def value_and_slope(offset: Array) -> tuple[Array, Array]:
        value, pull_back = jax.vjp(moved, offset)
        return value, jnp.linalg.norm(pull_back(jnp.ones_like(value))[0], axis=-1)

    still = jnp.zeros_like(centre)
    value, slope = value_and_slope(still)
    worst = maximise_in_ball(lambda offset: (moved(offset) - value) ** 2, still, radius, key, SEARCH_STEPS)
    worst_value, worst_slope = value_and_slope(worst)
    chord = jnp.abs(worst_value - value) / jnp.maximum(jnp.linalg.norm(worst, axis=-1), radius)
    return jnp.maximum(chord, jnp.maximum(slope, worst_slope))


def global_bound(network: MLP, layers: Layers, unit: np.ndarray) -> float | None:
    """The product of the layers' spectral norms, for the leading inputs measured in `unit`.

    A normalised network gets None: its slope is limited only by the epsilon under the square root.
    """
    if network.rms_norm or network.activation not in STEEPEST_SLOPE:
        return None
    first, *rest = (np.asarray(layer.weight, np.float64) for layer in layers)
    norms = map(spectral_norm, [first[: len(unit)] * unit[:, None], *rest])
    return math.prod(norms) * STEEPEST_SLOPE[network.activation] ** len(rest)


def spectral_norm(weight: np.ndarray) -> float:
    """Exact, unlike power iteration, which errs low. The smaller Gram matrix is quicker than an SVD."""
    if not np.isfinite(weight).all():
        return math.inf
    gram = weight @ weight.T if weight.shape[0] < weight.shape[1] else weight.T @ weight
    return math.sqrt(np.linalg.eigvalsh(gram)[-1])
