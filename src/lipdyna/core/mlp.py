"""The one network architecture. It runs on NumPy and on JAX arrays alike."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from lipdyna.core.types import Array

NORM_EPSILON = 1e-5


class Layer(NamedTuple):
    weight: Array
    bias: Array


Layers: TypeAlias = tuple[Layer, ...]


@dataclass(frozen=True)
class MLP:
    hidden: tuple[int, ...]
    activation: str = "relu"
    rms_norm: bool = False
    output_gain: float = 1.0

    def init(self, rng: np.random.Generator, inputs: int, outputs: int) -> Layers:
        """Glorot-uniform weights and zero biases."""
        gains = [1.0] * len(self.hidden) + [self.output_gain]
        layers = []
        for shape, gain in zip(pairwise((inputs, *self.hidden, outputs)), gains, strict=True):
            weight = rng.uniform(-1, 1, shape) * gain * np.sqrt(6 / sum(shape))
            layers.append(Layer(weight.astype(np.float32), np.zeros(shape[1], np.float32)))
        return tuple(layers)

    def __call__(self, layers: Layers, x: Array) -> Array:
        for weight, bias in layers[:-1]:
            x = x @ weight + bias
            xp = x.__array_namespace__()
            if self.rms_norm:
                x = x * (xp.mean(x * x, axis=-1, keepdims=True) + NORM_EPSILON) ** -0.5
            # SiLU through tanh, which cannot overflow and is cheaper than exp in XLA.
            x = xp.where(x < 0, 0, x) if self.activation == "relu" else 0.5 * x * (1 + xp.tanh(0.5 * x))
        return x @ layers[-1].weight + layers[-1].bias
