"""`lipdyna report`, on runs whose numbers are known."""

import csv
import json
import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

from lipdyna.envs.interface import Interface
from lipdyna.experiments import curve_figures, published, report
from lipdyna.experiments.comparison import compare, labels
from lipdyna.experiments.curves import COLUMNS
from lipdyna.experiments.curves_csv import read_curves, write_curves
from lipdyna.experiments.scores import across_tasks, improvements, phase_milliseconds, score
from lipdyna.experiments.sources import gather
from lipdyna.storage.folder import Manifest, RunFolder
from lipdyna.storage.transition_log import TransitionLog

INTERFACE = Interface.of(spaces.Box(-1, 1, (3,)), spaces.Box(-1, 1, (1,)))
TYPED = "env,method,seed,step,eval_return\nHopper-v5,ppo,0,10,1.5\nHopper-v5,ppo,0,20,2.5\n"


def make_run(name, final, env="Hopper-v5", steps=40_000, evaluated=True, followed=None, **given):
    """The return grows evenly to `final` at step 40,000. `followed` holds settings that were not chosen."""
    given = {"method": "robust", "seed": 0} | given
    settings = given | {"steps": 40_000, "warmup_steps": 8000} | (followed or {})
    folder = RunFolder(Path("runs", name))
    folder.path.mkdir(parents=True)
    folder.write_manifest(Manifest(env, None, settings, list(given), INTERFACE))
    rows = []
    for step in range(2000, steps + 1, 2000):
        where = {"step": step, "updates": step, "wall_s": step * 0.08}
        learning = {"value_aware_error": step, "model_s": step * 0.02, "policy_s": step * 0.04}
        rows += [where | learning | {"kind": "learning"}, where | {"kind": "episode", "episode_return": step}]
        if evaluated and step % 4000 == 0:
            rows.append(where | {"kind": "evaluation", "eval_return": final * step / 40_000})
    folder.metrics.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def tasks(*sources):
    return compare(gather(sources or ["runs"])[0])


