"""Logs in a run: they replace the warm-up, and each transition comes in once."""

from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import INTERFACE, SPACES, assert_same, live, saved, table, text, without
from support import TINY, as_flags

import lipdyna
from lipdyna import InputError, Transitions
from lipdyna.storage.logs.excitation import determined_actions
from lipdyna.storage.logs.overlap import HeldRows

LIVE = live([30, 20])
CLEAN = table(LIVE)


def agent_with(data, **settings):
    return lipdyna.Agent(*SPACES, out="run", data=data, **TINY | settings)


def stored():
    return lipdyna.load("run").transitions


def train(cli, *flags, steps=0):
    return cli("train", "Pendulum-v1", "--out", "run", *as_flags(TINY | {"steps": steps}), *flags)


def test_an_agent_learns_from_logs_alone_between_deployments():
    obs = LIVE.obs[3]
    with agent_with(saved(CLEAN)) as agent:
        untrained = agent.act(obs, deterministic=True)
        assert (agent.learn(), agent.learn(), agent.steps) == (50, 0, 0)
        first = agent.act(obs, deterministic=True)
    later = live([20], seed=1)
    with agent_with(None) as agent:
        assert agent.add_logs([Path("log.csv"), saved(table(later), "later.csv")]) == 20
        assert agent.learn() == 20
    second, _ = lipdyna.load("run").policy.predict(obs, deterministic=True)
    assert untrained != first != second
    assert_same(stored(), Transitions.concatenate([LIVE, later]))


def test_logs_replace_the_warm_up():
    with agent_with(saved(CLEAN), warmup_steps=1000) as agent:
        assert not agent.engine.schedule.warming_up
    run = lipdyna.train(
        "Pendulum-v1", out="other", data=["log.csv"], **TINY | {"warmup_steps": 1000, "steps": 10}
    )
    assert_same(run.transitions[:50], LIVE)
    assert (len(run.transitions), run.metrics[-1]["step"], run.metrics[-1]["updates"]) == (60, 10, 60)


def test_a_log_is_imported_once_even_renamed_or_resaved():
    agent_with([saved(CLEAN), "log.csv"]).close()
    with agent_with("log.csv") as agent:
        assert agent.add_logs(saved(text(CLEAN, ";").replace(".", ","), "copy.txt")) == 0
        assert agent.add_logs("run") == 0
    assert_same(stored(), LIVE)


def test_only_the_new_part_of_a_growing_log_is_imported():
    for cut in (700, 1500, None):
        agent_with(saved(text(CLEAN)[:cut])).close()
    assert_same(stored(), LIVE)


@pytest.mark.parametrize("kept", [0.0, 0.33, 0.75])
def test_an_import_that_crashed_midway_is_completed(kept):
    files = [saved(CLEAN[:32], "a.csv"), saved([CLEAN[0], *CLEAN[32:]], "b.csv")]
    agent_with(files).close()
    path = Path("run/transitions.bin")
    whole = path.read_bytes()
    path.write_bytes(whole[: int(kept * len(whole))])
    agent_with(files).close()
    assert path.read_bytes() == whole


def test_a_repaired_cell_adds_only_what_it_had_cost():
    broken = [list(line) for line in CLEAN]
    broken[10][3] = ""
    with agent_with(saved(broken)) as agent:
        assert agent.add_logs(saved(CLEAN)) == 2


def visiting(states):
    obs = np.array(states, float)[:, None]
    rows = len(obs) - 1
    return Transitions(obs[:-1], np.zeros((rows, 1)), np.zeros(rows), obs[1:], *np.zeros((2, rows), bool))


def test_a_plant_that_rests_where_it_rested_before_loses_no_rows():
    held = HeldRows([visiting([1, 0, 0, 0, 0])])
    assert len(held.take_new(visiting([2, 0, 0, 0, 0]))) == 4


@given(states=st.lists(st.integers(0, 2), min_size=2, max_size=30), data=st.data())
def test_any_start_of_a_log_with_equal_rows_is_completed_exactly(states, data):
    rows = visiting(states)
    done = data.draw(st.integers(0, len(rows)))
    held = HeldRows([rows[:done]])
    assert_same(held.take_new(rows), rows[done:])
    assert len(held.take_new(rows)) == 0


def test_the_same_steps_with_other_rewards_are_refused():
    agent_with(saved(CLEAN)).close()
    with pytest.raises(InputError, match=r"log\.csv: the run holds these steps with other rewards"):
        agent_with(lipdyna.Log("log.csv", reward=lambda *_: 1.0))
    assert_same(stored(), LIVE)


def test_a_bad_log_leaves_nothing_behind():
    files = [saved(CLEAN), saved(without(CLEAN, "action_0"), "bad.csv")]
    with pytest.raises(InputError, match=r"bad\.csv"):
        agent_with(files)
    assert not Path("run").exists()
    with agent_with(None) as agent, pytest.raises(InputError, match=r"bad\.csv"):
        agent.add_logs(files)
    assert len(stored()) == 0


