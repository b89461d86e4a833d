"""Turn real transitions into updates, on a schedule that depends on nothing but those transitions.

It does not matter when the engine is asked to learn. That is what lets a run catch up from its last
checkpoint and its transition log, and arrive exactly where it was.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from lipdyna.analysis.monitor import Monitor, Snapshot
from lipdyna.core.cores import usable_cores
from lipdyna.core.errors import DivergenceError
from lipdyna.core.jax_settings import configure_jax
from lipdyna.core.replay import Replay
from lipdyna.core.scaling import Scales
from lipdyna.core.streams import Stream
from lipdyna.core.transitions import Batch, packed_width, unpack
from lipdyna.dynamics.fitting import FitState
from lipdyna.envs.interface import Interface
from lipdyna.envs.tasks import Task
from lipdyna.learners.base import LearnerState, Lesson, Report
from lipdyna.learners.policy import Policy
from lipdyna.training.assembly import build_fitter, build_learner, build_world
from lipdyna.training.config import Config
from lipdyna.training.refitting import ModelRefitter, refit_scales
from lipdyna.training.schedule import Clock, Schedule
from lipdyna.training.stopwatch import Stopwatch

# No true value exceeds max |reward| / (1 - discount). This many times as much is divergence.
DIVERGED = 100
DIAGNOSTICS_EVERY = 250


class EngineState(NamedTuple):
    learner: LearnerState
    model: FitState | None
    scales: Scales


class Engine:
    def __init__(self, config: Config, interface: Interface, task: Task | None) -> None:
        configure_jax()
        self.config, self.interface = config, interface
        self.world = build_world(config, interface, task)
        self.learner = build_learner(config, interface, self.world)
        self.replay = Replay(config.columns, interface.free_actions)
        fitter = build_fitter(config, self.world) if self.world else None
        self.refitter = ModelRefitter(config, fitter, self.replay) if fitter else None
        self.schedule = Schedule(config)
        self.clock = Clock()
        self.monitor = Monitor(self.learner.actor_critic, self.world)
        self.stopwatch = Stopwatch()
        rng = Stream.INITIALISATION.generator(config.seed)
        blank = unpack(
            np.zeros((1, packed_width(config.columns, interface.free_actions)), "f"), config.columns
        )
        scales = Scales.fit(blank, self.replay.origin, config.standardise)
        self.state = EngineState(self.learner.init(rng), fitter.init(rng) if fitter else None, scales)

    def add(self, rows: Batch, imported: bool) -> None:
        self.replay.add(rows)
        self.schedule.add(len(rows.reward), imported)

    def round_is_due(self) -> bool:
        self.clock = self.schedule.wind(self.clock)
        return self.clock.owed_steps >= self.config.update_every

    def learn_round(self) -> dict[str, float] | None:
        """One round of updates, after a refit if one is due. A refit or a measurement returns metrics."""
        config, clock = self.config, self.clock
        rng = Stream.LEARNING.generator(config.seed, clock.learned_steps)
        refit = self.schedule.refit_is_due(clock)
        # Before the refit, while the newest rows are still unseen.
        with self.stopwatch.timing("diagnostics_s"):
            diagnostics = self.diagnostics() if self._diagnostics_are_due(refit) else {}
        if refit:
            with self.stopwatch.timing("model_s"):
                self._refit(rng)
                jax.block_until_ready(self.state)
        updates = config.update_every * config.updates_per_step
        next_clock = self.schedule.after_round(clock, refit)
        with self._spread_steps_alongside(next_clock), self.stopwatch.timing("policy_s"):
            learner, report = self.learner.improve(self.state.learner, self._lesson(rng), updates)
            self.state = self.state._replace(learner=learner)
            report = jax.device_get(report)
        self._check_for_divergence(report)
        self.clock = next_clock
        return self._metrics(report) | diagnostics | self.stopwatch.totals() if refit or diagnostics else None

    def diagnostics(self) -> dict[str, float]:
        """Measure the model and the critics as they are now. This changes nothing."""
        clock = self.clock
        unseen = range(clock.fitted_rows, clock.rows)
        on_policy = range(self.schedule.chosen_from(clock.rows), clock.rows)
        rng = Stream.DIAGNOSTICS.generator(self.config.seed, clock.learned_steps)
        return self.monitor.measure(self.snapshot, self.replay, unseen, on_policy, rng)

    @property
    def snapshot(self) -> Snapshot:
        state = self.state
        return Snapshot(state.learner.networks, state.model and state.model.world, state.scales)

    @property
    def updates(self) -> int:
        return self.clock.learned_steps * self.config.updates_per_step

    def policies(self) -> tuple[Policy, Policy]:
        """The user's policy, and the one that explores."""
        networks, inputs = self.state.learner.networks, self.state.scales.inputs
        # The scales are relative to the replay's origin, and the policy takes the user's own values.
        inputs = inputs._replace(mean=inputs.mean + self.replay.origin * bool(self.clock.fitted_rows))
        averaged, latest = jax.tree.map(np.array, (networks.averaged_actor, networks.actor.params))
        policy = Policy(self.interface, self.learner.actor_critic.actor, averaged, inputs)
        return policy, replace(policy, layers=latest)

    def _lesson(self, rng: np.random.Generator) -> Lesson:
        world = self.state.model and self.state.model.world
        if world is not None and self.replay.has_terminal(self.clock.rows):
            # Real errors persist from step to step and the policy seeks them out, so it falls more
            # often than calibrated noise predicts. Where nothing can fall, more noise only slows it.
            grown = min(1, self.clock.learned_steps / self.config.noise_margin_steps)
            margin = 1 + grown * (self.config.noise_margin - 1)
            world = world._replace(noise_scale=margin * np.asarray(world.noise_scale))
        return Lesson(self.replay, self.clock.rows, self.state.scales, world, rng)

    def _diagnostics_are_due(self, refit: bool) -> bool:
        """Once per period. Frequent refits are waited for, since most rows are unseen just before one."""
        config, now = self.config, self.clock.learned_steps
        if config.refit_every > DIAGNOSTICS_EVERY:
            return max(0, now - config.update_every) // DIAGNOSTICS_EVERY < now // DIAGNOSTICS_EVERY
        return refit and self.clock.refitted_at // DIAGNOSTICS_EVERY < now // DIAGNOSTICS_EVERY

    def _refit(self, rng: np.random.Generator) -> None:
        learner, model, earlier = self.state
        scales = refit_scales(self.config, self.replay, earlier, self.clock)
        if self.refitter and model:
            model = self.refitter.refit(model, earlier, scales, self.clock, rng)
        self.state = EngineState(learner, model, scales)
        self.state = self.state._replace(learner=self.learner.after_refit(learner, self._lesson(rng)))

    @contextmanager
    def _spread_steps_alongside(self, clock: Clock) -> Iterator[None]:
        """The model changes only on leaving, so a run does not depend on the number of cores."""
        _, model, scales = self.state
        if not (self.refitter and model and self.refitter.spread_steps(clock)):
            yield
            return
        # JAX runs the calls of one thread in turn.
        with ThreadPoolExecutor(1) as thread:
            with self.stopwatch.timing("model_s"):
                fitting = thread.submit(self.refitter.take_spread_steps, model, scales, clock)
                if len(usable_cores()) == 1:
                    fitting.result()
            yield
            with self.stopwatch.timing("model_s"):
                self.state = self.state._replace(model=fitting.result())

    def _check_for_divergence(self, report: Report) -> None:
        scales = self.state.scales
        largest = (np.abs(scales.reward_range).max() + scales.reward_unit) / (1 - self.config.discount)
        if not (
            np.isfinite(jax.tree.leaves(report)).all() and abs(report.critics.value) < DIVERGED * largest
        ):
            raise DivergenceError(
                f"the critics diverged: their mean value is {report.critics.value:.3g}, "
                f"and the rewards seen allow about {largest:.3g}"
            )

    def _metrics(self, report: Report) -> dict[str, float]:
        learner, model = self.state.learner, self.state.model
        metrics = report.critics._asdict() | {
            "entropy": report.entropy,
            "temperature": np.exp(np.asarray(learner.networks.log_temperature.params)),
        }
        if model is not None:
            metrics |= {"noise_scale": np.mean(model.world.noise_scale), "dropped_rows": learner.dropped_rows}
        return {name: float(value) for name, value in metrics.items()}
