"""Which folder a run goes to, and whether a folder holds the same run."""

import hashlib
import logging
import re
import time
import uuid
from dataclasses import fields
from pathlib import Path

from lipdyna.core.errors import InputError, StorageError
from lipdyna.envs.tasks import TASKS
from lipdyna.storage.folder import Manifest
from lipdyna.training.config import Config
from lipdyna.training.presets import BASE
from lipdyna.training.resolve import resolve

log = logging.getLogger("lipdyna")

SETTINGS = {field.name for field in fields(Config)}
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


def stored_config(stored: Manifest, path: Path) -> Config:
    """A run's settings as this release knows them. One that is newer than the run is switched off."""
    known = BASE | {name: value for name, value in stored.settings.items() if name in SETTINGS}
    try:
        return resolve(Config(**known), stored.interface, TASKS.get(stored.task or ""), time_limit=None)
    except InputError as error:
        raise StorageError(f"{path} has settings that this lipdyna cannot use: {error}") from error


def continued(stored: Manifest, wanted: Manifest, config: Config, path: Path) -> Config:
    """The settings with which a stored run goes on.

    Settings that neither call chose keep their stored values, even if a release has changed their defaults.
    """
    if unknown := sorted(stored.settings.keys() - SETTINGS):
        raise StorageError(f"resuming {path} needs a lipdyna that knows {', '.join(unknown)}")
    there = stored_config(stored, path).given()
    # A plug-in must come from the caller, so that nothing that the folder names is imported.
    plug_ins = (name for name, value in there.items() if ":" in str(value))
    chosen = {*stored.given, *wanted.given, *plug_ins}
    differences = [
        f"{name} is {there[name]!r} there and {value!r} here"
        for name, value in wanted.settings.items()
        if name in chosen and name not in FREE_SETTINGS and there[name] != value
    ]
    if stored.env and wanted.env and stored.env != wanted.env:
        differences = [f"the environment is {stored.env!r} there and {wanted.env!r} here"]
    elif stored.interface != wanted.interface:
        differences = ["its observation or action space differs"]
    if differences:
        raise StorageError(f"{path} holds another run ({'; '.join(differences)}); choose another folder")
    if newer := [f"{name} = {value!r}" for name, value in there.items() if name not in stored.settings]:
        log.warning("The run is older than some settings, and goes on with %s.", ", ".join(newer))
    return config.updated({name: value for name, value in there.items() if name not in wanted.given})
