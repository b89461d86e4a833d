"""Which folder a run goes to, and whether a folder holds the same run."""

import hashlib
import re
import time
import uuid
from dataclasses import fields
from pathlib import Path

from lipdyna.core.errors import StorageError
from lipdyna.storage.folder import Manifest
from lipdyna.training.config import Config

# These do not change what is learned, so they may differ when a run is resumed.
FREE_SETTINGS = ("steps", "checkpoint_seconds")


def default_folder(env: str | None, given: Config, repeatable: bool) -> Path:
    """With `repeatable`, the same call gets the same folder and so resumes. Otherwise the folder is new."""
    if repeatable:
        settings = sorted(item for item in given.to_json().items() if item[0] not in FREE_SETTINGS)
        suffix = hashlib.sha256(repr((env, settings)).encode()).hexdigest()[:8]
    else:
        suffix = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    name = re.sub(r"[^\w-]+", "-", env or "agent")
    return Path("runs", f"{name}-{suffix}")


def continued(stored: Manifest, wanted: Manifest, config: Config, path: Path) -> Config:
    """The settings with which a stored run goes on.

    Settings that neither call chose keep their stored values, even if a release has changed their defaults.
    """
    chosen = {*stored.given, *wanted.given}
    differences = [
        f"{name} is {stored.settings[name]!r} there and {value!r} here"
        for name, value in wanted.settings.items()
        if name in chosen and name not in FREE_SETTINGS and stored.settings[name] != value
    ]
    if stored.env and wanted.env and stored.env != wanted.env:
        differences = [f"the environment is {stored.env!r} there and {wanted.env!r} here"]
    elif stored.interface != wanted.interface:
        differences = ["its observation or action space differs"]
    if differences:
        raise StorageError(f"{path} holds another run ({'; '.join(differences)}); choose another folder")
    kept = (field.name for field in fields(Config) if field.name not in wanted.given)
    return config.updated({name: stored.settings[name] for name in kept})
