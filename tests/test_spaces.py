"""Observations and actions as users declare and return them."""

# ruff: noqa: F811  (the train fixture is imported)

from collections import OrderedDict
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from rigs import BRIEF, Rig, stored, train  # noqa: F401

import lipdyna
from lipdyna.envs.interface import Interface
from lipdyna.envs.layout import Layout


def box(*shape):
    return spaces.Box(-1, 1, shape)


def rig_with(**attributes):
    rig = Rig()
    vars(rig).update(attributes)
    return rig


LEAVES = st.sampled_from(
    [
        box(),
        box(1),
        box(2, 3),
        spaces.Box(0, 9, (2,), np.int32),
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 3]),
        spaces.MultiBinary(2),
    ]
)
NESTED = st.recursive(
    LEAVES,
    lambda parts: (
        st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)
        | st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
    ),
    max_leaves=5,
)


@given(NESTED)
def test_values_and_batches_flatten_as_in_gymnasium(space):
    space.seed(0)
    layout, values = Layout.of(space, "obs"), [space.sample() for _ in range(3)]
    expected = np.array([spaces.flatten(space, value) for value in values])
    batch = gym.vector.utils.concatenate(space, values, gym.vector.utils.create_empty_array(space, 3))
    np.testing.assert_array_equal(layout.flatten(values[0], allow_batch=True), expected[0], strict=False)
    np.testing.assert_array_equal(layout.flatten(batch, allow_batch=True), expected)
    assert len(set(layout.names)) == layout.size == spaces.flatdim(space)


def test_a_nested_observation_is_stored_by_key_whatever_the_order(train):
    def make(order):
        parts = {"z": box(), "flag": spaces.Discrete(2), "arm": spaces.Tuple([box(2, 2), box(1)])}
        values = {"z": 0.5, "flag": True, "arm": ([[1, 2], [3, 4]], [5])}
        return rig_with(
            observation_space=spaces.Dict(OrderedDict((key, parts[key]) for key in order)),
            observe=lambda _: {key: values[key] for key in order} | {"undeclared": "text"},
        )

    assert not train(lambda: make(["z", "flag", "arm"]), steps=5)
    assert not train(lambda: make(["flag", "arm", "z"]), steps=10)
    np.testing.assert_array_equal(stored().obs, [[1, 2, 3, 4, 5, 0, 1, 0.5]] * 10)
    assert lipdyna.load("run").manifest.interface.obs.names[4:] == [
        "obs.arm.1_0",
        "obs.flag=0",
        "obs.flag=1",
        "obs.z",
    ]


def test_lists_float64_and_wrapped_scalars_are_accepted_exactly(train):
    class Loose(Rig):
        def step(self, action):
            _, reward, terminated, truncated, info = super().step(action)
            return [101_325.000001, 2, 3], np.array([reward]), np.array([terminated]), int(truncated), info

    assert not train(Loose, steps=5)
    assert stored().next_obs.tolist() == [[101_325.000001, 2, 3]] * 5
    assert stored().reward.tolist() == [1, 2, 3, 4, 5]
    assert stored().truncated.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize(
    "space",
    [
        box(),
        spaces.Box(0, 5, (2, 2), np.float64),
        spaces.Box(np.float32([0.1, 3, -7]), np.float32([0.7, 3, -6])),
        spaces.Dict(valve=box(), motors=spaces.Tuple([box(2), spaces.Box(0, 1, (1,), np.float16)])),
    ],
    ids=str,
)
def test_actions_arrive_in_the_declared_structure_and_dtype(train, space):
    rig = rig_with(action_space=space)
    assert not train(lambda: rig)
    assert all(space.contains(action) for action in rig.actions)
    if isinstance(space, spaces.Box):
        assert {(action.shape, action.dtype) for action in rig.actions} == {(space.shape, space.dtype)}
        np.testing.assert_array_equal(stored().action, np.reshape(rig.actions, (12, -1)))


