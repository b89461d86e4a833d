"""From measurements to plain sentences: what limits a run, and which setting to try."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipdyna.analysis.diagnosis import Diagnosis
from lipdyna.training.config import Config

# docs/diagnostics.md says what each threshold means.
IMPOSSIBLE_VALUE = 1.5
NOTABLE_SHARE = 0.02
LEARNABLE_SHARE = 0.1
HISTORY_GAIN = 4
POOR_SHARE = 0.25
OVERFIT_RATIO = 5
MIN_COVERAGE = 0.6
MIN_TERMINALS = 10
MIN_TERMINATION_SCORE = 1 / 3
UNREALISED_SHARE = 0.5
SMOOTHING = 5
NAMES_SHOWN = 3


@dataclass(frozen=True)
class Evidence:
    diagnosis: Diagnosis
    config: Config
    metrics: list[dict[str, Any]]
    largest_reward: float
    reward_unit: float

    @property
    def unseen(self) -> bool:
        return self.diagnosis.checked_on is not None and self.diagnosis.checked_on.unseen

    def mean_share(self, name: str) -> float:
        return fmean([row.get(name, 0) for row in self.diagnosis.error_sources] or [0])


def judged(evidence: Evidence) -> Diagnosis:
    """The diagnosis with its faults, gravest first, and its summary."""
    found = {name: text for name, rule in RULES.items() if (text := rule(evidence))}
    explained = {symptom for fault in found for symptom in SYMPTOMS.get(fault, ())}
    found = {name: text for name, text in found.items() if name not in explained}
    summary = list(found.values()) or _without_fault(evidence)
    return replace(evidence.diagnosis, faults=list(found), summary=summary)


def _diverging_critic(evidence: Evidence) -> str | None:
    config = evidence.config
    rows = [row for row in evidence.metrics if row["kind"] in ("learning", "divergence")]
    advice = f"Try --learning-rate {config.learning_rate / 3:.2g}" + (
        " or --regulariser spectral." if config.regulariser != "spectral" else " or a lower --spectral-limit."
    )
    if rows and rows[-1]["kind"] == "divergence":
        return f"The run stopped at step {rows[-1]['step']:,} because {rows[-1]['reason']}. {advice}"
    bonus = max((abs(row.get("temperature", 0) * row.get("entropy", 0)) for row in rows), default=0)
    limit = (evidence.largest_reward + bonus * evidence.reward_unit) / (1 - config.discount)
    latest = [evidence.diagnosis.final.get("predicted_value", 0), *(row.get("value", 0) for row in rows[-1:])]
    value = max(latest, key=abs)
    # Untrained critics are about one unit off, however small the rewards.
    limit = max(limit, evidence.reward_unit)
    if abs(value) > IMPOSSIBLE_VALUE * limit:
        return (
            f"The critics are diverging: they predict a value of {value:.3g}, and the rewards seen "
            f"allow no more than {limit:.3g} in size. {advice}"
        )
    if (miss := (evidence.diagnosis.recent("regression_error") or 0) ** 0.5) > limit / 2:
        return (
            f"The critics are diverging: they miss their own targets by {miss:.3g}, and the rewards seen "
            f"allow no value above {limit:.3g} in size. {advice}"
        )
    return None


def _undertrained_model(evidence: Evidence) -> str | None:
    error, learnable = evidence.mean_share("training_error"), evidence.mean_share("learnable")
    if learnable < min(LEARNABLE_SHARE, max(NOTABLE_SHARE, error / 2)):
        return None
    return (
        f"The model is undertrained: on its own training data its squared error is {error:.0%} of that of "
        f'predicting "nothing changes", and a simple regression removes {learnable / error:.0%} of it. '
        f"Try --model-steps {max(10 * evidence.config.model_steps, 500)}, and if that does not help, "
        "a larger --model-width or another --model-learning-rate."
    )


def _hidden_state(evidence: Evidence) -> str | None:
    telling = [
        row
        for row in evidence.diagnosis.error_sources
        if row.get("without_history", 0) > max(NOTABLE_SHARE, HISTORY_GAIN * row.get("with_history", 0))
        # A model that is merely off its data errs smoothly too, but not on its training rows.
        and row["training_error"] > NOTABLE_SHARE
    ]
    if not telling:
        return None
    telling.sort(key=lambda row: -row["without_history"])
    gain = 1 - sum(row["with_history"] for row in telling) / sum(row["without_history"] for row in telling)
    return (
        f"The observation seems to hide part of the state: earlier steps explain {gain:.0%} of the model's "
        f"error in {_listed(telling)}, which the present one cannot. Add the missing variable (often a "
        "velocity or a delayed action), or wrap the environment in gymnasium.wrappers.FrameStackObservation."
    )


def _overfitted_model(evidence: Evidence) -> str | None:
    rows = evidence.diagnosis.error_sources
    if not (rows and evidence.unseen):
        return None
    own, new = (median(row[name] for row in rows) for name in ("training_error", "checked_error"))
    if new < max(POOR_SHARE, OVERFIT_RATIO * own):
        return None
    return (
        f"The model does not carry over to new transitions: its squared error is {new:.0%} of that of "
        f'predicting "nothing changes" there, and {own:.1%} on its training data. '
        "Try more --steps or a higher --model-weight-decay."
    )


def _exploited_model(evidence: Evidence) -> str | None:
    curves = evidence.diagnosis.curves
    names = ("predicted_value", "realised_return")
    if any(len(curves.get(name, {}).get("value", ())) < 2 * SMOOTHING for name in names):
        return None
    predicted, realised = (
        np.median(sliding_window_view(curves[name]["value"], SMOOTHING), 1) for name in names
    )
    size = max(np.abs(realised).max(), abs(predicted[-1]))
    if predicted[-1] - realised[-1] <= UNREALISED_SHARE * size:
        return None
    cause = "the critics" if evidence.config.model == "none" else "the model"
    return (
        f"The policy seems to exploit errors of {cause}: the predicted value is {predicted[-1]:.3g}, "
        f"but the realised return is {realised[-1]:.3g} and has been at most {realised.max():.3g}. "
        f"Try more --steps, or {_more_regularisation(evidence.config)}."
    )


def _missed_terminations(evidence: Evidence) -> str | None:
    scores = next(iter(evidence.diagnosis.termination), None)
    if scores is None or not any(
        scores[count] >= MIN_TERMINALS and scores[score] < MIN_TERMINATION_SCORE
        for count, score in (("terminals", "recall"), ("predicted", "precision"))
    ):
        return None
    hits = round((scores["recall"] or 0) * scores["terminals"])
    return (
        f"The learned termination is unreliable: it foresees {hits} of {scores['terminals']} real ends, "
        f"with {scores['predicted'] - hits} false alarms. Give the rule with --termination MODULE:FUNCTION."
    )


def _overconfident_model(evidence: Evidence) -> str | None:
    rows = evidence.diagnosis.calibration
    if (
        not (rows and evidence.unseen)
        or (coverage := median(row["coverage"] for row in rows)) >= MIN_COVERAGE
    ):
        return None
    advice = "a lower --refit-every" if evidence.config.calibrate else "--calibrate true"
    return f"The model is overconfident: its 95% band holds {coverage:.0%} of new outcomes. Try {advice}."


RULES: dict[str, Callable[[Evidence], str | None]] = {
    "diverging-critic": _diverging_critic,
    "undertrained-model": _undertrained_model,
    "hidden-state": _hidden_state,
    "overfitted-model": _overfitted_model,
    "exploited-model": _exploited_model,
    "missed-terminations": _missed_terminations,
    "overconfident-model": _overconfident_model,
}
# A fault on the left also shows those on the right, which are then not named.
SYMPTOMS = {
    "undertrained-model": ("hidden-state", "missed-terminations", "overconfident-model"),
    "diverging-critic": ("exploited-model",),
}


def _without_fault(evidence: Evidence) -> list[str]:
    """Which of the two errors in the paper's bound is the larger."""
    diagnosis, config = evidence.diagnosis, evidence.config
    if diagnosis.checked_on is None:
        if "regression_error" in diagnosis.curves:
            return ["The run has not saved what it has learned yet; resume it, or wait for its checkpoint."]
        return [f"There is nothing to judge yet: learning starts after {config.warmup_steps:,} steps."]
    model = diagnosis.final.get("value_aware_error", diagnosis.recent("value_aware_error"))
    critics = diagnosis.recent("regression_error")
    updates = f"more --steps or --updates-per-step {2 * config.updates_per_step}"
    if model is None or critics is None:
        return ["No fault was found.", f"To go further, try {updates}."]
    # A target of value-gradient holds the errors of a whole rollout.
    steps = config.horizon if config.learner == "value-gradient" else 1
    sizes = (
        f"The model's error moves a value by about {model**0.5:.3g}"
        + f" per step, or up to {steps * model**0.5:.3g} over a rollout" * (steps > 1)
        + f", and the critics miss their own targets by about {critics**0.5:.3g}."
    )
    if steps**2 * model > critics:
        limit = f"The model is the tighter limit: try more --steps or {_more_regularisation(config)}."
    else:
        limit = f"The critics are the tighter limit: try {updates}."
    return ["No fault was found.", sizes, limit]


def _more_regularisation(config: Config) -> str:
    if config.regulariser == "adversarial" and config.adversarial_weight:
        return f"--adversarial-weight {3 * config.adversarial_weight:.2g}"
    if config.regulariser == "spectral":
        return f"--spectral-limit {config.spectral_limit / 2:.2g}"
    return "--regulariser adversarial" if config.regulariser == "none" else "a stronger regulariser"


def _listed(rows: list[dict[str, Any]]) -> str:
    names = ", ".join(row["name"] for row in rows[:NAMES_SHOWN])
    return names + f" and {len(rows) - NAMES_SHOWN} more" * (len(rows) > NAMES_SHOWN)
