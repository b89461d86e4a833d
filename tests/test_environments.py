"""Environments as users bring them: how they are named, how they end and how they fail."""

# ruff: noqa: F811  (the train fixture is imported)

import signal
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from rigs import BRIEF, Rig, metric, stored, train  # noqa: F401
from support import TINY, as_flags

import lipdyna

MODULE = """
import gymnasium, rigs
instance = rigs.Rig()
def make() -> ImportedForTypeCheckersOnly:
    return rigs.Rig()
gymnasium.register("Bench-v0", make)
"""


@pytest.mark.parametrize("name", ["bench:make", "bench:instance", "bench:Bench-v0", "rigs:Rig"])
def test_a_file_in_the_working_directory_supplies_the_environment(cli, name):
    Path("bench.py").write_text(MODULE)
    assert cli("train", name, "--out", "run", *as_flags(BRIEF)).code == 0
    assert metric("episode_return") == [15, 15]
    assert "Mean return 15 " in cli("evaluate", "run", "--env", name).out


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("Pendulum", "the nearest is 'Pendulum-v1'"),
        ("no_such_module:make", "No module named 'no_such_module'"),
        ("rigs:nothing", "no attribute 'nothing'"),
        ("rigs:BRIEF", "expected a gymnasium.Env, not dict"),
        ("CartPole-v1", "supports continuous actions"),
    ],
)
def test_a_bad_name_gets_one_line(cli, name, told):
    outcome = cli("train", name)
    assert outcome.code == 2 and told in outcome.err and outcome.err.count("\n") == 1


class FourValues(Rig):
    def step(self, action):
        obs, reward, _, done, info = super().step(action)
        return obs, reward, done, info


class BareReset(Rig):
    def reset(self, **_):
        return super().reset()[0]


class SeedlessReset(Rig):
    def reset(self):
        return super().reset()


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (FourValues, "step returned four values"),
        (lambda: gym.wrappers.TimeLimit(FourValues(), 5), "step returned four values"),
        (BareReset, "old gym API"),
        (SeedlessReset, "reset takes no seed"),
        (lambda: gym.vector.SyncVectorEnv([Rig, Rig]), "is a vector environment"),
    ],
)
def test_another_api_is_named(train, make, told):
    assert told in train(make)


def test_an_endless_episode_is_capped_as_truncation_and_that_is_said(train, caplog):
    assert not train(lambda: Rig(length=None), steps=1001, warmup_steps=2000)
    assert np.flatnonzero(stored().truncated).tolist() == [999]
    assert not stored().terminated.any()
    assert "episodes stop at 1000 steps" in caplog.text
    caplog.clear()
    assert lipdyna.evaluate("run", Rig(length=None), episodes=1).returns == [sum(range(1001))]
    assert "episodes stop at 1000 steps" in caplog.text


def test_a_chosen_cap_holds_in_evaluation_and_a_declared_limit_beats_the_default(caplog):
    run = lipdyna.train(Rig(length=None), eval_env=Rig(length=None), max_episode_steps=4, out="run", **BRIEF)
    assert metric("episode_return") == [10] * 3
    assert metric("eval_return") == lipdyna.evaluate(run, Rig(length=None), episodes=1).returns == [10]
    limited = gym.wrappers.TimeLimit(Rig(length=None), 1200)
    lipdyna.Agent(limited.observation_space, limited.action_space, out="own", **BRIEF).close()
    assert lipdyna.evaluate("own", limited, episodes=1).returns == [sum(range(1201))]
    assert "episodes stop" not in caplog.text


def test_a_rig_is_built_once_stepped_only_for_stored_steps_and_closed(train):
    built = []
    assert not train(lambda: built.append(Rig()) or built[-1], steps=60, eval_every=10)
    (rig,) = built
    assert (len(rig.actions), rig.resets, rig.closes) == (60, 12, 1)
    np.testing.assert_array_equal(stored().action, rig.actions)
    assert (metric("episode_return"), metric("eval_return")) == ([15] * 12, [])


