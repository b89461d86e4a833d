"""`lipdyna value-iteration`."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import lipdyna
from lipdyna.cli.log_options import LogOptions
from lipdyna.cli.parsing import EnvArgument, parse_with_settings
from lipdyna.cli.tables import print_table
from lipdyna.core.errors import InputError
from lipdyna.training.config import Config
from lipdyna.training.iteration_settings import USED, Iterations

HEADINGS = {
    "regulariser": "Regulariser",
    "strength": "Strength",
    "iteration": "Iteration",
    "lipschitz_local": "Lipschitz\n(local)",
    "value_aware_error": "Value-aware\nerror",
    "regression_error": "Regression\nerror",
    "mean_return": "Return",
}


@dataclass
class Options(Iterations, LogOptions):
    """Fit a model to --steps transitions, or to --data, and run the paper's Algorithm 1 in it."""

    env: EnvArgument
    """A Gymnasium id, module:factory, or a run folder whose transitions are used."""
    out: Path | None = None
    """Write the policy to this .npz or .onnx file."""
    sweep: Path | None = None
    """Sweep the strength of each regulariser, and write a CSV file and a figure to this folder."""
    seeds: tuple[int, ...] = ()
    """The seeds of the sweep. By default 100 to 104."""
    json: bool = False
    """Print the results as JSON."""


def main(arguments: list[str]) -> None:
    options, config = parse_with_settings("value-iteration", Options, arguments, USED)
    if options.sweep is None:
        _solve(options, config)
    else:
        _sweep(options, config, options.sweep)


def _solve(options: Options, config: Config) -> None:
    from lipdyna.storage.policy_export import POLICY_SUFFIXES, export_policy

    if options.seeds:
        raise InputError("--seeds goes with --sweep; a single run takes --seed")
    out = options.out and options.out.expanduser()
    if out and not (out.suffix.lower() in POLICY_SUFFIXES and out.parent.is_dir()):
        raise InputError(f"--out must be a {' or '.join(POLICY_SUFFIXES)} file in a folder that exists")
    solution = lipdyna.value_iteration(
        options.env,
        config,
        data=options.logs(),
        iterations=options.iterations,
        inner_steps=options.inner_steps,
    )
    if out:
        export_policy(solution.policy, out)
    mean_return = fmean(solution.returns) if solution.returns else None
    if options.json:
        print(
            json.dumps({"mean_return": mean_return, "returns": solution.returns, "metrics": solution.metrics})
        )
        return
    print_table(solution.metrics, HEADINGS)
    if mean_return is None:
        print("No episodes were played. On a system of your own, ask for them with --eval-episodes.")
    else:
        print(f"Mean return {mean_return:.6g} over {len(solution.returns)} episodes")


def _sweep(options: Options, config: Config, folder: Path) -> None:
    from lipdyna.experiments.trade_off import SEEDS, summarise, sweep_strengths

    if options.out:
        raise InputError("--out saves one policy, so it cannot go with --sweep")
    seeds = options.seeds or SEEDS
    table = sweep_strengths(options.env, folder, config, seeds=seeds, data=options.logs(), plan=options)
    if options.json:
        print(table.write_json())
    else:
        print_table(summarise(table).to_dicts(), HEADINGS, "Means over the seeds")
        print(f"Saved in {folder}")
