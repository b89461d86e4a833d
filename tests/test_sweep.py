"""`lipdyna sweep`: the grid, the plan and the processes."""

import itertools
import json
import signal
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import TINY
from sweeping import PLANT, episodes, run_here, start_sweep, wait_until, write_grid

import lipdyna
from lipdyna.cli import sweep_display
from lipdyna.experiments import local
from lipdyna.experiments.curves_csv import read_curves
from lipdyna.experiments.grid import expand
from lipdyna.experiments.plan import Status, plan


def jobs(text, **overrides):
    return expand(tomllib.loads(text), overrides)


def test_lists_multiply_and_the_first_seed_of_every_setting_comes_first():
    found = jobs('env = "Hopper-v5"\nseeds = [1, 0]\nmethod = "robust"\nadversarial-weight = [0.1, 1]')
    assert [job.name for job in found] == [
        f"Hopper-v5/robust,adversarial_weight={weight}/seed-{seed}"
        for seed in (0, 1)
        for weight in (0.1, 1.0)
    ]


def test_a_variant_beats_the_top_level_a_task_beats_it_and_a_flag_beats_all():
    text = """
        env = ["Ant-v5", "Hopper-v5"]
        width = 1
        depth = 1
        steps = 1
        [[variant]]
        width = 2
        depth = 2
        [[variant]]
        method = "sac"
        [task.Ant-v5]
        depth = 3
        steps = 3
    """
    found = [(job.env, job.config.width, job.config.depth, job.config.steps) for job in jobs(text, steps=4)]
    assert found == [("Ant-v5", 2, 3, 4), ("Hopper-v5", 2, 2, 4), ("Ant-v5", 1, 3, 4), ("Hopper-v5", 1, 1, 4)]


def test_a_run_keeps_its_folder_when_the_grid_grows():
    (before,) = jobs('env = "a:b"\ndiscount = 0.9\nlearning_rate = 1\nsteps = 10')
    after = jobs('learning_rate = 1.0\nenv = ["a:b", "c"]\ndiscount = [0.9, 0.5]\nsteps = 20\nseed = [0, 1]')
    assert before.name in [job.name for job in after]


