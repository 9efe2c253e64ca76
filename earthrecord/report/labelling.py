"""`earthrecord label`: draws the runs to be coded into a sheet, for a person or a judge to fill."""

import json
import random
from collections.abc import Callable, Iterator, Mapping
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
    identity,
    report_of,
    step_of,
)
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.scoring.conclusion import as_object
from earthrecord.scoring.reasons import why_wrong
from earthrecord.support.checks import unknown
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
        raise unknown("kind of label", kind, _SCHEMES)
    scheme = _SCHEMES[kind]
    path = Path(folder, scheme.file)
    kept = read_sheet(path, ["model"]).rows if path.exists() else []
    drawn = {identity(run): run for run in scheme.draw(report)}
    rows = {identity(row.cells): row.cells for row in kept}
    is_coded = {identity(row.cells) for row in kept if scheme.coded(row)}
    for key, run in drawn.items():
        # A sample that was drawn from fewer runs stands, and is only filled up.
        taken = [other[1] for other in rows if other[0] == key[0]]
        is_full = kind == "failures" and (key[1] in taken or len(taken) >= FAILURES_PER_MODEL)
        if key not in rows and not is_full:
            rows[key] = _row(report, run, scheme)
    if not rows:
        raise InputError(f"No run qualifies for the sheet of {kind}.")
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    columns = list(dict.fromkeys([*scheme.columns, *columns]))
    write_csv(path, columns, rows.values())
    if judge_model:
        briefs = {
            key: _brief(scheme, rows[key], drawn.get(key)) for key in rows if key not in is_coded
        }
        options = replace(options or EngineOptions(), out=Path(folder, "judge"))
        verdicts = judge(judge_model, briefs, options, progress or Progress())
        for key, row in rows.items():
            if verdict := verdicts.get(key):
                row |= {scheme.column: verdict["code"], "uncertain": int(verdict["uncertain"])}
                row |= {"step": STEP_OF[verdict["code"]]} if "step" in scheme.columns else {}
                row["labelled_by"] = f"{judge_model.id} ({MODEL_LABELLED})"
                is_coded.add(key)
        write_csv(path, columns, rows.values())
    return Labelled(path, len(rows), len(rows) - len(is_coded), scheme.column, scheme.codes)


def _wrong_runs(report: ScoredRuns) -> Iterator[Line]:
    res = report.results
    for model in (model for model in res.models if model not in report.sources.published):
        wrong = [run for run in runs_on(res, model, res.answerable) if not run["right"]]
        random.Random(f"{BOOTSTRAP_SEED} {model}").shuffle(wrong)
        firsts: dict[str, Line] = {}
        for run in wrong:
            firsts.setdefault(run["question"], run)
        yield from list(firsts.values())[:FAILURES_PER_MODEL]


def _altered_runs(report: ScoredRuns) -> Iterator[Line]:
    res = report.shown
    for model in (model for model in res.models if model not in report.sources.published):
        for question in res.pair_versions("altered"):
            case = res.pair_case(model, question)
            for run in res.runs[model, "record", "altered", question][: res.k]:
                if case == "beyond" or (case == "moved" and not run["right"]):
                    yield run | {"case": case}


def _row(report: ScoredRuns, run: Line, scheme: _Scheme) -> dict[str, Any]:
    answer, res = as_object(bounded(run["answer"])), report.results
    question = res.pairs.get((run["question"], run["version"])) or res.questions[run["question"]]
    row = {name: run.get(name) for name in scheme.columns}
    row |= {"labelled_by": None, "question_text": question["question"]}
    if run["version"] == "original":
        reference = res.references[question["pair"] or run["question"]]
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
            calls = read_transcript(run["transcript"], run.get("sample_id"), run["pass"]).calls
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
