"""The Agent in a control loop that the user owns."""

import jax
import numpy as np
import pytest
from log_samples import SPACES, assert_same, live
from support import TINY

import lipdyna
from lipdyna import InputError, StorageError

ROWS = live([30, 20])


@pytest.fixture
def agent():
    with lipdyna.Agent(*SPACES, out="run", **TINY) as agent:
        yield agent


def observe(agent, rows):
    for step in zip(*vars(rows).values(), strict=True):
        agent.observe(*step)


def test_the_users_own_controller_may_do_the_warm_up(agent):
    observe(agent, ROWS[:39])
    assert agent.learn() == 0
    observe(agent, ROWS[39:])
    assert agent.learn() == 10
    assert_same(lipdyna.load("run").transitions, ROWS)


def test_act_and_observe_never_train_or_compile(agent):
    events = []

    def listen(event, *_, **__):
        events.append(event)

    def drive(rows):
        updates = agent.engine.updates
        for index in range(len(rows)):
            for deterministic in (False, True):
                assert SPACES[1].contains(agent.act(rows.obs[index], deterministic=deterministic))
            observe(agent, rows[index : index + 1])
        assert (events, agent.engine.updates) == ([], updates)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        drive(ROWS)
        assert agent.learn() > 0
        events.clear()
        drive(ROWS)
        # The listener does hear of a compilation.
        jax.jit(lambda x: x + 1)(1.0)
        assert events
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def test_when_learn_is_called_does_not_change_what_is_learned(agent):
    observe(agent, ROWS)
    agent.learn()
    with lipdyna.Agent(*SPACES, out="eager", **TINY) as eager:
        for index in range(len(ROWS)):
            observe(eager, ROWS[index : index + 1])
            eager.learn()
        np.testing.assert_array_equal(eager.act(ROWS.obs[0]), agent.act(ROWS.obs[0]))


def test_exploration_goes_on_without_observe(agent):
    assert np.std([agent.act(ROWS.obs[0]) for _ in range(300)]) == pytest.approx(4 / 12**0.5, rel=0.1)


def test_a_bad_step_is_not_stored_and_the_agent_goes_on(agent):
    with pytest.raises(InputError, match="step 1 was not stored: action_0 is 3, outside"):
        agent.observe(ROWS.obs[0], [3], 0, ROWS.next_obs[0], False, False)
    observe(agent, ROWS[:2])
    assert_same(lipdyna.load("run").transitions, ROWS[:2])


def test_a_closed_agent_stores_nothing(agent):
    agent.close()
    for call in (lambda: observe(agent, ROWS), lambda: agent.add_logs("log.csv"), agent.learn):
        with pytest.raises(StorageError, match="closed"):
            call()
