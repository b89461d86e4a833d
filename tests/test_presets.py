"""Every method resolves to its published settings, runs, and compiles only at the start."""

from contextlib import contextmanager
from functools import cache

import gymnasium as gym
import jax
import numpy as np
import pytest
from probes import Probe
from support import TINY

import lipdyna
from lipdyna.envs.interface import Interface
from lipdyna.envs.making import opened
from lipdyna.envs.tasks import TASKS
from lipdyna.learners import sac
from lipdyna.training.presets import METHODS
from lipdyna.training.resolve import resolve

OBS = np.random.default_rng(0).uniform(-1, 1, (20, 3))
GROWING_HORIZON = {"method": "mbpo", "final_horizon": 4, "horizon_start_step": 50, "horizon_end_step": 90}


@cache
def interface_of(name):
    with opened(name) as env:
        return Interface.of(env.observation_space, env.action_space)


def resolved(name, **settings):
    return resolve(lipdyna.Config(**settings), interface_of(name), TASKS.get(name), 1000)


def trained_actions(out, **settings):
    # Tiny networks stay far below the usual spectral limit.
    tight = {"spectral_limit": 0.5} if "spectral" in settings["method"] else {}
    run = lipdyna.train("Pendulum-v1", out=out, **TINY | tight | settings)
    return run.policy.predict(OBS, deterministic=True)[0]


@pytest.mark.parametrize(
    ("method", "model", "members", "elites", "regulariser", "updates"),
    [
        ("sac", "none", 1, 1, "none", 1),
        ("mbpo", "gaussian", 7, 5, "none", 20),
        ("det-ensemble", "deterministic", 7, 5, "none", 20),
        ("single-prob", "gaussian", 1, 1, "none", 20),
        ("single-det", "deterministic", 1, 1, "none", 20),
        ("robust", "deterministic", 1, 1, "adversarial", 20),
        ("robust-prob", "gaussian", 1, 1, "adversarial", 20),
        ("spectral", "deterministic", 1, 1, "spectral", 20),
        ("spectral-prob", "gaussian", 1, 1, "spectral", 20),
    ],
)
def test_the_papers_methods(method, model, members, elites, regulariser, updates):
    config = resolved("Hopper-v5", method=method)
    assert (config.model, config.members, config.elites) == (model, members, elites)
    assert (config.regulariser, config.updates_per_step) == (regulariser, updates)
    assert (config.learner, config.termination, config.horizon, config.final_horizon) == ("sac", "task", 1, 1)


@pytest.mark.parametrize("version", ["v4", "v5"])
@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Hopper", (-1, 0.01, 20, 11, 200, 5000)),
        ("Walker2d", (-3, 0.1, 20, 17, 200, 5000)),
        ("HalfCheetah", (-3, 0.1, 25, 17, 200, 5000)),
        ("Ant", (-4, 0.1, 25, 27, 400, 5000)),
        ("Humanoid", (-2, 1, 30, 45, 400, 5000)),
        ("InvertedPendulum", (-0.05, 0.01, 20, 4, 200, 500)),
    ],
)
def test_the_papers_table(task, version, expected):
    config = resolved(f"{task}-{version}", method="robust")
    names = "entropy_target adversarial_weight spectral_limit columns model_width warmup_steps"
    assert tuple(getattr(config, name) for name in names.split()) == expected


def test_the_user_overrides_the_table_and_the_method():
    config = resolved("Hopper-v5", method="robust", adversarial_weight=0, model="gaussian")
    assert (config.adversarial_weight, config.model) == (0, "gaussian")


def test_mbpos_horizon_schedule_is_an_option():
    config = resolved("Hopper-v5", method="mbpo", horizon_schedule="mbpo")
    assert (config.final_horizon, config.horizon_start_step, config.horizon_end_step) == (15, 20_000, 150_000)


@pytest.mark.parametrize("method", METHODS)
def test_another_task_gets_a_learned_termination(method):
    config = resolved("InvertedDoublePendulum-v5", method=method)
    assert config.termination == "learned"
    assert config.given().keys() == vars(config).keys()


