"""Your own dynamics model: logistic noise, whose tails are heavier than a Gaussian's.

python examples/own_model.py
lipdyna train Pendulum-v1 --model examples.own_model:Logistic --members 3
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.scipy.stats import logistic, norm

import lipdyna


@dataclass(frozen=True)
class Logistic:
    """`output[:, 0]` is each outcome's centre, and `output[:, 1]` sets its scale."""

    least_scale: float = 0.01
    parameters_per_target = 2

    def loss(self, output: jax.Array, target: jax.Array) -> jax.Array:
        return -logistic.logpdf(target, output[:, 0], self.scale(output)).mean()

    def sample(self, output: jax.Array, noise: jax.Array) -> jax.Array:
        # The log-odds of a normal variable's quantile is a logistic variable.
        return output[:, 0] + self.scale(output) * (norm.logcdf(noise) - norm.logcdf(-noise))

    def scale(self, output: jax.Array) -> jax.Array:
        return self.least_scale + jnp.logaddexp(0, output[:, 1])


def main(**settings) -> lipdyna.Run:
    run = lipdyna.train("Pendulum-v1", model=Logistic(), **{"steps": 1500} | settings)
    print(f"Return {lipdyna.evaluate(run).mean_return:.0f}, saved in {run.path}")
    return run


if __name__ == "__main__":
    main()
