"""A tree of arrays on disk. The reader supplies the structure, so the file needs no code."""

from pathlib import Path
from typing import Any

import jax

from lipdyna.core.errors import StorageError
from lipdyna.core.types import Tree
from lipdyna.storage.tensors import load_tensors, save_tensors

REMEDY = "delete it, and the run learns again from its stored transitions"


def save_checkpoint(path: Path, state: Tree, header: dict[str, Any]) -> None:
    save_tensors(path, {_name(key): leaf for key, leaf in jax.tree.leaves_with_path(state)}, header)


def load_checkpoint(path: Path, template: Tree) -> tuple[Tree, dict[str, Any]]:
    try:
        arrays, header = load_tensors(path)
    except StorageError as error:
        raise StorageError(f"{error}; {REMEDY}") from error

    def stored(key: tuple, like: Any) -> Any:
        array = arrays.get(_name(key))
        if array is None or array.shape != jax.numpy.shape(like):
            raise StorageError(f"{path} does not fit the run's settings, at {_name(key)}; {REMEDY}")
        return array

    return jax.tree.map_with_path(stored, template), header


def _name(key: tuple) -> str:
    return jax.tree_util.keystr(key, simple=True, separator="/")
