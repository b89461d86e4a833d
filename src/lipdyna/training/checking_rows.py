"""The real transitions on which `diagnose` checks a run."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np

from lipdyna.analysis.diagnosis import CheckedOn
from lipdyna.core.errors import InputError
from lipdyna.core.streams import Stream
from lipdyna.core.transitions import Transitions
from lipdyna.envs.episodes import Episode
from lipdyna.envs.making import EnvSource, opened
from lipdyna.storage.logs.source import LogSources
from lipdyna.storage.transition_log import TransitionLog, transitions_of
from lipdyna.training.evaluation import env_of, evaluate, require_same_spaces
from lipdyna.training.fixed_data import stored_transitions
from lipdyna.training.run import Run

ROWS = 2000
MIN_UNSEEN_ROWS = 200


class Checking(NamedTuple):
    rows: Transitions
    described: CheckedOn
    on_policy: bool


def checking_rows(
    run: Run, fitted_rows: int, env: EnvSource | None, data: Transitions | LogSources
) -> Checking:
    """The user's own system is stepped only if it is given: it may be a rig."""
    if given := stored_transitions(data, run.manifest.interface):
        if env is not None:
            raise InputError("give either data or an environment to check the run on, not both")
        return _checking(Transitions.concatenate(given)[-ROWS:], "the given data")
    if env is None and _has_stock_simulator(run):
        env = env_of(run)
    if env is not None:
        with opened(env) as instance:
            require_same_spaces(instance, run.manifest.interface)
            return _checking(_explore(run, instance), "fresh episodes", on_policy=True)
    first = max(0, fitted_rows - ROWS)
    stored = transitions_of(_log(run).records(first))
    if len(unseen := stored[fitted_rows - first :]) >= MIN_UNSEEN_ROWS:
        return _checking(unseen[-ROWS:], "the run's newest steps")
    return _checking(stored[-ROWS:], "the run's newest steps", unseen=False)


def training_sample(run: Run, fitted_rows: int) -> Transitions:
    """Rows spread over what the model was fitted to, from the very first on."""
    stride, first, parts = fitted_rows // ROWS + 1, 0, []
    for records in _log(run).chunks():
        parts.append(records[-first % stride : max(0, fitted_rows - first) : stride].copy())
        first += len(records)
    return Transitions.concatenate(map(transitions_of, parts))


def largest_reward(run: Run) -> float:
    return max((np.abs(records["reward"]).max(initial=0) for records in _log(run).chunks()), default=0)


def _log(run: Run) -> TransitionLog:
    return TransitionLog(run.folder.transitions, run.manifest.interface)


def _checking(rows: Transitions, source: str, unseen: bool = True, on_policy: bool = False) -> Checking:
    if not len(rows):
        raise InputError(f"there are no transitions in {source}")
    return Checking(rows, CheckedOn(source, len(rows), unseen), on_policy)


def _has_stock_simulator(run: Run) -> bool:
    spec = gym.registry.get(run.manifest.task or "")
    if spec is None or not str(spec.entry_point).startswith("gymnasium."):
        return False
    try:
        evaluate(run, episodes=1)
    except InputError:  # not installed here, or the run's copy had been edited
        return False
    return True


def _explore(run: Run, env: gym.Env) -> Transitions:
    policy, interface = run.policy, run.manifest.interface
    rng, rows = Stream.DIAGNOSTICS.generator(run.config.seed), []
    episode = None
    for noise in rng.standard_normal((ROWS, interface.free_actions), np.float32):
        if episode is None or episode.over:
            episode = Episode(env, int(rng.integers(2**31)), run.config.max_episode_steps)
        action = policy.flat_action(interface.obs.flatten(episode.obs), noise)
        rows.append(interface.transition(*episode.step(interface.shape_action(action))))
    return Transitions.concatenate(rows)
