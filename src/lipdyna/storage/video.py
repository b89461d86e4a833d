"""Film an environment, with or without a display."""

import ctypes.util
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np

from lipdyna.core.errors import InputError
from lipdyna.core.extras import needing_extra
from lipdyna.envs.making import is_dm_control
from lipdyna.storage.files import replace_file

# Drawing a frame in software takes far longer than a step, so faster simulators are sampled.
TARGET_FPS = 30
ENCODINGS: dict[str, dict[str, Any]] = {
    ".mp4": {"macro_block_size": 2},
    ".gif": {"macro_block_size": 1, "codec": "gif", "pixelformat": "rgb8"},
}
HEADLESS_BACKENDS = {"egl": "EGL", "osmesa": "OSMesa"}


def prepare_rendering() -> None:
    """On Linux with no display, steer MuJoCo and pygame away from windows. The user's choices stay."""
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    for backend, library in HEADLESS_BACKENDS.items():
        if ctypes.util.find_library(library):
            os.environ.setdefault("MUJOCO_GL", backend)


@contextmanager
def filming(env: gym.Env, path: Path) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of each step, from 0. The file appears whole at the end."""
    if path.suffix.lower() not in ENCODINGS:
        raise InputError(f"a video is written as {' or '.join(ENCODINGS)}, not as {path.name}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    with needing_extra("video", "a video"):
        import imageio.v2 as imageio
        import imageio_ffmpeg  # noqa: F401
    steps_per_second = _steps_per_second(env)
    stride = max(1, round(steps_per_second / TARGET_FPS))
    with TemporaryDirectory() as scratch:
        draft = Path(scratch, f"video{path.suffix.lower()}")
        options = {"format": "FFMPEG", "fps": steps_per_second / stride} | ENCODINGS[draft.suffix]
        with imageio.get_writer(draft, **options) as writer:
            yield lambda step: None if step % stride else writer.append_data(_frame(env))
        replace_file(path, draft.read_bytes())


def _steps_per_second(env: gym.Env) -> float:
    # shimmy's render_fps holds the time step in milliseconds.
    return (
        1 / env.get_wrapper_attr("dt") if is_dm_control(env) else env.metadata.get("render_fps") or TARGET_FPS
    )


def _frame(env: gym.Env) -> np.ndarray:
    try:
        frame = env.render()
    except NotImplementedError:
        frame = None
    except Exception as error:
        raise InputError(
            f"the environment cannot render here: {error}. Without a display, MuJoCo needs EGL or OSMesa "
            "(libegl1 or libosmesa6 on Debian)"
        ) from error
    if not isinstance(frame, np.ndarray) or frame.ndim != 3:
        raise InputError("a video needs an environment that renders images: render_mode='rgb_array'")
    return frame
