"""The run folder: where its files are, what `config.json` says, and who may write to it."""

import json
import platform
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from lipdyna.core.errors import StorageError
from lipdyna.envs.interface import Interface
from lipdyna.storage.files import PARTIAL_SUFFIX, replace_file, writing

FORMAT_VERSION = 1
PACKAGES = ("lipdyna", "jax", "jaxlib", "optax", "numpy", "gymnasium", "mujoco")


@dataclass(frozen=True)
class Manifest:
    """The content of `config.json`."""

    env: str | None  # for people and for comparison; it is never imported
    task: str | None  # the Gymnasium id from which the environment can be made again
    settings: dict[str, Any]
    given: list[str]  # the settings that the user chose
    interface: Interface


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.config = self.path / "config.json"
        self.metrics = self.path / "metrics.jsonl"
        self.transitions = self.path / "transitions.bin"
        self.checkpoint = self.path / "checkpoint.safetensors"
        self.policy = self.path / "policy.safetensors"
        self._lock = self.path / ".lock"

    def read_manifest(self) -> Manifest:
        if not self.config.is_file():
            raise StorageError(f"{self.path} is not a run folder: it has no config.json")
        try:
            stored = json.loads(self.config.read_bytes())
            if stored["format"] > FORMAT_VERSION:
                raise StorageError(f"{self.path} has format {stored['format']}, which needs a newer lipdyna")
            interface = Interface.from_json(stored["interface"])
            settings, given = dict(stored["settings"]), list(stored["given"])
            return Manifest(stored["env"], stored["task"], settings, given, interface)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StorageError(f"{self.config} is not the config.json of a lipdyna run: {error!r}") from error

    def write_manifest(self, manifest: Manifest) -> None:
        versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
        content = {"format": FORMAT_VERSION, "versions": versions} | asdict(manifest)
        replace_file(self.config, json.dumps(content, indent=1).encode() + b"\n")

    def claim(self) -> FileLock:
        """Become the only writer. The lock ends with the process, however that ends."""
        if self.config.exists():
            self.read_manifest()
        elif self.path.exists():
            ours = {self._lock.name, self.config.name + PARTIAL_SUFFIX}
            if not self.path.is_dir() or any(entry.name not in ours for entry in self.path.iterdir()):
                raise StorageError(f"{self.path} already exists and is not a run folder; choose another")
        lock = FileLock(self._lock, blocking=False, thread_local=False)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise StorageError(f"{self.path} is in use by another process or an open Agent") from None
        return lock
