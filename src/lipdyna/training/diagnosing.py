"""`diagnose`: measure a stored run, and say what limits it. The run's folder is only read."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from lipdyna.analysis.diagnosis import Diagnosis, curves_of
from lipdyna.analysis.model_report import ModelReport, examine_model
from lipdyna.analysis.prediction import Predictor
from lipdyna.core.errors import InputError
from lipdyna.core.streams import Stream
from lipdyna.core.transitions import Transitions
from lipdyna.envs.making import EnvSource
from lipdyna.envs.tasks import TASKS
from lipdyna.storage.checkpoint import load_checkpoint
from lipdyna.storage.logs.source import LogSources
from lipdyna.training.checking_rows import checking_rows, largest_reward, training_sample
from lipdyna.training.engine import Engine
from lipdyna.training.run import Run, load
from lipdyna.training.verdicts import Evidence, judged


def diagnose(
    run: Run | str | Path,
    env: EnvSource | None = None,
    *,
    data: Transitions | LogSources = None,
    model: Any = None,
) -> Diagnosis:
    """Check a run on `data`, or on fresh episodes of `env` or its stock simulator, or else on its own steps.

    A run with a `model` of the user's own needs that model again.
    """
    run = run if isinstance(run, Run) else load(run)
    config, interface = run.config, run.manifest.interface
    engine, fitted_rows = _restore(run, model)
    diagnosis = Diagnosis(curves=curves_of(run.metrics))
    largest = largest_reward(run)
    if not fitted_rows:
        return judged(Evidence(diagnosis, config, run.metrics, largest, reward_unit=max(largest, 1)))

    checking, sample = checking_rows(run, fitted_rows, env, data), training_sample(run, fitted_rows)
    # The sample begins with the run's first row, which gives the replay the run's origin.
    replay, snapshot = engine.replay, jax.device_put(engine.snapshot)
    for rows in (sample, checking.rows):
        replay.add(interface.to_batch(rows, config.columns))
    rng, checked = Stream.DIAGNOSTICS.generator(config.seed, 1), range(len(sample), len(replay))
    report = ModelReport()
    if engine.world is not None and snapshot.world is not None:
        report = examine_model(
            Predictor(engine.world, snapshot.world, snapshot.scales),
            replay[: checked.start],
            replay[checked.start :],
            checking.rows.episode_ends(),
            interface.obs.names[: config.columns],
            config.termination == "learned",
            rng,
        )
    final = engine.monitor.measure_all(
        snapshot, replay, checked, checking.described.unseen, checking.on_policy, rng
    )
    diagnosis = replace(diagnosis, **vars(report), final=final, checked_on=checking.described)
    return judged(Evidence(diagnosis, config, run.metrics, largest, float(snapshot.scales.reward_unit)))


def _restore(run: Run, model: Any) -> tuple[Engine, int]:
    """The engine at the last checkpoint, without importing anything that the folder names."""
    config = run.config
    if (":" in config.model) != (model is not None):
        raise InputError(
            f"{run.path} was trained with the model {config.model}; "
            + ("give it again with --model or model=" if model is None else "it takes no other")
        )
    # None of these affects what is measured.
    stand_ins = {"regulariser": "none", "termination": "learned", "reward": "learned"}
    engine = Engine(
        config.updated(stand_ins | {"model": model}),
        run.manifest.interface,
        TASKS.get(run.manifest.task or ""),
    )
    if not run.folder.checkpoint.exists():
        return engine, 0
    engine.state, clock = load_checkpoint(run.folder.checkpoint, engine.state)
    return engine, clock["fitted_rows"]