@given(st.lists(st.floats(-1e9, 1e9, width=32), min_size=2, max_size=2, unique=True).map(sorted))
def test_the_extreme_actions_are_inside_any_box(bounds):
    space = spaces.Box(np.float32([bounds[0], 3]), np.float32([bounds[1], 3]))
    interface = Interface.of(box(1), space)
    for unit_action, bound in zip(np.float32([[-1], [1]]), bounds, strict=True):
        action = interface.shape_action(interface.scale_action(unit_action))
        assert space.contains(action)
        assert action == pytest.approx([bound, 3], abs=1e-6 * (bounds[1] - bounds[0]))


def test_a_learned_policy_keeps_a_fixed_action_fixed(train):
    rig = rig_with(action_space=spaces.Box(np.float32([0.1, 0.3]), np.float32([0.7, 0.3])))
    assert not train(lambda: rig, steps=60)
    assert all(rig.action_space.contains(action) for action in rig.actions)
    assert np.ptp(stored().action[45:], axis=0)[0] > 0.05


@pytest.mark.parametrize(
    ("attribute", "space", "told"),
    [
        ("action_space", spaces.Box(-np.inf, np.inf, (1,)), "finite bounds"),
        ("action_space", spaces.Box(0, np.finfo(np.float32).max, (1,)), "finite bounds"),
        ("action_space", spaces.Discrete(2), "supports continuous actions"),
        ("action_space", spaces.Box(0, 3, (1,), np.int64), "supports continuous actions"),
        ("action_space", spaces.Dict(a=box(1), b=spaces.MultiBinary(1)), "supports continuous actions"),
        ("action_space", spaces.Box(1, 1, (2,)), "nothing to control"),
        ("action_space", box(513), "supports 1 to 512"),
        ("action_space", None, "needs an action_space"),
        ("observation_space", spaces.Box(0, 255, (64, 64, 3), np.uint8), "is an image"),
        ("observation_space", spaces.Dict(a=box(1), camera=box(3, 32, 32)), "obs.camera is an image"),
        ("observation_space", spaces.Text(5), "supports Box, Discrete"),
        ("observation_space", spaces.Discrete(10**9), "supports 1 to 4,096"),
    ],
    ids=str,
)
def test_an_unsupported_space_is_refused_before_anything_happens(train, attribute, space, told):
    rig = rig_with(**{attribute: space})
    assert told in train(lambda: rig)
    assert (rig.resets, rig.actions) == (0, [])
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("obs", "told"),
    [
        ({"a": [0, 0]}, "obs.b is missing"),
        ({"a": [0, 0, 0], "b": 0}, "obs.a has shape (3,), but its space has (2,)"),
        ({"a": [0, 0], "b": 2}, "obs.b holds a value outside"),
    ],
)
def test_an_observation_that_does_not_fit_its_space_is_named(train, obs, told):
    rig = rig_with(observation_space=spaces.Dict(a=box(2), b=spaces.Discrete(2)), observe=lambda _: obs)
    assert told in train(lambda: rig)
    assert not rig.actions


def test_a_reused_observation_and_an_edited_action_are_copied(train):
    class Reusing(Rig):
        buffer = np.zeros(3)

        def observe(self, action):
            self.buffer[:] = super().observe(action)
            return self.buffer

        def step(self, action):
            result = super().step(action)
            action *= 0
            return result

    assert not train(Reusing, steps=5)
    rows = stored()
    assert (rows.obs[:, 0].tolist(), rows.next_obs[:, 0].tolist()) == ([0, 1, 2, 3, 4], [1, 2, 3, 4, 5])
    assert rows.action.all()
    np.testing.assert_array_equal(rows.action[:, 0], rows.next_obs[:, 1])


def test_a_scalar_wrapped_in_an_array_is_not_taken_for_a_batch():
    space = spaces.Dict(a=box(), b=box(2))
    rig = rig_with(observation_space=space, observe=lambda _: {"a": [0.5], "b": [0, 1]})
    run = lipdyna.train(rig, out="run", **BRIEF)
    assert run.policy.predict(rig.observe(0))[0].shape == (1,)
    assert lipdyna.evaluate(run, rig, episodes=1).returns == [15]