def test_the_reward_setting_serves_a_log_without_rewards_in_full_precision():
    agent_with(saved(without(CLEAN, "reward")), reward=lambda obs, action, after: after[2] - obs[2]).close()
    assert_same(stored(), replace(LIVE, reward=LIVE.next_obs[:, 2] - LIVE.obs[:, 2]))


def swung_by(controller):
    env, rows, rng = gym.make("Pendulum-v1"), [], np.random.default_rng(0)
    for seed in range(4):
        obs, _ = env.reset(seed=seed)
        for step in range(200):
            action = np.clip([controller(obs, rng, 200 * seed + step)], -2, 2)
            next_obs, reward, *flags, _ = env.step(action)
            rows.append(INTERFACE.transition(obs, action, reward, next_obs, *flags))
            obs = next_obs
    return Transitions.concatenate(rows)


HELD = np.random.default_rng(1).uniform(-2, 2, 80)
CONTROLLERS = {
    "linear and saturating": (lambda obs, *_: -6 * obs[1] - obs[2], True),
    "smooth": (lambda obs, *_: np.tanh(obs[2]) * (1 + obs[0] / 2), True),
    "on or off": (lambda obs, *_: 2 * np.sign(obs[2]), True),
    "constant": (lambda *_: 0.5, True),
    "with noise": (lambda obs, rng, _: -6 * obs[1] - obs[2] + rng.normal(0, 0.4), False),
    "random": (lambda _, rng, step: rng.uniform(-2, 2), False),
    "random and held": (lambda _, rng, step: HELD[step // 10], False),
}


@pytest.mark.parametrize("name", CONTROLLERS)
def test_a_fixed_controller_is_told_from_one_that_explores(name):
    controller, fixed = CONTROLLERS[name]
    assert determined_actions(swung_by(controller), INTERFACE) == ["action_0"] * fixed


def test_the_command_imports_reports_and_resumes(cli):
    lines = [*CLEAN[:5], *CLEAN[6:]]
    first = train(cli, "--data", saved(text(lines, ";").replace(".", ",")), steps=5)
    assert first.code == 0
    assert "dropped row 5: time jumps" in first.err
    assert "log.csv: imported 48 transitions." in first.err
    assert "fixed controller" not in first.err
    assert (
        "imported 0 transitions; the run already held the other 48"
        in train(cli, "--data", "log.csv", steps=10).err
    )
    assert len(stored()) == 58
    assert_same(stored()[3:48], LIVE[5:])


def test_the_command_takes_a_mapping_a_reward_function_and_several_files(cli):
    Path("costs.py").write_text("def effort(obs, action, next_obs):\n    return -abs(action[0])\n")
    header = ["trial", "clock", "x", "y", "p", "u", "unused", "fell", "stopped"]
    flags = "--obs-columns x y p --action-columns u --episode-column trial --time-column clock"
    flags += " --terminated-column fell --truncated-column stopped --reward-function costs:effort"
    files = saved([header, *CLEAN[1:32]], "a.csv"), saved([header, *CLEAN[32:]], "b.csv")
    assert train(cli, "--data", files[0], *flags.split(), "--data", files[1]).code == 0
    assert_same(stored(), replace(LIVE, reward=-abs(LIVE.action[:, 0])))


def test_the_command_warns_of_a_fixed_controller(cli):
    rows = replace(LIVE, action=(LIVE.obs[:, :1] / 2).round(4))
    assert "action_0 follows from the observation" in train(cli, "--data", saved(table(rows))).err


def test_the_command_names_a_bad_row_in_one_line(cli):
    rows = replace(LIVE, action=np.where(np.arange(50)[:, None] == 3, 9, LIVE.action))
    result = train(cli, "--data", saved(table(rows)))
    assert (result.code, result.err) == (
        2,
        "lipdyna: log.csv: row 5: action_0 is 9, outside its bounds [-2, 2]\n",
    )
    assert "needs --data" in train(cli, "--time-column", "t").err


@pytest.mark.parametrize("name", ["out.csv", "out-v0"])
def test_what_the_command_exports_it_imports(cli, pendulum_run, name):
    assert cli("export", pendulum_run.path, name).code == 0
    assert train(cli, "--data", name).code == 0
    assert_same(stored(), pendulum_run.transitions)


def test_other_logs_get_another_default_folder():
    names = saved(CLEAN, "a.csv"), saved(CLEAN[:20], "b.csv"), "a.csv"
    settings = TINY | {"steps": 0, "eval_episodes": 0}
    first, second, again = (lipdyna.train("Pendulum-v1", data=name, **settings).path for name in names)
    assert first == again != second
