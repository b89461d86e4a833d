import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from support import TINY

import lipdyna
from lipdyna.analysis.diagnosis import CheckedOn, Diagnosis, curves_of
from lipdyna.analysis.monitor import Monitor
from lipdyna.training import engine, verdicts

LOGGED = {"value_aware_error", "value_aware_bound", "model_error", "regression_error", "lipschitz_local"}
LOGGED |= {"predicted_value", "realised_return"}
FITTED = TINY | {"steps": 620, "warmup_steps": 600, "model_first_steps": 2000, "model_steps": 200}


class Cart(gym.Env):
    """A mass on a spring, with Pendulum's shapes so that compiled code is shared."""

    observation_space = gym.spaces.Dict(
        {name: gym.spaces.Box(-9, 9, ()) for name in ("$^$", "[/x]", "speed")}
    )
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, speedometer=1.0):
        self.speedometer = speedometer

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.speed = self.np_random.uniform(-1, 1, 2)
        return self.observe(), {}

    def step(self, action):
        self.speed += 0.1 * (action[0] - self.position)
        self.position += 0.1 * self.speed
        return self.observe(), self.position, False, False, {}

    def observe(self):
        return {"$^$": 1.0, "[/x]": self.position, "speed": self.speedometer * self.speed}


def train_cart(out, speedometer=1.0, **settings):
    return lipdyna.train(Cart(speedometer), out=out, max_episode_steps=50, **FITTED | settings)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def learning_rows(run):
    return [row for row in run.metrics if row["kind"] == "learning"]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return train_cart(tmp_path_factory.mktemp("healthy") / "run")


def test_logging_does_not_alter_training_and_survives_a_resume(monkeypatch, pendulum_run):
    monkeypatch.setattr(engine, "DIAGNOSTICS_EVERY", TINY["refit_every"])
    whole = lipdyna.train("Pendulum-v1", out="whole", **TINY)
    assert "value_aware_error" not in learning_rows(pendulum_run)[-1]
    assert learning_rows(whole)[-1].keys() >= LOGGED
    assert whole.folder.checkpoint.read_bytes() == pendulum_run.folder.checkpoint.read_bytes()

    longer = TINY | {"steps": 80}
    shutil.copytree("whole", "resumed")
    resumed, unbroken = (
        learning_rows(lipdyna.train("Pendulum-v1", out=out, **longer)) for out in ("resumed", "new")
    )
    assert [row["value_aware_error"] for row in resumed[1:]] == [
        row["value_aware_error"] for row in unbroken[1:]
    ]
    seconds = np.array([[row["model_s"], row["policy_s"], row["diagnostics_s"]] for row in resumed])
    assert (np.diff(seconds, axis=0) >= 0).all() and seconds[-1].all()


@pytest.mark.parametrize("refit_every", [10, 100])
def test_measurements_keep_their_period_and_use_unseen_rows(monkeypatch, refit_every):
    fitted, measured, fit = [], [], engine.Engine._refit

    def refit(self, rng):
        fitted.append(self.clock.rows)
        fit(self, rng)

    def measure(self, snapshot, replay, unseen, on_policy, rng):
        assert unseen.start == fitted[-1] < unseen.stop
        assert on_policy == range(TINY["warmup_steps"], unseen.stop)
        measured.append(unseen.stop)
        return {"model_error": 1.0}

    monkeypatch.setattr(engine, "DIAGNOSTICS_EVERY", 20)
    monkeypatch.setattr(engine.Engine, "_refit", refit)
    monkeypatch.setattr(Monitor, "measure", measure)
    run = lipdyna.train("Pendulum-v1", **TINY | {"steps": 110, "refit_every": refit_every})
    assert np.diff(measured).tolist() == [20, 20]
    assert [row["step"] for row in run.metrics if "model_error" in row] == measured


def test_a_healthy_run_raises_no_alarm(healthy):
    before = contents(healthy.path)
    own, fresh = lipdyna.diagnose(healthy), lipdyna.diagnose(healthy, Cart())
    assert own.faults == fresh.faults == []
    assert (own.checked_on.unseen, fresh.checked_on.unseen) == (False, True)
    assert "value_aware_error" not in own.final
    assert fresh.final["value_aware_error"] <= fresh.final["value_aware_bound"]
    assert "try" in fresh.summary[-1]
    assert contents(healthy.path) == before


