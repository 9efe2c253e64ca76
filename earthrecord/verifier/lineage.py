"""What one agent has submitted to one task. It outlasts kills, and every file appears whole."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from earthrecord.errors import PrerequisiteError
from earthrecord.records.folder import file_name, read_record
from earthrecord.support.files import StrPath, write_json, write_whole
from earthrecord.support.text import read_json_lines, validated
from earthrecord.verifier.sealed import Status
from earthrecord.verifier.task import Task


class Submission(BaseModel, frozen=True):
    n: int
    elapsed_s: float
    """The agent's working time, over all its attempts."""
    submission_sha256: str | None
    """None if it could not be frozen."""
    parent: int | None
    generation: int
    status: Status
    score: float | None
    best_so_far: float | None
    note: str


class Final(BaseModel, frozen=True):
    """The pipeline for the test split. Once it is chosen, the agent never runs again."""

    submission_sha256: str | None
    n: int | None
    """None if the agent had no pipeline verified, and this is what it left."""


class Tested(BaseModel, frozen=True):
    status: Status
    score: float | None
    finished_at: str


def study_path(task: Task, out: StrPath) -> Path:
    return Path(out, "verifier", file_name(task.facts.name))


class Lineage:
    def __init__(self, study: Path, model: str) -> None:
        self.path = study / "lineage" / file_name(model)
        self._log = self.path / "submissions.jsonl"

    @contextmanager
    def held(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise PrerequisiteError(
                f"Another process is at work in {self.path}. Wait for it, or give another --name."
            ) from None
        with lock:
            yield

    def submissions(self) -> list[Submission]:
        lines = read_json_lines(self._log) if self._log.exists() else ()
        return [
            validated(Submission, line, f"{self._log}, line {number}") for number, line in lines
        ]

    def add(self, submission: Submission) -> None:
        before = self._log.read_bytes() if self._log.exists() else b""
        write_whole(self._log, before + submission.model_dump_json().encode() + b"\n")

    def pipeline(self, sha256: str) -> Path:
        return self.path / "pipelines" / sha256

    @property
    def elapsed_s(self) -> float:
        with suppress(FileNotFoundError):
            return float(read_record(self.path / "clock.json")["elapsed_s"])
        return 0.0

    def set_clock(self, elapsed_s: float) -> None:
        write_json(self.path / "clock.json", {"elapsed_s": round(elapsed_s, 1)})

    @property
    def left(self) -> str | None:
        """The hash of what the agent left, if none of its submissions has a score."""
        path = self.path / "left.json"
        return read_record(path)["submission_sha256"] if path.exists() else None

    def set_left(self, sha256: str) -> None:
        write_json(self.path / "left.json", {"submission_sha256": sha256})

    @property
    def final(self) -> Final | None:
        path = self.path / "final.json"
        return validated(Final, read_record(path), str(path)) if path.exists() else None

    def set_final(self, final: Final) -> None:
        write_json(self.path / "final.json", final.model_dump(), replace=False)

    @property
    def tested(self) -> Tested | None:
        path = self.path / "test.json"
        return validated(Tested, read_record(path), str(path)) if path.exists() else None

    def set_tested(self, tested: Tested) -> None:
        write_json(self.path / "test.json", tested.model_dump(), replace=False)


def best_of(submissions: list[Submission], sign: int) -> Submission | None:
    """The earliest of those with the best score."""
    scored = (submission for submission in submissions if submission.score is not None)
    return max(scored, key=lambda submission: sign * (submission.score or 0), default=None)
