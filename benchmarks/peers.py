"""The peers that lipdyna is timed against, and how a contender gets a process of its own."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

# "sac-20" has the networks and batch of lipdyna's `sac`. DroQ has the settings of SBX's README.
PEERS = {
    "sbx-sac": ("sbx", "SAC", {}),
    "sbx-sac-20": ("sbx", "SAC", {"gradient_steps": 20}),
    "sb3-sac-20": ("stable_baselines3", "SAC", {"gradient_steps": 20, "device": "cpu"}),
    "sbx-droq": (
        "sbx",
        "SAC",
        {
            "gradient_steps": 20,
            "policy_delay": 20,
            "qf_learning_rate": 1e-3,
            "policy_kwargs": {"dropout_rate": 0.01, "layer_norm": True},
        },
    ),
    "sbx-crossq": ("sbx", "CrossQ", {}),
}


def make_peer(name, task, **options):
    from importlib import import_module

    library, algorithm, settings = PEERS[name]
    return getattr(import_module(library), algorithm)("MlpPolicy", task, **settings, **options)


def on_cores(cores, function, *arguments):
    """Call `function` in a fresh process. Libraries size their thread pools by its affinity."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    context = multiprocessing.get_context("spawn")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, chosen)
    try:
        with ProcessPoolExecutor(1, context) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        os.sched_setaffinity(0, allowed)
