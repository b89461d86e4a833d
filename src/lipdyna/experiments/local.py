"""Run a sweep on this machine, with one fresh process at a time on each core."""

import json
import os
import platform
import subprocess
import sys
import time
from collections import Counter, deque
from collections.abc import Generator
from contextlib import ExitStack, suppress
from itertools import cycle, islice
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from lipdyna.core.cores import usable_cores
from lipdyna.experiments.plan import PlannedRun, Status
from lipdyna.storage.files import writing

POLL_SECONDS = 0.1
CPU_TIMES = Path("/proc/stat")


def run_locally(runs: list[PlannedRun], workers: int) -> Generator[Status]:
    """Yields often. When the iterator is closed, each worker saves its run and ends."""
    waiting = deque(runs)
    active: dict[subprocess.Popen, tuple[PlannedRun, int]] = {}
    with ExitStack() as claims:
        free = _claim_cores(min(workers, len(runs)), claims)
        try:
            while waiting or active:
                while waiting and free:
                    run, core = waiting.popleft(), free.pop(0)
                    active[_start(run, core)] = run, core
                time.sleep(POLL_SECONDS)
                ended = []
                for process in [process for process in active if process.poll() is not None]:
                    run, core = active.pop(process)
                    process.communicate()
                    free.append(core)
                    ended.append((run, None if run.finished else run.failure(process.returncode)))
                yield Status([run for run, _ in active.values()], ended)
        finally:
            _stop(list(active))


def _claim_cores(count: int, claims: ExitStack) -> list[int]:
    """Cores that no other sweep of this user has taken, as far as there are any."""
    cores = _idlest_first(usable_cores())
    ours: list[int] = []
    for core in cores:
        if len(ours) < count:
            with suppress(OSError):  # taken, or there is nowhere to say so
                path = user_cache_path("lipdyna-cores") / f"{platform.node()}-{core}.lock"
                claims.enter_context(FileLock(path, blocking=False))
                ours.append(core)
    return list(islice(cycle(ours + [core for core in cores if core not in ours]), count))


def _idlest_first(cores: list[int]) -> list[int]:
    """A pinned worker cannot move away from another program that has its core."""
    if sys.platform != "linux":
        return cores

    def idle_ticks() -> Counter[str]:
        lines = map(str.split, CPU_TIMES.read_text().splitlines())
        return Counter({line[0]: int(line[4]) for line in lines if line[0].startswith("cpu")})

    before = idle_ticks()
    time.sleep(POLL_SECONDS)
    idle = idle_ticks() - before
    return sorted(cores, key=lambda core: -idle[f"cpu{core}"])


def _start(run: PlannedRun, core: int) -> subprocess.Popen:
    pin = [str(core)] if sys.platform == "linux" else []
    command = [sys.executable, "-P", "-u", "-m", "lipdyna.experiments.worker", json.dumps(run.order), *pin]
    # JAX would otherwise give most of a GPU's memory to the first worker.
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | dict(os.environ)
    log = Path(run.order.log)
    with writing(log):
        log.parent.mkdir(parents=True, exist_ok=True)
        output = log.open("ab")
    with output:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment)


def _stop(processes: list[subprocess.Popen]) -> None:
    try:
        for process in processes:
            assert process.stdin
            process.stdin.close()
        for process in processes:
            process.wait()
    finally:  # a second Ctrl-C does not wait
        for process in processes:
            process.kill()
