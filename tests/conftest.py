"""Fixtures for every test. Nothing here may import JAX, which reads its settings on import."""

import logging
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from lipdyna.cli.main import main

# Workers, child processes and later test runs share compiled code, apart from the user's own cache.
# A size limit makes JAX lock the cache, so that no worker reads an entry that another is writing.
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "jax")
os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(500 << 20)
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["SDL_VIDEODRIVER"] = "dummy"
for name in ("LIPDYNA_TRACEBACK", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Work in an empty folder, and undo what the command line does to the process."""
    logger = logging.getLogger("lipdyna")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(logger, "handlers", logger.handlers.copy())
    level = logger.level
    yield
    logger.setLevel(level)


@pytest.fixture
def cli(capsys):
    """`cli("train", ...)` runs a command in this process and gives its `code`, `out` and `err`."""

    def run(*arguments):
        code = 0
        capsys.readouterr()
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def pendulum_run(tmp_path_factory):
    """A finished tiny run of the default method. It is shared: copy the folder before changing it."""
    from support import TINY

    import lipdyna

    return lipdyna.train("Pendulum-v1", out=tmp_path_factory.mktemp("pendulum") / "run", **TINY)
