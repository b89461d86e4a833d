import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from probes import PROBE, Probe
from support import TINY

import lipdyna
from lipdyna.core.optimiser import Adam, Averaging
from lipdyna.core.ring import Ring
from lipdyna.dynamics.fitting import MAX_HOLDOUT_ROWS, held_out
from lipdyna.dynamics.gated import GatedNetwork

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


@pytest.mark.parametrize("terminal_row", [None, 45])
def test_the_noise_margin_acts_from_the_first_terminal_state_on(terminal_row):
    def actions_after_each_round(margin):
        rng, found = np.random.default_rng(0), []
        settings = TINY | {"noise_margin": margin, "noise_margin_steps": 10}
        with lipdyna.Agent(Probe.observation_space, Probe.action_space, **settings) as agent:
            for row, (obs, next_obs) in enumerate(rng.uniform(-1, 1, (60, 2, 2))):
                agent.observe(obs, rng.uniform(-1, 1, 1), obs[0], next_obs, row == terminal_row, True)
                if agent.learn():
                    found.append(agent.act(np.ones(2), deterministic=True)[0])
        return np.array(found)

    differs = actions_after_each_round(1) != actions_after_each_round(5)
    assert differs.tolist() == [False, *[terminal_row is not None] * 3]


def test_an_overconfident_model_has_its_weights_shrunk():
    def weight_norm(adapt_decay):
        rng = np.random.default_rng(0)
        fitting = {"model_steps": 300, "model_learning_rate": 0.02, "model_weight_decay": 0.1}
        settings = TINY | fitting | {"adapt_decay": adapt_decay}
        with lipdyna.Agent(Probe.observation_space, Probe.action_space, **settings) as agent:
            for obs, next_obs in rng.uniform(-1, 1, (150, 2, 2)):
                agent.observe(obs, rng.uniform(-1, 1, 1), rng.normal(), next_obs, False, True)
            agent.learn()
        return np.linalg.norm(agent.engine.state.model.world.members[0].weight)

    assert weight_norm(True) < 0.9 * weight_norm(False)


def test_a_gated_network_grows_only_linearly_far_from_its_data():
    rng, network = np.random.default_rng(0), GatedNetwork(width=32, blocks=3)
    layers, inputs = network.init(rng, 4, 3), rng.normal(size=(200, 4))
    far, farther = (np.abs(network(layers, size * inputs)).mean() for size in (1e3, 1e4))
    assert farther / far == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize(("steps", "rate"), [(10, 0.1), (1000, 0.002)])
def test_the_average_of_the_weights_lengthens_with_training(steps, rate):
    adam = Adam(0, max_gradient_norm=1, settle_after=5)
    trained = jax.lax.fori_loop(
        0, steps, lambda _, state: adam.step(state, state.params), adam.init(np.float32(1))
    )
    assert Averaging(rate=0.1, share=0.5).step(0.0, trained) == pytest.approx(rate)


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
