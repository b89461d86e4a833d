"""Fill in the settings that the user left open."""

import math
from typing import Any

from lipdyna.core.errors import InputError
from lipdyna.envs.interface import Interface
from lipdyna.envs.tasks import Task
from lipdyna.training.config import Config
from lipdyna.training.presets import BASE, DEFAULT_METHOD, METHODS

DEFAULT_EPISODE_STEPS = 1000
LONG_EPISODE_STEPS = 1000
MAX_IMAGINED_ROWS = 20_000_000


def resolve(given: Config, interface: Interface, task: Task | None, time_limit: int | None) -> Config:
    """Later sources win: the paper's base, the task, the method, the user."""
    method = given.method or DEFAULT_METHOD
    chosen: dict[str, Any] = METHODS[method] | given.given() | {"method": method}
    columns: int = chosen.get("columns") or (task and task.columns) or interface.obs.size
    episode_steps = chosen.get("max_episode_steps") or time_limit or DEFAULT_EPISODE_STEPS
    learner = chosen.get("learner", BASE["learner"])
    settings = BASE | _from_sizes(columns, interface.free_actions, episode_steps, learner)
    if task is not None and METHODS[method].get("learner", BASE["learner"]) == "sac":
        settings |= _from_table(task)
    elif chosen["model"] != "none":
        # MBPO's raw targets suit its own tasks. Elsewhere one large column can end the model's fit early.
        settings["standardise"] = True
    settings |= {"columns": columns, "max_episode_steps": episode_steps} | chosen
    config = Config(**_derived(settings, task) | settings)
    _check_together(config, interface, task)
    return config


def _from_sizes(columns: int, actions: int, episode_steps: int, learner: str) -> dict[str, Any]:
    if learner == "value-gradient":
        by_learner = {
            "warmup_steps": min(1000, 50 * (columns + actions)),
            "entropy_target": -0.5 * actions,
            # Looking 100 steps ahead, a walker earns more by a lunge and a fall than by staying up.
            "discount": 0.995 if episode_steps >= LONG_EPISODE_STEPS else 0.99,
        }
    else:
        by_learner = {
            "warmup_steps": min(5000, 250 * (columns + actions)),
            "entropy_target": -actions,
        }
    return by_learner | {
        "model_width": 200 if columns < 25 else 400,
        "termination": "learned",
        "adversarial_weight": 0.1,
        "spectral_limit": 20,
    }


def _from_table(task: Task) -> dict[str, Any]:
    names = ("warmup_steps", "entropy_target", "adversarial_weight", "spectral_limit", "model_width")
    return {name: getattr(task, name) for name in names} | {"termination": "task"}


def _derived(settings: dict[str, Any], task: Task | None) -> dict[str, Any]:
    schedule = (settings["horizon"], 0, settings.get("horizon_start_step", 0) + 1)
    if settings["horizon_schedule"] == "mbpo":
        if task is None:
            raise InputError("MBPO has no horizon schedule for this task; set final_horizon and its steps")
        schedule = task.horizon_schedule
    names = ("final_horizon", "horizon_start_step", "horizon_end_step")
    # MBPO keeps 5 of 7. Without a holdout there is nothing to rank the members by.
    elites = math.ceil(settings["members"] * (5 / 7 if settings["model_holdout"] else 1))
    return dict(zip(names, schedule, strict=True)) | {
        "elites": elites,
        "actor_width": settings["width"],
    }


def _check_together(config: Config, interface: Interface, task: Task | None) -> None:
    faults = {
        f"columns is {config.columns}, but the observation has {interface.obs.size}": (
            config.columns > interface.obs.size
        ),
        f"elites ({config.elites}) cannot exceed members ({config.members})": config.elites > config.members,
        "the value-gradient learner needs a model": config.learner == "value-gradient"
        and config.model == "none",
        "only the sac learner has a horizon schedule": (
            config.learner != "sac" and config.final_horizon != config.horizon
        ),
        "horizon_end_step must come after horizon_start_step": config.horizon_end_step
        <= config.horizon_start_step,
        "termination 'task' needs a stock benchmark task; use 'learned' or a function": (
            config.termination == "task" and task is None
        ),
        "adversarial_unit 'model-error' needs a model": (
            (config.regulariser, config.adversarial_unit, config.model)
            == ("adversarial", "model-error", "none")
        ),
        f"imagined_rows times imagined_rounds must not exceed {MAX_IMAGINED_ROWS:,}": (
            config.imagined_rows * config.imagined_rounds > MAX_IMAGINED_ROWS
        ),
    }
    for message, holds in faults.items():
        if holds:
            raise InputError(message)
