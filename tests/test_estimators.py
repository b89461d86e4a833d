"""Each estimator against a closed form, on a linear system with a known model error."""

from dataclasses import dataclass

import gymnasium as gym
import jax
import numpy as np
import pytest

from lipdyna import Config
from lipdyna.analysis import prediction, residuals
from lipdyna.analysis.lipschitz import global_bound, local_slopes
from lipdyna.analysis.monitor import Monitor, Snapshot
from lipdyna.analysis.returns import value_and_return
from lipdyna.core.mlp import MLP, Layer
from lipdyna.core.replay import Replay
from lipdyna.core.scaling import Scales
from lipdyna.core.transitions import Batch
from lipdyna.envs.interface import Interface
from lipdyna.training.assembly import build_actor_critic
from lipdyna.training.resolve import resolve

DECAY, DISCOUNT, REWARD, ROWS = 0.8, 0.9, 3.0, 512
BIAS, NOISE, SLOPE = np.array([0.2, -0.5]), np.array([0.3, 0.1]), np.array([2.0, -3.0])


@dataclass(frozen=True)
class BiasedWorld:
    elites, outcomes = 1, 3

    def step(self, state, scales, obs, action, noise):
        next_obs = DECAY * obs + action * np.array([1, 4]) + BIAS + NOISE * noise[:, 1:]
        return Batch(obs, action, REWARD + 0 * obs[:, 0], next_obs, 0 * obs[:, 0])


@pytest.fixture(scope="module")
def replay():
    action, obs = np.random.default_rng(0).uniform(-1, 1, (ROWS, 1)), [np.zeros(2)]
    for push in action:
        obs.append(DECAY * obs[-1] + push * [1, 4])
    replay = Replay(2, 1)
    replay.add(Batch(np.array(obs[:-1]), action, np.full(ROWS, REWARD), np.array(obs[1:]), np.zeros(ROWS)))
    return replay


def measure(replay, standardise, slope, offset=0.0, unseen=range(256, ROWS)):
    """With critics whose value, in the user's units, is `slope @ (obs - mean) + offset`."""
    interface = Interface.of(gym.spaces.Box(-9, 9, (2,)), gym.spaces.Box(-1, 1, (1,)))
    given = Config(
        method="sac", depth=0, discount=DISCOUNT, standardise=standardise, initial_temperature=1e-9
    )
    core = build_actor_critic(resolve(given, interface, None, None), interface)
    networks, scales = core.init(np.random.default_rng(0)), Scales.fit(replay[:], replay.origin, standardise)
    unit = core.value_scale * scales.reward_unit
    critic = (Layer(np.append(slope / scales.inputs.gain, 0)[:, None] / unit, np.array([offset / unit])),)
    networks = networks._replace(critics=networks.critics._replace(params=(critic, critic)))
    monitor, rng = Monitor(core, BiasedWorld()), np.random.default_rng(0)
    return monitor.measure(Snapshot(networks, (), scales), replay, unseen, range(ROWS), rng)


@pytest.mark.parametrize("standardise", [False, True])
def test_the_logged_errors_and_slopes(replay, standardise):
    found = measure(replay, standardise, SLOPE)
    deviation = np.concatenate([replay[:].obs, replay[:].next_obs]).std(axis=0)
    assert found["value_aware_error"] == pytest.approx((DISCOUNT * SLOPE @ BIAS) ** 2, rel=1e-4)
    spread = found["value_aware_bound"] - found["value_aware_error"]
    assert spread == pytest.approx(DISCOUNT**2 * np.sum((SLOPE * NOISE) ** 2), rel=0.15)
    assert found["model_error"] == pytest.approx(np.sum((BIAS / deviation) ** 2), rel=1e-4)
    steepness = np.linalg.norm(SLOPE * deviation)
    assert (found["lipschitz_local"], found["lipschitz_global"]) == pytest.approx((steepness,) * 2, rel=1e-4)


def test_an_error_that_leaves_the_value_alone_costs_nothing(replay):
    found = measure(replay, True, np.array([5.0, 2.0]))
    assert found["value_aware_error"] < 1e-8 < 0.01 < found["model_error"]


def test_without_unseen_rows_no_model_error_is_claimed(replay):
    assert "value_aware_error" not in measure(replay, True, SLOPE, unseen=range(ROWS, ROWS))


