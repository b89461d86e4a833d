"""Run a sweep as a Slurm job array, through submitit."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lipdyna.core.errors import InputError, LipdynaError, unknown_name
from lipdyna.core.extras import needing_extra
from lipdyna.experiments.plan import PlannedRun, Status
from lipdyna.experiments.worker import STOPPED, Order, work
from lipdyna.storage.files import replace_file, writing

DEFAULTS = {"job_name": "lipdyna", "time": 240, "cpus_per_task": 1, "mem": "4G"}
# These go to submitit as they are. Its others are for jobs of several tasks, which a run is not.
PARAMETERS = (
    *DEFAULTS,
    *("account", "additional_parameters", "array_parallelism", "comment", "constraint", "exclude"),
    *("gpus_per_node", "gres", "mail_type", "mail_user", "nodelist", "partition", "qos", "setup"),
    *("signal_delay_s", "srun_args", "wckey"),
)
KINDS: dict[str, tuple[type, str]] = {
    "time": (int, "a whole number of minutes"),
    "cpus_per_task": (int, "a whole number"),
    "array_parallelism": (int, "a whole number"),
    "signal_delay_s": (int, "a whole number of seconds"),
    "setup": (list, "a list of commands"),
    "srun_args": (list, "a list"),
    "additional_parameters": (dict, "a table"),
}
# Slurm's default MaxArraySize allows no more.
ARRAY_SIZE = 1000
MAX_TIMEOUTS = 100
FIRST_POLL_SECONDS, LAST_POLL_SECONDS = 1.0, 30.0


def parameters(table: Any) -> dict[str, Any]:
    """A grid's [slurm] table, checked and with the defaults."""
    if not isinstance(table, dict):
        raise InputError("slurm must be a [slurm] table; the flag --slurm chooses to use it")
    given = {name.replace("-", "_"): value for name, value in table.items()}
    for name, value in given.items():
        if name not in PARAMETERS:
            raise unknown_name("Slurm setting", name, PARAMETERS)
        if name in KINDS and not isinstance(value, KINDS[name][0]):
            raise InputError(f"the Slurm setting {name} must be {KINDS[name][1]}, not {value!r}")
    # Some clusters cancel a pre-empted job unless it asks to be requeued.
    flags = {"requeue": True} | given.get("additional_parameters", {})
    return DEFAULTS | given | {"additional_parameters": flags}


def run_on_slurm(runs: list[PlannedRun], out: Path, settings: Mapping[str, Any]) -> Generator[Status]:
    """Submit the runs that are not in the queue already, and watch. The jobs outlive the iterator."""
    if not runs:
        return
    folder = out.absolute() / "logs" / "slurm"
    executor, ledger = _executor(folder, settings), folder / "jobs.json"
    queue = _queue()
    if queue is None:
        raise LipdynaError("squeue failed, so it is not known which runs are queued; is Slurm up?")
    known = json.loads(ledger.read_bytes()) if ledger.exists() else {}
    jobs = {name: job for name, job in known.items() if job in queue}
    missing = [run for run in runs if run.name not in jobs]
    for batch in (missing[start : start + ARRAY_SIZE] for start in range(0, len(missing), ARRAY_SIZE)):
        jobs |= _submit(executor, batch)
        replace_file(ledger, json.dumps(jobs, indent=1).encode())
    pause = FIRST_POLL_SECONDS
    while runs:
        time.sleep(pause)
        pause = min(1.25 * pause, LAST_POLL_SECONDS)
        if (queue := _queue()) is not None:  # a busy controller times out now and then
            gone = [run for run in runs if jobs[run.name] not in queue]
            runs = [run for run in runs if jobs[run.name] in queue]
            ended = [(run, _failure(run, jobs[run.name], folder)) for run in gone]
            yield Status([run for run in runs if queue[jobs[run.name]] == "RUNNING"], ended)


class _Task:
    """What each job runs. Its checkpoint is the run folder, so it is requeued as it is."""

    def __init__(self, order: Order) -> None:
        self.order = order

    def checkpoint(self) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)

    def __call__(self) -> None:
        stop, save = threading.Event(), threading.Event()
        # Submitit's own handler would requeue and exit in mid-step, so it is called once the run is saved.
        warning = signal.Signals[f"SIG{os.environ.get('SUBMITIT_PREEMPT_SIGNAL', 'USR2')}"]
        requeue = signal.signal(warning, lambda *_: stop.set())
        # SIGTERM comes before both pre-emption and cancellation. Slurm alone knows which, and ends the job.
        signal.signal(signal.SIGTERM, lambda *_: save.set())

        def save_if_asked(agent: Any) -> None:
            if save.is_set():
                save.clear()
                agent.save()
                print(f"saved at step {agent.steps} on SIGTERM", file=sys.stderr)

        with Path(self.order.log).open("ab") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
        code = work(self.order, stop, save_if_asked)
        if code == STOPPED and callable(requeue):
            requeue(warning, None)
        if code:
            sys.exit(code)


def _executor(folder: Path, settings: Mapping[str, Any]) -> Any:
    with needing_extra("slurm", "--slurm"):
        import submitit
    if not all(map(shutil.which, ("sbatch", "squeue", "srun"))):
        raise InputError("--slurm needs sbatch, squeue and srun; run it on a cluster's login node")
    executor = submitit.SlurmExecutor(folder, max_num_timeout=MAX_TIMEOUTS)
    executor.update_parameters(**settings, stderr_to_stdout=True)
    return executor


def _submit(executor: Any, runs: list[PlannedRun]) -> dict[str, str]:
    from submitit.core.utils import FailedJobError

    for log in (Path(run.order.log) for run in runs):
        with writing(log):
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("a") as file:
                print("submitted", file=file)  # or an earlier failure would pass for this job's
    try:
        jobs = executor.submit_array([_Task(run.order) for run in runs])
    except FailedJobError as error:
        raise LipdynaError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
    return {run.name: job.job_id for run, job in zip(runs, jobs, strict=True)}


def _queue() -> dict[str, str] | None:
    """The state of each of the user's jobs. Submitit would ask sacct, which not every cluster has."""
    # The user's own SQUEUE_ settings could hide jobs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i %T"]
    answer = subprocess.run(command, capture_output=True, text=True, env=environment)
    return None if answer.returncode else dict(line.split() for line in answer.stdout.splitlines())


def _failure(run: PlannedRun, job: str, folder: Path) -> str | None:
    # On a network file system, listing the folder clears this machine's memory that a file was absent.
    with suppress(OSError):
        list(Path(run.order.folder).iterdir())
    return None if run.finished else f"{run.failure()} [Slurm job {job}, with its own log in {folder}]"
