"""A stored run, finished or not."""

from functools import cached_property
from pathlib import Path
from typing import Any

from lipdyna.core.errors import StorageError
from lipdyna.core.transitions import Transitions
from lipdyna.learners.policy import Policy
from lipdyna.storage.folder import RunFolder
from lipdyna.storage.metrics import read_metrics
from lipdyna.storage.policy_file import load_policy
from lipdyna.storage.transition_log import TransitionLog, transitions_of
from lipdyna.training.config import Config
from lipdyna.training.resuming import stored_config


class Run:
    """Each part is read when it is first used."""

    def __init__(self, path: str | Path) -> None:
        self.folder = RunFolder(path)
        self.manifest = self.folder.read_manifest()
        self.path = self.folder.path

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def config(self) -> Config:
        return stored_config(self.manifest, self.path)

    @cached_property
    def policy(self) -> Policy:
        if not self.folder.policy.exists():
            raise StorageError(f"{self.path} has no policy yet; run its command again to resume it")
        return load_policy(self.folder.policy, self.manifest.interface)

    @cached_property
    def metrics(self) -> list[dict[str, Any]]:
        return read_metrics(self.folder.metrics)

    @cached_property
    def transitions(self) -> Transitions:
        return transitions_of(TransitionLog(self.folder.transitions, self.manifest.interface).records())


def load(path: str | Path) -> Run:
    """Open a run folder. Nothing that the folder names is imported."""
    return Run(path)
