"""What a run is expected to cost on one core."""

from lipdyna.training.config import Config
from lipdyna.training.presets import BASE, METHODS

# Milliseconds per step after the warm-up, at Hopper's size on Zen 4, in the ratios of docs/speed.md.
# A preset that is not timed there has the figure of its nearest relative.
STEP_MS = {
    "value-gradient": 12,
    "sac": 7,
    "mbpo": 300,
    "det-ensemble": 300,
    "single-prob": 170,
    "single-det": 170,
    "robust": 300,
    "robust-prob": 300,
    "spectral": 170,
    "spectral-prob": 170,
}
# Per update, for each step of the attack after its first.
ATTACK_STEP_MS = 3
# Per step of each learner, for each member of the model after its first.
MEMBER_MS = {"value-gradient": 5, "sac": 20}
START_SECONDS = 10


def core_seconds(config: Config) -> float:
    """`config` is resolved. Other network sizes than the preset's are not allowed for."""
    preset = BASE | METHODS[config.method]
    usual_ensemble_ms = MEMBER_MS[preset["learner"]] * (preset["members"] - 1)
    update_ms = (STEP_MS[config.method] - usual_ensemble_ms) / preset["updates_per_step"]
    if config.regulariser == "adversarial":
        update_ms += ATTACK_STEP_MS * (config.adversarial_steps - 1) * config.adversarial_fraction
    step_ms = config.updates_per_step * update_ms
    if config.model != "none":
        step_ms += MEMBER_MS[config.learner] * (config.members - 1)
    return START_SECONDS + max(config.steps - config.warmup_steps, 0) * step_ms / 1000


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{1 if seconds < 10 * size else 0}f} {unit}"
    return f"{seconds:.0f} seconds"
