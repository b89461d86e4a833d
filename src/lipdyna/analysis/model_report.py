"""Everything that `diagnose` measures of a model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lipdyna.analysis import residuals
from lipdyna.analysis.prediction import Predictor, calibration, open_loop_errors, termination_scores
from lipdyna.core.scaling import outcome_of
from lipdyna.core.transitions import Batch


@dataclass(frozen=True)
class ModelReport:
    prediction: list[dict[str, Any]] = field(default_factory=list)
    calibration: list[dict[str, Any]] = field(default_factory=list)
    # On the checked rows, then on training rows: a good policy may never reach an end.
    termination: list[dict[str, Any]] = field(default_factory=list)
    # Per outcome that moves, squared errors as shares of a predictor's that says "nothing changes".
    error_sources: list[dict[str, Any]] = field(default_factory=list)


def examine_model(
    predictor: Predictor,
    trained_on: Batch,
    checked: Batch,
    ends: np.ndarray,
    names: list[str],
    learns_termination: bool,
    rng: np.random.Generator,
) -> ModelReport:
    """`checked` holds consecutive steps, with episodes that stop at `ends`."""
    outcomes, errors, own_errors = ["reward", *names], predictor.errors(checked), predictor.errors(trained_on)
    measured = {"training_error": np.mean(own_errors**2, axis=0), "checked_error": np.mean(errors**2, axis=0)}
    if fit := residuals.by_present(trained_on, own_errors, rng):
        measured["learnable"] = np.maximum(fit.before - fit.after, 0)
    if history := residuals.by_history(checked, ends, errors, rng):
        measured |= {"without_history": history.before, "with_history": history.after}
    # The training rows set the yardstick: under a good policy hardly anything may move.
    yardstick = np.mean(np.square(outcome_of(trained_on), dtype=np.float64), axis=0)
    yardstick[0] = trained_on.reward.var(dtype=np.float64) if np.ptp(trained_on.reward) else 0
    sources = [
        {"name": name} | {key: values[index] / yardstick[index] for key, values in measured.items()}
        for index, name in enumerate(outcomes)
        if yardstick[index]
    ]
    endings = [
        {"rows": label} | termination_scores(predictor(rows.obs, rows.action).terminated, rows.terminated)
        for label, rows in (("checked", checked), ("training", trained_on))
        if learns_termination
    ]
    return ModelReport(
        open_loop_errors(predictor, checked, ends, names),
        calibration(errors, predictor.noise(checked), outcomes),
        endings,
        sources,
    )
