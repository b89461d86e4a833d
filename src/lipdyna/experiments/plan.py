"""The runs of a sweep, checked before any work starts, and how far each has come."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lipdyna.core.errors import InputError, StorageError
from lipdyna.envs.interface import Interface
from lipdyna.envs.making import opened, time_limit
from lipdyna.envs.tasks import TASKS
from lipdyna.experiments.cost import core_seconds
from lipdyna.experiments.grid import Job
from lipdyna.experiments.worker import STOPPED, Order, finished_steps
from lipdyna.storage.folder import RunFolder
from lipdyna.storage.metrics import read_metrics
from lipdyna.training.config import Config
from lipdyna.training.presets import BASE, METHODS
from lipdyna.training.resolve import resolve

USUAL_WARMUP_STEPS = 1000


@dataclass(frozen=True)
class PlannedRun:
    name: str
    order: Order
    steps: int
    warmup_steps: int
    core_seconds: float

    @property
    def finished(self) -> bool:
        return finished_steps(self.order.folder) >= self.steps

    def step(self) -> int:
        """The last step that the run has reported."""
        with suppress(StorageError):  # a damaged run is reported by its worker
            rows = read_metrics(RunFolder(self.order.folder).metrics)
            return min(max((row["step"] for row in rows), default=0), self.steps)
        return 0

    def failure(self, exit_code: int | None = None) -> str:
        """Why the run's last worker did not finish it."""
        if exit_code is not None and exit_code < 0:
            return f"killed by signal {-exit_code}"
        log = Path(self.order.log)
        lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
        return lines[-1] if lines and exit_code != STOPPED else "stopped"


@dataclass(frozen=True)
class Status:
    """Which runs are training, and which have ended since the last status."""

    running: list[PlannedRun]
    ended: list[tuple[PlannedRun, str | None]]  # with the cause of a failure


def plan(jobs: list[Job], out: Path) -> list[PlannedRun]:
    out = out.expanduser().absolute()
    if out.is_file() or RunFolder(out).config.exists():
        raise StorageError(f"{out} is a file or a single run's folder; give the sweep a folder of its own")
    runs = []
    for job in jobs:
        name, config = job.name, _expected_config(job)
        log = out / "logs" / f"{name}.log"
        settings = job.config.given() | {"steps": config.steps}
        order = Order(job.env, job.eval_env, settings, str(out / name), str(log))
        runs.append(PlannedRun(name, order, config.steps, config.warmup_steps, core_seconds(config)))
    return runs


def _expected_config(job: Job) -> Config:
    if ":" in job.env:  # the user's own system is built by its worker and by nothing else
        usual = BASE | {"warmup_steps": USUAL_WARMUP_STEPS} | METHODS[job.config.method]
        return Config().updated(usual | job.config.given())
    interface, limit = _facts(job.env)
    try:
        return resolve(job.config, interface, TASKS.get(job.env), limit)
    except InputError as error:
        raise InputError(f"{job.name}: {error}") from None


@cache
def _facts(env_id: str) -> tuple[Interface, int | None]:
    with opened(env_id) as env:
        return Interface.of(env.observation_space, env.action_space), time_limit(env)
