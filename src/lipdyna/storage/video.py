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
    ".gif": {"macro_block_size": 1, "codec": "gif", "pix_fmt_out": "rgb8"},
}
HEADLESS_BACKENDS = {"egl": "EGL", "osmesa": "OSMesa"}


def prepare_rendering() -> None:
    """On Linux with no display, steer MuJoCo and pygame away from windows. The user's choices stay."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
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
        from imageio_ffmpeg import write_frames
    # Shielding ffmpeg from Ctrl-C takes a full fork, which is unsafe once JAX has threads.
    os.environ.setdefault("IMAGEIO_FFMPEG_NO_PREVENT_SIGINT", "1")
    steps_per_second = _steps_per_second(env)
    stride = max(1, round(steps_per_second / TARGET_FPS))
    writer: Any = None

    def film(step: int) -> None:
        nonlocal writer
        if step % stride:
            return
        frame = _frame(env)
        if writer is None:
            size, fps = frame.shape[1::-1], steps_per_second / stride
            writer = write_frames(draft, size, fps=fps, ffmpeg_log_level="error", **ENCODINGS[draft.suffix])
            writer.send(None)
        writer.send(frame)

    with TemporaryDirectory() as scratch:
        draft = Path(scratch, f"video{path.suffix.lower()}")
        try:
            yield film
        finally:
            if writer is not None:
                writer.close()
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
    if not isinstance(frame, np.ndarray) or frame.shape[2:] != (3,):
        raise InputError("a video needs an environment that renders RGB images: render_mode='rgb_array'")
    return np.ascontiguousarray(frame, np.uint8)
