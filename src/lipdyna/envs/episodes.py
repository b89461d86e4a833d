"""Step an environment with checks, copies and a time limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface, one_number

OLD_API = "that is the old gym API, and lipdyna needs Gymnasium's"


class Step(NamedTuple):
    obs: Any
    action: Any
    reward: float
    next_obs: Any
    terminated: bool
    truncated: bool


class Episode:
    """One episode, from `reset` on. It ends as truncated after `max_steps`."""

    def __init__(self, env: gym.Env, seed: int, max_steps: int) -> None:
        self._env, self._max_steps = env, max_steps
        self.steps, self.total_reward, self.over = 0, 0.0, False
        with _blaming("reset"):
            result = env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(f"reset did not return (observation, info); {OLD_API}")
        self.obs = deepcopy(result[0])

    def step(self, action: Any) -> Step:
        # Copies both ways: environments reuse their observation array and edit the action in place.
        with _blaming("step"):
            next_obs, reward, terminated, truncated, _ = self._env.step(deepcopy(action))
        self.steps += 1
        step = Step(
            self.obs,
            action,
            one_number(reward, "reward").item(),
            deepcopy(next_obs),
            bool(one_number(terminated, "terminated").item()),
            bool(one_number(truncated, "truncated").item()) or self.steps >= self._max_steps,
        )
        self.obs, self.over = step.next_obs, step.terminated or step.truncated
        self.total_reward += step.reward
        return step

    def retrace(self, past: Transitions, interface: Interface) -> bool:
        """Repeat stored actions, and tell whether the simulator went the same way."""
        for action in past.action:
            self.step(interface.shape_action(action))
        return not self.over and np.array_equal(interface.obs.flatten(self.obs), past.next_obs[-1])


@contextmanager
def _blaming(method: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The old API fails inside whichever wrapper meets it first, so only the message tells.
        if "(expected 5, got 4)" in str(error):
            raise InputError(f"step returned four values, not five; {OLD_API}") from error
        if "unexpected keyword argument 'seed'" in str(error):
            raise InputError(f"reset takes no seed; {OLD_API}") from error
        error.add_note(f"raised by the environment's {method}")
        raise
