"""The paper's experiments. Each is an ordinary sweep file, at full and at reduced size."""

from pathlib import Path

from lipdyna.core.errors import unknown_name

EXPERIMENTS = {
    "hopper": "One regularised model against an ensemble, on Hopper",
    "comparison": "The five-task comparison, with the settings of Table 2",
    "value-aware-error": "Value-aware model error (Figure 5)",
    "probabilistic": "Deterministic against probabilistic models on Ant (Figure 6)",
    "fgsm-pgd": "FGSM against PGD-20 on Walker2d (Figure 7)",
    "lambda-grid": "The weight of the adversarial penalty (Figure 8)",
    "beta-grid": "The limit of spectral clipping",
    "training-time": "Training time per method",
}


def sweep_file(experiment: str, full: bool) -> Path:
    if experiment not in EXPERIMENTS:
        raise unknown_name("experiment", experiment, EXPERIMENTS)
    return Path(__file__).with_name(f"{experiment}-{'full' if full else 'reduced'}.toml")
