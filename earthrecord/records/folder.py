"""Where a study keeps its files. Each appears whole or not at all."""

import fnmatch
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records.run import FaultRecord, Run, RunKey
from earthrecord.support.files import StrPath, check_is_file, write_json
from earthrecord.support.text import validated

Record = TypeVar("Record", Run, FaultRecord)

FORMAT_VERSION = 1

_OWN_FOLDERS = ("protocols", "runs", "transcripts", "work", "faults", "redone", "spending")
_REMEDY = "Restore it from a copy, or move it away."
# A leading dot marks a draft, or a file that a desktop added.
_RECORD_NAMES = "[!.]*.json"
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,79}")


class StudyFolder:
    """A folder of runs. Opening it writes nothing."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._marker = self.path / "study.json"
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and a study needs a folder.")
        if self._marker.exists() and read_record(self._marker).get("format") != FORMAT_VERSION:
            raise PrerequisiteError(
                f"{self._marker} does not state format {FORMAT_VERSION}, the one that this "
                "earthrecord reads. If a newer release wrote it, upgrade earthrecord."
            )

    @property
    def holds_other_work(self) -> bool:
        """Its runs are not at EarthRecord's questions."""
        return self._marker.exists() and bool(read_record(self._marker).get("other_work"))

    def create(self, *, other_work: bool = False) -> None:
        if not self._marker.exists():
            with suppress(FileExistsError):
                facts = {"format": FORMAT_VERSION} | ({"other_work": True} if other_work else {})
                write_json(self._marker, facts, replace=False)

    def add_run(self, run: Run) -> bool:
        """Record a run. If it has a record already, change nothing and return False."""
        try:
            write_json(self._record_path(run.key), run.model_dump(), replace=False)
        except FileExistsError:
            return False
        return True

    def replace_run(self, run: Run) -> None:
        """Write a record once more, with the names of the files that were saved after it."""
        write_json(self._record_path(run.key), run.model_dump())

    def add_fault(self, fault: FaultRecord) -> None:
        write_json(self.fresh_path("faults", fault.key, ".json"), fault.model_dump())

    def run(self, key: RunKey) -> Run | None:
        path = self._record_path(key)
        return _read_run(path) if path.exists() else None

    def has_run(self, key: RunKey) -> bool:
        return self._record_path(key).exists()

    def runs(self, model: str | None = None) -> Iterator[Run]:
        root = self.path / "runs" / (file_name(model) if model else "")
        return map(_read_run, _records_below(root))

    def set_aside(self, run: Run) -> None:
        """Move a run's record to the folder `redone`, so that the run is missing again."""
        target = self.fresh_path("redone", run.key, ".json")
        target.parent.mkdir(parents=True, exist_ok=True)
        self._record_path(run.key).rename(target)

    def runs_set_aside(self) -> Iterator[Run]:
        return map(_read_run, _records_below(self.path / "redone"))

    def has_runs(self, model: str) -> bool:
        return any((self.path / "runs" / file_name(model)).rglob(_RECORD_NAMES))

    def faults(self) -> Iterator[FaultRecord]:
        for path in _records_below(self.path / "faults"):
            yield _read_as(FaultRecord, path)

    def fresh_path(self, kind: str, key: RunKey, suffix: str) -> Path:
        """Name a file of one attempt, so that no other attempt at that run takes the name."""
        return self._path(kind, key, f".{secrets.token_hex(4)}{suffix}")

    def _record_path(self, key: RunKey) -> Path:
        return self._path("runs", key, ".json")

    def _path(self, kind: str, key: RunKey, suffix: str) -> Path:
        *folders, question = map(file_name, key[:-1])
        return self.path.joinpath(kind, *folders, f"{question}.pass{key.pass_}{suffix}")


def is_study(folder: Path) -> bool:
    """Say whether a folder is a study. Raise if it is one that has lost its study.json."""
    if (folder / "study.json").exists():
        return True
    if any(folder.glob("runs/*/*/*/*.pass*.json")):
        raise InputError(
            f"{folder} holds records of runs, but no study.json. Restore that file from a copy, "
            f'or write {{"format": {FORMAT_VERSION}}} into it.'
        )
    return False


def studies_in(folder: Path) -> Iterator[StudyFolder]:
    """Find the studies at or below a folder. Those of shards and suites may lie inside another."""
    is_one = is_study(folder)
    if is_one:
        yield StudyFolder(folder)
    for entry in sorted(folder.iterdir()):
        is_passed_over = entry.name.startswith(".") or (is_one and entry.name in _OWN_FOLDERS)
        if entry.is_dir() and not entry.is_symlink() and not is_passed_over:
            yield from studies_in(entry)


def file_name(name: str) -> str:
    """Make a name safe on any file system, and distinct also where letter case is not."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60]
    return f"{readable}+{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:10]}"


def _records_below(root: Path) -> list[str]:
    """List the records' paths as text. Making Paths would take as long as reading them."""
    folders = ((parent, fnmatch.filter(names, _RECORD_NAMES)) for parent, _, names in os.walk(root))
    return sorted(f"{parent}/{name}" for parent, names in folders for name in names)


def _read_run(path: StrPath) -> Run:
    return _read_as(Run, path)


def _read_as(kind: type[Record], path: StrPath) -> Record:
    value = read_record(path)
    try:
        return validated(kind, value, str(path))
    except InputError as error:
        raise InputError(f"{error}\nThat record is damaged. {_REMEDY}") from None


def read_record(path: StrPath) -> dict[str, Any]:
    """Read a file that holds one JSON object, or say that it is damaged."""
    check_is_file(path)
    try:
        with open(path, "rb", buffering=0) as file:
            value = json.loads(file.read())
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(f"{path} is damaged: it is not a JSON object. {_REMEDY}")
    return value
