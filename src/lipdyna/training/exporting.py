"""`export`: a run's policy or transitions as a portable file."""

from pathlib import Path

import numpy as np

from lipdyna.core.errors import InputError, unknown_name
from lipdyna.storage.policy_export import POLICY_SUFFIXES, export_policy
from lipdyna.storage.transition_log import TransitionLog
from lipdyna.training.run import Run, load

OBS_DTYPES = ("float32", "float64")


def export(run: Run | str | Path, path: str | Path, *, obs_dtype: str | None = None) -> Path:
    """Write the policy (.onnx, .npz) or else the transitions, as the suffix says.

    The ONNX input has the precision of the run's own observations, unless `obs_dtype` is given.
    """
    run, path = run if isinstance(run, Run) else load(run), Path(path).expanduser()
    if obs_dtype not in (None, *OBS_DTYPES):
        raise unknown_name("obs_dtype", str(obs_dtype), OBS_DTYPES)
    if path.suffix.lower() in POLICY_SUFFIXES:
        export_policy(run.policy, path, obs_dtype or observed_dtype(run))
        return path
    from lipdyna.storage import transition_export  # it imports polars, which a policy does not need

    if transition_export.kind_of(path) is None:
        raise InputError(
            f"{path} must end in .onnx or .npz for the policy, or for the transitions in .csv, .tsv, "
            ".parquet or -v0 (a Minari data set)"
        )
    transition_export.export_transitions(run.transitions, run.manifest.interface, path)
    return path


def observed_dtype(run: Run) -> str:
    """Taken from the data, because a Box says float32 by default whatever the environment returns."""
    chunks = TransitionLog(run.folder.transitions, run.manifest.interface).chunks()
    fits = all(np.array_equal(rows["obs"], rows["obs"].astype(np.float32)) for rows in chunks)
    return "float32" if fits else "float64"
