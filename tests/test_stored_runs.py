"""Runs that a release stored open whole in every later one. Add a folder per format, and never edit one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lipdyna

STORED = sorted(path.parent for path in (Path(__file__).parent / "stored").glob("*/expected.json"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_whole_and_goes_on(stored):
    expected = json.loads((stored / "expected.json").read_text())
    run = lipdyna.load(shutil.copytree(stored / "run", "run"))
    rows = run.transitions
    assert (len(rows), len(run.metrics)) == (expected["transitions"], expected["metrics"])
    assert rows.reward.sum() == pytest.approx(expected["total_reward"])
    action, _ = run.policy.predict(rows.obs[-1], deterministic=True)
    assert action == pytest.approx(expected["last_action"], abs=1e-5)

    assert (run.config.noise_margin, run.config.actor_averaging_share) == (1, 0)

    given = {name: getattr(run.config, name) for name in run.manifest.given}
    lipdyna.train("Pendulum-v1", out="run", **given | {"steps": len(rows) + 10})
    longer = lipdyna.load("run")
    assert len(longer.transitions) == len(rows) + 10
    assert np.array_equal(longer.transitions.obs[: len(rows)], rows.obs)
