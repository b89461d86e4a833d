"""Minari data sets, run folders and exported transitions."""

import json
from pathlib import Path

import gymnasium as gym
import h5py
import minari
import numpy as np
import pytest
from gymnasium import spaces
from log_samples import INTERFACE, SPACES, assert_same, live, omit

from lipdyna import InputError, StorageError, Transitions
from lipdyna.envs.interface import Interface
from lipdyna.storage.logs.reading import read_logs
from lipdyna.storage.transition_export import export_transitions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")
NAMES = ["out.csv", "out.tsv", "out.parquet", "sets/out-v0"]


@pytest.fixture
def collected(tmp_path, monkeypatch):
    """Two episodes that Minari itself stored as `rig/swing-v0`, and the same as they were seen live."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    env, rows = minari.DataCollector(gym.make("Pendulum-v1", max_episode_steps=4)), []
    env.action_space.seed(0)
    for seed in range(2):
        obs, _ = env.reset(seed=seed)
        for _ in range(4):
            action = env.action_space.sample()
            next_obs, reward, terminated, truncated, _ = env.step(action)
            rows.append(INTERFACE.transition(obs, action, reward, next_obs, terminated, truncated))
            obs = next_obs
    env.create_dataset("rig/swing-v0")
    env.close()
    return Transitions.concatenate(rows)


@pytest.mark.parametrize(
    "name", ["rig/swing-v0", "minari/rig/swing-v0", "minari/rig/swing-v0/data/main_data.hdf5"]
)
def test_a_data_set_written_by_minari_gives_the_live_transitions(collected, name):
    assert_same(read_logs(name, INTERFACE), collected)


@pytest.mark.parametrize(
    ("array", "edit", "message"),
    [
        ("observations", lambda x: x[:-1], "episode 1: its 4 actions need 5 observations, but it has 4"),
        ("rewards", lambda x: x[1:], "episode 1: its 4 actions need 4 rewards, but it has 3"),
        ("actions", lambda x: np.vstack([x[:2], [[3]], x[3:]]), "episode 1, step 2: action_0 is 3, outside"),
        ("observations", lambda x: x * np.nan, "episode 1: obs.* is nan"),
    ],
)
def test_a_faulty_minari_episode_is_named(collected, array, edit, message):
    with h5py.File("minari/rig/swing-v0/data/main_data.hdf5", "a") as file:
        values = edit(file["episode_1"].pop(array)[:])
        file["episode_1"][array] = values
    with pytest.raises(InputError, match=message):
        read_logs("rig/swing-v0", INTERFACE)


def test_reading_a_minari_data_set_never_builds_the_environment_it_names(collected):
    path = Path("minari/rig/swing-v0/data/metadata.json")
    path.write_text(
        json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "action_space"})
    )
    with pytest.raises(InputError, match="does not record its spaces"):
        read_logs("rig/swing-v0", INTERFACE)


def test_data_of_another_system_is_refused(collected, pendulum_run):
    for name in ("rig/swing-v0", pendulum_run.path):
        with pytest.raises(InputError, match="is not the environment's"):
            read_logs(name, Interface.of(spaces.Box(-1, 1, (2,)), SPACES[1]))


def test_a_run_folder_is_a_log(pendulum_run):
    assert_same(read_logs(pendulum_run.path, INTERFACE), pendulum_run.transitions)


@pytest.mark.parametrize("name", NAMES)
def test_exported_transitions_read_back_the_same(name):
    # With a one-step episode, a break that no flag marks, an unfinished episode and all 17 digits.
    rows = omit(live([5, 1, 4]), 2, 9)
    rows.reward[:] = np.pi * 10.0 ** np.arange(-12, 12, 3)
    export_transitions(rows, INTERFACE, name)
    assert_same(read_logs(name, INTERFACE), rows)


@pytest.mark.parametrize("name", NAMES)
def test_nested_and_discrete_spaces_read_back_the_same(name):
    parts = (spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2))
    obs = spaces.Dict(
        {"z": spaces.Box(-1, 1, (2, 2)), "=a, b": spaces.Tuple(parts), "Z": spaces.Box(0, 1, ())}
    )
    action = spaces.Dict({"valve": spaces.Box(0, 5, (2,)), "fan": spaces.Box(-1, 1, ())})
    obs.seed(0), action.seed(0)
    interface, seen = Interface.of(obs, action), [obs.sample() for _ in range(6)]
    rows = Transitions.concatenate(
        interface.transition(seen[i], action.sample(), i, seen[i + 1], i == 0, False) for i in range(5)
    )
    export_transitions(rows, interface, name)
    assert_same(read_logs(name, interface), rows)


def test_minari_itself_loads_an_export(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    rows = live()
    export_transitions(rows, INTERFACE, "rig-v2")
    dataset = minari.load_dataset("rig-v2")
    assert (dataset.total_episodes, dataset.total_steps, dataset.spec.version) == (2, 9, 2)
    np.testing.assert_array_equal(dataset[1].observations, [*rows.obs[5:], rows.next_obs[-1]])
    assert dataset[0].terminations.tolist() == [False] * 4 + [True]
    assert dataset.action_space.contains(dataset[0].actions[0])
    with pytest.raises(StorageError, match="already exists"):
        export_transitions(rows[:1], INTERFACE, "rig-v2")


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match=r"must end in \.csv"):
        export_transitions(live(), INTERFACE, "out.xlsx")
