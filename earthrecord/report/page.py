"""The report as an HTML page that needs no network."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earthrecord.analysis.endings import ending_of, key_of
from earthrecord.analysis.results import Line
from earthrecord.progress import Progress
from earthrecord.records import RunKey
from earthrecord.render.blocks import Table, without_rows_of_dashes
from earthrecord.render.page import render_page
from earthrecord.report import charts, tables
from earthrecord.report.details import Detail, DetailsFolder
from earthrecord.report.methods import methods_table
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.verdicts import reference_of, why_wrong
from earthrecord.scoring.conclusion import as_object
from earthrecord.support.files import write_whole
from earthrecord.support.formatting import pluralize
from earthrecord.views.opening import has_view

_SCOPES = (
    ("record", "original"),
    ("record", "altered"),
    ("record", "placebo"),
    ("closed_book", "original"),
    ("no_image", "original"),
)


def write_page(report: ScoredRuns, path: Path, *, details: bool, progress: Progress) -> None:
    """Write the page and, with `details`, the folder beside it."""
    results, folder = report.shown, DetailsFolder(path)
    # That a question is unanswerable is its reference, so those are details too.
    if details:
        ids = [name for name in sorted(results.questions) if _runs_of(report, name)]
        questions = _private_questions(report, ids, folder, progress)
        left_out = len(results.questions) - len(ids)
    else:
        rows = (_question(report, name) for name in results.answerable)
        questions = [row for row in rows if any(tally.runs for tally in row["tallies"])]
        left_out = len(results.answerable) - len(questions)
    ranking = list(tables.ranking(report))
    shown = [
        *(block for block in ranking if isinstance(block, Table)),
        tables.behaviour(report),
        *tables.endings(report),
    ]
    if not charts.tells_too_much(report, private=details):
        shown += [tables.controls(report), *tables.further_tables(report)]
    page = render_page(
        Path(__file__).with_name("report.html"),
        report=report,
        private=details,
        warnings=list(report.warnings()),
        interval_note=tables.interval_note(report),
        qualifications=[*tables.coverage(report), *(b for b in ranking if isinstance(b, str))],
        charts=charts.all_charts(report, private=details),
        cases=charts.CASES,
        questions=questions,
        questions_left_out=left_out,
        tables=list(without_rows_of_dashes(shown)),
        methods=methods_table(report),
    )
    write_whole(path, page)
    # Also for a page to share, beside which a private page's files must not stay.
    folder.remove_unused()


def _question(report: ScoredRuns, name: str) -> dict[str, Any]:
    """Gather what anyone may see of a question."""
    results, line = report.shown, report.shown.questions[name]
    return {
        "id": name,
        "task": line.get("task") or "Other",
        "class": line["class"].replace("_", " "),
        "tallies": [results.tally(model, name) for model in report.models],
        "outcome": _outcome([results.solved(model, name) for model in report.models]),
    }


def _outcome(shares: list[float | None]) -> str:
    """Say which models have solved a question, for the page's filter."""
    solved = [share == 1 for share in shares if share is not None]
    if not solved:
        return "open"
    if all(solved):
        return "all"
    return "mixed" if any(solved) else "none"


def _private_questions(
    report: ScoredRuns, ids: list[str], folder: DetailsFolder, progress: Progress
) -> list[dict[str, Any]]:
    """Gather the questions with their references and runs, and fill the folder for them."""
    folder.create()
    runs = {name: _runs_of(report, name) for name in ids}
    pictures = _add_pictures(report, ids, folder, progress)
    steps = _add_steps([run for name in ids for run in runs[name]], folder, progress)
    return [
        {
            **_question(report, name),
            "text": report.shown.questions[name]["question"],
            "reference": list(map(_json, reference_of(report.shown, runs[name][0])["fields"])),
            "picture": pictures[name],
            "runs": [_run(report, run, steps[key_of(run)]) for run in runs[name]],
        }
        for name in ids
    ]


def _runs_of(report: ScoredRuns, question: str) -> list[Line]:
    cells = ((model, *scope, question) for model in report.models for scope in _SCOPES)
    return [run for cell in cells for run in report.shown.runs[cell]]


def _add_pictures(
    report: ScoredRuns, ids: list[str], folder: DetailsFolder, progress: Progress
) -> dict[str, Detail]:
    """Draw each question's record, once for all that have the same views."""
    results, data_dir = report.shown, report.benchmark.folder
    ids_by_views = defaultdict(list)
    for name in ids:
        altered = results.pairs.get((name, "altered"))
        pair = altered["view"] if altered and has_view(data_dir, altered["view"]) else None
        ids_by_views[results.questions[name]["view"], pair].append(name)
    pictures: dict[str, Detail] = {}
    with progress.bar("Drawing", len(ids_by_views), unit="records") as bar:
        for (site, pair), names in ids_by_views.items():
            pictures |= dict.fromkeys(names, folder.add_record(data_dir, site, pair))
            bar.advance()
    if lacking := sum(not picture.url for picture in pictures.values()):
        progress.note(f"No picture for {pluralize(lacking, 'question')}. The page says why.")
    return pictures


def _add_steps(runs: list[Line], folder: DetailsFolder, progress: Progress) -> dict[RunKey, Detail]:
    steps = {}
    with progress.bar("Reading", len(runs), unit="runs") as bar:
        for run in runs:
            steps[key_of(run)] = folder.add_steps(run)
            bar.advance()
    if lacking := sum(bool(detail.note) for detail in steps.values()):
        progress.note(f"No steps for {pluralize(lacking, 'run')}. The page says why.")
    return steps


def _run(report: ScoredRuns, run: Line, steps: Detail) -> dict[str, Any]:
    answer = dict(as_object(run["answer"]))
    notes = [answer.pop(name, None) for name in ("method_summary", "caveats")]
    scope = run["version"] if run["setting"] == "record" else run["setting"]
    return {
        "model": report.name(run["model"]),
        "scope": f"{scope.replace('_', ' ')}, pass {run['pass']}",
        "why_wrong": why_wrong(reference_of(report.shown, run), run),
        "answer": _json(answer),
        "notes": " ".join(str(note) for note in notes if note),
        "effort": _effort(run),
        "steps": steps,
        "transcript": run.get("transcript"),
    }


def _effort(run: Line) -> str:
    """Say how a run ended and what it used."""
    parts = []
    if ending := ending_of(run):
        parts.append(f"ending: {ending.replace('_', ' ')}")
    for name, noun in (("tool_calls", "tool call"), ("image_views", "image view")):
        count = run.get(name)
        parts.append(f"{noun}s {tables.UNKNOWN}" if count is None else pluralize(count, noun))
    return ", ".join(parts)


def _json(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()
    )