def test_an_instance_stays_open_and_cannot_evaluate_itself():
    rig = Rig()
    with pytest.raises(lipdyna.InputError, match="separate instance"):
        lipdyna.train(rig, eval_env=gym.Wrapper(rig), out="run", **BRIEF)
    lipdyna.train(rig, out="run", **BRIEF)
    assert (len(rig.actions), rig.closes) == (12, 0)


def ramp(obs):
    action = obs[0] / 2
    obs[:] = -1
    return action


def test_a_controller_does_the_warm_up_within_the_bounds(train):
    assert not train(Rig, controller="test_environments:ramp", steps=45)
    assert stored().action[:40, 0].tolist() == [0, 0.5, 1, 1, 1] * 8
    assert stored().obs[:5, 0].tolist() == [0, 1, 2, 3, 4]
    assert not np.isin(stored().action[40:], [0, 0.5, 1]).any()


def test_a_non_finite_action_is_never_sent():
    rig = Rig()
    with pytest.raises(lipdyna.InputError, match=r"step 3 .* action\[0\] is nan"):
        lipdyna.train(rig, controller=lambda obs: np.nan if obs[0] == 2 else 0, out="run", **BRIEF)
    assert len(rig.actions) == 2
    policy = lipdyna.load("run").policy
    policy.layers[-1].bias[:] = np.nan
    with pytest.raises(lipdyna.DivergenceError, match="not sent"):
        policy.predict([0, 0, 0])


def test_learning_and_evaluation_can_wait_for_the_end_of_the_episode(train):
    assert not train(
        lambda: Rig(25), learn_between_episodes=True, eval_env="rigs:Rig", eval_every=20, steps=70
    )
    evaluations = [row for row in lipdyna.load("run").metrics if "eval_return" in row]
    assert [(row["step"], row["updates"]) for row in evaluations] == [(25, 0), (50, 10), (70, 30)]
    episodes = [row for row in lipdyna.load("run").metrics if "episode_return" in row]
    assert [(row["step"], row["updates"]) for row in episodes] == [(25, 0), (50, 0)]


class Failing(Rig):
    """At its eighth step, `fail` gets the results and may change them."""

    def __init__(self, fail):
        super().__init__()
        self.fail = fail

    def step(self, action):
        results = list(super().step(action))
        if len(self.actions) == 8:
            self.fail(results)
        return tuple(results)


@pytest.mark.parametrize(
    ("index", "value", "told"),
    [
        (0, [0, np.nan, 0], "obs[1] is nan"),
        (0, [0, 0, -np.inf], "obs[2] is -inf"),
        (0, [1e30, 0, 0], "obs_0 is 1e+30"),
        (1, np.nan, "reward is nan"),
        (1, None, "reward is None"),
        (1, [1, 2], "reward must be one number"),
    ],
)
def test_a_non_finite_value_is_named_and_never_stored(train, index, value, told):
    rig = Failing(lambda results: results.__setitem__(index, value))
    assert f"step 8 was not stored: {told}" in train(lambda: rig)
    assert (len(stored()), len(rig.actions), rig.closes) == (7, 8, 1)
    assert np.isfinite(stored().next_obs).all()


def test_a_non_finite_value_in_evaluation_is_placed():
    run = lipdyna.train(Rig(), out="run", **BRIEF)
    with pytest.raises(lipdyna.InputError, match="step 3 of evaluation episode 2, reward is inf"):
        lipdyna.evaluate(run, Failing(lambda results: results.__setitem__(1, np.inf)))


def unplug(_):
    raise OSError("cable unplugged")


class FailingReset(Rig):
    def reset(self, **options):
        return unplug(None) if self.resets else super().reset(**options)


