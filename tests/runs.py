"""Compare run folders."""

from pathlib import Path

from lipdyna.storage.tensors import load_tensors


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".lock"}


def assert_same_run(run, other):
    """Bit for bit, in everything but the times."""

    def untimed(metrics):
        return [{name: value for name, value in row.items() if not name.endswith("_s")} for row in metrics]

    assert untimed(run.metrics) == untimed(other.metrics)
    assert run.folder.transitions.read_bytes() == other.folder.transitions.read_bytes()
    assert run.folder.policy.read_bytes() == other.folder.policy.read_bytes()
    # The clock in the header may have been wound on since the last update.
    ours, theirs = (load_tensors(each.folder.checkpoint)[0] for each in (run, other))
    assert [name for name in ours if ours[name].tobytes() != theirs[name].tobytes()] == []
