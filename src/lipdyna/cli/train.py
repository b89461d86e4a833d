"""`lipdyna train`."""

from dataclasses import dataclass
from pathlib import Path

import lipdyna
from lipdyna.cli.parsing import EnvArgument, parse_with_settings


@dataclass
class Options:
    """Train a controller. The same command resumes, and a larger --steps extends.

    A setting that is not given follows from the method and the task.
    """

    env: EnvArgument
    """A Gymnasium id, or module:factory."""
    out: Path | None = None
    """The run folder. By default one under runs/, named after the environment and the settings."""
    eval_env: str | None = None
    """A second environment for evaluation. Gymnasium's own simulators get one without it."""


def main(arguments: list[str]) -> None:
    options, config = parse_with_settings("train", Options, arguments)
    from lipdyna.cli.display import TrainingDisplay

    with TrainingDisplay() as display:
        run = lipdyna.train(
            options.env, config, out=options.out, eval_env=options.eval_env, on_progress=display
        )
    print(f"Saved in {run.path}")