def test_an_undertrained_model_is_named():
    diagnosis = lipdyna.diagnose(train_cart("run", model_first_steps=10, model_steps=10))
    assert diagnosis.faults == ["undertrained-model"]
    assert "--model-steps" in str(diagnosis)


def test_a_hidden_variable_is_named_with_the_column_that_shows_it():
    diagnosis = lipdyna.diagnose(train_cart("run", speedometer=0.0))
    assert diagnosis.faults == ["hidden-state"]
    assert "obs.[/x]" in str(diagnosis)


def test_a_diverging_critic_is_named():
    with pytest.raises(lipdyna.DivergenceError):
        train_cart("run", method="sac", learning_rate=1, target_rate=1, warmup_steps=40)
    diagnosis = lipdyna.diagnose("run")
    assert diagnosis.faults == ["diverging-critic"]
    assert "--learning-rate 0.33" in str(diagnosis)


def test_the_command_prints_names_as_text_and_draws(cli, healthy, tmp_path):
    outcome = cli("diagnose", healthy.path, "--figures", "figure.png")
    assert outcome.code == 0
    assert "obs.[/x]" in outcome.out and "flatter" in outcome.out and "No fault was found." in outcome.out
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_a_stock_simulator_supplies_fresh_episodes_unless_data_is_given(cli, pendulum_run):
    result = json.loads(cli("diagnose", pendulum_run.path, "--json").out, parse_constant=pytest.fail)
    assert result["checked_on"] == {"source": "fresh episodes", "rows": 2000, "unseen": True}
    assert len(result["prediction"]) == 3 * 5
    assert lipdyna.diagnose(pendulum_run, data=pendulum_run.transitions[:30]).checked_on.rows == 30


def test_a_run_that_has_not_learned_says_so():
    assert "nothing to judge" in str(lipdyna.diagnose(train_cart("run", steps=5)))


def test_a_model_that_the_folder_names_is_not_imported(cli, healthy, tmp_path):
    config = shutil.copytree(healthy.path, tmp_path / "run") / "config.json"
    stored = json.loads(config.read_text())
    stored["settings"]["model"] = "absent:Model"
    config.write_text(json.dumps(stored))
    assert "give it again with --model" in cli("diagnose", "run").err


@pytest.mark.parametrize(
    ("flags", "message"), [(["--figures", "a.txt"], ".png"), (["--env", "Pendulum-v1"], "space differs")]
)
def test_bad_input_gets_one_line(cli, healthy, flags, message):
    outcome = cli("diagnose", healthy.path, *flags)
    assert (outcome.code, len(outcome.err.splitlines())) == (2, 1)
    assert message in outcome.err


RISE, PEAK = np.linspace(0, 80, 30), np.append(np.linspace(0, 80, 20), [5] * 10)


@pytest.mark.parametrize(
    ("predicted", "realised", "measured", "faults"),
    [
        (RISE, RISE, {}, []),
        (PEAK, PEAK, {}, []),
        (RISE, PEAK, {}, ["exploited-model"]),
        (RISE, RISE / 4, {}, ["exploited-model"]),
        (3 * RISE, RISE, {}, ["diverging-critic"]),
        (RISE, RISE, {"calibration": [{"coverage": 0.3}]}, ["overconfident-model"]),
        (
            RISE,
            RISE,
            {"error_sources": [{"training_error": 0.01, "checked_error": 0.6}]},
            ["overfitted-model"],
        ),
        (RISE, RISE, {"error_sources": [{"training_error": 0.5, "checked_error": 0.6}]}, []),
        (
            RISE,
            RISE,
            {"termination": [{"terminals": 20, "predicted": 0, "precision": None, "recall": 0}]},
            ["missed-terminations"],
        ),
    ],
)
def test_the_rules_on_given_measurements(pendulum_run, predicted, realised, measured, faults):
    metrics = [
        {"kind": "learning", "step": step, "updates": step, "value": value, "predicted_value": value}
        | {"realised_return": realised[step]}
        for step, value in enumerate(predicted)
    ]
    diagnosis = Diagnosis(curves=curves_of(metrics), checked_on=CheckedOn("", 100, True), **measured)
    config = pendulum_run.config.updated({"discount": 0.99})
    assert verdicts.judged(verdicts.Evidence(diagnosis, config, metrics, 1, 1)).faults == faults