def test_an_inflated_critic_does_not_inflate_the_realised_return(replay):
    found = measure(replay, True, 0 * SLOPE, offset=500)
    assert found["predicted_value"] == pytest.approx(500, rel=1e-4)
    assert found["realised_return"] == pytest.approx(REWARD / (1 - DISCOUNT), rel=1e-3)


def test_a_return_stops_at_a_terminal_step():
    ends = np.array([0, 1, 0, 1])
    found = value_and_return(np.full(4, 7.0), np.array([1, 2, 3, 4]), np.full(4, 99), ends, ends > 0, 0.5)
    assert found == pytest.approx((7, np.mean([2, 2, 5, 4])))


@pytest.mark.parametrize("activation", ["relu", "silu"])
def test_the_local_bound_never_exceeds_the_global_one(activation):
    network, rng = MLP((8, 8), activation), np.random.default_rng(0)

    @jax.jit
    def steepest(layers, centre, unit, key):
        return local_slopes(lambda obs: network(layers, obs)[:, 0], centre, unit, 0.1, key).max()

    for seed in range(100):
        layers = jax.tree.map(
            lambda array: rng.normal(0, rng.uniform(0.1, 3), array.shape), network.init(rng, 3, 1)
        )
        unit = 10 ** rng.uniform(-2, 1, 3)
        local = steepest(layers, rng.normal(size=(16, 3)), unit, np.array([0, seed], np.uint32))
        assert local <= global_bound(network, layers, unit)
    assert global_bound(MLP((8, 8), activation, rms_norm=True), layers, unit) is None


def test_the_search_finds_a_slope_that_is_near_the_state_and_not_at_it():
    def ramp(obs):
        return 7 * jax.nn.relu(obs[:, 0] - 0.05)

    slopes = [
        local_slopes(ramp, np.full((32, 1), centre), np.ones(1), 0.1, jax.random.key(0)).max()
        for centre in (0.0, -0.1)
    ]
    assert slopes == pytest.approx([7, 0])


def test_open_loop_errors_add_up_and_stay_within_an_episode(replay):
    predictor, real = prediction.Predictor(BiasedWorld(), (), ()), replay[:]
    rows = prediction.open_loop_errors(predictor, real, np.arange(ROWS) % 8 == 7, ["x", "y"])
    assert [(row["name"], row["steps"]) for row in rows] == [(name, k) for k in (1, 2, 5) for name in "xy"]
    expected = [abs(bias) * (1 - DECAY**k) / (1 - DECAY) for k in (1, 2, 5) for bias in BIAS]
    assert [row["model"] for row in rows] == pytest.approx(expected, rel=1e-4)
    assert rows[0]["unchanged"] == pytest.approx(np.sqrt(np.mean((real.next_obs - real.obs)[:, 0] ** 2)))


def test_calibration_compares_the_error_with_the_noise(replay):
    predictor = prediction.Predictor(BiasedWorld(), (), ())
    rows = prediction.calibration(
        predictor.errors(replay[:]), predictor.noise(replay[:]), ["reward", "x", "y"]
    )
    assert [row["surprise"] for row in rows] == pytest.approx(np.abs(BIAS) / NOISE, rel=1e-3)
    assert [(row["name"], row["coverage"]) for row in rows] == [("x", 1), ("y", 0)]


def test_precision_and_recall():
    scores = prediction.termination_scores(np.array([0.9, 0.6, 0.4, 0.1, 0.2]), np.array([1, 0, 1, 1, 0]))
    assert scores == {"terminals": 3, "predicted": 2, "precision": 1 / 2, "recall": 1 / 3}


def test_the_probes_tell_misfit_from_delay_from_noise(replay):
    real, rng = replay[:], np.random.default_rng(0)
    delayed = np.roll(real.action[:, 0], 2)
    errors = np.column_stack([real.obs[:, 0] * real.action[:, 0], delayed, rng.normal(size=ROWS)])
    real = real._replace(reward=real.reward - errors[:, 0], next_obs=real.next_obs - errors[:, 1:])
    present = residuals.by_present(real, errors, rng)
    history = residuals.by_history(real, np.zeros(ROWS, bool), errors, rng)
    assert (present.after / present.before < 0.1).tolist() == [True, False, False]
    assert history.after[1] / history.before[1] < 0.01 < 0.95 < history.after[2] / history.before[2]
    assert history.before[2] == pytest.approx(1, abs=0.15)
