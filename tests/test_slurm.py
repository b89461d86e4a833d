"""Sweeps on Slurm. Those that need a real one run under with_slurm.sh."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import submitit  # noqa: F401  It closes every log handler's stream, so not while a test captures one.
from support import TINY
from sweeping import PLANT, episodes, start_sweep, wait_until, write_grid

import lipdyna

needs_slurm = pytest.mark.skipif(not os.environ.get("LIPDYNA_TEST_SLURM"), reason="see tests/with_slurm.sh")


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('partiton = "a"', "the nearest is 'partition'"),
        ('time = "4:00:00"', "time must be a whole number of minutes"),
        ('setup = "module load x"', "setup must be a list"),
        ('partition = "a"', "needs sbatch"),
    ],
)
def test_a_sweep_that_cannot_be_submitted_says_why(cli, monkeypatch, table, message):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    write_grid(f"[slurm]\n{table}", env="Pendulum-v1")
    outcome = cli("sweep", "grid.toml", "--slurm")
    assert outcome.code == 2 and message in outcome.err


@pytest.mark.slow
@needs_slurm
def test_an_array_outlives_its_watcher_a_preemption_and_a_time_limit():
    Path("plant.py").write_text(PLANT)
    Path("hold").touch()
    write_grid(env="plant:make", seed=[0, 1], max_episode_steps=2)
    endless = ("--slurm", "--steps", "1000", "--warmup-steps", "980")
    with start_sweep(*endless) as first:
        wait_until(lambda: episodes(0))
        first.kill()
    jobs = json.loads(Path("out/logs/slurm/jobs.json").read_text())
    array = next(iter(jobs.values())).split("_")[0]
    assert list(jobs.values()) == [f"{array}_0", f"{array}_1"]
    log = next(Path("out/logs").glob("*/*/seed-0.log"))

    with start_sweep(*endless) as second:
        try:
            slurm("scontrol", "hold", f"{array}_1")
            slurm("sbatch", "--partition=urgent", "--wait", "--output=/dev/null", "--wrap=true")
            assert "on SIGTERM" in log.read_text()
            before = episodes(0)
            wait_until(lambda: episodes(0) > before)

            slurm("scancel", "--signal=USR2", f"{array}_0")  # what Slurm sends before the time limit
            wait_until(lambda: "Restarts=2" in slurm("scontrol", "show", "job", f"{array}_0"))
            assert "stopped" in log.read_text()
            slurm("scontrol", "release", f"{array}_1")
            Path("hold").unlink()
            output = second.communicate(timeout=300)[0]
        finally:
            second.kill()
    assert second.returncode == 0, output
    assert json.loads(Path("out/logs/slurm/jobs.json").read_text()) == jobs
    runs = [lipdyna.load(path.parent) for path in Path("out").glob("*/*/*/config.json")]
    assert [len(run.transitions) for run in runs] == [1000, 1000]
    assert Path("out/curves.csv").read_text().count("episode_return") == 1


@pytest.mark.slow
@needs_slurm
def test_failed_and_refused_jobs_are_reported(cli):
    write_grid(env=["absent:make", "Pendulum-v1"], **TINY | {"steps": 5})
    outcome = cli("sweep", "grid.toml", "--slurm")
    assert "1 of 2 runs failed" in outcome.err and "cannot import 'absent:make'" in outcome.out

    write_grid('[slurm]\npartition = "nowhere"', env="absent:make")
    outcome = cli("sweep", "grid.toml", "--slurm")
    assert outcome.code == 2 and "Slurm refused" in outcome.err and "nvalid partition" in outcome.err
