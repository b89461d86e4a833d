"""Tables as people save them give the right transitions, or a message that names the cause."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from log_samples import INTERFACE, SPACES, assert_same, live, omit, saved, table, text, without

from lipdyna import InputError, Log, Transitions
from lipdyna.envs.interface import Interface
from lipdyna.storage.logs import limits, tables
from lipdyna.storage.logs.reading import read_logs

# Rows 2-6 are the first episode and row 7 closes it. Rows 8-11 are the second, and row 12 closes it.
LIVE = live()
CLEAN = table(LIVE)


def read(content, name="log.csv", **mapping):
    return read_logs(Log(saved(content, name), **mapping), INTERFACE)


def changed(row, name, value, lines=CLEAN):
    lines = [list(line) for line in lines]
    lines[row - 1][lines[0].index(name)] = value
    return lines


def each(function, *names):
    return [CLEAN[0]] + [
        [
            function(cell) if name in names and cell else cell
            for name, cell in zip(CLEAN[0], line, strict=True)
        ]
        for line in CLEAN[1:]
    ]


def timestamp(cell):
    return (datetime(2025, 3, 1, 10, 59, 59, 950_000) + timedelta(seconds=float(cell))).isoformat()


RESAVINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + text(CLEAN),
    "semicolons and decimal commas": text(CLEAN, ";").replace(".", ","),
    "tabs": text(CLEAN, "\t"),
    "tabs and decimal commas": text(CLEAN, "\t").replace(".", ","),
    "quoted decimal commas": [[f'"{cell.replace(".", ",")}"' for cell in line] for line in CLEAN],
    "spaces after commas": text(CLEAN, ", "),
    "CRLF": text(CLEAN).replace("\n", "\r\n"),
    "CR": text(CLEAN).replace("\n", "\r"),
    "no last newline": text(CLEAN)[:-1],
    "no last newline after a number": text([line[::-1] for line in without(CLEAN, "episode", "time")])[:-1],
    "title": 'Rig 3, "tuned"; obs_0 is the angle\n\nsep=,\n' + text(CLEAN),
    "units": [CLEAN[0], ["", "s", "m", "m/s", "Pa", "V", "-", "", ""], *CLEAN[1:]],
    "blank rows": [[], *CLEAN[:3], [], [""] * 9, [" "], *CLEAN[3:], [], []],
    "letter case": [[name.replace("_", " ").title() for name in CLEAN[0]], *CLEAN[1:]],
    "NumPy's header": "# " + text(CLEAN),
    "reordered": [line[::-1] for line in CLEAN],
    "extra columns": [
        ["", *CLEAN[0], "note"],
        *([str(i), *x, '"a, ""b""\nc"'] for i, x in enumerate(CLEAN[1:])),
    ],
    "trailing separators": [CLEAN[0], *([*line, ""] for line in CLEAN[1:])],
    "true and false": each({"0": "FALSE", "1": "True"}.get, "terminated", "truncated"),
    "flags only where true": each({"0": "", "1": "1"}.get, "terminated", "truncated"),
    "named episodes": each("run {}".format, "episode"),
    "timestamps": each(timestamp, "time"),
    "typographic minus": text(CLEAN).replace("-", "\u2212"),
    "flags alone": without(CLEAN, "episode", "time"),
    "flag on the closing row": changed(7, "terminated", "1", changed(6, "terminated", "0")),
    "a row written twice": [*CLEAN[:4], *CLEAN[3:6], *CLEAN[5:]],
    "two files joined": [*CLEAN[:7], CLEAN[0], *CLEAN[7:]],
}


@pytest.mark.parametrize("name", RESAVINGS)
@pytest.mark.parametrize("block", [50, tables.BLOCK_CHARACTERS])
def test_a_resaved_log_gives_the_live_transitions(name, block, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", block)
    assert_same(read(RESAVINGS[name]), LIVE)


def test_a_clean_log_gives_no_message(caplog):
    caplog.set_level(logging.INFO)
    read(RESAVINGS["units"])
    assert not caplog.messages


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (CLEAN[:1], "no rows"),
        (CLEAN[1:], "no column 'obs_0'"),
        (without(CLEAN, "obs_1"), "no column 'obs_1'.*--obs-columns"),
        (changed(1, "time", "obs_3"), "obs_3, but the space has only 3"),
        (changed(1, "time", "obs_1"), "2 columns are called 'obs_1'"),
        (changed(1, "terminated", "done"), "'done' could mean"),
        (without(CLEAN, "reward"), "no reward column.*--reward-function"),
        (changed(4, "obs_1", "0.5 m"), "obs_1 in row 4 is '0.5 m'"),
        (changed(4, "terminated", "2"), "terminated in row 4 is '2'"),
        (changed(4, "time", "soon"), "time in row 4 is 'soon'"),
        (changed(4, "obs_2", '"101,325.5"'), "obs_2 in row 4 is '101,325.5'"),
        (changed(4, "obs_2", '"101,325"'), "row 4 is '101,325'.*thousands"),
        (each(lambda _: '"1,325"', *CLEAN[0][2:7]), "may mark thousands or decimals"),
        (changed(4, "obs_1", "0,5"), "row 4 has more cells"),
        (changed(4, "episode", '5" pipe'), "row 4.*quotation mark"),
        (changed(4, "action_0", "2.5"), r"row 4: action_0 is 2.5, outside its bounds \[-2, 2\]"),
        (changed(4, "reward", "1e30"), "row 4: reward is 1e"),
        ([CLEAN[0], *CLEAN[:0:-1]], "does not rise by even steps"),
        (text(CLEAN).encode("utf-16"), "not UTF-8.*--data-encoding"),
        (table(live([1, 1])[1:], closing_rows=False), "no row gives a transition.*last of its episode"),
    ],
)
def test_a_log_that_cannot_be_read_for_certain_is_refused(content, message):
    with pytest.raises(InputError, match=f"^log.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("name", "message"),
    [("none.csv", "No such file"), (".", "neither a run nor"), ("log.xlsx", "save the log as")],
)
def test_a_path_that_is_no_log_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_logs(name, INTERFACE)


@pytest.mark.parametrize(
    ("content", "lost", "message"),
    [
        (changed(4, "obs_1", ""), [1, 2], "row 4: a cell is empty"),
        (changed(4, "obs_1", "NaN"), [1, 2], "row 3: the next row is incomplete"),
        (changed(4, "obs_1", "-inf"), [1, 2], "row 4: a cell is empty"),
        (changed(4, "action_0", "N/A"), [2], "row 4: a cell is empty"),
        (changed(4, "reward", ""), [2], "row 4: a cell is empty"),
        (changed(4, "reward", "", changed(4, "action_0", "")), [2], "row 4: a cell is empty"),
        (changed(4, "terminated", ""), [2], "row 4: a cell is empty"),
        (changed(4, "episode", ""), [1, 2], "row 4: its episode or time is empty"),
        ([*CLEAN[:3], *CLEAN[4:]], [1, 2], "row 3: time jumps"),
        (changed(10, "time", "0.02"), [6, 7], "rows 9-10: time jumps or repeats"),
        ([*CLEAN[:3], ["# paused"], *CLEAN[3:]], [1], "row 3: the next row is incomplete"),
        ([*CLEAN[:3], CLEAN[3][:4], *CLEAN[4:]], [1, 2], "row 4: the line is cut off"),
        (text(CLEAN)[:-8], [8], "row 12: the line is cut off"),
    ],
)
def test_no_transition_spans_a_gap(content, lost, message, caplog):
    assert_same(read(content), omit(LIVE, *lost))
    assert f"log.csv: dropped {message}" in caplog.text


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_log_cut_at_any_byte_gives_only_true_transitions(order):
    lines = each({"0": "False", "1": "True"}.get, "terminated", "truncated")
    content = text([line[order] for line in without(lines, "episode", "time")])
    for cut in range(1, 90):
        rows = read(content[:-cut])
        assert len(rows) >= 6
        assert_same(rows, LIVE[: len(rows)])


def test_without_closing_rows_a_truncated_step_is_dropped_and_a_terminal_one_kept(caplog):
    caplog.set_level(logging.INFO)
    expected = replace(LIVE, next_obs=np.where(LIVE.terminated[:, None], LIVE.obs, LIVE.next_obs))
    assert_same(read(table(LIVE, closing_rows=False)), expected[:-1])
    assert "dropped row 10: it is the last" in caplog.text
    assert "the task ends in row 6" in caplog.text


@given(
    lengths=st.lists(st.integers(1, 5), min_size=1, max_size=5),
    marker=st.sampled_from([("episode",), ("time",), ("truncated",), ("episode", "time")]),
)
def test_no_transition_crosses_an_episode_boundary(lengths, marker):
    rows = live([12, *lengths])
    rows = replace(rows, terminated=np.zeros(len(rows), bool), truncated=rows.episode_ends())
    unmarked = {"episode", "time", "terminated", "truncated"} - set(marker)
    assert_same(read(without(table(rows, closing_rows=False), *unmarked)), rows[~rows.truncated])


def test_no_transition_crosses_from_one_file_to_the_next():
    lines = without(CLEAN, "episode", "time")
    files = [saved(lines[:4], "a.csv"), saved([lines[0], *lines[4:]], "b.csv")]
    assert_same(read_logs(files, INTERFACE), omit(LIVE, 2))


def test_a_log_with_nothing_to_show_its_breaks_is_one_episode_and_says_so(caplog):
    assert_same(read(without(CLEAN[:7], "episode", "time", "truncated")), LIVE[:5])
    assert "no column shows resets or gaps" in caplog.text


def test_a_jittering_clock_drops_nothing():
    rng = np.random.default_rng(0)
    assert_same(read(each(lambda cell: str(float(cell) + rng.uniform(-0.003, 0.003)), "time")), LIVE)


def test_other_names_take_a_mapping():
    header = ["run", "t", "x [m]", "T", "p", "Volts", "gain", "done", "cut"]
    mapping = {"reward": "gain", "terminated": "done", "truncated": "cut", "episode": "run"}
    assert_same(read([header, *CLEAN[1:]], obs=["x [m]", "T", "p"], action="volts", **mapping), LIVE)
    with pytest.raises(InputError, match="obs needs 3 columns, but 2 were named"):
        read(CLEAN, obs=["obs_0", "obs_1"])
    with pytest.raises(InputError, match="'obs_1' is named 2 times"):
        read(CLEAN, obs=["obs_0", "obs_1", "obs_1"])


def test_a_column_that_only_looks_like_a_clock_can_be_turned_off():
    lines = each(lambda _: "20.5", "time")
    with pytest.raises(InputError, match="'time' does not rise"):
        read(lines)
    assert_same(read(lines, time=""), LIVE)


def test_another_encoding_can_be_named():
    assert_same(read(text(CLEAN, "\t").encode("utf-16"), encoding="utf-16"), LIVE)


def test_a_function_gives_the_rewards():
    rows = read(without(CLEAN, "reward"), reward=lambda obs, action, after: after[2] - obs[2] + action)
    assert_same(rows, replace(LIVE, reward=LIVE.next_obs[:, 2] - LIVE.obs[:, 2] + LIVE.action[:, 0]))
    with pytest.raises(InputError, match=r"row 2: reward.*failed.*ZeroDivision"):
        read(CLEAN, reward=lambda *_: 1 / 0)


def test_parquet_keeps_its_types():
    frame = pl.read_csv(text(CLEAN).encode()).select(
        "episode",
        "reward",
        pl.col("terminated", "truncated").cast(pl.Boolean),
        timestamp=pl.from_epoch((pl.col("time") * 1000).round().cast(pl.Int64), "ms"),
        obs=pl.concat_list("obs_0", "obs_1", "obs_2"),
        action="action_0",
    )
    frame.write_parquet("log[1].parquet")
    assert_same(read_logs("log[1].parquet", INTERFACE), LIVE)
    frame.filter(pl.int_range(pl.len()) != 2).write_parquet("gap.parquet")
    assert_same(read_logs("gap.parquet", INTERFACE), omit(LIVE, 1, 2))
    with pytest.raises(InputError, match="cannot read it"):
        read(CLEAN, "log.parquet")


def test_dict_observations_are_named_by_key_and_discrete_ones_by_value():
    space = spaces.Dict({"speed": spaces.Box(-9, 9, ()), "gear": spaces.Discrete(3, start=1)})
    content = "obs.speed,obs.gear,action,reward\n0.5,1,0.1,7\n0.6,3,,\n"
    expected = ([[1, 0, 0, 0.5]], [[0.1]], [7], [[0, 0, 1, 0.6]], [False], [False])
    interface = Interface.of(space, SPACES[1])
    assert_same(read_logs(saved(content), interface), Transitions(*map(np.array, expected)))
    with pytest.raises(InputError, match=r"row 3: obs\.gear is 4"):
        read_logs(saved(content.replace(",3,", ",4,")), interface)


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 10), ("MAX_VALUES", 90)])
def test_a_log_past_a_limit_is_refused_before_it_is_parsed(limit, value, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    pl.read_csv(text(CLEAN).encode()).write_parquet("log.parquet")
    for name in (saved(changed(2, "obs_0", "unreadable")), "log.parquet"):
        with pytest.raises(InputError, match="the limit is 10 rows"):
            read_logs(name, INTERFACE)
    assert len(read(CLEAN[:11])) == 8


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="the limit is 20,000"):
        read([CLEAN[0] + ["x"] * 20_000, *CLEAN[1:]])
