"""The paper's spectral clipping: no layer of the critic may stretch its input by more than a limit."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from lipdyna.core.mlp import Layers
from lipdyna.core.types import Array
from lipdyna.regularisers.base import Regulariser


def power_iteration(weight: Array, vector: Array) -> tuple[Array, Array]:
    """An estimate of the spectral norm, and a better right singular vector (equations 25 and 26)."""
    tiny = jnp.finfo(jnp.float32).tiny
    left = weight @ vector
    right = (left / jnp.maximum(jnp.linalg.norm(left), tiny)) @ weight
    norm = jnp.linalg.norm(right)
    return norm, jnp.where(norm > tiny, right / norm, vector)


@dataclass(frozen=True)
class SpectralClipping(Regulariser):
    """`W := W / max(1, sigma / limit)`. Unlike spectral normalisation, it leaves smaller weights alone."""

    limit: float = 20.0

    def init(self, layers: Layers, rng: np.random.Generator) -> tuple[Array, ...]:
        vectors = (rng.standard_normal(layer.weight.shape[1], np.float32) for layer in layers)
        return tuple(vector / np.linalg.norm(vector) for vector in vectors)

    def project(self, layers: Layers, state: tuple[Array, ...]) -> tuple[Layers, tuple[Array, ...]]:
        norms, vectors = zip(
            *map(power_iteration, (layer.weight for layer in layers), state, strict=True), strict=True
        )
        clipped = (
            layer._replace(weight=layer.weight / jnp.maximum(1, norm / self.limit))
            for layer, norm in zip(layers, norms, strict=True)
        )
        return tuple(clipped), vectors
