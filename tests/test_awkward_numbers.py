"""Odd units, idle sensors, rare terminals, and a model or critic that fails."""

# ruff: noqa: F811  (the train fixture is imported)

import runpy
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from rigs import Rig, metric, stored, train  # noqa: F401
from support import TINY

import lipdyna
from lipdyna.dynamics.models import Gaussian
from lipdyna.training.engine import Engine

OddUnits = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "odd_units.py")["OddUnits"]


@pytest.mark.parametrize("reward_scale", [1e4, 1e-4])
def test_units_do_not_change_what_is_learned(train, pendulum_run, reward_scale):
    assert not train(lambda: OddUnits(reward_scale), steps=60)
    untrained = lipdyna.train("Pendulum-v1", out="untrained", **TINY | {"steps": 40})
    obs = pendulum_run.transitions.obs
    clean, before = (run.policy.predict(obs, deterministic=True)[0] for run in (pendulum_run, untrained))
    policy = lipdyna.load("run").policy
    odd = (
        np.array([policy.predict(OddUnits.disguise(row), deterministic=True)[0] for row in obs]) - 130
    ) / 60
    assert np.abs(odd - clean).max() < 0.01 * np.abs(clean - before).max()
    values = [row["value"] for row in pendulum_run.metrics if "value" in row]
    assert values and np.divide(metric("value"), reward_scale) == pytest.approx(values, rel=0.01)


class IdleSensors(Rig):
    """The second column never moves. The third is still, or nearly, until it jumps after step 50."""

    def __init__(self, jitter):
        super().__init__()
        self.jitter = jitter

    def observe(self, action):
        return [self.time, 101_325.1, self.jitter * self.time + 1e6 * action * (len(self.actions) > 50)]


@pytest.mark.parametrize("jitter", [0, 1e-12])
def test_a_constant_column_is_ignored_and_one_that_wakes_up_is_taken_in(train, jitter):
    def sensitivity(column, change):
        obs = np.array([[2, 101_325.1, 0]] * 2)
        obs[1, column] += change
        return np.ptp(lipdyna.load("run").policy.predict(obs, deterministic=True)[0])

    assert not train(lambda: IdleSensors(jitter), steps=45)
    assert sensitivity(2, 1e6) < 0.9 if jitter else sensitivity(2, 1e6) == 0
    rig = IdleSensors(jitter)
    rig.actions = [None] * 45
    assert not train(lambda: rig, steps=100)
    assert sensitivity(1, 1e6) == 0
    assert sensitivity(2, 1) < 1e-4 < sensitivity(2, 1e6)
    assert np.abs(metric("value")).max() < 100 and not any(metric("dropped_rows"))


def test_episodes_of_any_length_need_no_further_compilation(caplog):
    class Uneven(Rig):
        def reset(self, **options):
            self.length, self.terminates = [3, 500, 17, 4, 120][self.resets % 5], self.resets % 2 == 0
            return super().reset(**options)

    lipdyna.train(Rig(), out="first", **TINY | {"steps": 350})
    with jax.log_compiles():
        run = lipdyna.train(Uneven(), out="run", **TINY | {"steps": 1100})
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
        assert "Compiling" in caplog.text
    assert metric("episode_steps") == [3, 500, 17, 4, 120, 3]
    assert np.flatnonzero(run.transitions.terminated).tolist() == [2, 519, 643]


class Ledge(gym.Env):
    """A point that drifts off a ledge. Every step earns 1, so only the rare fall says what to do."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-0.9, 0.9, 1)
        return self.position, {}

    def step(self, action):
        self.position = self.position + 0.004 + 0.03 * action
        return self.position, 1.0, fallen(self.position), False, {}


def fallen(obs):
    return abs(obs[0]) > 1


@pytest.mark.slow
@pytest.mark.parametrize("termination", ["learned", fallen])
def test_terminals_in_under_one_percent_of_rows_are_avoided(termination):
    sizes = {"width": 64, "model_width": 64, "steps": 3000, "warmup_steps": 2000, "max_episode_steps": 500}
    run = lipdyna.train(Ledge, termination=termination, out="run", **sizes)
    assert 0 < run.transitions.terminated.mean() < 0.01
    assert np.mean(metric("episode_return")[:5]) < 400
    assert lipdyna.evaluate(run, Ledge).returns == [500] * 10


@dataclass(frozen=True)
class Faulty(Gaussian):
    def sample(self, output, noise):
        sound = super().sample(output, noise)
        return jnp.where(noise > 2, jnp.nan, jnp.where(noise < -2, 1e30, sound))


def test_nan_and_absurd_predictions_are_dropped_and_counted(train):
    assert not train(Rig, model="test_awkward_numbers:Faulty", steps=60, batch_size=32)
    dropped = metric("dropped_rows")
    assert 0 < dropped[0] < dropped[-1]
    assert np.abs(metric("value")).max() < 100
    assert all(np.isfinite(array).all() for layer in lipdyna.load("run").policy.layers for array in layer)


@pytest.mark.parametrize("factor", [np.nan, 1e6])
def test_divergence_stops_explains_and_keeps_the_last_good_checkpoint(train, monkeypatch, factor):
    assert not train(Rig, steps=50, checkpoint_seconds=0)
    files = [Path("run", name) for name in ("checkpoint.safetensors", "policy.safetensors")]
    good, learn_round = [file.read_bytes() for file in files], Engine.learn_round

    def poisoned(engine):
        networks = engine.state.learner.networks
        critics = networks.critics._replace(
            params=jax.tree.map(lambda x: x * factor, networks.critics.params)
        )
        learner = engine.state.learner._replace(networks=networks._replace(critics=critics))
        engine.state = engine.state._replace(learner=learner)
        return learn_round(engine)

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "learn_round", poisoned)
        told = train(Rig, steps=60, checkpoint_seconds=0)
    assert "the critics diverged" in told and "last good checkpoint" in told
    assert [file.read_bytes() for file in files] == good
    assert 50 < len(stored()) < 60
    assert not train(Rig, steps=60)
