import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lipdyna import CriticView
from lipdyna.core.ball import maximise_in_ball
from lipdyna.core.mlp import Layer
from lipdyna.regularisers.adversarial import Adversarial
from lipdyna.regularisers.spectral import SpectralClipping

KEY = jax.random.key(0)
SLOPE = np.array([2.0, -3.0, 0.5], np.float32)
OBS = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
DEVIATION = np.array([1.0, 10.0, 100.0], np.float32)


def view(q, policy=lambda obs: 0 * obs[:, :1]):
    action = policy(OBS)
    return CriticView(q, policy, OBS, action, q(OBS, action), DEVIATION, DEVIATION / 50)


def linear(obs, action):
    return obs @ SLOPE + 4 * action[:, 0]


@pytest.mark.parametrize("steps", [1, 20])
def test_the_search_raises_a_linear_function_by_the_radius_times_its_one_norm(steps):
    worst = maximise_in_ball(lambda x: x @ SLOPE, OBS, 0.1, KEY, steps)
    assert np.asarray(worst - OBS) @ SLOPE == pytest.approx(np.full(8, 0.1 * 5.5), rel=1e-4)


def test_many_steps_find_a_peak_inside_the_ball_that_one_step_jumps_over():
    def miss(steps):
        peak = OBS + 0.3
        return np.abs(maximise_in_ball(lambda x: -((x - peak) ** 2).sum(1), OBS, 1.0, KEY, steps) - peak)

    assert miss(50).max() < 0.06 < 0.6 < miss(1).min()


@pytest.mark.parametrize(
    ("unit", "change"), [("raw", 0.55), ("deviation", 8.2), ("model-error", 8.2 / 50)], ids=str
)
def test_the_penalty_on_a_linear_critic_is_the_squared_worst_change(unit, change):
    penalty = Adversarial(weight=3, radius=0.1, unit=unit, action="batch").penalty(view(linear), KEY)
    assert penalty == pytest.approx(3 * change**2, rel=1e-3)


def test_the_attack_climbs_the_side_of_a_critic_that_changes():
    # Flat below each state and rising above it. Half of the random starts see the slope.
    obs = np.zeros((4000, 1), np.float32)
    critic = CriticView(lambda obs, _: jnp.maximum(obs[:, 0], 0), None, obs, obs, obs[:, 0], 1, 1)
    assert Adversarial(weight=1, radius=1, action="batch").penalty(critic, KEY) == pytest.approx(
        0.5, abs=0.03
    )


@pytest.mark.parametrize(("action", "one_norm"), [("batch", 5.5), ("policy", 9.5)])
def test_the_policy_rule_lets_the_action_follow_the_perturbed_state(action, one_norm):
    critic = view(linear, policy=lambda obs: obs[:, :1])
    penalty = Adversarial(weight=1, radius=0.1, action=action).penalty(critic, KEY)
    assert penalty == pytest.approx((0.1 * one_norm) ** 2, rel=1e-3)


def test_the_penalty_pulls_each_slope_towards_zero():
    def penalty(slope):
        return Adversarial(weight=1, radius=0.1).penalty(view(lambda obs, _: obs @ slope), KEY)

    assert jax.grad(penalty)(SLOPE) == pytest.approx(2 * 0.55 * 0.1 * np.sign(SLOPE), rel=1e-3)


def test_spectral_clipping_agrees_with_the_svd_and_spares_small_layers():
    rng = np.random.default_rng(0)
    large, small = rng.normal(size=(2, 12, 7)).astype(np.float32) * np.float32([[[1]], [[0.01]]])
    layers = (Layer(large, np.ones(7)), Layer(small, np.ones(7)))
    clipping = SpectralClipping(limit=2)
    vectors, project = clipping.init(layers, rng), jax.jit(clipping.project)
    for _ in range(100):
        clipped, vectors = project(layers, vectors)
    assert clipped[0].weight == pytest.approx(large * 2 / np.linalg.svd(large).S[0], rel=1e-4)
    assert np.array_equal(clipped[1].weight, small)
    assert np.array_equal(clipped[0].bias, np.ones(7))


def test_spectral_clipping_survives_a_layer_of_zeros():
    layers = (Layer(np.zeros((12, 7), np.float32), np.zeros(7)),)
    clipping = SpectralClipping()
    clipped, vectors = clipping.project(layers, clipping.init(layers, np.random.default_rng(0)))
    assert not np.any(clipped[0].weight)
    assert np.linalg.norm(vectors[0]) == pytest.approx(1)
