"""What a dynamics model is, and the two that the paper uses."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp

from lipdyna.core.types import Array

LOG_VARIANCE_RANGE = (-10.0, 0.5)


@runtime_checkable
class Model(Protocol):
    """A distribution over outcomes (the reward, then each column's change), set by a network's output.

    The network, scaling, ensembles, fitting and termination are handled outside. `output` has shape
    (rows, parameters_per_target, targets). Instances must be hashable: use a frozen dataclass.
    """

    @property
    def parameters_per_target(self) -> int: ...

    def loss(self, output: Array, target: Array) -> Array:
        """One number to minimise."""

    def sample(self, output: Array, noise: Array) -> Array:
        """Turn standard normal `noise` into outcomes. Zero noise gives the central prediction."""


@dataclass(frozen=True)
class Deterministic:
    parameters_per_target = 1

    def loss(self, output: Array, target: Array) -> Array:
        return jnp.mean((output[:, 0] - target) ** 2)

    def sample(self, output: Array, noise: Array) -> Array:
        return output[:, 0]


@dataclass(frozen=True)
class Gaussian:
    """`beta` weights each error by its variance to that power (beta-NLL, Seitzer et al. 2022)."""

    beta: float = 0.0
    parameters_per_target = 2

    def loss(self, output: Array, target: Array) -> Array:
        mean, log_variance = _mean_and_log_variance(output)
        negative_log_likelihood = (mean - target) ** 2 * jnp.exp(-log_variance) + log_variance
        return jnp.mean(negative_log_likelihood * jax.lax.stop_gradient(jnp.exp(self.beta * log_variance)))

    def sample(self, output: Array, noise: Array) -> Array:
        mean, log_variance = _mean_and_log_variance(output)
        return mean + jnp.exp(log_variance / 2) * noise


def _mean_and_log_variance(output: Array) -> tuple[Array, Array]:
    # XLA does not vectorise this part's gradient on a CPU, so one tanh is far cheaper than two softpluses.
    (mean, unbounded), (low, high) = jnp.unstack(output, axis=1), LOG_VARIANCE_RANGE
    middle, reach = (low + high) / 2, (high - low) / 2
    return mean, middle + reach * jnp.tanh((unbounded - middle) / reach)
