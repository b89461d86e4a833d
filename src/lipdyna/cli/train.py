"""`lipdyna train`."""

from dataclasses import dataclass
from pathlib import Path

import lipdyna
from lipdyna.cli.log_options import LogOptions
from lipdyna.cli.parsing import EnvArgument, parse_with_settings


@dataclass
class Options(LogOptions):
    """Train a controller. The same command resumes, and a larger --steps extends.

    A setting that is not given follows from the method and the task.
    """

    env: EnvArgument
    """A Gymnasium id, or module:factory."""
    out: Path | None = None
    """The run folder. By default one under runs/, named after the environment and the settings."""
    eval_env: str | None = None
    """A second environment for evaluation. Gymnasium's own simulators get one without it."""
    controller: str | None = None
    """module:function from an observation to an action, which does the warm-up in place of random actions."""
    learn_between_episodes: bool = False
    """Never hold up an episode to learn or evaluate. For systems that run in real time."""
    tensorboard: bool = False
    """Also write the metrics to tensorboard/ in the run folder."""


def main(arguments: list[str]) -> None:
    options, config = parse_with_settings("train", Options, arguments)
    from lipdyna.cli.display import TrainingDisplay

    with TrainingDisplay() as display:
        run = lipdyna.train(
            options.env,
            config,
            out=options.out,
            data=options.logs(),
            eval_env=options.eval_env,
            controller=options.controller,
            learn_between_episodes=options.learn_between_episodes,
            tensorboard=options.tensorboard,
            on_progress=display,
        )
    print(f"Saved in {run.path}")
