"""`earthrecord export`: runs in the authors' format, or as a table with their scores."""

import gzip
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from earthrecord.analysis.endings import key_of
from earthrecord.analysis.loading import EFFORT_FIELDS, KEY_FIELDS, PUBLISHED_FIELDS
from earthrecord.analysis.results import Line
from earthrecord.errors import InputError
from earthrecord.records.answers import bounded
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.verdicts import reference_of, why_wrong
from earthrecord.support.files import StrPath, whole_file, write_whole
from earthrecord.support.sheets import write_csv

_OF_RUN = (
    *(*KEY_FIELDS, "right", "abstained", "question_score", "conclusion_score", "confidence"),
    *("status", "ending", *EFFORT_FIELDS, "cache_read_tokens", "cache_write_tokens", "cost_usd"),
    *("model_time_s", "tool_time_s", "memory_kills", "reasoning_tokens", "refused_submits"),
)
_OF_QUESTION = ("task", "class", "site")


def has_scores(path: StrPath) -> bool:
    """Say whether a file of that name is written with scores, and so is private."""
    name = Path(path).name.lower()
    if not name.endswith((".jsonl", ".jsonl.gz", ".csv", ".parquet")):
        raise InputError(
            f"Name a file that ends in .jsonl, .jsonl.gz, .csv or .parquet, not {path}."
        )
    return ".jsonl" not in name[-9:]


def export_runs(runs: Iterable[Line], path: StrPath) -> int:
    """Write runs as a runs.jsonl(.gz), which needs no reference, and give their number."""
    ordered = sorted(runs, key=lambda run: [run[name] for name in KEY_FIELDS])
    lines = (json.dumps(_published_line(run)) + "\n" for run in ordered)
    content = "".join(lines).encode()
    is_packed = str(path).lower().endswith(".gz")
    write_whole(Path(path), gzip.compress(content, mtime=0) if is_packed else content)
    return len(ordered)


def _published_line(run: Line) -> Line:
    line = {name: run.get(name) for name in PUBLISHED_FIELDS}
    line["answer"] = bounded(line["answer"])  # the first release stored answers of any size
    if run.get("ending") == "agent_error":  # the one ending that a score depends on
        line["ending"] = run["ending"]
    return line


def export_scores(report: ScoredRuns, path: StrPath) -> int:
    """Write runs with their scores as .csv or .parquet, and give their number."""
    rows, path = scored_rows(report), Path(path)
    if path.suffix.lower() == ".csv":
        write_csv(path, list(rows[0]) if rows else KEY_FIELDS, rows)
    else:
        import pyarrow
        from pyarrow import parquet

        with whole_file(path) as draft:
            parquet.write_table(pyarrow.Table.from_pylist(rows), draft)
    return len(rows)


def scored_rows(report: ScoredRuns) -> list[dict[str, Any]]:
    """Make a flat row for each run, with its scores."""
    questions = report.results.questions
    earlier = Counter(each.key for each in report.sources.attempts if each.kind != "called_off")
    return [
        {name: run.get(name) for name in _OF_RUN}
        | {name: questions.get(run["question"], {}).get(name) for name in _OF_QUESTION}
        | {"answer": json.dumps(bounded(run["answer"]))}
        | {"field_scores": json.dumps(run["field_scores"])}
        | {
            "earlier_attempts": earlier[key_of(run)]
            if run["model"] in report.sources.protocols
            else None
        }
        | {"why_wrong": why_wrong(reference_of(report.results, run), run)}
        | {"transcript": run.get("transcript")}
        for run in report.runs()
    ]
