"""Theorems B.2 to B.5. They hold an unknown constant, so they calculate and never judge a run."""

import math
from dataclasses import dataclass

from lipdyna.analysis.theory.checks import require_in
from lipdyna.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """The constants of the model-learning problem. Each bound is a method."""

    epsilon: float  # the error of the best model in the class
    state_size: float  # D, a bound on the norm of a state
    entropy_scale: float  # R, in the metric entropy of the model class
    alpha: float  # the exponent of that entropy
    kappa: float  # depends on alpha alone; the paper does not give it

    def __post_init__(self) -> None:
        require_in("[0, inf)", epsilon=self.epsilon)
        require_in("(0, inf)", state_size=self.state_size, entropy_scale=self.entropy_scale, kappa=self.kappa)
        require_in("(0, 1)", alpha=self.alpha)

    def model_error_bound(self, samples: float, delta: float) -> float:
        """B.2, equation 14: the mean distance of a prediction from the truth, with probability 1 - delta."""
        require_in("(0, 1)", delta=delta)
        return self.epsilon - math.log(delta) / self._rate(samples)

    def confidence(self, samples: float) -> float:
        """B.3: xi, the probability that the model's error is at most 2 epsilon."""
        return -math.expm1(-self.epsilon * self._rate(samples))

    def samples_needed(self, confidence: float) -> int:
        """The fewest samples with which B.3 holds at this confidence."""
        require_in("(0, 1)", confidence=confidence)
        if not self.epsilon:
            raise InputError("with epsilon 0, no number of samples gives any confidence")
        return max(
            1, math.ceil((-math.log1p(-confidence) * self._capacity / self.epsilon) ** (1 + self.alpha))
        )

    def value_aware_error_bound(
        self, samples: float, *, lipschitz: float, discount: float, max_reward: float
    ) -> float:
        """B.4, equation 23, for a value function with this local Lipschitz constant."""
        require_in("[0, inf)", lipschitz=lipschitz, max_reward=max_reward)
        require_in("[0, 1)", discount=discount)
        # Not 1 - confidence, which rounds to zero long before this term stops mattering.
        doubt = math.exp(-self.epsilon * self._rate(samples))
        near, far = (2 * self.epsilon * lipschitz) ** 2, (max_reward / (1 - discount)) ** 2
        return discount**2 * (near * self.confidence(samples) + far * doubt)

    def suboptimality_bound(
        self,
        samples: float,
        *,
        lipschitz: float,
        discount: float,
        max_reward: float,
        concentrability: float,
        regression_residual: float,
        iterations: int,
    ) -> float:
        """B.5, equation 24: the mean of |Q* - Q_K|.

        `regression_residual` is the largest delta_k: the square root of the logged `regression_error`.
        """
        require_in("[0, inf)", regression_residual=regression_residual, iterations=iterations)
        require_in("(0, inf]", concentrability=concentrability)
        model = self.value_aware_error_bound(
            samples, lipschitz=lipschitz, discount=discount, max_reward=max_reward
        )
        if math.isinf(concentrability):
            return math.inf
        inner = concentrability * (regression_residual + model) + 2 * discount**iterations * max_reward
        return 2 * discount / (1 - discount) ** 2 * inner

    @property
    def _capacity(self) -> float:
        return self.kappa * self.state_size**2 * self.entropy_scale ** (2 * self.alpha / (1 + self.alpha))

    def _rate(self, samples: float) -> float:
        require_in("[1, inf)", samples=samples)
        return samples ** (1 / (1 + self.alpha)) / self._capacity
