"""The authors' results: one file memory_<UID>.json for each question, with all its rounds."""

import re
from pathlib import Path

from earthrecord.errors import InputError
from earthrecord.suites.predictions import damage_notes
from earthrecord.support.formatting import format_list
from earthrecord.support.sheets import Row
from earthrecord.support.text import read_json

_NAME = re.compile(r"memory_(\d+)\.json")
_ROUND = re.compile(r"data|reflexion_(\d{1,9})")


def is_memory(path: Path) -> bool:
    """Say whether a path is one of the authors' files, or a folder, which can only hold those."""
    return path.is_dir() or bool(_NAME.fullmatch(path.name))


def read_memories(path: Path) -> tuple[list[tuple[str, Row]], list[str]]:
    """Read a row for each round that ran. Return each with its id, and a note on damaged files."""
    files = sorted(path.glob("memory_*.json")) if path.is_dir() else [path]
    if not files:
        runs = sorted({str(file.parent) for file in path.rglob("memory_*.json")})
        advice = f" Name one run: {format_list(runs, 3)}." if runs else ""
        raise InputError(f"{path} holds no memory_<UID>.json.{advice}")
    rows, problems = [], []
    for file in files:
        try:
            rows += _read_rounds(file)
        except InputError as error:
            problems.append(str(error))
    if not rows:
        raise InputError(f"{path} holds no prediction. {problems[0]}")
    return rows, damage_notes(problems, "file")


def _read_rounds(file: Path) -> list[tuple[str, Row]]:
    named = _NAME.fullmatch(file.name)
    if not named:
        raise InputError(f"{file} is not named memory_<UID>.json.")
    memory = read_json(file)
    if not isinstance(memory, dict):
        raise InputError(f"{file} must hold one object.")
    rows = []
    for key, tries in memory.items():
        found = _ROUND.fullmatch(key)
        if found and tries and isinstance(tries, list) and isinstance(tries[0], dict):
            # The authors' analysis takes the first try of each round.
            cells = tries[0] | {"round": found[1] or 0, "metadata": memory.get("metadata")}
            rows.append((named[1], Row(f"{file}, {key}", cells)))
    if not rows:
        raise InputError(f"{file} has no round under `data`.")
    return rows
