"""Runs as plain dicts, from a study folder or a runs.jsonl."""

from pathlib import Path
from typing import Any

from earthrecord.errors import InputError
from earthrecord.scoring.fields import is_number
from earthrecord.support.files import StrPath

KEY_FIELDS = ("model", "setting", "version", "question", "pass")
EFFORT_FIELDS = (
    "working_time_s",
    "tool_calls",
    "messages",
    "image_views",
    "input_tokens",
    "output_tokens",
)
PUBLISHED_FIELDS = (*KEY_FIELDS, "status", "answer", *EFFORT_FIELDS)


def load_runs(path: StrPath) -> list[dict[str, Any]]:
    """Read the lines of a runs.jsonl, gzipped if its name ends in .gz, or a study's records.

    In a study, a model's runs under a second protocol get another name.
    """
    from earthrecord.records.folder import StudyFolder, is_study
    from earthrecord.records.separation import Separation
    from earthrecord.support.text import read_json_lines

    path = Path(path)
    if is_study(path):
        return [run.model_dump() for run in Separation().read(StudyFolder(path)).values()]
    if path.is_dir():
        raise InputError(f"{path} is not a study folder: it has no study.json.")
    runs = []
    for number, run in read_json_lines(path):
        if problem := _problem(run):
            raise InputError(f"{path}, line {number}, field {problem}.")
        runs.append(run)
    return runs


def _problem(run: dict[str, Any]) -> str | None:
    """Name a run's first unusable field and say what is wrong with it, if it has one."""
    for name in (*KEY_FIELDS, "answer"):
        if name not in run:
            return f"{name}: missing. `earthrecord score` reads answers in looser forms"
    for name in KEY_FIELDS:
        if name == "pass":
            if type(run[name]) is not int:
                return f"{name}: must be an integer"
        elif type(run[name]) is not str:
            return f"{name}: must be text"
    for name in (*EFFORT_FIELDS, "cost_usd"):
        if run.get(name) is not None and not is_number(run[name]):
            return f"{name}: must be a number or null"
    return None