def test_odd_names_stay_apart_and_inside_the_folder():
    names = [job.name for job in jobs('env = ["..", "../x:y", "a:b", "a/b", "a_b", "é:b", "è:b"]')]
    assert len(set(names)) == 7
    assert all(len(Path(name).parts) == 3 and ".." not in Path(name).parts for name in names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = [0]", "names no environment"),
        ('env = "Pendulum-v9"', "the nearest is 'Pendulum-v1'"),
        ("env = 3", "must be a Gymnasium id"),
        ('env = "a:b"\nmethods = ["sac"]', "the nearest is 'method'"),
        ('env = "a:b"\nmethod = ["sac", "robsut"]', "the nearest is 'robust'"),
        ('env = "a:b"\ndiscount = [0.9, 2]', "discount must be between"),
        ('env = "a:b"\nseed = []', "empty list"),
        ('env = "a:b"\nseeds = 5', "seeds must be a list"),
        ('env = "a:b"\nseed = 1\nseeds = [5]', "given twice"),
        ('env = "a:b"\nsteps = [10, 20]', "keep the longer"),
        ('env = "a:b"\n[variant]\nwidth = 3', "double brackets"),
        ('env = "Ant-v5"\n[task.Ant-v4]\nwidth = 3', "the nearest is 'Ant-v5'"),
        ('task = "Ant-v5"', "name the environment with env"),
        ('env = "Pendulum-v1"\nmembers = [7, 1]\nelites = 5', "cannot exceed members"),
        (f'env = "a:b"\nseed = {list(range(999))}\nwidth = {list(range(1, 999))}', "at most 20,000"),
        ("env = [", "cannot read grid.toml"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_grid_gets_one_line_before_any_work(cli, text, message):
    Path("grid.toml").write_text(text)
    outcome = cli("sweep", "grid.toml", "--out", "out")
    assert outcome.code == 2 and message in outcome.err and outcome.err.count("\n") == 1
    assert not Path("out").exists()


def test_a_dry_run_lists_runs_and_cost_and_builds_no_system_of_the_users(cli):
    write_grid(env=["Hopper-v5", "absent:rig"], method="robust", steps=40_000)
    outcome = cli("sweep", "grid.toml", "--dry-run", "--seeds", 7, 8)
    assert outcome.code == 0 and "Hopper-v5/robust/seed-8  0/40,000 steps" in outcome.out
    assert "4 runs" in outcome.out and "hours on one core" in outcome.out
    assert not Path("runs").exists()


def test_finished_runs_are_skipped_and_more_steps_extend_them(cli, monkeypatch):
    started = []
    monkeypatch.setattr(local, "run_locally", lambda runs, n: started.append(len(runs)) or run_here(runs, n))
    write_grid(env="Pendulum-v1", seed=[0, 1], **TINY | {"steps": 5})
    for flags in ([], [], ["--seeds", 0, 1, 2], ["--steps", 8]):
        assert cli("sweep", "grid.toml", *flags).code == 0
    assert started == [2, 0, 1, 2]
    curves = read_curves(Path("runs/grid/curves.csv"))
    assert [run.last_step for run in curves] == [8, 8, 5]
    evaluation = lipdyna.load(Path("runs/grid", curves[0].name)).metrics[-1]
    assert curves[0].points("eval_return")[1][-1] == pytest.approx(evaluation["eval_return"], rel=1e-5)


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_a_sweep_killed_midway_completes_when_run_again_and_a_failure_stops_no_other_run(stop):
    Path("plant.py").write_text(PLANT)
    Path("hold").touch()
    write_grid('[[variant]]\nenv = "plant:make"\n[[variant]]\nenv = "plant:absent"')
    within_warmup = ("--workers", "1", "--steps", "500", "--warmup-steps", "1000")
    with start_sweep(*within_warmup) as first:
        wait_until(lambda: episodes(0))
        first.send_signal(stop)
    (log,) = Path("out/logs").glob("plant_make*/*/*.log")
    wait_until(lambda: "stopped" in log.read_text())  # no worker outlives its sweep
    (folder,) = Path("out").glob("plant_make*/*/seed-0")
    before = lipdyna.load(folder).transitions.obs.copy()
    assert 0 < len(before) < 500

    Path("hold").unlink()
    write_grid('[[variant]]\nenv = "plant:absent"\n[[variant]]\nenv = "plant:make"')
    with start_sweep(*within_warmup) as second:
        output = second.communicate()[0]
    assert second.returncode == 2 and "1 of 2 runs failed" in output
    assert "failed: cannot import 'plant:absent'" in output and "Traceback" not in output
    after = lipdyna.load(folder).transitions.obs
    assert len(after) == 500
    np.testing.assert_array_equal(after[: len(before)], before)
    assert [len(json.loads(path.read_text())) for path in Path().glob("process-*")] == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins")
def test_sweeps_take_the_idlest_cores_and_not_each_others(monkeypatch, tmp_path):
    ticks = itertools.count()
    times = SimpleNamespace(
        read_text=lambda: f"cpu2 0 0 0 500\ncpu5 0 0 0 {next(ticks)}\ncpu7 0 0 0 0\nctxt 1"
    )
    monkeypatch.setattr(local, "CPU_TIMES", times)
    monkeypatch.setattr(local, "usable_cores", lambda: [2, 5, 7])
    monkeypatch.setattr(local, "user_cache_path", lambda name: tmp_path)
    with ExitStack() as claims:
        assert [local._claim_cores(count, claims) for count in (2, 1, 4)] == [[5, 2], [7], [5, 2, 7, 5]]


def test_the_live_display_shows_each_run_and_takes_no_cause_for_markup(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    failing, training = runs = plan(jobs('env = "a:b"\nseed = [0, 1]'), Path("out"))
    with sweep_display.SweepDisplay(runs, save_curves=lambda: None) as display:
        display(Status([training], [(failing, "[/bold]")]))
    shown = capsys.readouterr().out
    assert "failed: [/bold]" in shown and "1/2 runs ended, 1 training" in shown and "seed-1" in shown
