"""A trained actor in the user's units. It needs NumPy alone, so it never compiles."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lipdyna.core.errors import DivergenceError
from lipdyna.core.mlp import Layers
from lipdyna.core.scaling import Standardiser
from lipdyna.envs.interface import Interface
from lipdyna.learners.actor import Actor


@dataclass(frozen=True, eq=False)
class Policy:
    interface: Interface
    actor: Actor
    layers: Layers
    inputs: Standardiser  # over the leading columns of the flat observation, with a float64 mean
    rng: np.random.Generator = field(default_factory=np.random.default_rng)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch, with Stable-Baselines3's signature."""
        obs = self.interface.obs.flatten(observation, allow_batch=True)
        shape = (*obs.shape[:-1], self.interface.free_actions)
        noise = None if deterministic else self.rng.standard_normal(shape, np.float32)
        return self.interface.shape_action(self.flat_action(obs, noise)), state

    def flat_action(self, obs: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        """From flat observations to flat actions, both in the user's units."""
        inputs = self.inputs(obs[..., : len(self.inputs.mean)]).astype(np.float32)
        if noise is None:
            action = self.actor.central(self.layers, inputs)
        else:
            action, _ = self.actor.sample(self.layers, inputs, noise)
        if not np.isfinite(action).all():
            raise DivergenceError("the policy's action is not finite, so it was not sent")
        return self.interface.scale_action(action)
