"""The user's own regulariser and model, by way of the two examples."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import jax
import numpy as np
import pytest
from support import TINY, as_flags

import lipdyna
from lipdyna.dynamics.models import Deterministic


@pytest.fixture(autouse=True)
def examples_importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])


def test_the_regulariser_example_trains_with_its_penalty(capsys):
    run = import_module("examples.own_regulariser").main(**TINY, method="sac")
    assert all(row["penalty"] > 0 for row in run.metrics if row["kind"] == "learning")
    assert run.config.regulariser == "examples.own_regulariser:SlopeLimit(limit=0.3, weight=0.1)"
    assert "Return -" in capsys.readouterr().out


def test_the_model_example_trains_from_python_and_the_command_line(cli):
    settings = TINY | {"method": "single-prob"}
    run = import_module("examples.own_model").main(**settings)
    flags = as_flags(settings | {"model": "examples.own_model:Logistic", "out": "by-name"})
    assert cli("train", "Pendulum-v1", *flags).code == 0
    gaussian = lipdyna.train("Pendulum-v1", **settings)
    policies = [other.folder.policy.read_bytes() for other in (run, lipdyna.load("by-name"), gaussian)]
    assert policies[0] == policies[1] != policies[2]


def test_the_model_example_draws_from_the_distribution_that_it_fits():
    model = import_module("examples.own_model").Logistic()
    output = np.tile(np.float32([[3], [0.5]]), (20_000, 1, 1))
    draws = jax.jit(model.sample)(output, np.random.default_rng(0).normal(size=(20_000, 1)))
    assert np.abs(jax.jit(jax.grad(model.loss))(output, draws).sum(axis=0)).max() < 0.02


@dataclass
class NotFrozen:
    parameters_per_target = 1
    loss, sample = Deterministic.loss, Deterministic.sample


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regulariser": "no_such_module:Smooth"}, "cannot import 'no_such_module:Smooth'"),
        ({"regulariser": "examples.own_model:Logistic"}, "is not a subclass of lipdyna.Regulariser"),
        ({"model": lipdyna.Regulariser}, "is not an object with loss, sample and parameters_per_target"),
        ({"model": NotFrozen()}, "make it a frozen dataclass"),
        ({"termination": lambda obs: obs[0] > 1 or obs[1] > 1}, "without `if`, `and` or `or`"),
    ],
)
def test_a_plug_in_that_cannot_work_is_refused_before_anything_is_written(settings, message):
    with pytest.raises(lipdyna.InputError, match=message):
        lipdyna.train("Pendulum-v1", **TINY | settings)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("first", "second"), [(1.0, 2.0), ((1, 2), (1, 3))])
def test_a_plug_in_with_other_parameters_is_another_run(first, second):
    regulariser = import_module("examples.own_regulariser").SlopeLimit
    lipdyna.train("Pendulum-v1", out="run", **TINY | {"steps": 1}, regulariser=regulariser(first))
    with pytest.raises(lipdyna.StorageError, match=r"regulariser is .*SlopeLimit.* there and .*SlopeLimit"):
        lipdyna.train("Pendulum-v1", out="run", **TINY | {"steps": 1}, regulariser=regulariser(second))


def test_nothing_that_a_folder_names_is_imported(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("named_by_the_folder.py").write_text("raise SystemExit('imported')")
    config = lipdyna.train("Pendulum-v1", out="run", **TINY | {"steps": 1}).folder.config
    stored = json.loads(config.read_text())
    stored["settings"]["regulariser"] = "named_by_the_folder:Smooth"
    config.write_text(json.dumps(stored))
    assert lipdyna.evaluate("run", episodes=1).mean_return < 0
    with pytest.raises(lipdyna.StorageError, match="regulariser is 'named_by_the_folder:Smooth' there"):
        lipdyna.train("Pendulum-v1", out="run", **TINY)
