"""Run a policy in the learned world and store what happens."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from lipdyna.core.ring import Ring
from lipdyna.core.scaling import Scales
from lipdyna.core.transitions import Batch
from lipdyna.core.types import Array
from lipdyna.dynamics.world import World, WorldState

# A prediction this many times the size of anything seen is a numerical failure, not an extrapolation.
ABSURD = 1e4


class Tally(NamedTuple):
    kept: Array
    dropped: Array


def usable(step: Batch, scales: Scales) -> Array:
    """Which imagined rows hold neither NaN nor an absurd value."""
    obs_limit = ABSURD * (jnp.abs(scales.obs_range).max(axis=0) + 1)
    reward_limit = ABSURD * (jnp.abs(scales.reward_range).max() + scales.reward_unit)
    obs_ok = (jnp.abs(step.next_obs) <= obs_limit).all(axis=-1)
    return obs_ok & (jnp.abs(step.reward) <= reward_limit) & jnp.isfinite(step.terminated)


def imagine(
    world: World,
    state: WorldState,
    scales: Scales,
    policy: Callable[[Array, Array], Array],
    pack: Callable[[Batch], Array],
    ring: Ring,
    starts: Array,
    horizon: Array,
    key: Array,
) -> tuple[Ring, Tally]:
    """Roll `policy(obs, noise)` up to `horizon` steps from each start, adding `pack(step)` to `ring`."""
    Carry = tuple[Ring, Array, Array, Tally]

    def advance(depth: Array, carry: Carry) -> Carry:
        ring, obs, alive, tally = carry
        noise_key, elite_key, end_key = jax.random.split(jax.random.fold_in(key, depth), 3)
        noise = jax.random.normal(noise_key, (len(obs), world.action_size + world.outcomes))
        action = policy(obs, noise[:, : world.action_size])
        shuffled = world.shuffle_elites(state, elite_key)
        step = world.step(shuffled, scales, obs, action, noise[:, world.action_size :])
        keep = alive & usable(step, scales)
        tally = Tally(tally.kept + keep.sum(), tally.dropped + (alive & ~keep).sum())
        alive = keep & ~jax.random.bernoulli(end_key, step.terminated)
        return ring.add(pack(step), keep), jnp.where(alive[:, None], step.next_obs, obs), alive, tally

    first = (ring, starts, jnp.ones(len(starts), bool), Tally(jnp.int32(0), jnp.int32(0)))
    ring, _, _, tally = jax.lax.fori_loop(0, horizon, advance, first)
    return ring, tally
