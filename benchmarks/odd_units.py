"""Steps to solve Pendulum with the default method, as it is and in awkward units.

Run: python benchmarks/odd_units.py --seeds 100 101 102
"""

import argparse
import contextlib
import csv
import sys
import tempfile

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import lipdyna

SOLVED = -200
EVAL_EVERY, EVAL_EPISODES = 100, 20


class OddUnits(gym.Wrapper):
    """Scales from 1e-6 to 1e6, large offsets, a nested layout, torque from 10 to 250, scaled rewards."""

    def __init__(self, reward_scale: float) -> None:
        super().__init__(gym.make("Pendulum-v1"))
        self.reward_scale = reward_scale
        number, vector = (spaces.Box(-np.inf, np.inf, shape, np.float64) for shape in ((), (1,)))
        self.observation_space = spaces.Dict(speed=vector, angle=spaces.Tuple([number, number]))
        self.action_space = spaces.Box(10, 250, (1,))

    def reset(self, **options):
        obs, info = self.env.reset(**options)
        return self.disguise(obs), info

    def step(self, action):
        obs, reward, *rest = self.env.step((action - 130) / 60)
        return self.disguise(obs), reward * self.reward_scale, *rest

    @staticmethod
    def disguise(obs):
        cosine, sine, speed = obs.tolist()
        return {"speed": [101_325 + 1e-3 * speed], "angle": (1 + 1e-6 * cosine, 1e6 * sine - 3e9)}


class Solved(Exception):
    pass


def evaluations(make, reward_scale: float, seed: int, steps: int) -> list[tuple[int, float]]:
    """(step, return in Pendulum's own units), up to the first evaluation that solves the task."""

    def stop_when_solved(agent: lipdyna.Agent) -> None:
        if agent.metrics.latest.get("evaluation", {}).get("eval_return", -np.inf) / reward_scale >= SOLVED:
            raise Solved

    settings = {"seed": seed, "steps": steps, "eval_every": EVAL_EVERY, "eval_episodes": EVAL_EPISODES}
    with tempfile.TemporaryDirectory() as out:
        with contextlib.suppress(Solved):
            lipdyna.train(make, eval_env=make, out=out, on_progress=stop_when_solved, **settings)
        rows = [row for row in lipdyna.load(out).metrics if "eval_return" in row]
    return [(row["step"], row["eval_return"] / reward_scale) for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[100])
    parser.add_argument("--steps", type=int, default=3000)
    options = parser.parse_args()
    tasks = {
        "clean": ("Pendulum-v1", 1),
        "odd units with rewards x 1e4": (lambda: OddUnits(1e4), 1e4),
        "odd units with rewards x 1e-4": (lambda: OddUnits(1e-4), 1e-4),
    }
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["task", "seed", "steps", "return", "solved", "steps_over_clean"])
    for seed in options.seeds:
        steps = {}
        for name, task in tasks.items():
            steps[name], value = evaluations(*task, seed, options.steps)[-1]
            table.writerow(
                [
                    name,
                    seed,
                    steps[name],
                    f"{value:.1f}",
                    value >= SOLVED,
                    f"{steps[name] / steps['clean']:.2f}",
                ]
            )
            sys.stdout.flush()


if __name__ == "__main__":
    main()
