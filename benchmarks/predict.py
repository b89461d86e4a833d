"""Time `predict` and `act` on one observation against Stable-Baselines3's `predict`.

Both actors have two hidden layers of 256 units. Run: python benchmarks/predict.py
"""

import argparse
import tempfile
import timeit
from functools import partial

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch

import lipdyna


def with_dict_observations(env: gym.Env) -> gym.Env:
    parts = {name: gym.spaces.Box(-np.inf, np.inf, (1,)) for name in ("x", "y", "speed")}
    return gym.wrappers.TransformObservation(
        env, lambda obs: dict(zip(parts, obs[:, None], strict=True)), gym.spaces.Dict(parts)
    )


def microseconds(env: gym.Env, calls: int, rounds: int) -> dict[str, float]:
    """The best of several interleaved rounds, per call."""
    obs, _ = env.reset(seed=0)
    kind = "MultiInputPolicy" if isinstance(obs, dict) else "MlpPolicy"
    theirs = sb3.SAC(kind, env, buffer_size=1, device="cpu")
    with (
        tempfile.TemporaryDirectory() as folder,
        lipdyna.Agent(env.observation_space, env.action_space, out=folder, warmup_steps=1) as agent,
    ):
        agent.observe(obs, agent.act(obs), 0, obs, False, False)  # past the warm-up, `act` runs the network
        contenders = {
            "SB3": partial(theirs.predict, obs, deterministic=True),
            "predict": partial(agent.policy.predict, obs, deterministic=True),
            "SB3 sampling": partial(theirs.predict, obs),
            "act": partial(agent.act, obs),
        }
        times = [[timeit.timeit(call, number=calls) for call in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, np.min(times, axis=0) / calls * 1e6, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    torch.set_num_threads(1)  # its fastest setting for one observation
    envs = {name: gym.make(name) for name in ("Pendulum-v1", "Hopper-v5", "Humanoid-v5")}
    envs["Pendulum as a Dict"] = with_dict_observations(gym.make("Pendulum-v1"))
    print(f"{'':20}{'SB3':>9}{'predict':>9}{'ratio':>7}{'SB3 sampling':>15}{'act':>9}{'ratio':>7}")
    for name, env in envs.items():
        theirs, predict, sampling, act = microseconds(env, options.calls, options.rounds).values()
        print(
            f"{name:20}{theirs:6.0f} us{predict:6.0f} us{predict / theirs:7.2f}"
            f"{sampling:12.0f} us{act:6.0f} us{act / sampling:7.2f}"
        )


if __name__ == "__main__":
    main()
