"""Local Minari data sets, read and written by Minari's own storage class."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium import spaces

from lipdyna.core.errors import InputError, StorageError
from lipdyna.core.extras import needing_extra
from lipdyna.core.transitions import Transitions
from lipdyna.envs.interface import Interface
from lipdyna.envs.layout import Field, Layout
from lipdyna.storage.files import writing
from lipdyna.storage.logs.entries import to_entries
from lipdyna.storage.logs.limits import require_within_limit

VERSIONED_NAME = re.compile(r"-v\d+$")


def find_minari(path: Path) -> Path | None:
    """The data folder of the set at a path, or of the local set with that id. Nothing is downloaded."""
    if not path.exists() and not path.is_absolute() and VERSIONED_NAME.search(path.name):
        path = _minari().storage.get_dataset_path(path.as_posix())
    folders = [path.parent] if path.suffix == ".hdf5" else [path / "data", path]
    return next((folder for folder in folders if (folder / "metadata.json").is_file()), None)


def read_minari(folder: Path, interface: Interface) -> Iterator[tuple[int, Transitions]]:
    """Each episode with its id."""
    storage_class = _minari().dataset.minari_storage.MinariStorage
    try:
        # Without its spaces, Minari would import and build the environment that the data set names.
        if not {"observation_space", "action_space"} <= storage_class.read_raw_metadata(folder).keys():
            raise InputError("the data set does not record its spaces; save it again with a current Minari")
        storage = storage_class.read(folder)
        require_within_limit(storage.total_steps, interface)
        for layout, space in (
            (interface.obs, storage.observation_space),
            (interface.action, storage.action_space),
        ):
            if Layout.of(space, layout.role) != layout:
                raise InputError(f"its {layout.role} space, {space}, is not the environment's")
        for episode in storage.get_episodes(range(storage.total_episodes)):
            yield episode["id"], _transitions(episode, interface)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, ImportError, AssertionError) as error:
        raise InputError(f"Minari cannot read it: {error!r}") from error


def write_minari(rows: Transitions, interface: Interface, path: Path) -> None:
    minari = _minari()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise StorageError(f"{path} already exists; remove it or choose another name")
    bounds = np.split(interface.bounds, np.cumsum([f.entries for f in interface.action.fields])[:-1], axis=1)
    boxes = [
        spaces.Box(low.reshape(field.shape), high.reshape(field.shape), field.shape, np.float64)
        for field, (low, high) in zip(interface.action.fields, bounds, strict=True)
    ]
    obs_space = _composite(interface.obs.nest([_unbounded(field) for field in interface.obs.fields]))
    action_space = _composite(interface.action.nest(boxes))  # type: ignore[arg-type]
    name = re.sub(r"[^\w-]+", "-", path.name.removesuffix(".minari"))
    metadata = {
        "dataset_id": name if VERSIONED_NAME.search(name) else f"{name}-v0",
        "minari_version": minari.__version__,
    }
    episodes = (
        minari.data_collector.EpisodeBuffer(
            observations=_nested(interface.obs, np.concatenate([episode.obs, episode.next_obs[-1:]])),
            actions=_nested(interface.action, episode.action),
            rewards=episode.reward,
            terminations=episode.terminated,
            truncations=episode.truncated,
            infos={},
        )
        for episode in rows.episodes()
    )
    with writing(path), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        # Minari fails on a relative path.
        draft = Path(scratch, "draft").absolute()
        draft.mkdir()
        storage = minari.dataset.minari_storage.MinariStorage.new(draft / "data", obs_space, action_space)
        storage.update_metadata(metadata)
        storage.update_episodes(episodes)
        draft.replace(path)


def _transitions(episode: dict[str, Any], interface: Interface) -> Transitions:
    try:
        obs = np.atleast_2d(interface.obs.flatten(episode["observations"], allow_batch=True))
        action = np.atleast_2d(interface.action.flatten(episode["actions"], allow_batch=True))
        columns = {name: np.ravel(episode[name]) for name in ("rewards", "terminations", "truncations")}
        for name, values in ({"observations": obs} | columns).items():
            needed = len(action) + (name == "observations")
            if len(values) != needed:
                raise InputError(f"its {len(action)} actions need {needed} {name}, but it has {len(values)}")
    except InputError as error:
        raise InputError(f"episode {episode['id']}: {error}") from None
    reward, terminated, truncated = columns.values()
    return Transitions(
        obs[:-1], action, reward.astype(np.float64), obs[1:], terminated.astype(bool), truncated.astype(bool)
    )


def _nested(layout: Layout, flat: np.ndarray) -> Any:
    arrays = zip(layout.fields, to_entries(layout, flat), strict=True)
    return layout.nest([array.reshape(len(flat), *field.shape) for field, array in arrays])


def _unbounded(field: Field) -> Any:
    if not field.categories:
        return spaces.Box(-np.inf, np.inf, field.shape, np.float64)
    first, count = (np.reshape(values, field.shape) for values in zip(*field.categories, strict=True))
    return (
        spaces.MultiDiscrete(count, start=first)
        if field.shape
        else spaces.Discrete(int(count), start=int(first))
    )


def _composite(tree: Any) -> spaces.Space:
    if isinstance(tree, dict):
        return spaces.Dict({key: _composite(part) for key, part in tree.items()})
    return spaces.Tuple(map(_composite, tree)) if isinstance(tree, tuple) else tree


def _minari() -> ModuleType:
    with needing_extra("minari", "a Minari data set"):
        import minari
    return minari
