"""Every setting of a run. Each is a keyword in Python, a flag and a TOML key."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from lipdyna.core.errors import InputError, unknown_name
from lipdyna.core.importing import name_of
from lipdyna.core.limits import MAX_ROWS
from lipdyna.training.presets import METHODS
from lipdyna.training.settings import choice, number, switch


@dataclass(frozen=True, kw_only=True)
class Config:
    """A setting left at None follows from the method and the task. `run.config` has them all filled in."""

    method: str = choice(tuple(METHODS), "The preset that fills in every other setting.")
    steps: int = number(0, MAX_ROWS, "Real steps in all, warm-up included. A larger number extends a run.")
    seed: int = number(0, 2**32 - 1, "Seeds every random stream.")
    warmup_steps: int = number(0, MAX_ROWS, "Steps with uniform random actions before learning starts.")
    max_episode_steps: int = number(1, MAX_ROWS, "Truncate longer episodes. By default the task's own limit.")
    columns: int = number(1, 4096, "How many leading columns of the flat observation the agent uses.")
    eval_every: int = number(0, MAX_ROWS, "Steps between evaluations; 0 for the last step only.")
    eval_episodes: int = number(0, 10_000, "Episodes per evaluation; 0 turns evaluation off.")
    checkpoint_seconds: float = number(0, 86_400, "Time between checkpoints.")

    learner: str = choice(("sac", "value-gradient"), "The algorithm that trains the actor and critics.")
    updates_per_step: int = number(1, 1000, "Updates of the actor and critics per real step.")
    update_every: int = number(1, 1000, "Real steps between rounds of updates.")
    head_start_steps: int = number(0, 100_000, "Extra steps' worth of updates when learning starts.")
    log_steps: int = number(1, MAX_ROWS, "Imported rows earn the updates of at most this many steps.")
    batch_size: int = number(2, 16_384, "Rows per update.")
    discount: float = number(0, 0.9999, "The discount per step.")
    learning_rate: float = number(0, 1, "Adam's step size for the actor, critics and temperature.")
    settle_after: int = number(
        0, 10**9, "Updates after which the actor's and critics' step size falls as 1/sqrt; 0 for never."
    )
    target_rate: float = number(0, 1, "How far the target critics move per update.")
    entropy_target: float = number(-10_000, 355, "The policy's wanted entropy, for actions in [-1, 1].")
    initial_temperature: float = number(1e-9, 1000, "The weight of entropy at the start.")
    fixed_temperature: bool = switch("Keep that weight, and do not steer the entropy to its target.")
    width: int = number(1, 4096, "Units per hidden layer of the critics.")
    actor_width: int = number(1, 4096, "Units per hidden layer of the actor.")
    depth: int = number(0, 16, "Hidden layers of the actor and critics.")
    standardise: bool = switch("Free observations, rewards and model targets from the user's units.")
    steady_scaling: bool = switch("Let the scaling of observations follow the data only gradually.")
    rms_norm: bool = switch("Normalise the hidden layers of every network that is not gated.")
    actor_gradient_norm: float = number(0, 1e6, "Clip the actor's gradient to this norm; 0 for no clipping.")
    actor_averaging_rate: float = number(
        1e-6, 1, "How fast the saved policy follows the actor; 1 for at once."
    )
    actor_averaging_share: float = number(
        0, 1, "It follows more slowly, so as to span this share of the updates so far; 0 for never."
    )

    regulariser: Any = choice(
        ("none", "adversarial", "spectral"), "What keeps the critics smooth.", plug_in=True
    )
    adversarial_weight: float = number(0, 1e6, "The paper's lambda.")
    adversarial_radius: float = number(0, 1e6, "The paper's epsilon, in the infinity norm.")
    adversarial_unit: str = choice(("raw", "deviation", "model-error"), "What the radius is measured in.")
    adversarial_steps: int = number(1, 1000, "1 for FGSM, k for PGD-k.")
    adversarial_action: str = choice(("policy", "batch"), "The action at the perturbed state.")
    adversarial_fraction: float = number(0, 1, "The share of each batch that is attacked.")
    spectral_limit: float = number(
        1e-6, 1e9, "The paper's beta: the largest spectral norm of a critic layer."
    )

    model: Any = choice(("none", "deterministic", "gaussian"), "The dynamics model.", plug_in=True)
    members: int = number(1, 32, "Networks in the model; more than 1 makes an ensemble.")
    elites: int = number(1, 32, "How many of the best members make predictions.")
    termination: Any = choice(
        ("learned", "task"), "A learned head, a benchmark task's rule, or a function(next_obs).", plug_in=True
    )
    reward: Any = choice(("learned",), "A learned head, or a function(obs, action, next_obs).", plug_in=True)
    refit_every: int = number(1, 100_000, "Real steps between refits of the model and the scaling.")
    spread_refits_after: int = number(
        0, 10**9, "Steps of learning after which the model trains beside the policy; 0 for never."
    )
    model_width: int = number(1, 4096, "Units per hidden layer of the model.")
    model_depth: int = number(0, 16, "Hidden layers of the model, or its gated blocks.")
    model_gated: bool = switch("Build the model from residual gated blocks, not plain layers.")
    model_learning_rate: float = number(0, 1, "AdamW's step size for the model.")
    model_weight_decay: float = number(0, 100, "AdamW's weight decay for the model.")
    model_gradient_norm: float = number(0, 1e6, "Clip the model's gradient to this norm; 0 for no clipping.")
    model_batch_size: int = number(1, 16_384, "Rows per gradient step of each member.")
    model_steps: int = number(1, 1_000_000, "The most gradient steps of one refit.")
    model_first_steps: int = number(
        1, 1_000_000, "The same for the first fit, and the first after an import."
    )
    model_holdout: float = number(0, 0.5, "The share of rows kept for early stopping; 0 for none.")
    model_averaging_rate: float = number(1e-6, 1, "How fast the predicting weights follow the trained ones.")
    model_averaging_share: float = number(0, 1, "As actor_averaging_share, for the predicting weights.")
    model_recent_fraction: float = number(0, 1, "The share of each model batch drawn from the newest rows.")
    model_scale_targets: bool = switch("Standardise the model's targets, even with standardise off.")
    model_beta: float = number(0, 1, "The beta of a Gaussian model's beta-NLL loss; 0 for the plain one.")
    calibrate: bool = switch("Scale the model's noise to its error on unseen transitions.")
    adapt_decay: bool = switch("Raise the model's weight decay while calibration finds it overconfident.")
    noise_margin: float = number(
        0, 100, "Multiplies the model's noise in rollouts, once a real episode has hit a terminal state."
    )
    noise_margin_steps: int = number(1, MAX_ROWS, "The margin grows from 1 over this many steps of learning.")
    clip_predictions: bool = switch("Keep predictions near the range of the real data.")

    horizon: int = number(1, 100, "Steps per model rollout.")
    start_horizon: int = number(1, 1000, "value-gradient: steps of the rollouts that supply start states.")
    horizon_schedule: str = choice(("constant", "mbpo"), "sac: mbpo takes the next three from MBPO's table.")
    final_horizon: int = number(1, 100, "sac: the horizon grows linearly to this.")
    horizon_start_step: int = number(0, MAX_ROWS, "sac: the step at which the horizon starts to grow.")
    horizon_end_step: int = number(1, MAX_ROWS, "sac: the step at which it reaches final_horizon.")
    imagined_rows: int = number(1, 10_000_000, "sac: transitions imagined after each refit.")
    imagined_rounds: int = number(1, 100, "sac: how many refits' transitions are kept.")
    real_fraction: float = number(0, 1, "sac: the share of each batch that is real, given a model.")

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is not None:
                object.__setattr__(
                    self, field.name, field.metadata["rule"].check(field.name, field.type, value)
                )

    @classmethod
    def from_toml(cls, path: str | Path) -> Self:
        settings = read_toml(path)
        if tables := [name for name, value in settings.items() if isinstance(value, dict)]:
            raise InputError(f"{path}: settings stand at the top of the file; remove the [{tables[0]}] line")
        return cls().updated(settings)

    def updated(self, settings: Mapping[str, Any]) -> Self:
        """A copy with other values. Keys may be spelled as flags are, and None changes nothing."""
        names = [field.name for field in fields(self)]
        changes = {name.replace("-", "_"): value for name, value in settings.items()}
        for name in changes:
            if name not in names:
                raise unknown_name("setting", name, names)
        return type(self)(
            **self.given() | {name: value for name, value in changes.items() if value is not None}
        )

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def to_json(self) -> dict[str, Any]:
        """The given settings, with the user's own objects replaced by descriptions."""
        return {name: _describe(value) for name, value in self.given().items()}


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _describe(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple):
        return tuple(map(_describe, value))
    if isinstance(value, partial):
        return f"{_describe(value.func)}{_describe((*value.args, *sorted(value.keywords.items())))!r}"
    if not is_dataclass(value) or isinstance(value, type):
        return name_of(value)
    parts = (f"{field.name}={_describe(getattr(value, field.name))!r}" for field in fields(value))
    return f"{name_of(value)}({', '.join(parts)})"
