"""Bring the scales and the model up to date with the real transitions."""

from dataclasses import dataclass

import jax
import numpy as np

from lipdyna.core.replay import Replay
from lipdyna.core.scaling import Scales
from lipdyna.core.streams import Stream
from lipdyna.dynamics.calibration import calibrate
from lipdyna.dynamics.fitting import STEPS_PER_CALL, FitState, Fitter, calls
from lipdyna.training.config import Config
from lipdyna.training.schedule import Clock

# Scales come from about this many rows, so that a refit costs the same however long the run.
SCALING_ROWS = 20_000
# With steady scaling, a deviation grows at most as this power of the number of rows.
SCALING_PACE = 2
CALIBRATION_ROWS = 1024


def refit_scales(config: Config, replay: Replay, earlier: Scales, clock: Clock) -> Scales:
    rows, fitted = clock.rows, clock.fitted_rows
    sample = np.union1d(np.arange(0, fitted, fitted // SCALING_ROWS + 1), np.arange(fitted, rows))
    scales = Scales.fit(replay[sample], replay.origin, config.standardise, config.model_scale_targets)
    if not fitted:
        return scales
    scales = scales.widened(earlier)
    return scales.following(earlier, (rows / fitted) ** SCALING_PACE) if config.steady_scaling else scales


@dataclass(frozen=True)
class ModelRefitter:
    """A refit takes its gradient steps at once, or later in a run spreads them over the next rounds."""

    config: Config
    fitter: Fitter
    replay: Replay

    def refit(
        self, model: FitState, model_scales: Scales, scales: Scales, clock: Clock, rng: np.random.Generator
    ) -> FitState:
        """`model` was trained under `model_scales`, and the result is under `scales`."""
        config, fitter, rows, fitted = self.config, self.fitter, clock.rows, clock.fitted_rows
        if not fitted or rows - fitted > 2 * (config.refit_every + config.update_every):
            # The start or an import: fit to most of it first, and keep the rest unseen for calibration.
            fitted, model_scales = rows - min((rows - fitted) // 10, CALIBRATION_ROWS), scales
            model = fitter.fit(model, scales, self.replay, fitted, config.model_first_steps, rng)
        if unseen := range(max(fitted, rows - CALIBRATION_ROWS), rows):
            world = calibrate(
                fitter.world, model.world, model_scales, self.replay, np.array(unseen), config.calibrate
            )
            model = model._replace(world=world)
        if self._spreads(refitted_at=clock.learned_steps):
            return model
        return fitter.fit(model, scales, self.replay, rows, config.model_steps, rng)

    def spread_steps(self, clock: Clock) -> int:
        """The gradient steps left to the round that ends at `clock`, in whole compiled calls."""
        config, waited = self.config, clock.learned_steps - clock.refitted_at
        before, after = (
            calls(config.model_steps * min(steps, config.refit_every) / config.refit_every)
            for steps in (waited - config.update_every, waited)
        )
        return (after - before) * STEPS_PER_CALL if self._spreads(clock.refitted_at) else 0

    def take_spread_steps(self, model: FitState, scales: Scales, clock: Clock) -> FitState:
        rng = Stream.FITTING.generator(self.config.seed, clock.learned_steps)
        model = self.fitter.fit(model, scales, self.replay, clock.fitted_rows, self.spread_steps(clock), rng)
        return jax.block_until_ready(model)

    def _spreads(self, refitted_at: int) -> bool:
        """Early stopping needs all its steps together."""
        return 0 < self.config.spread_refits_after <= refitted_at and not self.config.model_holdout
