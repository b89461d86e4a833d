"""The settings of value iteration: two of its own, and those of `Config` that it uses."""

from dataclasses import dataclass, fields
from typing import Any

from lipdyna.core.errors import InputError
from lipdyna.training.config import Config
from lipdyna.training.settings import Rule

DEFAULTS: dict[str, Any] = {
    "method": "single-det",
    "steps": 5000,
    "standardise": True,
    "width": 64,
    "batch_size": 128,
    "learning_rate": 1e-3,
    "adversarial_unit": "deviation",
    "adversarial_action": "batch",
    "model_width": 64,
    "model_depth": 2,
    "model_steps": 3000,
    "model_learning_rate": 3e-3,
    "model_holdout": 0,
    "model_averaging_rate": 0.01,
}
# Without a regulariser, only about half of the seeds balance the inverted pendulum.
PENDULUM_DEFAULTS = {"regulariser": "spectral", "spectral_limit": 1.4}
_GROUPS = ("adversarial_", "spectral_", "model_")
_NAMES = (
    "steps seed max_episode_steps columns eval_episodes batch_size discount learning_rate width depth "
    "actor_width standardise rms_norm regulariser model members elites termination reward "
    "clip_predictions"
)
USED = {
    *_NAMES.split(),
    *(field.name for field in fields(Config) if field.name.startswith(_GROUPS)),
} - {"model_first_steps", "model_recent_fraction"}
# Keeps the states of one iteration, which are held at once, to a few hundred megabytes.
MAX_VALUES_PER_ITERATION = 50_000_000


@dataclass(kw_only=True)
class Iterations:
    iterations: int = 100
    """The paper's K. Each iteration looks one step further ahead."""
    inner_steps: int = 50
    """The paper's H: gradient steps of the policy, and then of Q, in each iteration."""

    def checked(self, config: Config) -> Iterations:
        iterations = Rule("", 1, 1_000_000).check("iterations", int, self.iterations)
        inner_steps = Rule("", 1, 10_000).check("inner_steps", int, self.inner_steps)
        if inner_steps * config.batch_size * config.columns > MAX_VALUES_PER_ITERATION:
            raise InputError(
                f"inner_steps x batch_size x columns must not exceed {MAX_VALUES_PER_ITERATION:,}"
            )
        return Iterations(iterations=iterations, inner_steps=inner_steps)


def require_used(given: Config) -> None:
    if unused := [name for name in given.given() if name not in USED]:
        raise InputError(f"value iteration has no use for {', '.join(unused)}")
