"""Fit a world's networks to real transitions."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from lipdyna.core.mlp import Layers
from lipdyna.core.optimiser import Adam, Averaging, Trained
from lipdyna.core.replay import Replay
from lipdyna.core.scaling import Scales
from lipdyna.core.transitions import Batch
from lipdyna.dynamics.calibration import measure
from lipdyna.dynamics.world import World, WorldState

STEPS_PER_CALL = 10
MAX_HOLDOUT_ROWS = 5000
PATIENCE_EPOCHS = 5
MIN_GAIN = 0.01
RECENT_ROWS = 2000
# Errors 1.3 times the predicted size on new rows make the decay about five times as strong.
OVERFIT_POWER, MAX_DECAY_FACTOR = 6, 20
GOLDEN_RATIO = (1 + 5**0.5) / 2


class FitState(NamedTuple):
    world: WorldState  # holds the averaged weights, which make the predictions
    trained: Trained


def held_out(rows: int, fraction: float) -> np.ndarray:
    """Which rows the model never trains on.

    Each row has a fixed rank and the cut-off only falls, so a row once trained on is never held out.
    The ranks have no period that could line up with the length of an episode.
    """
    rank = np.arange(1, rows + 1) * GOLDEN_RATIO % 1
    return rank < min(fraction, MAX_HOLDOUT_ROWS / rows)


@dataclass(frozen=True)
class Fitter:
    world: World
    optimiser: Adam
    averaging: Averaging
    batch_size: int = 256
    holdout: float = 0.0
    recent_fraction: float = 0.0
    adapt_decay: bool = False

    def init(self, rng: np.random.Generator) -> FitState:
        world = self.world.init(rng)
        return FitState(world, self.optimiser.init(jax.tree.map(np.copy, world.members)))

    def fit(
        self, state: FitState, scales: Scales, replay: Replay, rows: int, steps: int, rng: np.random.Generator
    ) -> FitState:
        """Take `steps` gradient steps on the first `rows` transitions, or fewer if a holdout says stop."""
        if not self.holdout or not (holdout := held_out(rows, self.holdout)).any():
            return self._train(state, scales, replay, range(rows), steps, rng)

        training = np.flatnonzero(~holdout)
        learns_ends = self.world.termination_rule is None and replay.has_terminal(rows)

        def score(state: FitState) -> np.ndarray:
            error, _, ends = measure(self.world, state.world, scales, replay, np.flatnonzero(holdout))
            return np.square(error).mean(axis=(1, 2)) + learns_ends * np.square(ends).mean(axis=1)

        epoch = min(steps, calls(len(training) / self.batch_size) * STEPS_PER_CALL)
        best, best_score, stale_epochs = jax.tree.map(np.array, state.world.members), score(state), 0
        for done in range(0, steps, epoch):
            state = self._train(state, scales, replay, training, min(epoch, steps - done), rng)
            new_score = score(state)
            stale_epochs = 0 if (new_score < (1 - MIN_GAIN) * best_score).any() else stale_epochs + 1
            better = new_score < best_score
            best_score[better] = new_score[better]
            for kept, new in zip(jax.tree.leaves(best), jax.tree.leaves(state.world.members), strict=True):
                kept[better] = np.asarray(new)[better]
            if stale_epochs == PATIENCE_EPOCHS:
                break
        elites = np.argsort(best_score)[: self.world.elites].astype(np.int32)
        world = state.world._replace(members=best, elites=elites)
        return jax.device_put(FitState(world, state.trained._replace(params=jax.tree.map(np.copy, best))))

    def weight_decay(self, world: WorldState) -> float:
        """An overfitted model errs more on new rows than it expects, so calibration raises its noise."""
        overfit = max(1.0, float(np.mean(world.noise_scale))) if self.adapt_decay else 1.0
        return self.optimiser.weight_decay * min(overfit**OVERFIT_POWER, MAX_DECAY_FACTOR)

    def _train(
        self,
        state: FitState,
        scales: Scales,
        replay: Replay,
        training: np.ndarray | range,
        steps: int,
        rng: np.random.Generator,
    ) -> FitState:
        earliest = np.zeros(self.batch_size, int)
        earliest[: round(self.recent_fraction * self.batch_size)] = max(0, len(training) - RECENT_ROWS)
        average, trained = state.world.members, state.trained
        decay = self.weight_decay(state.world)
        for _ in range(calls(steps)):
            picks = rng.integers(
                earliest, len(training), (STEPS_PER_CALL, self.world.members, self.batch_size)
            )
            batches = replay[picks if isinstance(training, range) else training[picks]]
            average, trained = self._descend(average, trained, scales, batches, decay)
        return FitState(state.world._replace(members=average), trained)

    @partial(jax.jit, static_argnums=0, donate_argnums=2)
    def _descend(
        self, average: Layers, trained: Trained, scales: Scales, batches: Batch, decay: float
    ) -> tuple[Layers, Trained]:
        optimiser = replace(self.optimiser, weight_decay=decay)

        def step(carry: tuple[Layers, Trained], batch: Batch) -> tuple[tuple[Layers, Trained], None]:
            average, trained = carry
            trained = optimiser.step(trained, self._gradients(trained.params, scales, batch))
            return (self.averaging.step(average, trained), trained), None

        return jax.lax.scan(step, (average, trained), batches)[0]

    def _gradients(self, members: Layers, scales: Scales, batches: Batch) -> Layers:
        """Each member on its own batch. A CPU is a fifth faster with one member at a time."""
        gradient = jax.grad(self.world.loss)
        together = None if jax.default_backend() == "cpu" else self.world.members
        return jax.lax.map(
            lambda pair: gradient(pair[0], scales, pair[1]), (members, batches), batch_size=together
        )


def calls(steps: float) -> int:
    return int(np.ceil(steps / STEPS_PER_CALL))
