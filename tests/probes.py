"""Tasks whose values and best actions are known. They share their spaces, and so their compiled code."""

import gymnasium as gym
import numpy as np
from support import TINY

DISCOUNT = 0.8
# With next to no entropy bonus, a value is a plain discounted return.
PROBE = TINY | {
    "steps": 500,
    "warmup_steps": 400,
    "updates_per_step": 8,
    "update_every": 10,
    "refit_every": 50,
    "batch_size": 32,
    "width": 32,
    "depth": 2,
    "discount": DISCOUNT,
    "learning_rate": 3e-3,
    "target_rate": 0.1,
    "initial_temperature": 1e-6,
    "model_width": 32,
    "model_depth": 2,
    "model_batch_size": 64,
    "model_learning_rate": 5e-3,
    "model_steps": 300,
    "model_first_steps": 600,
    "imagined_rows": 1000,
    "max_episode_steps": 100,
    "eval_episodes": 0,
}


class Probe(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.draw()
        return self.state, {}

    def draw(self):
        return self.np_random.uniform(-1, 1, 2)


class Constant(Probe):
    """One step with a fixed reward. It ends in a terminal state, or at a time limit."""

    def __init__(self, reward, terminal):
        self.reward, self.terminal = reward, terminal

    def step(self, action):
        return self.draw(), self.reward, self.terminal, not self.terminal, {}


class Aim(Probe):
    """One step, in which the best action is `gain` times the first column."""

    def __init__(self, gain):
        self.gain = gain

    def step(self, action):
        return self.draw(), -((action[0] - self.gain * self.state[0]) ** 2), True, False, {}


class Delayed(Probe):
    """The first of three actions is remembered and paid for in the last step, past a rollout's horizon."""

    def __init__(self, pay):
        self.pay = pay

    def draw(self):
        return np.zeros(2)

    def step(self, action):
        phase, memory = self.state
        self.state = np.array([phase + 1, memory if phase else action[0]])
        return self.state, self.pay * memory * (phase == 2), phase == 2, False, {}


class LinearQuadratic(Probe):
    """A mass on a line: x' = A x + B u, at a cost of x Q x + u R u."""

    A, B = np.array([[1, 0.3], [0, 0.9]]), np.array([[0], [0.4]])
    Q, R = np.diag([1, 0.1]), np.array([[1.0]])

    def step(self, action):
        cost = self.state @ self.Q @ self.state + action @ self.R @ action
        self.state = self.A @ self.state + self.B @ action
        return self.state, -cost, False, False, {}

    @classmethod
    def best_gain(cls, steps):
        """K of the best action -K x with `steps` to go, by the discounted Riccati recursion."""
        cost = np.zeros((2, 2))
        for _ in range(steps):
            ahead = DISCOUNT * cost
            gain = np.linalg.solve(cls.R + cls.B.T @ ahead @ cls.B, cls.B.T @ ahead @ cls.A)
            cost = cls.Q + cls.A.T @ ahead @ (cls.A - cls.B @ gain)
        return gain[0]
