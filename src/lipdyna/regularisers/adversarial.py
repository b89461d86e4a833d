"""The paper's robust regularisation: punish the worst change of Q near each state."""

from dataclasses import dataclass

import jax.numpy as jnp

from lipdyna.core.ball import maximise_in_ball
from lipdyna.core.types import Array
from lipdyna.regularisers.base import CriticView, Regulariser


@dataclass(frozen=True)
class Adversarial(Regulariser):
    """`weight * mean_i max over |x - s_i| <= radius of (Q(x, a(x)) - Q(s_i, a_i))^2`.

    a(x) is the policy's action at x, or with `action="batch"` the batch's own a_i.
    """

    weight: float = 0.1
    radius: float = 0.1
    unit: str = "raw"
    steps: int = 1
    action: str = "policy"
    fraction: float = 1.0

    def penalty(self, critic: CriticView, key: Array) -> Array:
        rows = max(1, round(self.fraction * len(critic.obs)))
        unit = {"raw": 1.0, "deviation": critic.obs_deviation, "model-error": critic.model_error}[self.unit]

        def squared_change(point: Array) -> Array:
            action = critic.policy(point) if self.action == "policy" else critic.action[:rows]
            return (critic.q(point, action) - critic.value[:rows]) ** 2

        worst = maximise_in_ball(squared_change, critic.obs[:rows], self.radius * unit, key, self.steps)
        return self.weight * jnp.mean(squared_change(worst))
