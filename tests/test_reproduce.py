"""`lipdyna reproduce`."""

import csv
import tomllib
from pathlib import Path

import pytest
from support import TINY, as_flags
from sweeping import run_here

from lipdyna.experiments import local, report
from lipdyna.experiments.cost import START_SECONDS, STEP_MS
from lipdyna.experiments.grid import expand
from lipdyna.experiments.paper import EXPERIMENTS, sweep_file
from lipdyna.experiments.plan import plan
from lipdyna.training.config import read_toml
from lipdyna.training.presets import METHODS

VARIANTS = {
    "hopper": 4,
    "comparison": 5,
    "value-aware-error": 4,
    "probabilistic": 5,
    "fgsm-pgd": 2,
    "lambda-grid": 5,
    "beta-grid": 6,
    "training-time": 5,
}


def planned(experiment, full):
    return plan(expand(read_toml(sweep_file(experiment, full))), Path("out"))


def scores(out, experiment):
    with Path(out, "reports", f"{experiment}-reduced-scores.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_both_sizes_are_valid_and_use_the_seeds_for_reporting(experiment):
    reduced, full = planned(experiment, full=False), planned(experiment, full=True)
    assert 5 * sum(run.core_seconds for run in reduced) < sum(run.core_seconds for run in full)
    assert min(run.order.settings["seed"] for run in reduced + full) == 100
    assert {run.name for run in reduced} <= {run.name for run in full}


def test_cost_follows_the_steps_after_the_warm_up_and_the_attack():
    assert STEP_MS.keys() == METHODS.keys()
    fgsm, pgd = planned("fgsm-pgd", full=False)[:2]
    assert fgsm.core_seconds == pytest.approx(START_SECONDS + 15 * STEP_MS["robust"])
    assert pgd.core_seconds > 2 * fgsm.core_seconds


@pytest.mark.parametrize("method", ["value-gradient", "single-det", "mbpo"])
def test_cost_follows_the_members_of_the_model(method):
    grid = {"env": "Hopper-v5", "method": method, "updates_per_step": 1, "members": [1, 7]}
    one, seven = (run.core_seconds for run in plan(expand(grid), Path("out")))
    assert START_SECONDS < one < seven / 2


def test_the_command_lists_shows_and_prices(cli):
    assert all(name in cli("reproduce").out for name in EXPERIMENTS)
    assert "the nearest is 'hopper'" in cli("reproduce", "Hopper-v5").err
    assert len(tomllib.loads(cli("reproduce", "lambda-grid", "--full", "--show-grid").out)["seed"]) == 8
    plan = cli("reproduce", "hopper", "--dry-run").out
    assert "12 runs" in plan and "Hopper-v5/spectral/seed-102  0/40,000" in plan and "Expected cost" in plan


def test_every_experiment_runs_end_to_end(cli, monkeypatch):
    """On one task and in one folder, so that the experiments share their runs and compiled code."""
    monkeypatch.setattr(local, "run_locally", run_here)
    monkeypatch.setattr(report, "_save", lambda *_: {"data": "", "width": 0})  # test_report.py draws
    flags = ["--out", "out", "--env", "Pendulum-v1", "--seeds", 100, "--max-episode-steps", 20]
    for experiment in EXPERIMENTS:
        outcome = cli("reproduce", experiment, *flags, *as_flags(TINY | {"steps": 45}))
        assert outcome.code == 0, outcome.err
        if "[1/" in outcome.out:
            assert outcome.out.index("Expected cost") < outcome.out.index("[1/")
        rows = scores("out", experiment)
        assert len(rows) == VARIANTS[experiment]
        assert all(row["step"] == "45" and float(row["iqm"]) < 0 for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_each_experiment_runs_on_its_own_tasks_in_real_workers(cli, experiment):
    assert cli("reproduce", experiment, "--out", "out", "--seeds", 100, *as_flags(TINY)).code == 0
    tasks = {run.order.env for run in planned(experiment, full=False)}
    assert len(scores("out", experiment)) == VARIANTS[experiment] * len(tasks)
