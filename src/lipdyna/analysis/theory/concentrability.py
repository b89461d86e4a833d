"""Definition A.1 for a finite MDP: how far any policy can take the state from where the data lies."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lipdyna.analysis.theory.checks import distributions, require_in
from lipdyna.core.errors import InputError

# One step of the exact search may make this many probabilities.
MAX_SEARCH_VALUES = 1_000_000
# The series stops when the weight of its remainder is this small a share of the whole.
REMAINDER = 1e-12
MAX_TERMS = 1000
MAX_PRODUCTS = 2e9


class Concentrability(NamedTuple):
    """`lower <= C <= upper`. They are equal, up to rounding, where the search is exact."""

    lower: float
    upper: float
    terms: list[float]  # c(1), c(2), ...: exact at first, then upper bounds
    exact_terms: int


def concentrability(
    transitions: ArrayLike, start: ArrayLike, data: ArrayLike, discount: float
) -> Concentrability:
    """C(rho, nu) as printed, with rho = `start`, nu = `data` and `transitions[state, action, next state]`."""
    require_in("[0, 1)", discount=discount)
    kernel = distributions("transitions", transitions, 3)
    rho, nu = distributions("start", start, 1), distributions("data", data, 1)
    if len({kernel.shape[0], kernel.shape[2], len(rho), len(nu)}) > 1:
        raise InputError("transitions[state, action, next state], start and data must have the same states")
    if discount and (_ever_reached(kernel, rho) & (nu == 0)).any():
        return Concentrability(math.inf, math.inf, [], 0)
    wanted = math.ceil(math.log(REMAINDER, discount)) if discount else 1
    steps = range(max(1, min(wanted, MAX_TERMS, int(MAX_PRODUCTS / (kernel.size * len(nu))))))
    exact = [term for _, term in zip(steps, _exact_terms(kernel, rho, nu), strict=False)]
    bounds = [pair for _, pair in zip(steps, _bounded_terms(kernel, rho, nu), strict=False)]
    terms = exact + [term for term, _ in bounds[len(exact) :]]
    # No density has a norm below 1.
    lower, upper = _series(exact, 1.0, discount), _series(terms, bounds[-1][1], discount)
    return Concentrability(min(lower, upper), upper, terms, len(exact))


def _series(terms: list[float], later_terms: float, discount: float) -> float:
    weights = discount ** np.arange(len(terms))
    rest = discount ** len(terms) / (1 - discount) * later_terms if discount or not terms else 0
    return float((1 - discount) ** 2 * (weights @ terms + rest))


def _exact_terms(kernel: np.ndarray, rho: np.ndarray, nu: np.ndarray) -> Iterator[float]:
    """The norm is convex in each step's policy, so deterministic ones reach the supremum. Try them all."""
    states, reachable = len(rho), rho[None]
    while True:
        visited = np.flatnonzero(reachable.any(axis=0))
        choices = [np.unique(kernel[state], axis=0) for state in visited]
        if len(reachable) * math.prod(map(len, choices)) * states > MAX_SEARCH_VALUES:
            return
        following = np.zeros((len(reachable), 1, states))
        for state, rows in zip(visited, choices, strict=True):
            added = following[:, :, None] + reachable[:, state, None, None, None] * rows
            following = added.reshape(len(reachable), -1, states)
        reachable = _extremes(following.reshape(-1, states))
        yield float(_density_norm(reachable, nu).max())


def _extremes(points: np.ndarray) -> np.ndarray:
    """Fewer points with the same convex hull: no repeats, and only the two ends of a line."""
    if points.shape[1] == 2:
        points = points[[points[:, 0].argmin(), points[:, 0].argmax()]]
    return points[np.unique(points.round(14), axis=0, return_index=True)[1]]


def _bounded_terms(kernel: np.ndarray, rho: np.ndarray, nu: np.ndarray) -> Iterator[tuple[float, float]]:
    """Bounds on c(k), and on all later terms, from the highest chance of being in each state."""
    chance = np.eye(len(rho))  # [s, t]: of being in t, k steps after s, under the best policies for t
    while True:
        chance = (kernel.reshape(-1, len(rho)) @ chance).reshape(kernel.shape).max(axis=1)
        yield _worst_norm(rho @ chance, nu), _worst_norm(chance.max(axis=0) * (nu > 0), nu)


def _worst_norm(ceiling: np.ndarray, nu: np.ndarray) -> float:
    """With d <= ceiling, sum d^2 / nu <= sum d * ceiling / nu, which a greedy fill maximises."""
    if ceiling[nu == 0].any():
        return math.inf
    ratio = np.divide(ceiling, nu, out=np.zeros_like(nu), where=nu > 0)
    order = np.argsort(-ratio)
    mass = np.diff(np.minimum(np.cumsum(ceiling[order]), 1), prepend=0)
    return math.sqrt(mass @ ratio[order])


def _density_norm(points: np.ndarray, nu: np.ndarray) -> np.ndarray:
    norm = np.sqrt(points[:, nu > 0] ** 2 @ (1 / nu[nu > 0]))
    return np.where(points[:, nu == 0].any(axis=1), math.inf, norm)


def _ever_reached(kernel: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """The states that some policy can be in after one step or more."""
    leads_to = np.asarray(kernel.any(axis=1))
    reached = new = np.asarray(leads_to[rho > 0].any(axis=0))
    while new.any():
        new = np.asarray(leads_to[new].any(axis=0) & ~reached)
        reached = reached | new
    return reached
