"""Train one run of a sweep in a process of its own: `python -m lipdyna.experiments.worker ORDER [CORE]`.

Nothing numerical is imported before the process is pinned, as thread pools take their size at import.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

import lipdyna
from lipdyna.core.errors import LipdynaError, StorageError
from lipdyna.storage.files import replace_file

FINISHED_FILE = "finished.txt"
STOPPED = 75
# How long a worker whose sweep has gone may take to reach a point at which it can save.
GRACE_SECONDS = 120


class Order(NamedTuple):
    env: str
    eval_env: str | None
    settings: dict[str, Any]
    folder: str
    log: str


class Stopped(BaseException):
    """Not an Exception, so that nothing between the loop and the worker takes it for a failure."""


def finished_steps(folder: str | Path) -> int:
    """The length to which a worker has trained, evaluated and saved this run, or -1."""
    with suppress(OSError, ValueError):
        return int(Path(folder, FINISHED_FILE).read_text())
    return -1


def work(order: Order, stop: threading.Event, on_progress: Callable[[Any], None] = lambda agent: None) -> int:
    """The exit code. After a failure, the last line on stderr gives the cause."""

    def pause(agent: Any) -> None:
        on_progress(agent)
        if stop.is_set():
            raise Stopped

    logging.getLogger("lipdyna").setLevel(logging.INFO)
    logging.getLogger("lipdyna").addHandler(logging.StreamHandler())
    sys.path.append(str(Path.cwd()))
    try:
        with _turn(order, stop):
            lipdyna.train(
                order.env, out=order.folder, eval_env=order.eval_env, on_progress=pause, **order.settings
            )
            replace_file(Path(order.folder, FINISHED_FILE), f"{order.settings['steps']}\n".encode())
    except Stopped:
        print("stopped", file=sys.stderr)
        return STOPPED
    except LipdynaError as error:
        print(error, file=sys.stderr)
        return 2
    except Exception as error:
        traceback.print_exc()
        print(f"{type(error).__name__}: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    return 0


def _turn(order: Order, stop: threading.Event) -> Any:
    """Wait for the worker of a killed sweep, which may still be saving this run."""
    lock, deadline = FileLock(Path(order.log).with_suffix(".lock")), time.monotonic() + GRACE_SECONDS + 10
    while time.monotonic() < deadline:
        if stop.is_set():
            raise Stopped
        with suppress(Timeout):
            return lock.acquire(timeout=1)
    raise StorageError(f"{order.folder} is in use by another sweep")


def _stop_with_the_sweep(stop: threading.Event) -> None:
    """The sweep holds the other end of stdin, which closes however the sweep ends."""
    os.read(sys.stdin.fileno(), 1)
    stop.set()
    time.sleep(GRACE_SECONDS)
    os._exit(STOPPED)


def main(order: str, core: str | None = None) -> None:
    if core is not None:
        os.sched_setaffinity(0, {int(core)})
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    threading.Thread(target=_stop_with_the_sweep, args=(stop,), daemon=True).start()
    sys.exit(work(Order(*json.loads(order)), stop))


if __name__ == "__main__":
    main(*sys.argv[1:])