@pytest.mark.parametrize(
    ("task", "method", "expected"),
    [("Pendulum-v1", "mbpo", True), ("Pendulum-v1", "sac", False), ("Hopper-v5", "mbpo", False)],
)
def test_a_model_is_standardised_outside_the_papers_tasks(task, method, expected):
    assert resolved(task, method=method).standardise is expected


@pytest.mark.parametrize("scaled", [True, False])
def test_the_models_targets_can_be_scaled_alone(scaled):
    settings = TINY | {"method": "robust", "standardise": False, "model_scale_targets": scaled}
    with lipdyna.Agent(Probe.observation_space, Probe.action_space, **settings) as agent:
        for obs in np.random.default_rng(0).uniform(-1, 1, (50, 2)):
            agent.observe(obs, np.zeros(1), 0, 1.001 * obs, False, True)
        agent.learn()
    assert (agent.engine.state.scales.outcome.gain[1:] > 1000).all() == scaled
    assert (agent.engine.state.scales.inputs.gain == 1).all()


@pytest.mark.parametrize("fixed", [True, False])
def test_the_temperature_can_be_fixed(fixed):
    settings = TINY | {"method": "sac", "initial_temperature": 0.2, "fixed_temperature": fixed}
    run = lipdyna.train("Pendulum-v1", **settings)
    temperatures = [row["temperature"] for row in run.metrics if "temperature" in row]
    assert (temperatures[-1] == pytest.approx(0.2)) == fixed


def test_a_changed_benchmark_task_does_not_get_the_stock_termination_rule():
    env = gym.make("Hopper-v5", healthy_z_range=(0.1, 5))
    run = lipdyna.train(env, method="robust", **TINY | {"steps": 0})
    assert run.config.termination == "learned"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_and_is_evaluated(method):
    untrained = trained_actions("run", method=method, steps=0)
    assert not np.allclose(trained_actions("run", method=method), untrained)
    last = lipdyna.load("run").metrics[-1]
    assert (last["kind"], last["step"], last["updates"]) == ("evaluation", 60, 20)
    assert -2000 < last["eval_return"] < 0


@pytest.mark.parametrize("method", ["robust", "spectral"])
def test_a_regulariser_changes_what_is_learned(method):
    plain = trained_actions("plain", method="single-det")
    assert trained_actions("regularised", method=method) != pytest.approx(plain, abs=1e-6)


def test_a_zero_weight_equals_no_regulariser():
    plain = trained_actions("plain", method="single-det")
    assert trained_actions("zero", method="robust", adversarial_weight=0) == pytest.approx(plain, abs=1e-6)


@contextmanager
def compilations():
    """The functions that JAX lowers. Unlike a compilation, a lowering is never skipped by the disk cache."""
    names = []

    def note(event, seconds, **details):
        if event == "/jax/core/compile/jaxpr_to_mlir_module_duration":
            names.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


@pytest.mark.parametrize(
    "settings",
    [{"method": "value-gradient"}, GROWING_HORIZON],
    ids=lambda settings: settings["method"],
)
def test_nothing_compiles_as_the_data_grows(settings):
    counts = {}
    with compilations() as names:
        lipdyna.train(
            "Pendulum-v1",
            on_progress=lambda agent: counts.update({agent.steps: len(names)}),
            **TINY | settings | {"steps": 1400, "refit_every": 50},
        )
        # By then each kind of work has been done once, the diagnostics included.
        assert names[counts[600] :] == []
        jax.jit(lambda: 1)()
        assert len(names) == counts[600] + 1


def test_the_horizon_schedule_is_applied(monkeypatch):
    horizons, roll_out = {}, sac.roll_out

    def noting(*arguments):
        *_, lesson, _, horizon = arguments
        horizons[lesson.rows] = horizon
        return roll_out(*arguments)

    monkeypatch.setattr(sac, "roll_out", noting)
    lipdyna.train("Pendulum-v1", **TINY | GROWING_HORIZON | {"steps": 110})
    assert [horizons[rows] for rows in (44, 54, 74, 104)] == [2, 2, 3, 4]
