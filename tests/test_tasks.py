"""The benchmark tasks' termination rules, against Gymnasium's own flags."""

import numpy as np
import pytest

from lipdyna.envs.making import opened
from lipdyna.envs.tasks import TASKS


@pytest.mark.parametrize("name", TASKS)
def test_the_rule_agrees_with_gymnasium_on_both_outcomes(name):
    task, seen, flags = TASKS[name], [], []
    with opened(name) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        while len(flags) < 3000 and sum(flags) < 8:
            obs, _, terminated, _, _ = env.step(env.action_space.sample())
            seen.append(obs[: task.columns])
            flags.append(bool(terminated))
            if terminated:
                env.reset()
    assert task.terminated(np.array(seen)).tolist() == flags
    assert set(flags) == ({False} if name.startswith("HalfCheetah") else {False, True})
