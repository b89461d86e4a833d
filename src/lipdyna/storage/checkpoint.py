"""A tree of arrays on disk. The reader supplies the structure, so the file needs no code."""

from pathlib import Path
from typing import Any

import jax

from lipdyna.core.errors import StorageError
from lipdyna.core.types import Tree
from lipdyna.storage.tensors import load_tensors, save_tensors


def save_checkpoint(path: Path, state: Tree, header: dict[str, Any]) -> None:
    save_tensors(path, {_name(key): leaf for key, leaf in jax.tree.leaves_with_path(state)}, header)


def load_checkpoint(path: Path, template: Tree) -> tuple[Tree, dict[str, Any]]:
    arrays, header = load_tensors(path)

    def stored(key: tuple, like: Any) -> Any:
        array = arrays.get(_name(key))
        if array is None or array.shape != jax.numpy.shape(like):
            raise StorageError(f"{path} does not fit the run's settings, at {_name(key)}")
        return array

    return jax.tree.map_with_path(stored, template), header


def _name(key: tuple) -> str:
    return jax.tree_util.keystr(key, simple=True, separator="/")
