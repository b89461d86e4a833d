"""Videos, TensorBoard logs, and the policy in Stable-Baselines3's hands."""

# ruff: noqa: F811  (the train fixture is imported)

import ctypes.util
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest
from rigs import BRIEF, Rig, train  # noqa: F401
from tensorboardX.proto.event_pb2 import Event

import lipdyna


@pytest.fixture(autouse=True)
def own_environment_variables(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())


class Filmed(Rig):
    """Each frame's brightness tells its step."""

    def __init__(self, render_mode=None):
        super().__init__(length=12)
        self.render_mode, self.metadata = render_mode, {"render_fps": 100}

    def render(self):
        return np.full((32, 48, 3), 20 * self.time, np.uint8) if self.render_mode == "rgb_array" else None


def test_a_video_samples_the_first_episode_at_its_real_speed():
    run = lipdyna.train(Filmed, out="run", **BRIEF)
    assert lipdyna.evaluate(run, Filmed, episodes=2, video="a film.mp4").returns == [78, 78]
    with imageio.get_reader("a film.mp4") as video:
        assert [frame.mean() for frame in video] == pytest.approx([0, 60, 120, 180], abs=3)
        assert video.get_meta_data()["fps"] == pytest.approx(100 / 3, abs=0.01)


def test_filming_a_stock_task_leaves_its_returns_alone(cli):
    lipdyna.train("Pendulum-v1", max_episode_steps=6, out="run", **BRIEF)
    filmed = cli("evaluate", "run", "--json", "--video", "swing.gif")
    assert json.loads(filmed.out)["returns"] == lipdyna.evaluate("run").returns
    frames = imageio.mimread("swing.gif")
    assert len(frames) == 6 and (frames[0] != frames[-1]).any()


class Blind(Rig):
    def render(self):
        raise RuntimeError("no OpenGL context")


@pytest.mark.parametrize(
    ("env", "file", "told"),
    [
        ("rigs:Rig", "film.mp4", "render_mode='rgb_array'"),
        ("test_outputs:Blind", "film.mp4", "cannot render here: no OpenGL context"),
        ("test_outputs:Filmed", "film.txt", ".mp4 or .gif"),
        ("test_outputs:Filmed", "nowhere/film.mp4", "no folder nowhere"),
    ],
)
def test_a_video_that_cannot_be_made_says_why_and_keeps_the_old_one(cli, env, file, told):
    lipdyna.train(Rig, out="run", **BRIEF)
    Path("film.mp4").write_text("old")
    outcome = cli("evaluate", "run", "--env", env, "--video", file)
    assert outcome.code == 2 and told in outcome.err
    assert Path("film.mp4").read_text() == "old"


@pytest.mark.slow
@pytest.mark.skipif(not ctypes.util.find_library("EGL"), reason="needs EGL")
@pytest.mark.parametrize("task", ["Hopper-v5", "dm_control/cartpole-swingup-v0"])
def test_mujoco_is_filmed_without_a_display(task):
    if task.startswith("dm_control"):
        pytest.importorskip("dm_control")
    lipdyna.train(task, max_episode_steps=12, out="run", **BRIEF)
    headless = {
        name: value for name, value in os.environ.items() if "DISPLAY" not in name and "_GL" not in name
    }
    command = [sys.executable, "-m", "lipdyna", "evaluate", "run", "--video", "film.mp4"]
    done = subprocess.run(command, env=headless, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    frames = imageio.mimread("film.mp4")
    assert len(frames) in (3, 4) and frames[0].std() > 10


def scalars(file, tag):
    """An event file is a sequence of: length, checksum, message, checksum."""
    content, found = file.read_bytes(), []
    while content:
        (length,) = struct.unpack_from("<Q", content)
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        found += [(event.step, value.simple_value) for value in event.summary.value if value.tag == tag]
    return found


def test_tensorboard_is_off_by_default_and_then_gets_every_row_once(train):
    assert not train(Rig, eval_env="rigs:Rig", steps=10)
    assert not Path("run/tensorboard").exists()
    assert not train(Rig, eval_env="rigs:Rig", steps=20, tensorboard=True)
    (file,) = Path("run/tensorboard").iterdir()
    assert scalars(file, "episode/episode_return") == [(5, 15), (10, 15), (15, 15), (20, 15)]
    assert scalars(file, "evaluation/eval_return") == [(10, 15), (20, 15)]


def test_tensorboard_without_its_extra_is_refused_at_once(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    assert "lipdyna[tensorboard]" in train(Rig, tensorboard=True)
    assert not Path("run").exists()


def with_dict_observations():
    parts = {
        "speed": gym.spaces.Box(-8, 8, ()),
        "angle": gym.spaces.Box(-1, 1, (2,)),
        "up": gym.spaces.Discrete(2),
    }
    return gym.wrappers.TransformObservation(
        gym.make("Pendulum-v1"),
        lambda obs: {"speed": obs[2], "angle": obs[:2], "up": int(obs[0] > 0)},
        gym.spaces.Dict(parts),
    )


@pytest.mark.parametrize(
    "make", [lambda: gym.make("Pendulum-v1"), with_dict_observations], ids=["box", "dict"]
)
@pytest.mark.parametrize("copies", [1, 3])
def test_stable_baselines3_evaluates_the_policy(make, copies):
    pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    policy, expected = lipdyna.train(make(), out="run", **BRIEF).policy, []
    for seed in range(copies):
        env = make()
        obs, total = env.reset(seed=seed)[0], 0
        for _ in range(200):
            obs, reward, *_ = env.step(policy.predict(obs, deterministic=True)[0])
            total += reward
        expected.append(total)
    returns, _ = evaluate_policy(
        policy, make_vec_env(make, copies, seed=0), copies, return_episode_rewards=True
    )
    assert returns == pytest.approx(expected, rel=1e-3)