def table(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which is most of a report's time."""
    monkeypatch.setattr(report, "_save", lambda *_: {"data": "", "width": 0})


def test_a_run_that_is_older_than_a_setting_counts_as_one_with_it_off():
    make_run("older", 100, seed=0, followed={"learner": "sac"})
    make_run("off", 200, seed=1, followed={"learner": "sac", "noise_margin": 1.0})
    make_run("on", 300, seed=2, followed={"learner": "sac", "noise_margin": 1.5})
    (task,) = tasks()
    assert {label: len(runs) for label, runs in task.variants.items()} == {
        "robust, noise_margin=1": 2,
        "robust, noise_margin=1.5": 1,
    }


def test_a_report_stands_alone_and_users_text_stays_text(cli):
    odd = '=<script>"$\\frac$'
    make_run("+a", 100, env=odd, reward=odd)
    make_run("b", 200, env=odd, reward="日本")
    assert cli("report", "runs", "--out", "new/page.html").code == 0
    page = Path("new/page.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    assert re.findall(r'src="(.{21})', page) == ["data:image/png;base64"] * 5
    for figure in ("steps", "time", "scores", "diagnostics", "phases"):
        assert Path(f"new/page-{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert Path(f"new/page-{figure}.pdf").read_bytes().startswith(b"%PDF")
    rows = table("new/page-scores.csv") + table("new/page-curves.csv")
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row.values())
    assert {(run.name, run.env) for run in read_curves(Path("new/page-curves.csv"))} == {
        ("+a", odd),
        ("b", odd),
    }


def test_the_csv_file_gives_the_same_page_as_the_folders(cli, undrawn):
    for seed in range(3):
        make_run(f"a{seed}", -1000 / 3 * (seed + 1), seed=seed)
        make_run(f"b{seed}", 7 * seed, seed=seed, method="mbpo", steps=30_000)
    assert cli("report", "runs", "--out", "one/r.html").code == 0
    assert cli("report", "one/r-curves.csv", "--out", "two/r.html").code == 0
    for name in ("r.html", "r-scores.csv", "r-curves.csv"):
        assert Path("one", name).read_bytes() == Path("two", name).read_bytes()


def test_a_real_run_is_reported(cli, undrawn, pendulum_run):
    assert cli("report", pendulum_run.path).code == 0
    (row,) = table("report-scores.csv")
    assert float(row["mean"]) == pytest.approx(pendulum_run.metrics[-1]["eval_return"], rel=1e-5)
    assert row["variant"] == "value-gradient" and 'id="phases"' in Path("report.html").read_text("utf-8")


def test_unfinished_and_damaged_runs(cli, undrawn):
    make_run("whole", 4000)
    torn = make_run("torn", 2000, seed=1, steps=22_000)
    torn.metrics.write_text(torn.metrics.read_text() + '{"kind": "eval')
    make_run("new", 0, seed=2, steps=0)
    make_run("damaged", 0, seed=3).metrics.write_text("?\n")
    outcome = cli("report", "runs")
    assert "at 20,000: IQM 1,500" in outcome.out and "1 of 3 runs have no return" in outcome.out
    page = Path("report.html").read_text("utf-8")
    assert "22,000 of 40,000" in page and "damaged is damaged" in page
    assert "at 38,000: IQM 3,800 from one seed" in cli("report", "runs", "--step", 38_000).out
    assert table("report-scores.csv")[0]["left_out"] == "2"
    assert "the longest has 40,000" in cli("report", "runs", "--step", 50_000).err
    assert cli("report", "runs/new").code == 0


def test_diagnostics_are_averaged_between_evaluations_and_time_is_split_by_phase():
    make_run("a", 1)
    (run,) = tasks()[0].runs
    steps, errors = run.points("value_aware_error")
    np.testing.assert_array_equal(errors, steps - 1000)
    np.testing.assert_allclose(phase_milliseconds([run]), [25, 50, 0, 25])


def test_training_returns_stand_in_only_where_no_run_was_evaluated():
    make_run("a", 5, env="rig:make", evaluated=False)
    make_run("b", 5, evaluated=False)
    make_run("c", 5, seed=1)
    assert [(s.task.returns, list(s.returns), s.left_out) for s in score(tasks(), None)] == [
        ("eval_return", [5], 1),
        ("episode_return", [40_000], 0),
    ]


def test_variants_are_told_apart_by_what_differs_and_named_by_what_was_chosen():
    for members in (10, 2):
        make_run(f"a{members}", 1, members=members, followed={"elites": members})
    for horizon in (3, 5):  # a preset that changed between two releases
        make_run(f"b{horizon}", 1, method="sac", followed={"horizon": horizon})
    make_run("c", 2, method="sac", seed=1, eval_every=7, followed={"horizon": 5})
    assert labels(tasks()) == ["robust, members=2", "robust, members=10", "sac, horizon=3", "sac, horizon=5"]


def test_a_run_that_began_with_a_log_is_a_variant_of_its_own():
    make_run("plain", 1, steps=0)
    folder = make_run("head-start", 1, steps=0, seed=1)
    row = INTERFACE.transition(np.zeros(3), np.zeros(1), 0, np.zeros(3), False, False)
    folder.transitions.write_bytes(
        5 * TransitionLog(folder.transitions, INTERFACE).encode(row, imported=True)
    )
    assert labels(tasks()) == ["robust, imported_rows=5", "robust, imported_rows=unset"]


def test_a_run_given_twice_counts_once_but_two_runs_with_one_seed_count_twice():
    make_run("short", 100, steps=32_000)
    make_run("long", 100)
    make_run("other", 101)
    write_curves(Path("again.csv"), gather(["runs"])[0])
    assert sorted(run.name for run in tasks("runs", "again.csv")[0].runs) == ["long", "other"]


def test_tasks_are_normalised_before_they_are_pooled():
    for env, scale in (("Ant-v5", 1), ("Hopper-v5", 1000)):
        make_run(f"{env}-a", 10 * scale, env=env)
        make_run(f"{env}-b", 4 * scale, env=env, method="sac")
    make_run("c", 5, env="Ant-v5", method="mbpo")
    scores = score(tasks(), None)
    assert {label: iqm.value for label, iqm in across_tasks(scores).items()} == pytest.approx(
        {"robust": 1, "sac": (4 - 0.4) / (10 - 0.4)}
    )
    chances = improvements(scores)
    assert (chances["mbpo"]["sac"].value, chances["mbpo"]["robust"].value) == (1, 0)


def test_the_figure_has_every_seed_their_mean_and_the_papers_curve_with_its_credit():
    for seed, final in enumerate((1000, 2000, 3000, 9000)):
        make_run(str(seed), final, seed=seed)
    figure = curve_figures.returns_by_step(tasks(), published.select(tasks()))
    paper, ours = figure.axes[0].lines
    assert paper.get_xydata().tolist() == [[20_000, 600], [40_000, 2250]]
    assert ours.get_xydata()[-1].tolist() == [40_000, 2500]
    assert [line[-1, 1] for line in figure.axes[0].collections[0].get_segments()] == [1000, 2000, 3000, 9000]
    caption = " ".join(figure.texts[0].get_text().split())
    assert "github.com/FrankZheng2022" in caption and "Task versions differ: v2" in caption


def test_a_method_of_our_own_meets_the_best_published_curve():
    make_run("a", 1, env="Ant-v5", method="value-gradient")
    rows = table(files("lipdyna.experiments") / "published_returns.csv")
    at_25k = [row for row in rows if (row["task"], row["env_steps"]) == ("Ant", "25000")]
    best = max(at_25k, key=lambda row: float(row["mean"]))["algorithm"]
    assert best in [entry.algorithm for entry in published.select(tasks())]
    assert published.select(tasks(), ["none"]) == []
    assert all(entry.label for entry in published.all_published().values())


def test_a_users_own_task_gets_no_published_curve():
    make_run("a", 1, env="Hopper-v5-heavy")
    assert published.select(tasks(), ["all"]) == []


def test_a_file_as_people_save_it_reads_as_a_clean_one():
    Path("clean.csv").write_text(TYPED)
    header, *lines = TYPED.replace(",", ", ").splitlines()
    Path("saved.csv").write_bytes("\r\n".join([header, *reversed(lines), ",,,,", ""]).encode("utf-8-sig"))
    (clean,), (saved,) = read_curves(Path("clean.csv")), read_curves(Path("saved.csv"))
    assert (clean.env, clean.settings) == (saved.env, saved.settings)
    for column in COLUMNS:
        np.testing.assert_array_equal(clean.columns[column], saved.columns[column])


def test_a_file_that_is_being_reported_is_not_overwritten(cli, undrawn):
    Path("report-curves.csv").write_text(TYPED)
    assert "ppo  at 20: IQM 2.5" in cli("report", "report-curves.csv").out
    assert Path("report-curves.csv").read_text() == TYPED


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (TYPED, ["absent"], "does not exist"),
        (TYPED, ["."], "holds no run folder"),
        (TYPED, [], "at least one"),
        (TYPED, ["a.csv", "--out", "a.csv"], "must end in .html"),
        (TYPED, ["a.csv", "--published", "DHMPBO"], "the nearest is 'DHMBPO'"),
        (TYPED.replace(",", ";"), ["a.csv"], "not a comma-separated file"),
        (TYPED.replace("2.5", "high"), ["a.csv"], "line 3: eval_return must be a number"),
        (TYPED.replace("2.5", "2,5"), ["a.csv"], "line 3: 6 cells under 5 columns"),
        (TYPED.replace("20", "10"), ["a.csv"], "missing or repeated"),
        (TYPED.replace("ppo", "é"), ["a.csv"], "not UTF-8"),
        (TYPED.splitlines()[0], ["a.csv"], "no readable run"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_bad_input_gets_one_line(cli, content, arguments, message):
    Path("a.csv").write_text(content, encoding="latin-1")
    outcome = cli("report", *arguments)
    assert outcome.code == 2 and message in outcome.err and outcome.err.count("\n") == 1
