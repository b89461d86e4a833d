import json

import gymnasium as gym
import numpy as np
import polars as pl
import pytest
from support import as_flags

import lipdyna
from lipdyna.experiments import trade_off
from lipdyna.training.iteration_settings import Iterations

DECAY, PUSH, EFFORT, DISCOUNT = 0.9, 0.5, 0.5, 0.8
QUICK = {"width": 16, "depth": 1, "model_width": 16, "model_depth": 1, "model_steps": 10, "eval_episodes": 1}
SHORT = ["--iterations", 2, "--inner-steps", 2, *as_flags(QUICK)]


class Line(gym.Env):
    """Only the spaces: it stands for a rig that must not be touched."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))


def line_data(ends=False, rows=2000):
    obs, action = np.random.default_rng(0).uniform(-1, 1, (2, rows, 1)) * [[[1.5]], [[1]]]
    reward = -(obs**2 + EFFORT * action**2)[:, 0]
    flags = np.full(rows, ends)
    return lipdyna.Transitions(obs, action, reward, DECAY * obs + PUSH * action, flags, ~flags)


def solve_line(data):
    sizes = {"width": 64, "model_width": 32, "model_steps": 2000, "learning_rate": 2e-3}
    return lipdyna.value_iteration(
        Line(), data=data, discount=DISCOUNT, iterations=40, inner_steps=100, **sizes
    )


def test_it_matches_the_riccati_solution():
    cost = 0.0
    for _ in range(200):
        gain = DISCOUNT * cost * DECAY * PUSH / (EFFORT + DISCOUNT * cost * PUSH**2)
        cost = 1 + EFFORT * gain**2 + DISCOUNT * cost * (DECAY - PUSH * gain) ** 2
    solution = solve_line(line_data())
    obs = np.linspace(-1, 1, 21)[:, None]
    action = np.random.default_rng(1).uniform(-1, 1, obs.shape)
    q = -(obs**2 + EFFORT * action**2 + DISCOUNT * cost * (DECAY * obs + PUSH * action) ** 2)[:, 0]
    assert np.abs(solution.q(obs, action) - q).max() < 0.05 * np.ptp(q)
    assert solution.policy.predict(obs, deterministic=True)[0] == pytest.approx(-gain * obs, abs=0.12)
    assert solution.returns == []


def test_nothing_counts_after_a_terminal_step():
    data = line_data(ends=True)
    error = solve_line(data).q(data.obs, data.action) - data.reward
    assert np.abs(error).mean() < 0.03 * np.ptp(data.reward)


@pytest.mark.slow
def test_the_defaults_balance_the_pendulum():
    assert lipdyna.value_iteration("InvertedPendulum-v5", seed=0).returns == [1000] * 5


def test_the_command_reports_and_saves_a_policy(cli):
    outcome = cli(
        "value-iteration", "InvertedPendulum-v5", "--steps", 200, *SHORT, "--out", "p.npz", "--json"
    )
    result = json.loads(outcome.out)
    assert [row["iteration"] for row in result["metrics"]] == [1, 2]
    assert 0 < result["metrics"][-1]["lipschitz_local"] <= result["metrics"][-1]["lipschitz_global"]
    assert result["mean_return"] == result["returns"][0]
    assert np.load("p.npz")["weight_0"].shape == (4, 16)


def test_drawn_transitions_are_kept_and_give_the_same_result_again(cli, tmp_path):
    drawn = cli("value-iteration", "Pendulum-v1", "--steps", 60, *SHORT)
    (folder,) = (tmp_path / "runs").iterdir()
    assert len(lipdyna.load(folder).transitions) == 60
    assert "Mean return" in drawn.out
    assert cli("value-iteration", folder, *SHORT).out == drawn.out
    assert cli("value-iteration", "Pendulum-v1", "--data", folder, *SHORT).out == drawn.out


def test_the_sweep_writes_a_row_per_seed_and_strength(tmp_path):
    trade_off.sweep_strengths(
        "InvertedPendulum-v5",
        tmp_path,
        lipdyna.Config(steps=200, **QUICK),
        seeds=[0, 1],
        strengths={"spectral": [0.01]},
        plan=Iterations(iterations=2, inner_steps=2),
    )
    table = pl.read_csv(tmp_path / "trade-off.csv")
    assert table.select("seed", "strength").rows() == [(0, None), (0, 0.01), (1, None), (1, 0.01)]
    free, clipped = trade_off.summarise(table)["lipschitz_local"]
    assert clipped < free / 100
    assert (tmp_path / "trade-off.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--horizon", 3], "no use for horizon"),
        (["--iterations", 0], "iterations must be between 1 and"),
        (["--steps", 5], "at least 20 transitions"),
        (["--model", "none"], "needs a model"),
        (["--out", "policy.txt"], ".npz"),
        (["--seeds", 1, 2], "--sweep"),
        (["--sweep", "out", "--regulariser", "spectral"], "sets regulariser itself"),
        (["--inner-steps", 10_000, "--batch-size", 16_000], "must not exceed"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, tmp_path, flags, message):
    outcome = cli("value-iteration", "Pendulum-v1", *flags)
    assert (outcome.code, len(outcome.err.splitlines())) == (2, 1)
    assert message in outcome.err
    assert not list(tmp_path.iterdir())


def test_bad_data_is_named():
    data = line_data(rows=30)
    data.obs[4] = np.nan
    with pytest.raises(lipdyna.InputError, match="transition 5 of data: obs_0 is nan"):
        lipdyna.value_iteration(Line(), data=data)
    with pytest.raises(lipdyna.InputError, match=r"data.obs has shape \(30, 1\), not \(30, 3\)"):
        lipdyna.value_iteration("Pendulum-v1", data=data)
