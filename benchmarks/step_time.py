"""Time one environment step of training, beside SBX, Stable-Baselines3 and the matrix floor.

Compilation, warm-up and evaluation are left out. Run: python benchmarks/step_time.py
"""

import argparse
import resource
import tempfile
import time
from itertools import product

import numpy as np
from floor import multiply_adds_per_step, seconds_per_multiply_add
from peers import PEERS, make_peer, on_cores

TASKS = ["Pendulum-v1", "Hopper-v5", "Humanoid-v5", "Pusher-v5"]
REFERENCE = "sbx-sac-20"
CONTENDERS = [REFERENCE, "sb3-sac-20", "sac", "value-gradient", "single-det", "spectral", "robust", "mbpo"]
WARMUP_STEPS = 5000
# Without a model every step costs the same. With one, the stretch must hold whole refits of every method.
MODEL_FREE_STEPS, MODEL_BASED_STEPS = 40, 500
SETTLING_STEPS = 10
# Steps before the clock starts, steps timed, and settings. The default method is timed as it runs later on.
STRETCHES = {
    "sac": (SETTLING_STEPS, MODEL_FREE_STEPS, {"updates_per_step": 20}),
    "value-gradient": (310, 800, {"head_start_steps": 0, "spread_refits_after": 1}),
    "robust-pgd-20": (SETTLING_STEPS, MODEL_BASED_STEPS, {"method": "robust", "adversarial_steps": 20}),
}


def time_peer(name, task):
    peer = make_peer(name, task, learning_starts=WARMUP_STEPS, buffer_size=2 * WARMUP_STEPS)
    peer.learn(WARMUP_STEPS + SETTLING_STEPS)
    start = time.perf_counter()
    peer.learn(MODEL_FREE_STEPS, reset_num_timesteps=False)
    return (time.perf_counter() - start) / MODEL_FREE_STEPS, np.nan


def time_method(name, task):
    import lipdyna

    settling, steps, settings = STRETCHES.get(name, (SETTLING_STEPS, MODEL_BASED_STEPS, {}))
    first, last_seen = WARMUP_STEPS + settling, {}
    with tempfile.TemporaryDirectory() as folder:
        run = lipdyna.train(
            task,
            steps=first + steps,
            warmup_steps=WARMUP_STEPS,
            eval_episodes=0,
            out=folder,
            on_progress=lambda agent: last_seen.update({agent.steps: time.perf_counter()}),
            **{"method": name} | settings,
        )
        floor = (
            multiply_adds_per_step(run.config, run.transitions.action.shape[1]) * seconds_per_multiply_add()
        )
    return (last_seen[first + steps] - last_seen[first]) / steps, floor


def measure(name, task):
    seconds, floor = (time_peer if name in PEERS else time_method)(name, task)
    return seconds, floor, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--contenders", nargs="+", default=CONTENDERS, help="ratios are to the first")
    parser.add_argument("--cores", nargs="+", type=int, default=[1])
    parser.add_argument("--rounds", type=int, default=1, help="contenders take turns, and medians are shown")
    options = parser.parse_args()
    entries = list(product(options.contenders, options.cores))
    print("task,contender,cores,ms_per_step,over_first,over_floor,peak_gb")
    for task in options.tasks:
        rounds = np.array(
            [[on_cores(cores, measure, name, task) for name, cores in entries] for _ in range(options.rounds)]
        )
        seconds, floors, memory = rounds.transpose(2, 0, 1)
        columns = np.median([1e3 * seconds, seconds / seconds[:, :1], seconds / floors, memory], axis=1)
        for (name, cores), figures in zip(entries, columns.T, strict=True):
            print(task, name, cores, *(f"{figure:.3g}" for figure in figures), sep=",", flush=True)


if __name__ == "__main__":
    main()
