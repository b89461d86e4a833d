"""What a run is expected to cost on one core."""

from lipdyna.training.config import Config
from lipdyna.training.presets import BASE, DEFAULT_METHOD, METHODS

# Milliseconds per step after the warm-up, for each preset at Hopper's size, rounded from docs/speed.md.
# A preset that is not timed there has the figure of its nearest relative.
STEP_MS = {
    "value-gradient": 12,
    "sac": 7,
    "mbpo": 440,
    "det-ensemble": 440,
    "single-prob": 170,
    "single-det": 170,
    "robust": 300,
    "robust-prob": 300,
    "spectral": 170,
    "spectral-prob": 170,
}
# Per update, for each step of the attack after its first.
ATTACK_STEP_MS = 3
# Per step of the default method, for each member of the model after its first.
MEMBER_MS = 5
START_SECONDS = 10


def core_seconds(config: Config) -> float:
    """`config` is resolved. Other network sizes than the preset's are not allowed for."""
    usual_updates = (BASE | METHODS[config.method])["updates_per_step"]
    update_ms = STEP_MS[config.method] / usual_updates
    if config.regulariser == "adversarial":
        update_ms += ATTACK_STEP_MS * (config.adversarial_steps - 1) * config.adversarial_fraction
    step_ms = config.updates_per_step * update_ms
    if config.method == DEFAULT_METHOD:
        step_ms += MEMBER_MS * (config.members - 1)
    return START_SECONDS + max(config.steps - config.warmup_steps, 0) * step_ms / 1000


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{1 if seconds < 10 * size else 0}f} {unit}"
    return f"{seconds:.0f} seconds"
