"""From the log of a PID controller to an exported controller that beats it.

python examples/from_log_to_controller.py [--seed S] [--out FOLDER]

The crane is simulated, but lipdyna never sees the simulator: it gets only the CSV file.
"""

import argparse
import csv
from pathlib import Path

import crane
import numpy as np
import onnxruntime

import lipdyna

OBS_COLUMNS = ["position [m]", "speed [m/s]", "angle [rad]", "rate [rad/s]"]
ACTION_COLUMNS = ["force [N]"]
LOGGED_MOVES, TEST_MOVES, DITHER_N = 20, 50, 8.0


def record(path, seed):
    """Log the PID. Noise on its output lets the log show what other forces would have done."""
    plant, rng = crane.Crane(), np.random.default_rng(seed)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["move", "time [s]", *OBS_COLUMNS, *ACTION_COLUMNS])
        for move in range(LOGGED_MOVES):
            pid, (obs, _) = crane.PID(), plant.reset(seed=int(rng.integers(1000, 2**31)))
            for step in range(crane.EPISODE_STEPS):
                force = np.clip(pid(obs) + rng.normal(0, DITHER_N), -crane.MAX_FORCE_N, crane.MAX_FORCE_N)
                writer.writerow([move, f"{step * crane.STEP_S:.1f}", *obs.round(5), *force.round(2)])
                obs, *_ = plant.step(force)


def learn(log_path, folder, seed):
    log = lipdyna.Log(
        log_path, obs=OBS_COLUMNS, action=ACTION_COLUMNS, episode="move", time="time [s]", reward=crane.reward
    )
    # Four states need no more than small networks, and those learn several times faster.
    settings = {"seed": seed, "width": 64, "model_width": 64}
    with lipdyna.Agent(
        crane.OBSERVATION_SPACE, crane.ACTION_SPACE, out=folder, data=log, **settings
    ) as agent:
        agent.learn()


def costs(new_controller):
    """Per move, from starts that are not in the log."""
    plant, totals = crane.Crane(), np.zeros(TEST_MOVES)
    for move in range(TEST_MOVES):
        controller, (obs, _) = new_controller(), plant.reset(seed=100 + move)
        for _ in range(crane.EPISODE_STEPS):
            obs, reward, *_ = plant.step(controller(obs))
            totals[move] -= reward
    return totals


def main(out, seed):
    out.mkdir(parents=True, exist_ok=True)
    record(out / "pid.csv", seed)
    learn(out / "pid.csv", out / "run", seed)
    lipdyna.export(out / "run", out / "controller.onnx")

    session = onnxruntime.InferenceSession(str(out / "controller.onnx"))
    pid = costs(crane.PID)
    learned = costs(lambda: lambda obs: session.run(["action"], {"obs": obs[None]})[0][0])
    print(f"PID cost: {pid.mean():.2f}\nlearned cost: {learned.mean():.2f}")
    print(f"better in {(learned < pid).sum()} of {TEST_MOVES} moves")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="by default runs/crane-SEED")
    options = parser.parse_args()
    main(options.out or Path(f"runs/crane-{options.seed}"), options.seed)
