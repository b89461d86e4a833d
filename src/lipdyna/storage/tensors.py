"""Named arrays with a JSON header, in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from lipdyna.core.errors import StorageError
from lipdyna.storage.files import replace_file


def save_tensors(path: Path, arrays: dict[str, np.ndarray], header: dict[str, Any]) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    replace_file(path, safetensors.numpy.save(contiguous, {"lipdyna": json.dumps(header)}))


def load_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, json.loads(file.metadata()["lipdyna"])
    except (OSError, safetensors.SafetensorError, KeyError, TypeError) as error:
        raise StorageError(f"cannot read {path}: {error}") from error
