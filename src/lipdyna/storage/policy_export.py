"""A policy's deterministic actions in formats that run without lipdyna: NumPy arrays and ONNX."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.extras import needing_extra
from lipdyna.core.mlp import NORM_EPSILON
from lipdyna.learners.policy import Policy
from lipdyna.storage.files import replace_file

POLICY_SUFFIXES = (".onnx", ".npz")


def export_policy(policy: Policy, path: str | Path, obs_dtype: str = "float64") -> None:
    """Write the format that the suffix names. `obs_dtype` is the type of the ONNX input."""
    path, arrays = Path(path), portable_arrays(policy)
    if path.suffix.lower() == ".npz":
        archive = io.BytesIO()
        np.savez(archive, **arrays)
        replace_file(path, archive.getvalue())
    elif path.suffix.lower() == ".onnx":
        with needing_extra("onnx", "ONNX export"):
            from lipdyna.storage.onnx_graph import onnx_model
        replace_file(path, onnx_model(arrays, obs_dtype).SerializeToString())
    else:
        raise InputError(f"a policy is exported as {' or '.join(POLICY_SUFFIXES)}, not as {path.name}")


def portable_arrays(policy: Policy) -> dict[str, Any]:
    """All that the function in docs/deploying.md reads, with one entry per flat column at both ends."""
    interface, network, inputs = policy.interface, policy.actor.network, policy.inputs
    low, high = interface.bounds
    ignored = (0, interface.obs.size - len(inputs.mean))
    weights, biases = map(list, zip(*policy.layers, strict=True))
    weights[0] = np.pad(weights[0], (ignored, (0, 0)))
    # The last layer loses its deviations, and gains zeros for the actions that have low == high.
    means = np.eye(2 * interface.free_actions, interface.free_actions) @ (interface.spread > 0)
    weights[-1], biases[-1] = weights[-1] @ means, biases[-1] @ means
    names = [*range(len(network.hidden)), "out"]
    arrays = {
        "obs_names": interface.obs.names,
        "action_names": interface.action.names,
        "mean": np.pad(inputs.mean, ignored),
        "gain": np.pad(inputs.gain, ignored),
        "limit": inputs.limit,
        "depth": len(network.hidden),
        "activation": network.activation,
        "rms_norm": network.rms_norm,
        "epsilon": NORM_EPSILON,
        "low": low.astype(np.result_type(np.float32, *interface.action_dtypes)),
        "high": high.astype(np.result_type(np.float32, *interface.action_dtypes)),
    }
    for name, weight, bias in zip(names, weights, biases, strict=True):
        arrays |= {f"weight_{name}": weight.astype(np.float32), f"bias_{name}": bias.astype(np.float32)}
    return {name: np.asarray(value) for name, value in arrays.items()}
