"""A residual network of gated blocks, for the dynamics model.

Mechanics multiplies its inputs, as in torque times lever or force times contact. A gate does that in one
step, where an MLP has to approximate it.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from lipdyna.core.mlp import Layers, glorot_layers
from lipdyna.core.types import Array

# Matrix products are fastest on whole vector registers.
LANES = 16


@dataclass(frozen=True)
class GatedNetwork:
    """Each block adds `down(tanh(gate(x)) * value(x))` to x. A bounded gate keeps extrapolation linear."""

    width: int
    blocks: int
    output_gain: float = 1.0

    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        stream = -(-max(self.width // 2, outputs) // LANES) * LANES
        block = [(stream, self.width), (stream, self.width), (self.width, stream)]
        return [(inputs, stream), *block * self.blocks, (stream, outputs)]

    def init(self, rng: np.random.Generator, inputs: int, outputs: int) -> Layers:
        return glorot_layers(rng, self.shapes(inputs, outputs), self.output_gain)

    def __call__(self, layers: Layers, x: Array) -> Array:
        first, *inner, last = layers
        x = first(x)
        for gate, value, down in zip(inner[::3], inner[1::3], inner[2::3], strict=True):
            x += down(jnp.tanh(gate(x)) * value(x))
        return last(x)
