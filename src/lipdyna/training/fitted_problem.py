"""A model fitted once to fixed transitions, and value iteration inside it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import jax
import numpy as np

from lipdyna.analysis.monitor import ERROR_ROWS, Monitor, Snapshot
from lipdyna.core.errors import DivergenceError, InputError
from lipdyna.core.jax_settings import configure_jax
from lipdyna.core.replay import Replay
from lipdyna.core.scaling import Scales
from lipdyna.core.streams import Stream, draw_key
from lipdyna.core.transitions import Transitions
from lipdyna.dynamics.calibration import calibrate
from lipdyna.envs.interface import Interface
from lipdyna.envs.tasks import Task
from lipdyna.learners.actor_critic import ActorCritic
from lipdyna.learners.policy import Policy
from lipdyna.learners.value_iteration import Fit, ValueIteration
from lipdyna.regularisers.base import Regulariser
from lipdyna.training.assembly import build_actor_critic, build_fitter, build_world
from lipdyna.training.config import Config
from lipdyna.training.iteration_settings import Iterations

MIN_ROWS = 20
UNSEEN_SHARE = 0.1
MAX_UNSEEN_ROWS = 4 * ERROR_ROWS
MEASUREMENTS = 10


@dataclass(frozen=True)
class Solution:
    policy: Policy
    # Q for batches of flat observations and actions, all in the user's units.
    q: Callable[[np.ndarray, np.ndarray], np.ndarray]
    metrics: list[dict[str, float]]
    returns: list[float] = field(default_factory=list)


class FittedProblem:
    """A tenth of the transitions, at most 1,024, is kept from the model to measure its error on."""

    def __init__(self, config: Config, interface: Interface, task: Task | None) -> None:
        configure_jax()
        world = build_world(config, interface, task)
        if world is None:
            raise InputError("value iteration needs a model")
        self.config, self.interface, self.world = config, interface, world

    def require_enough(self, rows: int) -> None:
        if rows < MIN_ROWS:
            raise InputError(f"value iteration needs at least {MIN_ROWS} transitions, not {rows}")

    def fit(self, data: Transitions) -> None:
        config, rng = self.config, Stream.LEARNING.generator(self.config.seed)
        self.replay = replay = Replay(config.columns, self.interface.free_actions)
        replay.add(self.interface.to_batch(data[rng.permutation(len(data))], config.columns))
        self.unseen = range(len(data) - min(round(UNSEEN_SHARE * len(data)), MAX_UNSEEN_ROWS), len(data))
        self.scales = scales = Scales.fit(
            replay[:], replay.origin, config.standardise, config.model_scale_targets
        )
        fitter = build_fitter(config, self.world)
        fitted = fitter.fit(fitter.init(rng), scales, replay, self.unseen.start, config.model_steps, rng)
        self.model = calibrate(self.world, fitted.world, scales, replay, np.array(self.unseen), False)

    def solve(self, config: Config, plan: Iterations) -> Solution:
        """`config` may differ from the model's in what concerns the actor and the critics."""
        iterations, inner_steps = plan.iterations, plan.inner_steps
        core = build_actor_critic(config, self.interface)
        learner = ValueIteration(core, self.world, inner_steps)
        networks = core.init(Stream.INITIALISATION.generator(config.seed))
        metrics, fits = [], []
        for iteration in range(1, iterations + 1):
            rng = Stream.LEARNING.generator(config.seed, iteration)
            obs = self.replay[rng.integers(self.unseen.start, size=(inner_steps + 1, config.batch_size))].obs
            networks, fit = learner.iterate(networks, self.model, self.scales, obs, draw_key(rng))
            fits.append(jax.device_get(fit))
            if not np.isfinite(fits[-1]).all():
                raise DivergenceError(f"Q diverged in iteration {iteration}; try a lower learning_rate")
            if (iterations - iteration) % -(-iterations // MEASUREMENTS) == 0:
                snapshot = Snapshot(networks, self.model, self.scales)
                row = {"iteration": iteration} | Fit(*np.mean(fits, axis=0).tolist())._asdict()
                metrics.append(row | self._measure(core, snapshot, iteration))
                fits.clear()
        networks = jax.device_get(networks)
        inputs = self.scales.inputs._replace(mean=self.scales.inputs.mean + self.replay.origin)
        policy = Policy(self.interface, core.actor, networks.actor.params, inputs)
        return Solution(policy, partial(self._q, core, networks.critics.params), metrics)

    def _measure(self, core: ActorCritic, snapshot: Snapshot, iteration: int) -> dict[str, float]:
        # Without the regulariser, every strength shares the monitor's compiled code.
        monitor = Monitor(replace(core, regulariser=Regulariser()), self.world)
        rng = Stream.DIAGNOSTICS.generator(self.config.seed, iteration)
        return monitor.measure_all(snapshot, self.replay, self.unseen, unseen=True, on_policy=False, rng=rng)

    def _q(self, core: ActorCritic, critics: tuple, obs: np.ndarray, action: np.ndarray) -> np.ndarray:
        obs, blank = np.asarray(obs), np.zeros(len(obs))
        rows = Transitions(obs, np.asarray(action), blank, obs, blank, blank)
        batch = self.interface.to_batch(rows, self.config.columns)
        values = core.values(critics, self.scales, batch.obs - self.replay.origin, batch.action)
        return np.asarray(values.mean(axis=0) * self.scales.reward_unit)
