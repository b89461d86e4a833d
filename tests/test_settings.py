"""Settings as keywords, flags and TOML keys."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from support import as_flags

import lipdyna
from lipdyna import Config
from lipdyna.cli.parsing import parse_with_settings
from lipdyna.cli.train import Options

CLEAN = 'method = "robust"\nsteps = 20000\nlearning_rate = 0.001\ncalibrate = true\n'
MEANT = Config(method="robust", steps=20_000, learning_rate=0.001, calibrate=True)


def parsed(*flags):
    return parse_with_settings("train", Options, ["Pendulum-v1", *flags])[1]


def a_value(setting):
    rule = setting.metadata["rule"]
    return rule.choices[-1] if rule.choices else True if setting.type is bool else setting.type(rule.high)


def refusal(cli, *arguments):
    """The message of a command that must fail with one line and leave nothing behind."""
    before = set(Path().iterdir())
    code, out, err = cli(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1), err
    assert set(Path().iterdir()) == before
    return err


def test_every_setting_is_a_flag_and_a_toml_key():
    values = {setting.name: a_value(setting) for setting in fields(Config)}
    lines = (f"{name} = {repr(value).replace('True', 'true')}\n" for name, value in values.items())
    Path("all.toml").write_text("".join(lines))
    assert vars(parsed(*as_flags(values))) == vars(parsed("--config", "all.toml")) == values


def test_a_flag_wins_over_the_file_and_a_keyword_over_the_config():
    Path("run.toml").write_text(CLEAN)
    assert parsed("--config", "run.toml", "--steps", "5") == MEANT.updated({"steps": 5})
    config = lipdyna.train("Pendulum-v1", MEANT, steps=0, eval_episodes=0, imagined_rows=1).config
    assert (config.method, config.steps) == ("robust", 0)


@pytest.mark.parametrize(
    "flags",
    [
        "--method robust --steps 2e4 --learning-rate 1e-3 --calibrate True",
        "--method=robust --steps=20_000 --learning_rate=.001 --calibrate=true",
    ],
)
def test_flags_as_people_type_them(flags):
    assert parsed(*flags.split()) == MEANT


def test_a_negative_number_is_a_value_and_not_a_flag():
    assert parsed("--entropy-target", "-1.5").entropy_target == -1.5


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        "# Größe: 5 µm\n\n" + CLEAN.replace("\n", "  # why\n\n\t"),
        CLEAN.replace('"', "'").replace(" = ", "="),
        CLEAN.replace("learning_rate", "learning-rate"),
        CLEAN.replace("20000", "20_000"),
        CLEAN.replace("20000", "2e4"),
    ],
)
def test_toml_as_people_save_it(content):
    Path("run.toml").write_bytes(content.encode())
    config = Config.from_toml("run.toml")
    assert config == MEANT
    assert type(config.steps) is int


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "run.toml is not UTF-8 text"),
        ("# Größe\n".encode("cp1252"), "run.toml is not UTF-8 text"),
        (b"steps = 5\ncalibrate = True\n", "line 2"),
        (b"steps = 20,000\n", "line 1"),
        (b"method = robust\n", "line 1"),
        (b"steps = 1\nsteps = 2\n", "line 2"),
        (b"learning_rat = 0.1\n", "unknown setting 'learning_rat'; the nearest is 'learning_rate'"),
        (b"Steps = 5\n", "the nearest is 'steps'"),
        (b'steps = "5"\n', "steps must be a whole number, not '5'"),
        (b"seed = [0, 1]\n", "seed must be a whole number, not [0, 1]"),
        (b"steps = true\n", "steps must be a whole number"),
        (b"calibrate = 1\n", "calibrate must be true or false"),
        (b"termination = false\n", "termination must be text"),
        (b"[model]\nwidth = 3\n", "model"),
    ],
)
def test_a_faulty_toml_file_gets_one_line_that_names_the_cause(cli, content, message):
    Path("run.toml").write_bytes(content)
    assert message in refusal(cli, "train", "Pendulum-v1", "--config", "run.toml")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian Pendulum-v1", "unknown command 'trian'; the nearest is 'train'"),
        ("train pendulum-v1", "the nearest is 'Pendulum-v1'"),
        ("train Hoper-v5", "unknown environment 'Hoper-v5'; the nearest is 'Hopper-v5'"),
        ("train Pendulum-v1 --method robsut", "unknown method 'robsut'; the nearest is 'robust'"),
        ("train Pendulum-v1 --method value_gradient", "the nearest is 'value-gradient'"),
        ("train Pendulum-v1 --regulariser spectrl", "the nearest is 'spectral'"),
        ("train Pendulum-v1 --regularizer none", "the nearest is '--regulariser'"),
        ("train Pendulum-v1 --step 5", "unknown flag '--step'; the nearest is '--steps'"),
        ("train Pendulum-v1 --steps -1", "steps must be between 0 and 20,000,000, not -1"),
        ("train Pendulum-v1 --steps 1.5", "steps must be a whole number, not 1.5"),
        ("train Pendulum-v1 --steps 20k", "steps must be a number, not '20k'"),
        ("train Pendulum-v1 --steps inf", "steps must be a whole number"),
        ("train Pendulum-v1 --discount 1", "discount must be between 0 and 0.9999"),
        ("train Pendulum-v1 --learning-rate nan", "learning_rate must be between"),
        ("train Pendulum-v1 --calibrate maybe", "calibrate must be true or false"),
        ("train Pendulum-v1 --config missing.toml", "cannot read missing.toml"),
        ("train Pendulum-v1 --members 2 --elites 3", "elites (3) cannot exceed members (2)"),
        ("train Pendulum-v1 --columns 4", "columns is 4, but the observation has 3"),
        ("train Pendulum-v1 --method value-gradient --model none", "needs a model"),
        ("train Pendulum-v1 --termination task", "needs a stock benchmark task"),
        ("train Pendulum-v1 --method mbpo --horizon-schedule mbpo", "no horizon schedule for this task"),
        ("evaluate missing", "is not a run folder"),
    ],
)
def test_a_faulty_command_gets_one_line_before_any_work(cli, command, message):
    assert message in refusal(cli, *command.split())


def test_a_mistyped_keyword_is_refused_before_the_environment_is_made():
    with pytest.raises(lipdyna.InputError, match="the nearest is 'warmup_steps'"):
        lipdyna.train(lambda: pytest.fail("the environment was made"), warm_up_steps=5)


def test_numpy_numbers_become_plain_ones():
    given = Config(seed=np.int64(3), discount=np.float32(0.5)).given()
    assert [(value, type(value)) for value in given.values()] == [(3, int), (0.5, float)]


def test_help_lists_the_settings_and_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "lipdyna", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--adversarial-weight" in result.stdout
    assert "tyro" in imported
    assert not imported & {"jax", "gymnasium", "matplotlib", "polars"}
