"""`earthrecord label`: draws the runs to be coded into a sheet, for a person or a judge to fill."""

import json
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from earthrecord.agent.job import Brief
from earthrecord.agent.models import ModelEntry
from earthrecord.analysis import BOOTSTRAP_SEED
from earthrecord.analysis.codes import REPORT_CODES, STEP_CODES
from earthrecord.analysis.results import Line
from earthrecord.analysis.tables import runs_on
from earthrecord.engine.judging import judge, judge_brief
from earthrecord.engine.options import EngineOptions
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.answers import bounded
from earthrecord.report.coded import (
    FAILURES,
    MODEL_LABELLED,
    SENSORS,
    STEP_OF,
    RowKey,
    report_of,
    row_key,
    step_of,
)
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.scoring.conclusion import as_object
from earthrecord.scoring.reasons import why_wrong
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.support.sheets import Row, read_sheet, write_csv

FAILURES_PER_MODEL = 12

_TRANSCRIPT_CHARACTERS = 60_000


@dataclass(frozen=True)
class Labelled:
    path: Path
    rows: int
    empty_rows: int
    column: str
    """The one to fill in."""
    codes: Mapping[str, str]


@dataclass(frozen=True)
class _Scheme:
    file: str
    columns: tuple[str, ...]
    column: str
    codes: Mapping[str, str]
    instruction: str
    draw: Callable[[ScoredRuns], Iterator[Line]]
    coded: Callable[[Row], dict[str, str]]


def label(
    kind: str,
    report: ScoredRuns,
    folder: StrPath = "labels",
    judge_model: ModelEntry | None = None,
    options: EngineOptions | None = None,
    progress: Progress | None = None,
) -> Labelled:
    """Add the drawn runs to the sheet of `failures` or `sensors`. What it holds already is kept."""
    if kind not in _SCHEMES:
        raise unknown_name_error("kind of label", kind, _SCHEMES)
    scheme = _SCHEMES[kind]
    path = Path(folder, scheme.file)
    kept = read_sheet(path, ["model"]).rows if path.exists() else []
    drawn = {row_key(run): run for run in scheme.draw(report)}
    rows = {row_key(row.cells): row.cells for row in kept}
    coded = {row_key(row.cells) for row in kept if scheme.coded(row)}
    for key, run in drawn.items():
        if key not in rows and (kind != "failures" or _sample_has_room(key, rows)):
            rows[key] = _row(report, run, scheme)
    if not rows:
        raise InputError(f"No run qualifies for the sheet of {kind}.")
    columns = list(dict.fromkeys([*scheme.columns, *(n for row in rows.values() for n in row)]))
    write_csv(path, columns, rows.values())
    if judge_model:
        briefs = {k: _brief(scheme, rows[k], drawn.get(k)) for k in rows if k not in coded}
        options = replace(options or EngineOptions(), out=Path(folder, "judge"))
        for key, verdict in judge(judge_model, briefs, options, progress or Progress()).items():
            rows[key] |= _cells_of(verdict, scheme, judge_model)
            coded.add(key)
        write_csv(path, columns, rows.values())
    return Labelled(path, len(rows), len(rows) - len(coded), scheme.column, scheme.codes)


def _sample_has_room(key: RowKey, taken: Iterable[RowKey]) -> bool:
    """Say whether a wrong run may join the sheet. An earlier sample stands, and is filled up."""
    questions = [other.question for other in taken if other.model == key.model]
    return key.question not in questions and len(questions) < FAILURES_PER_MODEL


def _cells_of(verdict: Mapping[str, Any], scheme: _Scheme, model: ModelEntry) -> dict[str, object]:
    cells = {
        scheme.column: verdict["code"],
        "uncertain": int(verdict["uncertain"]),
        "labelled_by": f"{model.id} ({MODEL_LABELLED})",
    }
    if "step" in scheme.columns:
        cells["step"] = STEP_OF[verdict["code"]]
    return cells


def _wrong_runs(report: ScoredRuns) -> Iterator[Line]:
    results = report.results
    for model in (model for model in results.models if model not in report.sources.published):
        wrong = [run for run in runs_on(results, model, results.answerable) if not run["right"]]
        random.Random(f"{BOOTSTRAP_SEED} {model}").shuffle(wrong)
        firsts: dict[str, Line] = {}
        for run in wrong:
            firsts.setdefault(run["question"], run)
        yield from list(firsts.values())[:FAILURES_PER_MODEL]


def _altered_runs(report: ScoredRuns) -> Iterator[Line]:
    results = report.shown
    for model in (model for model in results.models if model not in report.sources.published):
        for question in results.pair_versions("altered"):
            case = results.pair_case(model, question)
            for run in results.runs[model, "record", "altered", question][: results.k]:
                if case == "beyond" or (case == "moved" and not run["right"]):
                    yield run | {"case": case}


def _row(report: ScoredRuns, run: Line, scheme: _Scheme) -> dict[str, Any]:
    answer, results = as_object(bounded(run["answer"])), report.results
    question = (
        results.pairs.get((run["question"], run["version"])) or results.questions[run["question"]]
    )
    row = {name: run.get(name) for name in scheme.columns}
    row |= {"labelled_by": None, "question_text": question["question"]}
    if run["version"] == "original":
        reference = results.references[question["pair"] or run["question"]]
        row["why_wrong"] = why_wrong(reference, run["answer"])
    else:
        row["alteration"] = json.dumps(question.get("alteration"))
    notes = {name: str(answer.get(name, "")) for name in ("method_summary", "caveats")}
    return row | notes | {"transcript": run.get("transcript")}


def _brief(scheme: _Scheme, row: Mapping[str, Any], run: Line | None) -> Brief:
    shown = ("question_text", "why_wrong", "alteration", "method_summary", "caveats")
    facts = {name: row[name] for name in shown if row.get(name)}
    if run and run.get("transcript") and scheme.file == FAILURES:
        from earthrecord.agent.transcripts import read_transcript

        with suppress(InputError):
            calls = read_transcript(run).calls
            room = _TRANSCRIPT_CHARACTERS // (2 * len(calls) + 1)
            facts["steps"] = [[call.tool, call.text[:room], call.result[:room]] for call in calls]
    codebook = "".join(f"\n- {code}: {meaning}." for code, meaning in scheme.codes.items())
    properties = {
        "code": {"type": "string", "enum": list(scheme.codes), "description": "The one that fits"},
        "uncertain": {"type": "boolean", "description": "Whether you are in doubt"},
    }
    return judge_brief(f"{scheme.instruction}{codebook}", facts, **properties)


_SCHEMES = {
    "failures": _Scheme(
        FAILURES,
        ("model", "question", "pass", "step", "code", "uncertain"),
        "code",
        {code: meaning for codes in STEP_CODES.values() for code, meaning in codes.items()},
        "An agent answered a question from satellite data, and was wrong. Give the code of the "
        "earliest step that went astray and accounts for the miss. In the order of the steps:",
        _wrong_runs,
        step_of,
    ),
    "sensors": _Scheme(
        SENSORS,
        ("model", "question", "version", "pass", "case", "report", "uncertain"),
        "report",
        REPORT_CODES,
        "An agent answered a question from satellite data in which one satellite had been altered. "
        "Code what its method and caveats say of that. To describe a real event, such as a fire, "
        "is not to notice the alteration. The codes:",
        _altered_runs,
        report_of,
    ),
}
