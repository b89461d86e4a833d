"""Late in a run the model trains beside the policy, on a second core where there is one."""

import shutil
import threading
from pathlib import Path

import pytest
from runs import assert_same_run
from support import TINY

import lipdyna
from lipdyna.dynamics.fitting import Fitter
from lipdyna.learners.value_gradient import ValueGradient
from lipdyna.training import engine

# Refits come at steps 44, 54, 64 and so on, and the first two are not spread.
SETTINGS = TINY | {"steps": 100, "max_episode_steps": 30, "spread_refits_after": 20, "model_steps": 40}


def train(out, **settings):
    return lipdyna.train("Pendulum-v1", out=out, **SETTINGS | settings)


@pytest.fixture
def fits(monkeypatch):
    """(rows, steps) of each fit."""
    seen, fit = [], Fitter.fit

    def record(self, state, scales, replay, rows, steps, rng):
        seen.append((rows, steps))
        return fit(self, state, scales, replay, rows, steps, rng)

    monkeypatch.setattr(Fitter, "fit", record)
    return seen


@pytest.mark.parametrize(("model_steps", "parts"), [(40, [20, 20]), (30, [20, 10]), (10, [10])])
def test_a_spread_refit_takes_as_many_steps_and_leaves_newer_rows_unseen(fits, model_steps, parts):
    train("run", steps=80, model_steps=model_steps)
    spread = [(rows, steps) for rows in (64, 74) for steps in parts]
    assert fits[1:] == [(44, model_steps), (54, model_steps), *spread]


def test_a_refit_that_may_stop_early_is_not_spread(fits):
    train("run", steps=80, model_holdout=0.2)
    assert fits[1:] == [(rows, 40) for rows in (44, 54, 64, 74)]


def test_the_number_of_cores_does_not_change_a_run(monkeypatch):
    monkeypatch.setattr(engine, "usable_cores", lambda: [0])
    alone = train("one")
    monkeypatch.setattr(engine, "usable_cores", lambda: [0, 1])
    assert_same_run(train("two"), alone)


def test_with_two_cores_the_model_and_the_policy_train_at_once(monkeypatch):
    train("run", steps=60)
    meeting = threading.Barrier(2, timeout=60)
    arrivals = []

    def after_meeting(function):
        return lambda *arguments: arrivals.append(meeting.wait()) or function(*arguments)

    monkeypatch.setattr(engine, "usable_cores", lambda: [0, 1])
    monkeypatch.setattr(Fitter, "fit", after_meeting(Fitter.fit))
    monkeypatch.setattr(ValueGradient, "improve", after_meeting(ValueGradient.improve))
    train("run", steps=70)
    assert len(arrivals) == 4


def test_a_run_stopped_within_a_spread_refit_resumes_exactly():
    def copy_as_a_crash_would_leave_it(agent):
        if agent.steps == 76 and not Path("stopped").exists():
            shutil.copytree(agent.folder.path, "stopped")

    unbroken = train("unbroken", checkpoint_seconds=0, on_progress=copy_as_a_crash_would_leave_it)
    assert_same_run(train("stopped", checkpoint_seconds=0), unbroken)


def test_an_error_in_the_fit_reaches_the_caller_and_spoils_nothing(monkeypatch):
    train("broken", steps=70)
    with monkeypatch.context() as patch:
        patch.setattr(engine, "usable_cores", lambda: [0, 1])
        patch.setattr(Fitter, "fit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train("broken")
    assert (train("broken").transitions.action == train("unbroken").transitions.action).all()
