"""What a regulariser is. Subclass `Regulariser` as a frozen dataclass and override what you need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipdyna.core.mlp import Layers
from lipdyna.core.types import Array, Tree


class CriticView(NamedTuple):
    """One critic during one update. Observations are in the user's units, less a fixed offset."""

    q: Callable[[Array, Array], Array]  # (obs, action) -> one value per row, differentiable in the weights
    policy: Callable[[Array], Array]  # obs -> the actor's central action
    obs: Array
    action: Array
    value: Array  # q(obs, action), already computed
    obs_deviation: Array  # per column, over the real data
    model_error: Array  # per column, the model's error on unseen data; zero without a model


@dataclass(frozen=True)
class Regulariser:
    """The regulariser that does nothing. Each method is called once per critic."""

    def init(self, layers: Layers, rng: np.random.Generator) -> Tree:
        """Arrays that `project` carries from one update to the next."""
        return ()

    def penalty(self, critic: CriticView, key: Array) -> Array:
        """A term added to the critic's mean squared error."""
        return 0.0

    def project(self, layers: Layers, state: Tree) -> tuple[Layers, Tree]:
        """Change the critic's weights after each optimiser step."""
        return layers, state
