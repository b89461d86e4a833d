"""Each kind of learner finds the known answer of a small task, and a different one when the task changes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle

import jax
import numpy as np
import pytest
from probes import DISCOUNT, PROBE, Aim, Constant, Delayed, LinearQuadratic

import lipdyna

LEARNERS = ["sac", "single-det", "value-gradient"]
FOR_EVER = 1 / (1 - DISCOUNT)
STATES = np.random.default_rng(0).uniform(-0.8, 0.8, (200, 2))


def learn(env, method, **settings):
    return lipdyna.train(env, method=method, **PROBE | settings)


def mean_value(run):
    return [row["value"] for row in run.metrics if row["kind"] == "learning"][-1]


def actions(run, obs):
    return run.policy.predict(obs, deterministic=True)[0][..., 0]


def fitted_gain(run):
    return np.linalg.lstsq(STATES, actions(run, STATES))[0]


@pytest.mark.parametrize("method", LEARNERS)
def test_nothing_is_earned_after_a_terminal_state(method):
    assert mean_value(learn(Constant(1, terminal=True), method)) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("method", LEARNERS)
def test_the_value_runs_on_past_a_time_limit(method):
    assert mean_value(learn(Constant(1, terminal=False), method)) == pytest.approx(FOR_EVER, rel=0.1)


@pytest.mark.parametrize("gain", [0.6, -0.6])
@pytest.mark.parametrize("method", LEARNERS)
def test_the_action_follows_the_observation(method, gain):
    assert fitted_gain(learn(Aim(gain), method)) == pytest.approx([gain, 0], abs=0.12)


@pytest.mark.parametrize("pay", [1, -1])
@pytest.mark.parametrize("method", ["sac", "value-gradient"])
def test_a_delayed_reward_reaches_the_action_that_earned_it(method, pay):
    assert pay * actions(learn(Delayed(pay), method), np.zeros(2)) > 0.9


def test_the_value_gradient_finds_the_riccati_controller():
    best, near_sighted = LinearQuadratic.best_gain(200), LinearQuadratic.best_gain(PROBE["horizon"] + 1)
    run = learn(LinearQuadratic(), "value-gradient", steps=650, max_episode_steps=5)
    assert -fitted_gain(run) == pytest.approx(best, rel=0.15)
    assert near_sighted != pytest.approx(best, rel=0.4)


@dataclass(frozen=True)
class FlippedReward:
    """A deterministic model that is right about everything but the sign of the reward."""

    parameters_per_target = 1

    def loss(self, output, target):
        return ((output[:, 0] - target) ** 2).mean()

    def sample(self, output, noise):
        return output[:, 0].at[:, 0].multiply(-1)


@pytest.mark.parametrize("method", ["single-det", "value-gradient"])
def test_learning_fails_when_the_model_lies_about_the_reward(method):
    # A holdout would notice the lie, and keep the untrained weights.
    run = learn(Aim(0.6), method, model=FlippedReward(), model_holdout=0)
    assert np.abs(actions(run, STATES) - 0.6 * STATES[:, 0]).mean() > 0.7


@dataclass(frozen=True)
class OneCriticSaysZero(lipdyna.Regulariser):
    kept: Iterator[float] = field(default_factory=lambda: cycle([0.0, 1.0]), compare=False)

    def init(self, layers, rng):
        return np.float32(next(self.kept))

    def project(self, layers, kept):
        return jax.tree.map(lambda array: kept * array, layers), kept


def test_an_optimistic_critic_does_not_lift_the_other():
    run = learn(Constant(-1, terminal=False), "value-gradient", regulariser=OneCriticSaysZero())
    assert mean_value(run) == pytest.approx((0 - FOR_EVER) / 2, rel=0.1)
