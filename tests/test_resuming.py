"""The same command resumes a run exactly, and no other command touches it."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from runs import assert_same_run, contents
from support import TINY, as_flags

import lipdyna

SETTINGS = TINY | {"steps": 100, "max_episode_steps": 30, "eval_every": 25}


def train(out, env="Pendulum-v1", **settings):
    return lipdyna.train(env, out=out, **SETTINGS | settings)


def edit_manifest(folder, edit):
    path = Path(folder, "config.json")
    manifest = json.loads(path.read_text())
    edit(manifest)
    path.write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("env", "method", "checkpoint_seconds"),
    [
        ("Pendulum-v1", "value-gradient", 0),
        ("Pendulum-v1", "value-gradient", 86_400),
        ("Pendulum-v1", "mbpo", 0),
        ("Hopper-v5", "sac", 86_400),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(env, method, checkpoint_seconds):
    # In the warm-up, before a round of updates, at an episode's end, before an evaluation, and at the end.
    stops = (7, 54, 60, 75, 100)

    def copy_as_a_crash_would_leave_it(agent):
        if agent.steps in stops and not Path(f"stopped-{agent.steps}").exists():
            shutil.copytree(agent.folder.path, f"stopped-{agent.steps}")

    settings = {"env": env, "method": method, "checkpoint_seconds": checkpoint_seconds}
    unbroken = train("unbroken", on_progress=copy_as_a_crash_would_leave_it, **settings)
    for stop in stops:
        assert_same_run(train(f"stopped-{stop}", **settings), unbroken)


def test_another_seed_gives_another_run():
    first, second = (train(f"seed-{seed}", seed=seed) for seed in (0, 1))
    assert (first.transitions.action != second.transitions.action).all()


def test_more_steps_extend_a_run():
    train("extended", steps=75)
    extended = train("extended")
    assert extended.config.steps == 100
    assert_same_run(extended, train("unbroken"))


@pytest.mark.parametrize("steps", [100, 50, None])
def test_a_finished_run_is_left_as_it_is(steps):
    before = contents(train("run").path)
    assert contents(train("run", steps=steps).path) == before


def test_the_same_command_finds_its_folder_again(cli):
    def command(**settings):
        return cli("train", "Pendulum-v1", *as_flags(SETTINGS | settings)).out

    assert command(steps=10).startswith("Training")
    assert command(steps=20).startswith("Resuming")
    assert command(steps=20, seed=1).startswith("Training")
    assert [len(lipdyna.load(path).transitions) for path in Path("runs").iterdir()] == [20, 20]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0 there and 1 here"),
        ({"method": "sac"}, "method is 'value-gradient' there and 'sac' here"),
        ({"width": None}, "width is 16 there"),
        ({"env": "MountainCarContinuous-v0"}, "'Pendulum-v1' there and 'MountainCarContinuous-v0' here"),
    ],
)
def test_a_folder_with_other_settings_is_refused_and_untouched(change, message):
    before = contents(train("run", steps=10).path)
    with pytest.raises(lipdyna.StorageError, match=message):
        train("run", **change)
    assert contents("run") == before
    assert len(train("run", steps=11).transitions) == 11


def test_an_agent_with_other_spaces_is_refused():
    lipdyna.Agent(gym.spaces.Box(-1, 1), gym.spaces.Box(-1, 1), out="run", **TINY).close()
    with pytest.raises(lipdyna.StorageError, match="action space differs"):
        lipdyna.Agent(gym.spaces.Box(-1, 1), gym.spaces.Box(-2, 2), out="run", **TINY)


@pytest.mark.parametrize(
    ("name", "content"), [("thesis.tex", "x"), ("config.json", '{"editor": "vi"}'), ("config.json", "[1")]
)
def test_a_folder_of_other_files_is_refused_and_untouched(name, content):
    Path("mine").mkdir()
    Path("mine", name).write_text(content)
    for out in ("mine", f"mine/{name}"):
        with pytest.raises(lipdyna.StorageError, match="is not"):
            train(out)
    assert {path.name: path.read_text() for path in Path("mine").iterdir()} == {name: content}


def test_a_folder_in_use_is_refused_but_can_be_read():
    def intrude(agent):
        if agent.steps == 5 and not seen:
            before = contents("run")
            with pytest.raises(lipdyna.StorageError, match="in use"):
                train("run")
            script = "from lipdyna.storage.folder import RunFolder; RunFolder('run').claim()"
            seen.append(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr)
            assert len(lipdyna.load("run").transitions) == 5
            assert contents("run") == before

    seen = []
    train("run", steps=10, on_progress=intrude)
    assert "in use by another process" in seen[0]


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_waits_for_the_step_in_flight(monkeypatch, number, stop):
    observe = lipdyna.Agent.observe

    def interrupted(agent, *step):
        if agent.steps == 51:
            signal.raise_signal(number)
        observe(agent, *step)

    handler = signal.getsignal(number)
    with monkeypatch.context() as patch, pytest.raises(stop):
        patch.setattr(lipdyna.Agent, "observe", interrupted)
        train("run")
    assert signal.getsignal(number) == handler
    assert len(lipdyna.load("run").transitions) == 52
    assert_same_run(train("run"), train("unbroken"))


def test_a_run_keeps_its_settings_when_a_release_changes_a_default():
    train("run", steps=10)
    edit_manifest("run", lambda manifest: manifest["settings"].update(discount=0.5))
    assert train("run", steps=20).config.discount == 0.5


def test_a_run_from_before_a_setting_existed_opens_and_resumes(caplog):
    name = "actor_averaging_share"
    train("run", steps=50, **{name: 0})
    edit_manifest("run", lambda manifest: (manifest["settings"].pop(name), manifest["given"].remove(name)))
    assert (
        lipdyna.load("run").config.actor_averaging_share
        == 0
        < train("new", steps=0).config.actor_averaging_share
    )
    with pytest.raises(lipdyna.StorageError, match=f"{name} is 0.0 there and 0.5 here"):
        train("run", **{name: 0.5})
    assert_same_run(train("run"), train("unbroken", **{name: 0}))
    assert f"{name} = 0.0" in caplog.text


@pytest.mark.parametrize(
    ("setting", "message"), [({"novelty": 1}, "knows novelty"), ({"learner": "novel"}, "learner 'novel'")]
)
def test_a_run_with_a_newer_setting_can_be_read_but_not_resumed(setting, message):
    action = train("run", steps=10).policy.predict(np.ones(3), deterministic=True)[0]
    edit_manifest("run", lambda manifest: manifest["settings"].update(setting))
    run, before = lipdyna.load("run"), contents("run")
    assert (run.policy.predict(np.ones(3), deterministic=True)[0], len(run.transitions)) == (action, 10)
    with pytest.raises(lipdyna.StorageError, match=message):
        train("run")
    assert contents("run") == before


def test_a_newer_format_is_refused_and_untouched():
    train("run", steps=10)
    edit_manifest("run", lambda manifest: manifest.update(format=99, interface="changed"))
    before = contents("run")
    for opening in (lipdyna.load, train):
        with pytest.raises(lipdyna.StorageError, match="format 99, which needs a newer lipdyna"):
            opening("run")
    assert contents("run") == before
