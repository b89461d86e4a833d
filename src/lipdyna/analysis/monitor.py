"""The diagnostics that a run logs. They read the learner's state and change nothing."""

from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple

import jax
import numpy as np

from lipdyna.analysis.lipschitz import global_bound, local_slopes
from lipdyna.analysis.returns import value_and_return
from lipdyna.analysis.value_error import ModelErrors, model_errors, sample_next_obs
from lipdyna.core.replay import Replay
from lipdyna.core.scaling import Scales
from lipdyna.core.streams import draw_key
from lipdyna.core.transitions import Batch
from lipdyna.core.types import Array
from lipdyna.dynamics.world import World, WorldState
from lipdyna.learners.actor_critic import ActorCritic, Networks

# Compiled code always sees this many rows, repeated where there are fewer.
ERROR_ROWS = 256
SLOPE_ROWS = 64
RETURN_ROWS = 512
SLOPE_RADIUS = 0.1


class Snapshot(NamedTuple):
    networks: Networks
    world: WorldState | None
    scales: Scales


class _PerRow(NamedTuple):
    errors: ModelErrors | None
    slope: Array
    value: Array
    next_value: Array
    entropy_bonus: Array


@dataclass(frozen=True)
class Monitor:
    """Values are in the user's units of reward, and distances in each column's standard deviation."""

    core: ActorCritic
    world: World | None

    def measure(
        self, snapshot: Snapshot, replay: Replay, unseen: range, on_policy: range, rng: np.random.Generator
    ) -> dict[str, float]:
        """The model has not trained on the rows `unseen`, and the policy chose the actions of `on_policy`."""
        anywhere = rng.integers(unseen.stop, size=ERROR_ROWS)
        fresh = unseen.start + rng.choice(len(unseen), min(len(unseen), ERROR_ROWS), replace=False)
        recent = np.array(on_policy[-RETURN_ROWS:], int)
        batches = (
            replay[np.resize(rows if len(rows) else anywhere, size)]
            for rows, size in ((fresh, ERROR_ROWS), (recent, RETURN_ROWS))
        )
        per_row = jax.device_get(self._per_row(snapshot, *batches, draw_key(rng)))
        metrics = {"lipschitz_local": per_row.slope.max()} | self._global_bound(snapshot)
        if per_row.errors is not None and len(fresh):
            errors = per_row.errors._asdict()
            metrics |= {name: rows[: len(fresh)].mean(dtype=np.float64) for name, rows in errors.items()}
        if len(recent):
            metrics |= self._returns(per_row, replay[recent])
        return {name: float(value) for name, value in metrics.items()}

    def measure_all(
        self,
        snapshot: Snapshot,
        replay: Replay,
        rows: range,
        unseen: bool,
        on_policy: bool,
        rng: np.random.Generator,
    ) -> dict[str, float]:
        """The same on many rows: the mean over stretches of them, and the steepest slope of any."""
        parts = [rows[start : start + ERROR_ROWS] for start in range(0, len(rows), ERROR_ROWS)]
        found = [
            self.measure(
                snapshot,
                replay,
                part if unseen else range(part.stop, part.stop),
                part if on_policy else range(0),
                rng,
            )
            for part in parts
        ]
        means = {name: fmean([row[name] for row in found], list(map(len, parts))) for name in found[0]}
        return means | {"lipschitz_local": max(row["lipschitz_local"] for row in found)}

    @partial(jax.jit, static_argnums=0)
    def _per_row(self, snapshot: Snapshot, fresh: Batch, recent: Batch, key: Array) -> _PerRow:
        core, (networks, world, scales) = self.core, snapshot
        actor = networks.actor.params

        def q(obs: Array, action: Array) -> Array:
            return core.values(networks.critics.params, scales, obs, action).mean(axis=0) * scales.reward_unit

        def policy(obs: Array) -> Array:
            return core.actor.central(actor, scales.inputs(obs))

        errors = None
        if self.world is not None and world is not None:
            predicted = sample_next_obs(self.world, world, scales, fresh, key)
            errors = model_errors(
                lambda obs: q(obs, policy(obs)), predicted, fresh.next_obs, core.discount, scales.obs.gain
            )
        # At the best action, V has the slope of Q with that action held, which the global bound covers.
        centre = fresh.obs[:SLOPE_ROWS]
        slope = local_slopes(
            partial(q, action=policy(centre)), centre, scales.obs.deviation, SLOPE_RADIUS, key
        )
        noise = jax.random.normal(key, recent.action.shape)
        action, log_density = core.sample(actor, scales, recent.next_obs, noise)
        bonus = -networks.temperature * scales.reward_unit * log_density
        return _PerRow(errors, slope, q(recent.obs, recent.action), q(recent.next_obs, action), bonus)

    def _global_bound(self, snapshot: Snapshot) -> dict[str, float]:
        core, scales = self.core, jax.device_get(snapshot.scales)
        unit = scales.inputs.gain * scales.obs.deviation
        bounds = [global_bound(core.critic, critic, unit) for critic in snapshot.networks.critics.params]
        known = [bound for bound in bounds if bound is not None]
        return {"lipschitz_global": fmean(known) * core.value_scale * scales.reward_unit} if known else {}

    def _returns(self, per_row: _PerRow, steps: Batch) -> dict[str, float]:
        rows, discount = len(steps.reward), self.core.discount
        ends = steps.terminated > 0
        ends[:-1] |= (steps.next_obs[:-1] != steps.obs[1:]).any(axis=1)
        # The critics count the entropy bonus, so the real rewards get it too.
        reward = steps.reward + discount * (1 - steps.terminated) * per_row.entropy_bonus[:rows]
        predicted, realised = value_and_return(
            per_row.value[:rows], reward, per_row.next_value[:rows], steps.terminated, ends, discount
        )
        return {"predicted_value": predicted, "realised_return": realised}
