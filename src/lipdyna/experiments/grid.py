"""A sweep file, and the runs that it stands for."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

from lipdyna.core.errors import InputError, unknown_name
from lipdyna.training.config import Config
from lipdyna.training.presets import DEFAULT_METHOD
from lipdyna.training.resuming import FREE_SETTINGS

MAX_RUNS = 20_000
MAX_NAME_LENGTH = 80
ENV_KEYS = ("env", "eval_env")
TABLES = ("variant", "task", "slurm")
KEYS = (*ENV_KEYS, *(field.name for field in fields(Config)))


@dataclass(frozen=True)
class Job:
    """One run of a sweep."""

    env: str
    config: Config
    eval_env: str | None = None

    @property
    def name(self) -> str:
        """The run's folder within the sweep's.

        It follows from this run's settings alone, so a grid can grow and keep what it has trained.
        """
        settings = self.config.to_json() | ({"eval_env": self.eval_env} if self.eval_env else {})
        apart = ("method", "seed", *FREE_SETTINGS)
        chosen = [f"{name}={value}" for name, value in sorted(settings.items()) if name not in apart]
        variant = ",".join([self.config.method, *chosen])
        return f"{_folder_name(self.env)}/{_folder_name(variant)}/seed-{self.config.seed}"


def expand(grid: Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> list[Job]:
    """Every combination of the lists. Later sources win: top level, variant, task, `overrides`."""
    shared = _axes({key: value for key, value in grid.items() if key not in TABLES})
    variants, tasks = grid.get("variant") or [{}], grid.get("task", {})
    if not isinstance(variants, list) or not all(isinstance(table, dict) for table in variants):
        raise InputError("write each variant as a [[variant]] table, with double brackets")
    if not isinstance(tasks, dict) or not all(isinstance(table, dict) for table in tasks.values()):
        raise InputError('name the environment with env = "...", and its own settings under [task.NAME]')
    blocks = list(_blocks([shared | _axes(table) for table in variants], tasks, _axes(overrides or {})))
    if (count := sum(math.prod(map(len, block.values())) for block in blocks)) > MAX_RUNS:
        raise InputError(f"the grid has {count:,} runs, and a sweep takes at most {MAX_RUNS:,}")
    jobs: dict[str, Job] = {}
    for block in blocks:
        for values in itertools.product(*block.values()):
            job = _job(dict(zip(block, values, strict=True)))
            if jobs.setdefault(job.name, job) != job:
                raise InputError(
                    f"two runs differ only in {' or '.join(FREE_SETTINGS)}; keep the longer one, "
                    "whose curve holds the shorter"
                )
    # A sweep that is cut short then has the first seeds of every setting.
    return sorted(jobs.values(), key=lambda job: job.config.seed)


def _blocks(
    variants: list[dict[str, list]], tasks: dict[str, dict], overrides: dict[str, list]
) -> Iterator[dict[str, list]]:
    if not all("env" in variant | overrides for variant in variants):
        raise InputError('the grid names no environment; add a line such as env = "Hopper-v5"')
    named = [env for variant in [*variants, overrides] for env in variant.get("env", [])]
    for env, table in tasks.items():
        if env not in named:
            raise unknown_name("task", env, named)
        if "env" in table:
            raise InputError(f"[task.{env}] cannot set env")
    for variant in variants:
        for env in (variant | overrides)["env"]:
            yield variant | _axes(tasks.get(env, {})) | overrides | {"env": [env]}


def _axes(table: Mapping[str, Any]) -> dict[str, list]:
    axes = {}
    for key, value in table.items():
        name = "seed" if key == "seeds" else key.replace("-", "_")
        if name in TABLES:
            raise InputError(f"{name} belongs at the top level of the grid")
        if name not in KEYS:
            raise unknown_name("setting", key, (*KEYS, *TABLES))
        if name in axes:
            raise InputError(f"{name} is given twice")
        if key == "seeds" and not isinstance(value, list):
            raise InputError(f"seeds must be a list, such as [0, 1, 2], not {value!r}")
        axes[name] = value if isinstance(value, list) else [value]
        if not axes[name]:
            raise InputError(f"{key} is an empty list, which leaves no runs")
        if name == "eval_env" and len(axes[name]) > 1:
            raise InputError("eval_env takes one value; give each env its own under [task.NAME]")
        for item in axes[name]:
            if isinstance(item, list | dict):
                raise InputError(f"{key} must be a value or a list of values, not {value!r}")
            if name in ENV_KEYS and not isinstance(item, str):
                raise InputError(f"{key} must be a Gymnasium id or module:factory, not {item!r}")
    return axes


def _job(settings: dict[str, Any]) -> Job:
    env, eval_env = settings.pop("env"), settings.pop("eval_env", None)
    return Job(env, Config(method=DEFAULT_METHOD, seed=0).updated(settings), eval_env)


def _folder_name(text: str) -> str:
    plain = re.sub(r"[^\w.,=+-]|^[.-]", "_", text, flags=re.ASCII)[:MAX_NAME_LENGTH]
    return text if plain == text else f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
