"""Exported policies act as `predict` does."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces

import lipdyna
from lipdyna.core.mlp import MLP, Layer
from lipdyna.core.scaling import Standardiser
from lipdyna.envs.interface import Interface
from lipdyna.learners.actor import Actor
from lipdyna.storage.policy_export import export_policy
from lipdyna.storage.policy_file import load_policy, save_policy

GUIDE = Path(__file__).parents[1] / "docs" / "deploying.md"
OFFSETS = np.array([101_325.0, 0, -3e7, 1, 5])
SCALES = np.array([1e-3, 1e-6, 1e6, 1, 0])
FORMS = [
    MLP((256, 256)),
    MLP((256, 256), "silu", rms_norm=True),
    MLP((32,), "silu"),
    MLP((32, 16, 8), "relu", rms_norm=True),
    MLP(()),
]


def documented_code():
    return next(
        code for code in re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.S) if "def act(" in code
    )


def run_numpy(path, obs):
    namespace = {}
    exec(documented_code(), namespace)
    return namespace["act"](dict(np.load(path)), obs)


def run_onnx(path, obs):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(["action"], {"obs": obs})[0]


RUNNERS = {"policy.onnx": run_onnx, "policy.npz": run_numpy}


def raw_observations(spread=1.0, scales=SCALES):
    return OFFSETS + scales * spread * np.random.default_rng(0).standard_normal((1000, 5))


def policy_of(network, columns=5, action_dtype=np.float32, scales=SCALES):
    low, high = np.array([[-2, 0.3, 0.1], [1, 0.3, 0.7]], action_dtype)
    interface = Interface.of(
        spaces.Box(-np.inf, np.inf, (5,), np.float64), spaces.Box(low, high, dtype=action_dtype)
    )
    rng, seen = np.random.default_rng(1), raw_observations(scales=scales)[:, :columns]
    layers = tuple(
        Layer(weight, rng.normal(0, 0.1, bias.shape).astype("f"))
        for weight, bias in network.init(rng, columns, 4)
    )
    inputs = Standardiser.fit(seen)._replace(mean=seen.mean(axis=0))
    return lipdyna.Policy(interface, Actor(network), layers, inputs)


@pytest.mark.parametrize("file", RUNNERS)
@pytest.mark.parametrize("network", FORMS, ids=str)
@pytest.mark.parametrize("columns", [5, 3])
def test_an_export_agrees_with_predict_on_raw_observations(file, network, columns):
    policy, obs = policy_of(network, columns), raw_observations()
    obs[:50] = raw_observations(spread=100)[:50]  # far enough out to be clipped
    export_policy(policy, file)
    expected = policy.predict(obs, deterministic=True)[0]
    assert expected[:, [0, 2]].std(axis=0).min() > 0.005
    np.testing.assert_allclose(RUNNERS[file](file, obs), expected, atol=1e-5, rtol=0)


def test_a_float32_graph_holds_no_doubles_and_keeps_a_large_offset():
    scales = np.array([0.1, 1e-6, 1e6, 1, 0])
    policy, obs = policy_of(FORMS[1], scales=scales), raw_observations(scales=scales).astype(np.float32)
    export_policy(policy, "policy.onnx", "float32")
    expected = policy.predict(obs, deterministic=True)[0]
    np.testing.assert_allclose(run_onnx("policy.onnx", obs), expected, atol=1e-5, rtol=0)
    assert {array.data_type for array in onnx.load("policy.onnx").graph.initializer} == {
        onnx.TensorProto.FLOAT
    }


@pytest.mark.parametrize("file", RUNNERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_saturated_actions_stay_inside_the_box_and_have_its_dtype(file, dtype):
    policy = policy_of(MLP((16,), output_gain=1000), action_dtype=dtype)
    export_policy(policy, file)
    actions, (low, high) = RUNNERS[file](file, raw_observations()), policy.interface.bounds
    assert actions.dtype == dtype
    assert ((low <= actions) & (actions <= high)).all()
    np.testing.assert_allclose([actions.min(axis=0), actions.max(axis=0)], [low, high], atol=1e-6)


@pytest.mark.parametrize("network", FORMS, ids=str)
def test_a_saved_policy_acts_the_same(network):
    policy, obs = policy_of(network), raw_observations()
    save_policy(Path("policy"), policy)
    loaded = load_policy(Path("policy"), policy.interface)
    np.testing.assert_array_equal(*(each.predict(obs, deterministic=True)[0] for each in (policy, loaded)))


@pytest.mark.parametrize("file", RUNNERS)
def test_the_command_exports_a_trained_run_that_takes_the_environments_own_arrays(cli, pendulum_run, file):
    assert cli("export", pendulum_run.path, file).code == 0
    obs = pendulum_run.transitions.obs.astype(np.float32)
    expected = pendulum_run.policy.predict(obs, deterministic=True)[0]
    np.testing.assert_allclose(RUNNERS[file](file, obs), expected, atol=1e-5, rtol=0)


def test_the_onnx_input_is_float64_where_the_data_needs_it_and_names_its_columns():
    box = spaces.Box(-np.inf, np.inf, (1,))
    obs = {"pressure": [101_325.001], "mode": 1}
    with lipdyna.Agent(
        spaces.Dict(pressure=box, mode=spaces.Discrete(2)), spaces.Box(0, 1), out="run"
    ) as agent:
        agent.observe(obs, [0.5], 0, obs, False, False)
    session = onnxruntime.InferenceSession(lipdyna.export("run", "policy.onnx"))
    assert [(end.name, end.type) for end in session.get_inputs()] == [("obs", "tensor(double)")]
    names = json.loads(session.get_modelmeta().custom_metadata_map["obs_names"])
    assert names == ["obs.mode=0", "obs.mode=1", "obs.pressure_0"]
    session = onnxruntime.InferenceSession(lipdyna.export("run", "policy.onnx", obs_dtype="float32"))
    assert session.get_inputs()[0].type == "tensor(float)"


def test_the_documented_function_has_ten_lines_and_needs_only_numpy(pendulum_run):
    code = documented_code()
    assert len(code[code.index("def act(") :].strip().splitlines()) <= 10
    lipdyna.export(pendulum_run, "policy.npz")
    blocked = "import sys; sys.modules.update(jax=None, lipdyna=None, gymnasium=None)\n"
    call = "print(act(dict(np.load('policy.npz')), [1, 0, 0.5]).item())"
    printed = subprocess.check_output([sys.executable, "-c", blocked + code + call])
    expected = pendulum_run.policy.predict([1, 0, 0.5], deterministic=True)[0]
    assert float(printed) == pytest.approx(expected.item(), abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["policy.pt"], ".onnx"),
        (["nowhere/policy.npz"], "cannot write"),
        (["policy.onnx", "--obs-dtype", "float"], "obs_dtype"),
    ],
)
def test_a_bad_export_names_its_cause_and_writes_nothing(cli, pendulum_run, arguments, cause):
    outcome = cli("export", pendulum_run.path, *arguments)
    assert outcome.code == 2 and cause in outcome.err
    assert not list(Path().iterdir())


def test_a_missing_extra_is_named(cli, pendulum_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "lipdyna.storage.onnx_graph", raising=False)
    assert "pip install 'lipdyna[onnx]'" in cli("export", pendulum_run.path, "policy.onnx").err
