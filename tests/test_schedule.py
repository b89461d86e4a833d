from hypothesis import given
from hypothesis import strategies as st

from lipdyna import Config
from lipdyna.training.schedule import Clock, Schedule

CONFIG = Config(warmup_steps=10, update_every=3, head_start_steps=6, refit_every=7, log_steps=20)


def rounds(*additions):
    """(rows seen, whether it refits) for each round, when learning follows each (rows, imported)."""
    schedule, clock, done = Schedule(CONFIG), Clock(), []
    for rows, imported in additions:
        schedule.add(rows, imported)
        while (clock := schedule.wind(clock)).owed_steps >= CONFIG.update_every:
            done.append((clock.rows, schedule.refit_is_due(clock)))
            clock = schedule.after_round(clock, refitted=done[-1][1])
    return done


def test_the_warm_up_earns_nothing_and_then_comes_the_head_start():
    assert rounds((9, False)) == []
    assert rounds((18, False)) == [(10, True), (10, False), (12, False), (15, True), (18, False)]


def test_an_import_ends_the_warm_up_and_earns_at_most_log_steps():
    assert [rows for rows, _ in rounds((1000, True))] == [1000] * ((20 + 6) // 3)


@given(st.lists(st.integers(0, 15), max_size=12))
def test_it_does_not_matter_when_learning_is_asked_for(stretches):
    assert rounds(*((rows, False) for rows in stretches)) == rounds((sum(stretches), False))