@pytest.mark.parametrize(
    ("make", "code", "told", "kept"),
    [
        (lambda: Failing(unplug), 1, "cable unplugged (raised by the environment's step", 7),
        (FailingReset, 1, "cable unplugged (raised by the environment's reset", 5),
        (lambda: Failing(lambda _: signal.raise_signal(signal.SIGINT)), 130, "stopped", 8),
        (lambda: Failing(lambda _: signal.raise_signal(signal.SIGTERM)), 143, "", 8),
    ],
    ids=["step", "reset", "ctrl-c", "sigterm"],
)
def test_a_stop_saves_and_closes_and_the_same_command_resumes(cli, monkeypatch, make, code, told, kept):
    first, second = make(), Rig()
    monkeypatch.setattr("rigs.factory", [second, first].pop)
    command = ["train", "rigs:factory", "--out", "run", *as_flags(BRIEF)]
    outcome = cli(*command)
    assert (outcome.code, len(stored()), first.closes) == (code, kept, 1)
    assert told in outcome.err and "Traceback" not in outcome.err
    outcome = cli(*command)
    assert outcome.code == 0
    assert ("resumes with a new episode" in outcome.err) == (kept != 5)
    np.testing.assert_array_equal(stored().action, first.actions[:kept] + second.actions)
    assert stored().obs[kept, 0] == 0 and stored().episode_ends()[kept - 1]
    assert not stored().terminated.any()


def test_the_environments_own_exception_reaches_a_python_caller():
    with pytest.raises(OSError, match="cable unplugged"):
        lipdyna.train(Failing(unplug), out="run", **BRIEF)
    assert len(stored()) == 7


def test_a_stop_does_not_wait_for_an_evaluation_to_end():
    evaluator = Failing(lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        lipdyna.train(Rig(), eval_env=evaluator, out="run", **BRIEF | {"eval_episodes": 100})
    assert (len(evaluator.actions), metric("eval_return")) == (8, [])


def test_a_stock_simulator_resumes_inside_its_episode(pendulum_run, caplog):
    for steps in (47, 60):
        lipdyna.train("Pendulum-v1", out="run", **TINY | {"steps": steps})
    np.testing.assert_array_equal(stored().next_obs, pendulum_run.transitions.next_obs)
    assert "new episode" not in caplog.text


def test_evaluation_rebuilds_a_stock_instance_but_not_an_edited_or_wrapped_one():
    plain, heavy = gym.make("Pendulum-v1"), gym.make("Pendulum-v1")
    heavy.unwrapped.m = 1.1
    run = lipdyna.train(plain, out="plain", **BRIEF)
    assert lipdyna.evaluate(run, episodes=1) == lipdyna.evaluate(run, plain, episodes=1)
    for index, env in enumerate(
        [heavy, gym.make("Pendulum-v1", g=5), gym.wrappers.ClipReward(plain, -1, 0), Rig()]
    ):
        with pytest.raises(lipdyna.InputError, match="give the environment with --env"):
            lipdyna.evaluate(lipdyna.train(env, out=f"run{index}", **BRIEF))
    with pytest.raises(lipdyna.InputError, match="space differs"):
        lipdyna.evaluate(run, Rig())


def test_deepmind_control_trains_resumes_and_evaluates(cli):
    pytest.importorskip("dm_control")
    for steps in (6, 12):
        outcome = cli(
            "train", "dm_control/cartpole-swingup-v0", "--out", "run", *as_flags(BRIEF | {"steps": steps})
        )
        assert (outcome.code, outcome.err) == (0, "")
    assert stored().obs.shape == (12, 5) and not stored().episode_ends().any()
    assert lipdyna.evaluate("run", episodes=1).returns == metric("eval_return")[-1:]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_exported_transitions_train_a_run_that_never_touches_the_rig(cli, train, suffix):
    source, rig = lipdyna.train(Rig, out="source", **BRIEF), Rig()
    assert cli("export", "source", f"log{suffix}").code == 0
    assert not train(lambda: rig, data=f"log{suffix}", steps=0)
    assert (rig.resets, rig.actions) == (0, [])
    np.testing.assert_array_equal(stored().next_obs, source.transitions.next_obs)
    assert metric("regression_error")


def test_other_logs_or_a_controller_get_another_default_folder():
    source = lipdyna.train(Rig, out="source", **BRIEF | {"steps": 3})
    first, second = (lipdyna.export(source, name) for name in ("a.csv", "b.csv"))
    extras = [{}, {"data": first}, {"data": second}, {"controller": ramp}, {"data": [first.absolute()]}]
    folders = [lipdyna.train("rigs:Rig", **BRIEF | {"steps": 0} | extra).path for extra in extras]
    assert len(set(folders)) == 4 and folders[1] == folders[-1]
