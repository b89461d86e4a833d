"""After a crash or a full disk the run opens, and has lost at most the step in flight."""

import random
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from runs import assert_same_run, contents
from support import TINY

import lipdyna
from lipdyna.storage import transition_log

RECORD_BYTES = 8 * (3 + 1 + 1 + 3) + 8


@pytest.fixture
def run(pendulum_run):
    return lipdyna.load(shutil.copytree(pendulum_run.path, "run"))


def resume(**settings):
    return lipdyna.train("Pendulum-v1", out="run", **TINY | settings)


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


@contextmanager
def files_limited_to(size):
    """The kernel cuts a write short and then refuses it, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("tear", "rows"),
    [
        (lambda log: log[:-1], 59),
        (lambda log: log[: 1 - RECORD_BYTES], 59),
        (lambda log: log[:-20] + bytes(20), 59),
        (lambda log: log[:-20] + bytes(4096), 59),
        (lambda log: log + bytes(4096), 60),
        (lambda log: log + log[:30], 60),
    ],
)
@pytest.mark.parametrize("chunk_rows", [1, 1000])
def test_a_torn_last_record_costs_only_that_step(run, pendulum_run, monkeypatch, tear, rows, chunk_rows):
    monkeypatch.setattr(transition_log, "CHUNK_BYTES", chunk_rows * RECORD_BYTES)
    rewrite(run.folder.transitions, tear)
    assert np.array_equal(run.transitions.obs, pendulum_run.transitions.obs[:rows])
    resumed = resume(steps=62).transitions
    assert len(resumed) == 62
    assert np.array_equal(resumed.obs[1:], resumed.next_obs[:-1])


@pytest.mark.parametrize(
    "damage",
    [
        lambda log, at: log[:at] + bytes([log[at] ^ 1]) + log[at + 1 :],
        lambda log, at: log[:at] + b"\r" + log[at:],
        lambda log, at: log[:at] + bytes(200) + log[at + 200 :],
    ],
    ids=["flipped bit", "inserted byte", "hole"],
)
@pytest.mark.parametrize("chunk_rows", [1, 1000])
def test_damage_within_the_log_is_named_and_nothing_is_cut_off(run, monkeypatch, damage, chunk_rows):
    monkeypatch.setattr(transition_log, "CHUNK_BYTES", chunk_rows * RECORD_BYTES)
    rewrite(run.folder.transitions, lambda log: damage(log, 10 * RECORD_BYTES + 3))
    before = contents("run")
    with pytest.raises(lipdyna.StorageError, match=f"at transition 10;.* {10 * RECORD_BYTES} bytes"):
        resume()
    assert contents("run") == before


def test_a_torn_line_of_metrics_is_written_again(run, pendulum_run):
    rewrite(run.folder.metrics, lambda lines: lines[:-9])
    assert run.metrics == pendulum_run.metrics[:-1]
    assert_same_run(resume(), pendulum_run)


def test_a_damaged_line_of_metrics_is_named(run):
    rewrite(run.folder.metrics, lambda lines: lines.replace(b"\n", b"\n?", 1))
    with pytest.raises(lipdyna.StorageError, match="damaged at line 2"):
        resume()


def test_the_transitions_alone_bring_back_a_damaged_checkpoint(run, pendulum_run):
    rewrite(run.folder.checkpoint, lambda content: content[:-100])
    with pytest.raises(lipdyna.StorageError, match="delete it"):
        resume()
    run.folder.checkpoint.unlink()
    assert_same_run(resume(), pendulum_run)


def test_a_step_that_meets_a_full_disk_can_be_observed_again():
    space = gym.spaces.Box(-9, 9)
    with lipdyna.Agent(space, space, out="run", **TINY) as agent:
        agent.observe([0], [0], 0, [1], False, False)
        size = agent.folder.transitions.stat().st_size
        with pytest.raises(lipdyna.StorageError, match=r"transitions\.bin"), files_limited_to(size + 10):
            agent.observe([1], [0], 0, [2], False, False)
        assert (agent.steps, agent.folder.transitions.stat().st_size) == (1, size)
        agent.observe([1], [0], 0, [2], False, False)
    assert lipdyna.load("run").transitions.next_obs.tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("room", "rows"), [(55 * RECORD_BYTES + 9, 55), (8000, 60)], ids=["log", "checkpoint"]
)
def test_a_run_that_meets_a_full_disk_resumes_exactly(pendulum_run, room, rows):
    checkpoint = resume(steps=50).folder.checkpoint
    saved = checkpoint.read_bytes()
    # An unbroken run has no evaluation at step 50.
    rewrite(Path("run/metrics.jsonl"), lambda lines: b"".join(lines.splitlines(keepends=True)[:-1]))
    with pytest.raises(lipdyna.StorageError, match="cannot write"), files_limited_to(room):
        resume()
    assert len(lipdyna.load("run").transitions) == rows
    assert checkpoint.read_bytes() == saved
    assert not list(Path("run").glob("*.partial"))
    assert_same_run(resume(), pendulum_run)


# Before each step it prints the step's number.
VICTIM = """
import lipdyna

def announced(agent, obs, act=lipdyna.Agent.act):
    print(agent.steps + 1, flush=True)
    return act(agent, obs)

lipdyna.Agent.act = announced
print(0, flush=True)
lipdyna.train({env!r}, out="run", **{settings!r})
"""


@pytest.mark.slow
def test_kill_at_twenty_random_moments():
    env = "Hopper-v5"
    settings = TINY | {"method": "robust", "steps": 2500, "eval_every": 100, "checkpoint_seconds": 0.01}
    unbroken = lipdyna.train(env, out="unbroken", **settings)
    rng, begun = random.Random(0), 0
    for kill, step in enumerate(sorted(rng.sample(range(1, 2000), 20))):
        script = VICTIM.format(env=env, settings=settings)
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as victim:
            # Every fourth dies while it opens the folder or catches up.
            wait_for, delay = (0, 1.0) if kill % 4 == 3 else (step, 0.02)
            while (last := int(victim.stdout.readline())) < wait_for:
                pass
            time.sleep(rng.uniform(0, delay))
            victim.kill()
            begun = max(begun, last, *map(int, victim.stdout))
        run = lipdyna.load("run")
        assert victim.returncode == -9
        assert begun - 1 <= len(run.transitions) <= begun
        assert np.isfinite(run.policy.predict(run.transitions.obs[-1])[0]).all()
        assert all(row["step"] <= begun for row in run.metrics)
    assert_same_run(lipdyna.train(env, out="run", **settings), unbroken)
