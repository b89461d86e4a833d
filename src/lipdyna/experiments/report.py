"""Write the report: one page that needs no other file, and beside it the figures and numbers."""

import base64
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from lipdyna.core.errors import InputError
from lipdyna.experiments import curve_figures, published, score_figures
from lipdyna.experiments.canvas import house_style
from lipdyna.experiments.comparison import TaskRuns, compare, differing, setting_text
from lipdyna.experiments.curves_csv import write_curves, write_table
from lipdyna.experiments.scores import Score, across_tasks, improvements, score
from lipdyna.experiments.sources import gather
from lipdyna.storage.files import replace_file, writing

MAX_TASKS = 60
MAX_VARIANTS = 500
MEDIANS = ("wall_s", "value_aware_error", "lipschitz_local", "lipschitz_global")


@dataclass(frozen=True)
class Report:
    page: Path
    scores: list[Score]
    notes: list[str]


def write_report(
    sources: Iterable[str | Path],
    out: str | Path = "report.html",
    *,
    step: int | None = None,
    overlays: Sequence[str] = (),
) -> Report:
    """Compare the runs in some folders and CSV files at `step`, by default the last that all have reached."""
    page, sources = Path(out).expanduser(), [Path(source).expanduser() for source in sources]
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"the report is one page, so its name must end in .html, unlike {page}")
    runs, notes = gather(sources)
    whole = compare(runs)
    _check_size(whole)
    scores = score(whole, step)
    if step is not None and not scores:
        last = max(run.last_step for run in runs)
        raise InputError(f"no run has a return at step {step:,}; the longest has {last:,} steps")
    tasks = whole if step is None else [task.until(step) for task in whole]
    shown, overall = published.select(tasks, overlays), across_tasks(scores)
    notes += _notes(whole, scores, given=len(runs), step_was_chosen=step is not None)
    with writing(page):
        page.parent.mkdir(parents=True, exist_ok=True)
    with house_style():
        figures = {
            "steps": curve_figures.returns_by_step(tasks, shown),
            "time": curve_figures.returns_by_time(tasks),
            "scores": score_figures.final_scores(tasks, scores, overall),
            "diagnostics": curve_figures.diagnostics(tasks),
            "phases": score_figures.time_by_phase(tasks),
        }
        images = {name: _save(figure, page, name) for name, figure in figures.items() if figure}
    _write_scores(_beside(page, "scores.csv"), scores)
    curves = _beside(page, "curves.csv")
    if not any(curves.resolve() == source.resolve() for source in sources):
        write_curves(curves, [run for task in whole for run in task.runs])
    content = _template().render(
        title=page.stem,
        tasks=whole,
        notes=notes,
        images=images,
        scores=scores,
        overall=overall,
        improvements=improvements(scores),
        published=shown,
        credit=published.credit(shown),
    )
    replace_file(page, content.encode())
    return Report(page, scores, notes)


def number(value: float) -> str:
    if not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def _check_size(tasks: list[TaskRuns]) -> None:
    if not tasks:
        raise InputError("there is no readable run to report on")
    variants = sum(len(task.variants) for task in tasks)
    if len(tasks) > MAX_TASKS or variants > MAX_VARIANTS:
        raise InputError(
            f"these runs are {variants:,} variants on {len(tasks):,} tasks, and one report takes at most "
            f"{MAX_VARIANTS} on {MAX_TASKS}; give it some of the folders"
        )


def _notes(tasks: list[TaskRuns], scores: list[Score], given: int, step_was_chosen: bool) -> list[str]:
    notes = []
    if repeats := given - sum(len(task.runs) for task in tasks):
        notes.append(f"{repeats} of the runs were given twice, and count once.")
    for task in tasks:
        own = [score for score in scores if score.task is task]
        if left_out := len(task.runs) - sum(len(score.runs) for score in own):
            when = f"at step {own[0].step:,}" if own else "to compare"
            notes.append(
                f"{task.env}: {left_out} of {len(task.runs)} runs have no return {when}, and no score."
            )
        longest = max(run.points(task.returns)[0].max(initial=0) for run in task.runs)
        if own and not step_was_chosen and longest > own[0].step:
            notes.append(
                f"{task.env} is scored at step {own[0].step:,}, which its shortest run has reached. "
                f"The longest has {longest:,.0f} steps; --step chooses another."
            )
    return notes


def _beside(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}")


def _save(figure: Figure, page: Path, name: str) -> dict[str, object]:
    """Write the figure as PNG and PDF, and return what the page needs to show it."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png")
    # Without a date, the same data gives the same file.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    replace_file(_beside(page, f"{name}.png"), png.getvalue())
    replace_file(_beside(page, f"{name}.pdf"), pdf.getvalue())
    return {"data": base64.b64encode(png.getvalue()).decode(), "width": round(100 * figure.get_figwidth())}


def _write_scores(path: Path, scores: list[Score]) -> None:
    header = ["env", "variant", "step", "seeds", "left_out", "mean", "iqm", "iqm_low", "iqm_high"]
    rows = [
        [
            s.task.env,
            s.label,
            s.step,
            len(s.runs),
            s.left_out,
            s.returns.mean(),
            *s.iqm,
            *map(s.median, MEDIANS),
        ]
        for s in scores
    ]
    write_table(path, [*header, *(f"median_{name}" for name in MEDIANS)], rows)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"number": number, "whole": "{:,}".format}
    environment.globals |= {"differing": differing, "setting_text": setting_text}
    return environment.from_string((files("lipdyna.experiments") / "report.html.jinja").read_text("utf-8"))
