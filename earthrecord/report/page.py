"""The report as one HTML page that needs no network."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from earthrecord.analysis.results import Line
from earthrecord.render.page import render_page
from earthrecord.report import charts, tables
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.scoring.conclusion import as_object
from earthrecord.scoring.reasons import why_wrong
from earthrecord.support.files import write_whole


def write_page(report: ScoredRuns, path: Path, *, details: bool) -> None:
    results = report.shown
    # That a question is unanswerable is its reference, so those are details too.
    ids = sorted(results.questions) if details else results.answerable
    # On a few chosen questions, a baseline's score or a held pair tells what the reference is.
    is_discreet = report.is_subset and not details
    bars, further = charts.leaderboard(report), []
    if is_discreet:
        bars = [row for row in bars if row["kind"] != "baseline"]
    else:
        further = [tables.controls(report), *tables.further_tables(report)]
    page = render_page(
        Path(__file__).with_name("report.html"),
        report=report,
        private=details,
        warnings=list(report.warnings()),
        interval_note=tables.interval_note(len(results.answerable)),
        qualifications=[
            *tables.coverage(report),
            *(b for b in tables.ranking(report) if isinstance(b, str)),
        ],
        leaderboard=bars,
        closed_book=charts.closed_book(report),
        pairs={} if is_discreet else charts.pairs(report),
        cases=charts.CASES,
        confidence=list(charts.confidence(report)),
        cost=charts.cost(report),
        questions=[_question(report, name, details) for name in ids],
        tables=[
            *(block for block in tables.ranking(report) if not isinstance(block, str)),
            tables.behaviour(report),
            *tables.endings(report),
            *further,
        ],
    )
    write_whole(path, page)


def _question(report: ScoredRuns, name: str, details: bool) -> dict[str, Any]:
    results, line = report.shown, report.shown.questions[name]
    row = {
        "id": name,
        "task": line.get("task") or "Other",
        "class": line["class"].replace("_", " "),
        "tallies": [results.tally(model, name) for model in report.models],
        "outcome": _outcome([results.solved(model, name) for model in report.models]),
    }
    if details:
        reference = results.references.get(line["pair"] or name, {"fields": []})
        row |= {
            "text": line["question"],
            "reference": [_json(field) for field in reference["fields"]],
            "runs": list(_runs(report, name, reference)),
        }
    return row


def _outcome(shares: list[float | None]) -> str:
    """Say which models have solved a question, for the page's filter."""
    solved = [share == 1 for share in shares if share is not None]
    if not solved:
        return "open"
    if all(solved):
        return "all"
    return "mixed" if any(solved) else "none"


def _runs(report: ScoredRuns, question: str, reference: Line) -> Iterator[dict[str, Any]]:
    results = report.shown
    scopes = [("record", version) for version in ("original", "altered", "placebo")]
    scopes += [("closed_book", "original"), ("no_image", "original")]
    for model in report.models:
        for setting, version in scopes:
            for run in results.runs[model, setting, version, question]:
                answer = dict(as_object(run["answer"]))
                notes = [answer.pop(name, None) for name in ("method_summary", "caveats")]
                transcript = run.get("transcript")
                yield {
                    "model": report.name(model),
                    "scope": f"{version if setting == 'record' else setting}, pass {run['pass']}",
                    "why_wrong": _why_wrong(reference, run),
                    "answer": _json(answer),
                    "notes": " ".join(str(note) for note in notes if note),
                    "transcript": transcript if isinstance(transcript, str) else None,
                }


def _why_wrong(reference: Line, run: Line) -> str | None:
    if run.get("ending") == "agent_error":
        return "the agent crashed"
    return why_wrong(reference, run["answer"])


def _json(values: Line) -> str:
    return ", ".join(
        f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()
    )
