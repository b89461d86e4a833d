import io
import re
import sys
from types import SimpleNamespace

import pytest
from support import TINY, as_flags

import lipdyna
from lipdyna.cli import display
from lipdyna.cli.display import TrainingDisplay


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, stdout, **settings):
    """The output of a run whose steps take 0.1 s in the warm-up and 2 s after it."""
    clock = SimpleNamespace()
    monkeypatch.setattr(display, "time", clock)
    monkeypatch.setattr(sys, "stdout", stdout)

    def on_progress(agent):
        clock.monotonic = lambda: 0.1 * agent.steps + 1.9 * max(0, agent.steps - TINY["warmup_steps"])
        show(agent)

    with TrainingDisplay() as show:
        lipdyna.train("Pendulum-v1", out="run", on_progress=on_progress, **TINY | settings)
    return stdout.getvalue()


@pytest.mark.parametrize("force_colour", ["", "1"])
def test_a_pipe_gets_plain_lines_with_each_evaluation(cli, monkeypatch, force_colour):
    monkeypatch.setenv("FORCE_COLOR", force_colour)
    monkeypatch.setenv("TERM", "xterm")
    code, out, err = cli("train", "Pendulum-v1", *as_flags(TINY | {"eval_every": 25, "out": "run"}))
    run, lines = lipdyna.load("run"), out.splitlines()
    assert (code, err) == (0, "")
    assert not re.search("[\r\x1b]", out)
    assert (lines[0], lines[-1]) == (f"Training value-gradient in {run.path}", f"Saved in {run.path}")
    evaluations = [row for row in run.metrics if row["kind"] == "evaluation"]
    assert [row["step"] for row in evaluations] == [25, 50, 60]
    assert all(f"return {row['eval_return']:.5g} at {row['step']}" in out for row in evaluations)


def test_time_left_follows_the_pace_after_the_warm_up(monkeypatch):
    estimates = re.findall(
        r"step (\d+)/120 .* 0:(\d\d):(\d\d) left", shown(monkeypatch, io.StringIO(), steps=120)
    )
    assert 5 < len(estimates) < 15
    for step, minutes, seconds in estimates:
        assert 60 * int(minutes) + int(seconds) == 2 * (120 - int(step))


def test_a_terminal_gets_one_live_line_and_its_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    output = shown(monkeypatch, Terminal())
    frames = output.split("\r")
    assert output.count("\n") == 2
    assert any("step 50/60" in frame and "0:00:20 left" in frame for frame in frames)
    assert re.search(r"step 60/60  return -[\d.]+ at 60", frames[-1])
    assert output.endswith("\x1b[?25h")


def test_a_dumb_terminal_gets_plain_lines(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    assert "\nstep 40/60  starting to learn\n" in shown(monkeypatch, Terminal())


def test_catching_up_shows_the_updates_that_are_due(monkeypatch):
    lipdyna.train("Pendulum-v1", out="run", **TINY | {"steps": 120}).folder.checkpoint.unlink()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(display, "REFRESH_SECONDS", 0)
    assert re.findall(r"(\d+) updates due", shown(monkeypatch, Terminal(), steps=120))[:3] == [
        "76",
        "71",
        "66",
    ]
