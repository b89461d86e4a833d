"""Parameters together with the state of their optimiser."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from lipdyna.core.types import Array, Tree


class Trained(NamedTuple):
    params: Tree
    moments: Tree

    @property
    def steps(self) -> Array:
        (_, count), *_ = optax.tree.get_all_with_path(self.moments, "count")
        return count


@dataclass(frozen=True)
class Adam:
    learning_rate: float
    weight_decay: float = 0.0
    max_gradient_norm: float = 0.0
    settle_after: int = 0  # from this step on, the rate falls as one over the square root of the step

    def rate(self, step: Array) -> Array:
        return self.learning_rate * jax.lax.rsqrt(jnp.maximum(1, step / self.settle_after))

    def _transformation(self) -> optax.GradientTransformation:
        rate = self.rate if self.settle_after else self.learning_rate
        adam = optax.adamw(rate, weight_decay=self.weight_decay)
        if self.max_gradient_norm:
            return optax.chain(optax.clip_by_global_norm(self.max_gradient_norm), adam)
        return adam

    def init(self, params: Tree) -> Trained:
        # Zeros made by JAX would cost one compilation per shape.
        shapes = jax.eval_shape(self._transformation().init, params)
        return Trained(params, jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes))

    def step(self, trained: Trained, gradients: Tree) -> Trained:
        updates, moments = self._transformation().update(gradients, trained.moments, trained.params)
        return Trained(optax.apply_updates(trained.params, updates), moments)


@dataclass(frozen=True)
class Averaging:
    """A moving average of weights over `1 / rate` steps, or over a `share` of all steps if that is more."""

    rate: float = 1.0
    share: float = 0.0

    def step(self, average: Tree, trained: Trained) -> Tree:
        rate = jnp.minimum(self.rate, 1 / (self.share * trained.steps)) if self.share else self.rate
        return move_towards(average, trained.params, rate)


def move_towards(average: Tree, params: Tree, rate: Array) -> Tree:
    """One step of an exponential moving average."""
    return optax.incremental_update(params, average, rate)
