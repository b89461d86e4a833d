"""Time the default method and SBX's SAC, DroQ and CrossQ to a given return, on the same cores.

The clock starts before the imports, with an empty compilation cache, and stops during evaluations.
A peer is stopped once it has used `--patience` times our time. Run: python benchmarks/time_to_return.py
"""

import argparse
import os
import tempfile
import time
from contextlib import suppress

from peers import make_peer, on_cores

TARGETS = {"HalfCheetah-v5": 8000, "Ant-v5": 3000, "Hopper-v5": 2500, "Pendulum-v1": -200}
EVALUATE_EVERY_SECONDS = 15
EPISODES = 5


class Finished(Exception):
    pass


class Race:
    def __init__(self, task, seed, limit):
        self.task, self.seed, self.limit = task, seed, limit
        self.seconds, self.steps, self.latest_return = 0.0, 0, float("nan")
        self._resumed = time.perf_counter()

    def check(self, policy, steps):
        if (elapsed := time.perf_counter() - self._resumed) < EVALUATE_EVERY_SECONDS:
            return
        self.seconds, self.steps, self.latest_return = self.seconds + elapsed, steps, self._play(policy)
        if self.latest_return >= TARGETS[self.task] or self.seconds >= self.limit:
            raise Finished
        self._resumed = time.perf_counter()

    def _play(self, policy):
        import gymnasium as gym

        total = 0.0
        with gym.make(self.task) as env:
            for episode in range(EPISODES):
                (obs, _), over = env.reset(seed=1000 * self.seed + episode), False
                while not over:
                    obs, reward, *ends, _ = env.step(policy.predict(obs, deterministic=True)[0])
                    total, over = total + reward, any(ends)
        return total / EPISODES


def run(name, task, seed, limit):
    race = Race(task, seed, limit)
    with tempfile.TemporaryDirectory() as folder, suppress(Finished):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{folder}/cache"
        if name == "lipdyna":
            import lipdyna

            lipdyna.train(
                task,
                steps=1_000_000,
                seed=seed,
                eval_episodes=0,
                out=f"{folder}/run",
                on_progress=lambda agent: race.check(agent.policy, agent.steps),
            )
        else:
            peer = make_peer(name, task, seed=seed, learning_starts=1000)
            peer.learn(10_000_000, callback=lambda *_: race.check(peer, peer.num_timesteps) or True)
    return race.seconds, race.steps, race.latest_return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TARGETS, default=list(TARGETS)[:3])
    parser.add_argument("--peers", nargs="*", default=["sbx-sac", "sbx-droq", "sbx-crossq"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 101, 102])
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--patience", type=float, default=6)
    parser.add_argument("--limit", type=float, default=1800, help="the most seconds for lipdyna itself")
    options = parser.parse_args()
    print("task,seed,contender,seconds,steps,return,reached,over_lipdyna")
    for task in options.tasks:
        for seed in options.seeds:
            ours = None
            for name in ["lipdyna", *options.peers]:
                limit = options.patience * ours if ours else options.limit
                seconds, steps, score = on_cores(options.cores, run, name, task, seed, limit)
                ours = ours or seconds
                reached = score >= TARGETS[task]
                print(
                    f"{task},{seed},{name},{seconds:.0f},{steps},{score:.0f},{reached},{seconds / ours:.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
