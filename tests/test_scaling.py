"""A steady scaling follows the data without jumps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from probes import Probe
from support import TINY

import lipdyna
from lipdyna.core.scaling import MAX_LAG, Standardiser


def scaling(mean, deviation):
    return Standardiser.fit(np.array([[mean - deviation], [mean + deviation]]))


@pytest.mark.parametrize("steady", [True, False])
def test_one_excursion_does_not_rescale_a_column_at_once(steady):
    rng, deviations = np.random.default_rng(0), []
    settings = TINY | {"warmup_steps": 396, "steady_scaling": steady}
    with lipdyna.Agent(Probe.observation_space, Probe.action_space, **settings) as agent:
        for rows, offset in ((400, 0), (20, 0.9)):
            for obs, next_obs in offset + rng.normal(0, 0.05, (rows, 2, 2)):
                agent.observe(obs, rng.uniform(-1, 1, 1), 0, next_obs, False, True)
            agent.learn()
            deviations.append(agent.policy.inputs.deviation[0])
    growth = deviations[1] / deviations[0]
    assert growth < 1.15 if steady else growth > 2.5


@given(mean=st.floats(-1e3, 1e3), deviation=st.floats(1e-2, 1e3), growth=st.floats(1, 2))
def test_it_never_trails_the_data_by_more_than_the_limit(mean, deviation, growth):
    wanted = scaling(mean, deviation)
    moved = wanted.following(scaling(0, 1), growth)
    assert wanted.deviation / MAX_LAG <= moved.deviation <= wanted.deviation
    assert abs(moved(wanted.mean)) <= 1.01 * MAX_LAG
    assert moved.mean.dtype == moved.gain.dtype == np.float32


def test_it_arrives_at_the_datas_own_scaling():
    wanted, moved = scaling(5, 3), scaling(0, 1)
    for _ in range(40):
        moved = wanted.following(moved, 1.1)
    assert np.hstack(moved) == pytest.approx(np.hstack(wanted))


def test_a_column_that_starts_to_move_is_scaled_at_once():
    wanted = scaling(5, 3)
    assert np.hstack(wanted.following(scaling(1, 0), 1.01)) == pytest.approx(np.hstack(wanted))
