"""Your own regulariser: punish the critic's slope wherever it is steeper than a limit.

python examples/own_regulariser.py
lipdyna train Pendulum-v1 --regulariser examples.own_regulariser:SlopeLimit
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

import lipdyna


@dataclass(frozen=True)
class SlopeLimit(lipdyna.Regulariser):
    """`limit` is the change of the critic's output per standard deviation of the observation."""

    limit: float = 0.5
    weight: float = 0.1

    def penalty(self, critic: lipdyna.CriticView, key: jax.Array) -> jax.Array:
        slope = jax.grad(lambda obs: critic.q(obs, critic.action).sum())(critic.obs)
        steepness = jnp.abs(slope * critic.obs_deviation).sum(axis=-1)
        return self.weight * jnp.mean(jnp.maximum(steepness - self.limit, 0) ** 2)


def main(**settings) -> lipdyna.Run:
    run = lipdyna.train("Pendulum-v1", regulariser=SlopeLimit(limit=0.3), **{"steps": 1500} | settings)
    print(f"Return {lipdyna.evaluate(run).mean_return:.0f}, saved in {run.path}")
    return run


if __name__ == "__main__":
    main()
