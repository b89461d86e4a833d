"""Small logs with known content, and the transitions that collecting them live would give."""

from dataclasses import fields
from pathlib import Path

import numpy as np
from gymnasium import spaces

from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface

# Pendulum's, so that compiled code is shared with other tests.
SPACES = spaces.Box(-np.inf, np.inf, (3,), np.float32), spaces.Box(-2, 2, (1,), np.float32)
INTERFACE = Interface.of(*SPACES)
HEADER = ["episode", "time", "obs_0", "obs_1", "obs_2", "action_0", "reward", "terminated", "truncated"]


def live(lengths=(5, 4), seed=0):
    """Episodes that end in turn as terminated and as truncated."""
    rng, parts = np.random.default_rng(seed), []
    for index, length in enumerate(lengths):
        obs = (rng.normal(size=(length + 1, 3)) + np.array([0, 0, 101_325])).round(4)
        action, reward = rng.uniform(-2, 2, (length, 1)).round(4), rng.normal(size=length).round(4)
        last = np.arange(length) == length - 1
        parts.append(
            Transitions(obs[:-1], action, reward, obs[1:], last & (index % 2 == 0), last & (index % 2 == 1))
        )
    return Transitions.concatenate(parts)


def table(rows, closing_rows=True):
    """The header, then a list of cells per time step."""
    lines = [list(HEADER)]
    for number, episode in enumerate(rows.episodes()):
        for step in range(len(episode)):
            values = [*episode.obs[step], *episode.action[step], episode.reward[step]]
            flags = [int(episode.terminated[step]), int(episode.truncated[step])]
            lines.append([str(number), f"{0.02 * step:.2f}", *(f"{x:.4f}" for x in values), *map(str, flags)])
        if closing_rows:
            last = (f"{x:.4f}" for x in episode.next_obs[-1])
            lines.append([str(number), f"{0.02 * len(episode):.2f}", *last, "", "", "", ""])
    return lines


def without(lines, *names):
    kept = [index for index, name in enumerate(lines[0]) if name not in names]
    return [[line[index] for index in kept] for line in lines]


def text(lines, separator=","):
    return "".join(separator.join(line) + "\n" for line in lines)


def saved(content, name="log.csv"):
    content = text(content) if isinstance(content, list) else content
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def omit(rows, *indices):
    return rows[np.setdiff1d(np.arange(len(rows)), indices)]


def assert_same(actual, expected):
    for field in fields(Transitions):
        np.testing.assert_array_equal(getattr(actual, field.name), getattr(expected, field.name), field.name)
