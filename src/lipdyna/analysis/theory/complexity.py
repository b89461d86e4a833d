"""Empirical norms, Rademacher complexity and sub-root functions (appendix A)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lipdyna.analysis.theory.checks import distributions, finite_array, require_in
from lipdyna.core.errors import InputError

VALUES_PER_BLOCK = 1 << 20
FIXED_POINT_STEPS = 80
SLACK = 1e-9


class Estimate(NamedTuple):
    mean: float
    standard_error: float


def empirical_norm(values: ArrayLike, p: float = 2, weights: ArrayLike | None = None) -> float:
    """The L_p norm of a function from its `values` at points that have equal probability, or `weights`."""
    require_in("[1, inf]", p=p)
    sizes = np.abs(finite_array("values", values, 1))
    shares = np.full(len(sizes), 1 / len(sizes)) if weights is None else distributions("weights", weights, 1)
    if shares.shape != sizes.shape:
        raise InputError(f"there are {len(sizes)} values and {len(shares)} weights")
    sizes, shares = sizes[shares > 0], shares[shares > 0]
    largest = sizes.max()
    # Relative to the largest value, a high power cannot overflow.
    return float(largest and largest * (shares @ (sizes / largest) ** p) ** (1 / p))


def rademacher_complexity(values: ArrayLike, draws: int = 10_000, seed: int = 0) -> Estimate:
    """Definition A.2 by Monte Carlo over the signs. `values[f, i]` is function f at point i."""
    require_in("[2, 1e8]", draws=draws)
    table, rng, draws = finite_array("values", values, 2), np.random.default_rng(seed), int(draws)
    block, points = max(1, VALUES_PER_BLOCK // max(table.shape)), table.shape[1]
    signs = (rng.choice([-1.0, 1.0], (min(block, draws - done), points)) for done in range(0, draws, block))
    suprema = np.concatenate([(part @ table.T).max(axis=1) / points for part in signs])
    return Estimate(float(suprema.mean()), float(suprema.std(ddof=1)) / math.sqrt(draws))


def sub_root_fixed_point(psi: Callable[[float], float]) -> float:
    """The positive r with psi(r) = r, or 0 if psi is zero.

    For a sub-root function, each step of r := psi(r) at least halves the error of log r.
    """
    point, image = 1.0, psi(1.0)
    for _ in range(FIXED_POINT_STEPS):
        require_in("[0, inf)", **{f"psi({point:g})": image})
        if image in (0, point):
            break
        following = psi(image)
        low, high = sorted((image, image * math.sqrt(image / point)))
        if not low * (1 - SLACK) <= following <= high * (1 + SLACK):
            raise InputError(
                f"psi is not sub-root: between r = {point:g} and {image:g} it falls, or outgrows sqrt(r)"
            )
        point, image = image, following
    return float(image)
