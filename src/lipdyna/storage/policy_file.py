"""The policy in a small file of its own, which loads without JAX."""

from dataclasses import asdict
from pathlib import Path

from lipdyna.core.mlp import MLP, Layer
from lipdyna.core.scaling import Standardiser
from lipdyna.envs.interface import Interface
from lipdyna.learners.actor import Actor
from lipdyna.learners.policy import Policy
from lipdyna.storage.tensors import load_tensors, save_tensors


def save_policy(path: Path, policy: Policy) -> None:
    arrays = {f"inputs/{name}": array for name, array in policy.inputs._asdict().items()}
    for index, layer in enumerate(policy.layers):
        arrays |= {f"layers/{index}/{name}": array for name, array in layer._asdict().items()}
    save_tensors(path, arrays, asdict(policy.actor))


def load_policy(path: Path, interface: Interface) -> Policy:
    arrays, actor = load_tensors(path)
    actor["network"] = network = MLP(**actor["network"] | {"hidden": tuple(actor["network"]["hidden"])})
    layers = tuple(
        Layer(*(arrays[f"layers/{index}/{name}"] for name in Layer._fields))
        for index in range(len(network.hidden) + 1)
    )
    inputs = Standardiser(*(arrays[f"inputs/{name}"] for name in Standardiser._fields))
    return Policy(interface, Actor(**actor), layers, inputs)
