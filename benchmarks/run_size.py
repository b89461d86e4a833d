"""Time a training step and every command on a run of ten thousand transitions, and on one of a million.

The runs start from random logs with Hopper's spaces. Run: python benchmarks/run_size.py
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

from logs import random_log
from peers import on_cores

TASK, OBS, ACTIONS = "Hopper-v5", 11, 3
SETTINGS = {
    "log_steps": 100,
    "head_start_steps": 0,
    "eval_episodes": 0,
    "model_first_steps": 200,
    "spread_refits_after": 1,
}
# The first steps compile. The timed ones hold whole refits, and more checkpoints than a default run's.
SETTLING_STEPS, TIMED_STEPS, CHECKPOINT_SECONDS = 300, 1000, 5
LIPDYNA = [sys.executable, "-m", "lipdyna"]
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
COMMANDS = {
    "load a policy": [sys.executable, "-c", "import lipdyna; lipdyna.load('run').policy"],
    "evaluate": [*LIPDYNA, "evaluate", "run"],
    "export a policy": [*LIPDYNA, "export", "run", "policy.npz"],
    "export transitions": [*LIPDYNA, "export", "run", "transitions.parquet"],
    "diagnose": [*LIPDYNA, "diagnose", "run"],
    "report": [*LIPDYNA, "report", "run", "--out", "report.html"],
}


def time_steps():
    import lipdyna

    seen = {}
    lipdyna.train(
        TASK,
        out="run",
        steps=SETTLING_STEPS + TIMED_STEPS,
        checkpoint_seconds=CHECKPOINT_SECONDS,
        on_progress=lambda agent: seen.update({agent.steps: time.perf_counter()}),
        **SETTINGS,
    )
    return {
        "step (ms)": 1e3 * (seen[SETTLING_STEPS + TIMED_STEPS] - seen[SETTLING_STEPS]) / TIMED_STEPS,
        "memory in training (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def seconds_to_first_progress(folder):
    start = time.perf_counter()
    command = [*LIPDYNA, "train", TASK, "--out", folder, *FLAGS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith("step "))
        process.kill()
    return time.perf_counter() - start


def measure(rows):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        random_log(rows, OBS, ACTIONS).write_parquet("log.parquet")
        start = [*LIPDYNA, "train", TASK, "--out=run", "--data=log.parquet", "--steps=0", *FLAGS]
        found = {"import and first fit (s)": seconds(start)} | on_cores(1, time_steps)
        found |= {f"{name} (s)": seconds(command) for name, command in COMMANDS.items()}
        return found | {
            "first progress of a new run (s)": seconds_to_first_progress("new"),
            "first progress on resuming (s)": seconds_to_first_progress("run"),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs=2, type=int, default=[10_000, 1_000_000])
    sizes = parser.parse_args().rows
    small, large = map(measure, sizes)
    print("what", *sizes, "ratio", sep=",")
    for name in small:
        print(f"{name},{small[name]:.2f},{large[name]:.2f},{large[name] / small[name]:.2f}")


if __name__ == "__main__":
    main()
