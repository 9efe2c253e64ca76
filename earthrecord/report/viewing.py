"""`earthrecord view`: scored logs for Inspect's viewer. They give the references away."""

import hashlib
import json
import os
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from earthrecord.analysis.results import Line
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.answers import bounded
from earthrecord.records.folder import file_name
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.verdicts import ending_of, format_verdict, reference_of, why_wrong
from earthrecord.scoring.conclusion import as_object, conclusion_fields
from earthrecord.support.places import cache_dir

if TYPE_CHECKING:
    from earthrecord.agent.viewer import ScoredLog, ScoredRun


def view(
    report: ScoredRuns,
    *,
    model: str | None = None,
    port: int = 7575,
    progress: Progress | None = None,
) -> None:
    """Bring the scored logs up to date, and show them in Inspect's viewer until Ctrl-C.

    Args:
        model: Only this one. By default all that have a transcript.
    """
    from earthrecord.agent.viewer import check_port, serve

    check_port(port)
    serve(write_scored_logs(report, model, progress or Progress()), port)


def write_scored_logs(report: ScoredRuns, model: str | None, progress: Progress) -> Path:
    """Write a log for each model and setting into the user's cache, and give their folder."""
    from earthrecord.agent.viewer import write_scored_log

    logs = _scored_logs(report)
    only = model and report.find(model)
    chosen = [log for log in logs if log.model == only or not only]
    if not chosen:
        raise InputError("These runs have no transcripts. Name a study folder or Inspect logs.")
    home = _private_folder(report)
    total = sum(len(log.runs) for log in chosen)
    paths = {_path_of(log, home) for log in logs}
    # The lock tells the drafts of a process that was killed from those of one that is writing.
    with FileLock(home / ".lock"), progress.bar("Scoring the logs", total, unit="runs") as bar:
        for outdated in set(home.glob("*/*.eval")) - paths:
            outdated.unlink()
        for log in chosen:
            write_scored_log(log, _path_of(log, home), bar.advance)
    return home / file_name(only) if only else home


def _private_folder(report: ScoredRuns) -> Path:
    """Make the folder for these runs and this benchmark, which only its owner can open."""
    places = [report.benchmark.folder, *report.sources.folders]
    name = hashlib.sha256(b"\0".join(os.fsencode(place.resolve()) for place in places)).hexdigest()
    folder = cache_dir() / "viewer" / name[:16]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _path_of(log: "ScoredLog", home: Path) -> Path:
    return home / file_name(log.model) / f"{file_name(log.setting)}.eval"


def _scored_logs(report: ScoredRuns) -> list["ScoredLog"]:
    from earthrecord.agent.viewer import ScoredLog

    logs = []
    for (model, setting), group in groupby(report.runs(), itemgetter("model", "setting")):
        runs = [_scored_run(report, run) for run in group]
        if not any(run.transcript for run in runs):
            continue
        results = report.results.at(report.results.passes(model))
        score = results.standing(model, results.answerable, setting)
        metrics = {}
        if score and score.percent is not None:
            metrics[f"pass^{score.k}"] = score.percent / 100
        metrics["runs right"] = sum(run.right for run in runs) / len(runs)
        logs.append(ScoredLog(model, setting, runs, metrics))
    return logs


def _scored_run(report: ScoredRuns, run: Line) -> "ScoredRun":
    from earthrecord.agent.viewer import ScoredRun

    reference, answer = reference_of(report.results, run), as_object(bounded(run["answer"]))
    truths = {spec["name"]: spec.get("reference") for spec in reference["fields"]}
    deciding = conclusion_fields(reference)
    name, version = run["question"], run["version"]
    return ScoredRun(
        name=name if version == "original" else f"{name} ({version})",
        pass_=run["pass"],
        question=report.results.questions.get(name, {}).get("question", ""),
        right=run["right"],
        ending=ending_of(run),
        answer=_fields_as_text(answer, deciding),
        expected=_fields_as_text(truths, deciding),
        explanation=f"It is {format_verdict(why_wrong(reference, run))}.",
        transcript=run.get("transcript"),
        sample_id=run.get("sample_id"),
    )


def _fields_as_text(values: Mapping[str, object], names: list[str]) -> str:
    return ", ".join(f"{name}: {json.dumps(values[name])}" for name in names if name in values)
