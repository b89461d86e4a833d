"""An environment that remembers all that was done to it, and two ways to train on it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support import TINY, as_flags

import lipdyna

# Stays within the warm-up, so that nothing is compiled.
BRIEF = TINY | {"steps": 12}
factory = None  # what `rigs:factory` stands for on the command line


class Rig(gym.Env):
    """It has Pendulum's sizes, so it shares compiled code. The observation is (step, action, episode)."""

    def __init__(self, length=5, terminates=False):
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)
        self.action_space = spaces.Box(-1, 1, (1,))
        self.length, self.terminates = length, terminates
        self.actions, self.resets, self.closes = [], 0, 0

    def reset(self, *, seed=None, options=None):
        self.resets, self.time = self.resets + 1, 0
        return self.observe(0.0), {}

    def step(self, action):
        self.actions.append(action)
        self.time += 1
        over = self.time == self.length
        obs = self.observe(float(spaces.flatten(self.action_space, action)[0]))
        return obs, float(self.time), over and self.terminates, over and not self.terminates, {}

    def observe(self, action):
        return np.array([self.time, action, self.resets])

    def close(self):
        self.closes += 1


@pytest.fixture(params=["python", "cli"])
def train(request, cli, monkeypatch):
    """`train(make)` into ./run. It gives what the user is told of a failure, or "" on success."""

    def through_python(make, **settings):
        try:
            lipdyna.train(make, out="run", **BRIEF | settings)
        except lipdyna.LipdynaError as error:
            return str(error)
        return ""

    def through_cli(make, **settings):
        monkeypatch.setitem(globals(), "factory", make)
        flags = [flag for flag in as_flags(BRIEF | settings) if flag != "True"]
        outcome = cli("train", "rigs:factory", "--out", "run", *flags)
        assert outcome.code in (0, 2), outcome.err
        return outcome.err if outcome.code else ""

    return through_python if request.param == "python" else through_cli


def stored():
    return lipdyna.load("run").transitions


def metric(name):
    return [row[name] for row in lipdyna.load("run").metrics if name in row]
