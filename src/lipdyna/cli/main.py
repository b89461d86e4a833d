"""Pick the command, and turn any failure into one line."""

import logging
import os
import sys
from importlib import import_module
from pathlib import Path

from lipdyna.core.errors import LipdynaError, unknown_name

# Each command is the `main(arguments)` of the module with its name, imported only when it is run.
COMMANDS = {
    "train": "Train a controller, or resume a run",
    "evaluate": "Measure the return of a run's policy",
    "export": "Write a run's policy or transitions to a portable file",
    "diagnose": "Say what limits a run",
    "sweep": "Train every combination of some settings and seeds",
    "report": "Compare runs on one HTML page",
    "reproduce": "Run one of the paper's experiments",
    "value-iteration": "Run the paper's model-based value iteration",
}


def main(arguments: list[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        _run(command, rest)
    except KeyboardInterrupt:
        print("lipdyna: stopped", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if os.environ.get("LIPDYNA_TRACEBACK"):
            raise
        print(f"lipdyna: {_one_line(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, LipdynaError) else 1)


def _run(command: str, arguments: list[str]) -> None:
    if command in ("-h", "--help"):
        print("usage: lipdyna COMMAND [--help] ...\n\nContinuous controllers from very few real samples.\n")
        print("\n".join(f"  {name:<17}{summary}" for name, summary in COMMANDS.items()))
    elif command == "--version":
        print(import_module("importlib.metadata").version("lipdyna"))
    elif command in COMMANDS:
        logger = logging.getLogger("lipdyna")
        logger.handlers = [_CurrentStderr()]
        logger.setLevel(logging.INFO)
        # As with `python -m`, `module:factory` may be a file in the working directory.
        sys.path.append(str(Path.cwd()))
        import_module(f"lipdyna.cli.{command.replace('-', '_')}").main(arguments)
    else:
        raise unknown_name("command", command, COMMANDS)


class _CurrentStderr(logging.Handler):
    """The live display swaps `sys.stderr`, so it is looked up for each message."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def _one_line(error: Exception) -> str:
    if isinstance(error, LipdynaError):
        return str(error)
    notes = [*getattr(error, "__notes__", []), "LIPDYNA_TRACEBACK=1 shows where"]
    return f"{type(error).__name__}: {' '.join(str(error).split())} ({'; '.join(notes)})"
