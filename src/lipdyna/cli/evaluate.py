"""`lipdyna evaluate`."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import pstdev

import lipdyna
from lipdyna.cli.parsing import RunArgument, parse


@dataclass
class Options:
    """Measure the return of a run's policy, with deterministic actions."""

    run: RunArgument
    """The run folder."""
    episodes: int = 10
    """How many episodes to play."""
    seed: int = 0
    """Seeds the episodes."""
    env: str | None = None
    """A Gymnasium id or module:factory. Needed unless the run was trained on a stock environment."""
    json: bool = False
    """Print mean_return and returns as JSON."""
    video: Path | None = None
    """Film the first episode to this .mp4 or .gif file."""


def main(arguments: list[str]) -> None:
    options = parse("evaluate", Options, arguments)
    # What an environment prints must not end up in the JSON.
    with redirect_stdout(sys.stderr):
        result = lipdyna.evaluate(
            options.run, options.env, episodes=options.episodes, seed=options.seed, video=options.video
        )
    if options.json:
        print(json.dumps({"mean_return": result.mean_return, "returns": result.returns}))
    else:
        spread = pstdev(result.returns)
        print(
            f"Mean return {result.mean_return:.6g} over {options.episodes} episodes (deviation {spread:.3g})"
        )
