"""What `diagnose` returns."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from lipdyna.analysis.model_report import ModelReport

CURVES = {
    "value_aware_error": "Value-aware model error",
    "value_aware_bound": "Its upper bound",
    "model_error": "Plain model error",
    "regression_error": "Regression error",
    "lipschitz_local": "Lipschitz constant, local lower bound",
    "lipschitz_global": "Lipschitz constant, global upper bound",
    "predicted_value": "Predicted value",
    "realised_return": "Realised return",
}


@dataclass(frozen=True)
class CheckedOn:
    source: str
    rows: int
    unseen: bool  # whether the model has never trained on them


@dataclass(frozen=True, kw_only=True)
class Diagnosis(ModelReport):
    # For each name in CURVES that was logged, its "step", "updates" and "value" lists.
    curves: dict[str, dict[str, list[float]]]
    # The same measurements of the last checkpoint.
    final: dict[str, float] = field(default_factory=dict)
    checked_on: CheckedOn | None = None
    faults: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return " ".join(self.summary)

    def to_json(self) -> dict[str, Any]:
        return _plain(asdict(self))

    def recent(self, name: str) -> float | None:
        """The median of the last few logged values, each of which rests on few transitions."""
        return float(np.median(self.curves[name]["value"][-5:])) if name in self.curves else None


def curves_of(metrics: list[dict[str, Any]]) -> dict[str, dict[str, list[float]]]:
    logged = {name: [row for row in metrics if name in row] for name in CURVES}
    return {
        name: {axis: [row[axis] for row in rows] for axis in ("step", "updates")}
        | {"value": [row[name] for row in rows]}
        for name, rows in logged.items()
        if rows
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    return value
