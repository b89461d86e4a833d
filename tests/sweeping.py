"""What the tests of sweeps share."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

from support import TINY, as_flags

from lipdyna.experiments import worker
from lipdyna.experiments.plan import Status

# A user's own module. Its environment crawls while the file `hold` exists, so a test can stop it midway.
PLANT = """
import os, time
from pathlib import Path
import gymnasium as gym

class Held(gym.Wrapper):
    def step(self, action):
        time.sleep(0.2 * Path("hold").exists())
        return super().step(action)

def make():
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else [0]
    Path(f"process-{os.getpid()}").write_text(str(cores))
    return Held(gym.make("Pendulum-v1", max_episode_steps=2))
"""


def write_grid(tables="", **settings):
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    Path("grid.toml").write_text("\n".join([*lines, tables]))


def start_sweep(*arguments):
    command = [sys.executable, "-m", "lipdyna", "sweep", "grid.toml", "--out", "out", *as_flags(TINY)]
    return subprocess.Popen(
        [*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def episodes(seed):
    """How many the run of that seed has ended."""
    files = Path("out").glob(f"*/*/seed-{seed}/metrics.jsonl")
    return sum(path.read_text().count('"episode"') for path in files)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)


def run_here(runs, workers):
    """Stands in for `run_locally`, without the cost of a process and its compilations per run."""
    for run in runs:
        Path(run.order.log).parent.mkdir(parents=True, exist_ok=True)
        code = worker.work(run.order, threading.Event())
        yield Status([], [(run, f"exit code {code}" if code else None)])
