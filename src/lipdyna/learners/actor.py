"""The actor: a Gaussian squashed by tanh. It runs on NumPy and on JAX arrays alike."""

import math
from dataclasses import dataclass

from lipdyna.core.mlp import MLP, Layers
from lipdyna.core.types import Array


@dataclass(frozen=True)
class Actor:
    network: MLP
    # SAC clips the log deviation to [-20, 2]. The smooth form squashes it into [-5, 2].
    smooth_bounds: bool = False

    def gaussian(self, layers: Layers, inputs: Array) -> tuple[Array, Array]:
        """The mean and log deviation before the squashing."""
        output = self.network(layers, inputs)
        size = output.shape[-1] // 2
        mean, raw = output[..., :size], output[..., size:]
        if self.smooth_bounds:
            return mean, -1.5 + 3.5 * raw.__array_namespace__().tanh(raw + 0.3)
        return mean, raw.clip(-20, 2)

    def central(self, layers: Layers, inputs: Array) -> Array:
        output = self.network(layers, inputs)
        return output.__array_namespace__().tanh(output[..., : output.shape[-1] // 2])

    def sample(self, layers: Layers, inputs: Array, noise: Array) -> tuple[Array, Array]:
        """An action in [-1, 1] from standard normal `noise`, and its log density."""
        mean, log_deviation = self.gaussian(layers, inputs)
        xp = mean.__array_namespace__()
        unsquashed = mean + xp.exp(log_deviation) * noise
        log_gaussian = -0.5 * noise**2 - log_deviation - 0.5 * math.log(2 * math.pi)
        log_tanh_slope = 2 * (math.log(2) - xp.logaddexp(unsquashed, -unsquashed))
        return xp.tanh(unsquashed), (log_gaussian - log_tanh_slope).sum(axis=-1)
