import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from probes import PROBE, Probe

import lipdyna
from lipdyna.core.ring import Ring
from lipdyna.dynamics.fitting import MAX_HOLDOUT_ROWS, held_out

NOISE = np.array([0.05, 0.3])


def test_a_gaussian_model_recovers_known_noise():
    rng = np.random.default_rng(0)
    settings = PROBE | {"method": "value-gradient", "model": "gaussian", "warmup_steps": 1500}
    with lipdyna.Agent(Probe.observation_space, Probe.action_space, **settings) as agent:
        for obs, action in zip(rng.uniform(-1, 1, (1600, 2)), rng.uniform(-1, 1, (1600, 1)), strict=True):
            agent.observe(obs, action, obs[0], 0.5 * (obs + action) + rng.normal(0, NOISE), False, True)
        agent.learn()
    engine = agent.engine
    obs = np.tile(0.4 - engine.replay.origin, (4000, 1))
    arguments = (obs, np.full((4000, 1), 0.2), rng.normal(size=(4000, 3)))
    step = jax.jit(engine.world.step)(engine.state.model.world, engine.state.scales, *arguments)
    next_obs = step.next_obs + engine.replay.origin
    assert next_obs.std(axis=0) == pytest.approx(NOISE, rel=0.2)
    assert (np.abs(next_obs.mean(axis=0) - 0.3) < NOISE / 3).all()


def test_an_ending_without_its_last_state_does_not_teach_that_nothing_moves():
    rng = np.random.default_rng(0)
    settings = PROBE | {"method": "value-gradient", "warmup_steps": 1500}
    with lipdyna.Agent(Probe.observation_space, Probe.action_space, **settings) as agent:
        for obs, ends in zip(rng.uniform(-1, 1, (1600, 2)), rng.random(1600) < 0.4, strict=True):
            agent.observe(obs, rng.uniform(-1, 1, 1), 1, obs if ends else obs / 2, ends, True)
        agent.learn()
    engine = agent.engine
    arguments = (0.6 - engine.replay.origin[None], np.zeros((1, 1)), np.zeros((1, 3)))
    step = jax.jit(engine.world.step)(engine.state.model.world, engine.state.scales, *arguments)
    assert np.abs(step.next_obs + engine.replay.origin - 0.3).max() < 0.04  # the stand-ins would give 0.42


@given(rows=st.integers(1, 60_000), more=st.integers(1, 60_000))
def test_a_row_that_was_trained_on_is_never_held_out(rows, more):
    before, after = held_out(rows, 0.2), held_out(rows + more, 0.2)
    assert not (after[:rows] & ~before).any()
    assert before.sum() == pytest.approx(min(0.2 * rows, MAX_HOLDOUT_ROWS), abs=10)


def test_the_ring_keeps_the_newest_rows_and_never_a_dropped_one():
    ring, add = Ring.empty(3, 1), jax.jit(Ring.add)
    for values in ([1, np.nan, 2], [3, 4, np.nan]):
        ring = add(ring, np.float32(values)[:, None], np.isfinite(values))
    assert (ring.size, sorted(ring.rows[:, 0].tolist())) == (3, [2, 3, 4])
