"""These need an NVIDIA GPU and the `cuda` extra: `pytest tests/test_gpu.py`."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from support import TINY, as_flags

import lipdyna

pytestmark = pytest.mark.skipif(not find_spec("jax_cuda13_plugin"), reason="needs the cuda extra")


def train(platform, out, **settings):
    command = [sys.executable, "-m", "lipdyna", "train", "Pendulum-v1", "--out", out]
    environment = os.environ | {"JAX_PLATFORMS": platform, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    subprocess.run([*command, *as_flags(TINY | settings)], env=environment, check=True)
    return lipdyna.load(out)


@pytest.mark.parametrize("method", ["value-gradient", "mbpo", "robust", "spectral"])
@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_moves_between_devices_and_matches_one_on_the_cpu(method, first, second):
    whole = train("cpu", "whole", method=method, steps=100)
    train(first, "moved", method=method, steps=70)
    moved = train(second, "moved", method=method, steps=100)
    np.testing.assert_allclose(moved.transitions.action, whole.transitions.action, atol=1e-4)
    for ours, theirs in zip(moved.policy.layers, whole.policy.layers, strict=True):
        np.testing.assert_allclose(ours.weight, theirs.weight, atol=1e-4)
