"""The plain feed-forward network. It runs on NumPy and on JAX arrays alike."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lipdyna.core.types import Array

NORM_EPSILON = 1e-5


class Layer(NamedTuple):
    weight: Array
    bias: Array

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias


type Layers = tuple[Layer, ...]


def glorot_layers(rng: np.random.Generator, shapes: list[tuple[int, int]], output_gain: float) -> Layers:
    """Glorot-uniform weights and zero biases."""
    layers = []
    for shape, gain in zip(shapes, [1.0] * (len(shapes) - 1) + [output_gain], strict=True):
        weight = rng.uniform(-1, 1, shape) * gain * np.sqrt(6 / sum(shape))
        layers.append(Layer(weight.astype(np.float32), np.zeros(shape[1], np.float32)))
    return tuple(layers)


@dataclass(frozen=True)
class MLP:
    hidden: tuple[int, ...]
    activation: str = "relu"
    rms_norm: bool = False
    output_gain: float = 1.0

    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        return list(pairwise((inputs, *self.hidden, outputs)))

    def init(self, rng: np.random.Generator, inputs: int, outputs: int) -> Layers:
        return glorot_layers(rng, self.shapes(inputs, outputs), self.output_gain)

    def __call__(self, layers: Layers, x: Array) -> Array:
        for layer in layers[:-1]:
            x = layer(x)
            xp = x.__array_namespace__()
            if self.rms_norm:
                x = x * (xp.mean(x * x, axis=-1, keepdims=True) + NORM_EPSILON) ** -0.5
            # SiLU through tanh, which cannot overflow and is cheaper than exp in XLA.
            x = xp.where(x < 0, 0, x) if self.activation == "relu" else 0.5 * x * (1 + xp.tanh(0.5 * x))
        return layers[-1](x)
