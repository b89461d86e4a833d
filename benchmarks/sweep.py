"""Time `lipdyna sweep` with several workers against one, and `lipdyna report` over 200 runs.

python benchmarks/sweep.py [--steps N] [--workers N] [--method NAME] [--only sweep|report] [--keep DIR]

Each worker needs an idle core. The report's runs are made up, at the size of real 100,000-step runs.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from lipdyna.envs.interface import Interface
from lipdyna.envs.tasks import TASKS
from lipdyna.experiments.curves import DIAGNOSTICS, PHASES
from lipdyna.storage.folder import Manifest, RunFolder
from lipdyna.training.config import Config
from lipdyna.training.resolve import resolve

ENVS = ("Hopper-v5", "Walker2d-v5", "HalfCheetah-v5", "Ant-v5", "Humanoid-v5")
METHODS = ("mbpo", "single-det", "robust", "spectral")
SEEDS, STEPS = 10, 100_000


def timed(*arguments):
    """Wall and CPU seconds of a command, its workers included."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "lipdyna", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def time_sweep(root, steps, workers, method):
    grid = root / "grid.toml"
    grid.write_text(f'env = "Hopper-v5"\nmethod = "{method}"\nwarmup_steps = 500\nsteps = {steps}\n')
    # Otherwise the first timed sweep alone would pay for compilation.
    timed("sweep", grid, "--out", root / "warm", "--steps", 510)
    alone, together = (
        timed("sweep", grid, "--out", root / f"workers-{n}", "--workers", n, "--seeds", *range(n))[0]
        for n in (1, workers)
    )
    print(f"{method} for {steps:,} steps: one run {alone:.1f} s, {workers} at once {together:.1f} s")
    print(f"throughput of {workers} workers against one: {workers * alone / together:.2f}x")


def make_up_run(path, env, interface, method, seed):
    rng = np.random.default_rng([ENVS.index(env), METHODS.index(method), seed])
    config = resolve(Config(method=method, seed=seed, steps=STEPS), interface, TASKS[env], 1000)
    folder = RunFolder(path)
    folder.path.mkdir(parents=True)
    folder.write_manifest(Manifest(env, env, config.to_json(), ["method", "seed", "steps"], interface))
    pace, top = 0.05 + 0.02 * METHODS.index(method), rng.normal(2500 + 400 * METHODS.index(method), 400)
    rows = []
    for step in range(250, STEPS + 1, 250):
        where = {"step": step, "updates": 20 * step, "wall_s": pace * step}
        level = top * np.tanh(step / 50_000) ** 2 * rng.normal(1, 0.1)
        values = {name: level * rng.lognormal(-index) for index, name in enumerate(DIAGNOSTICS)}
        clocks = {name: share * pace * step for name, share in zip(PHASES, (0.2, 0.7, 0.02), strict=True)}
        rows += [{"kind": "learning"} | where | values | clocks]
        rows += [{"kind": "episode"} | where | {"episode_return": level, "episode_steps": 250}]
        rows += [{"kind": "evaluation"} | where | {"eval_return": level}] * (step % 2500 == 0)
    folder.metrics.write_text("".join(json.dumps(row) + "\n" for row in rows))


def time_report(root):
    runs = root / "made-up"
    for env in ENVS:
        with gym.make(env) as instance:
            interface = Interface.of(instance.observation_space, instance.action_space)
        for method, seed in itertools.product(METHODS, range(SEEDS)):
            make_up_run(runs / env / method / str(seed), env, interface, method, seed)
    sources = {
        "1 run": runs / ENVS[0] / METHODS[0] / "0",
        "200 runs": runs,
        "200 runs as CSV": root / "report-1-curves.csv",
    }
    times = [
        timed("report", path, "--out", root / f"report-{n}.html") for n, path in enumerate(sources.values())
    ]
    for name, (wall, cpu) in zip(sources, times, strict=True):
        print(f"report over {name}: {wall:.1f} s, {cpu:.1f} s of CPU, {wall / times[0][0]:.1f}x one run's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--method", default="sac")
    parser.add_argument("--only", choices=("sweep", "report"))
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the runs and reports")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        root.mkdir(parents=True, exist_ok=True)
        if options.only != "report":
            time_sweep(root, options.steps, options.workers, options.method)
        if options.only != "sweep":
            time_report(root)
