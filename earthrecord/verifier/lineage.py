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
from earthrecord.verifier.grader import Status
from earthrecord.verifier.task import Task


class Submission(BaseModel, frozen=True):
    """One call of `verify`: the pipeline, what it builds on, and how it scored."""

    n: int
    elapsed_s: float
    """The agent's working time, over all its attempts."""
    submission_sha256: str | None
    """None if its folder could not be copied out of the sandbox."""
    parent: int | None
    generation: int
    status: Status
    score: float | None
    best_so_far: float | None
    note: str


class FinalPipeline(BaseModel, frozen=True):
    """The pipeline for the test split. Once it is chosen, the agent never runs again."""

    submission_sha256: str | None
    n: int | None
    """None if the agent had no pipeline verified, and this is what it left."""


class FinalScore(BaseModel, frozen=True):
    """How the final pipeline did on the test split."""

    status: Status
    score: float | None
    finished_at: str


def study_path(task: Task, out: StrPath) -> Path:
    """Give the folder of a task's own study, below `out`."""
    return Path(out, "verifier", file_name(task.facts.name))


class Lineage:
    """The folder of one model's submissions, pipelines, working time and test score."""

    def __init__(self, study: Path, model: str) -> None:
        self.path = study / "lineage" / file_name(model)
        self.pipelines = self.path / "pipelines"
        self._log = self.path / "submissions.jsonl"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. Raise PrerequisiteError if one is already there."""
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
        if not self._log.exists():
            return []
        return [
            validated(Submission, line, f"{self._log}, line {number}")
            for number, line in read_json_lines(self._log)
        ]

    def add(self, submission: Submission) -> None:
        before = self._log.read_bytes() if self._log.exists() else b""
        write_whole(self._log, before + submission.model_dump_json().encode() + b"\n")

    def pipeline(self, sha256: str) -> Path:
        """Give the folder in which the pipeline with this hash is kept."""
        return self.pipelines / sha256

    @property
    def elapsed_s(self) -> float:
        """The agent's working time so far, over all its attempts."""
        with suppress(FileNotFoundError):
            return float(read_record(self.path / "clock.json")["elapsed_s"])
        return 0.0

    def set_clock(self, elapsed_s: float) -> None:
        write_json(self.path / "clock.json", {"elapsed_s": round(elapsed_s, 1)})

    @property
    def unverified_sha256(self) -> str | None:
        """The pipeline that the agent left behind, if none of its submissions has a score."""
        path = self.path / "left.json"
        return read_record(path)["submission_sha256"] if path.exists() else None

    def set_unverified(self, sha256: str) -> None:
        write_json(self.path / "left.json", {"submission_sha256": sha256})

    @property
    def final(self) -> FinalPipeline | None:
        path = self.path / "final.json"
        return validated(FinalPipeline, read_record(path), str(path)) if path.exists() else None

    def set_final(self, final: FinalPipeline) -> None:
        write_json(self.path / "final.json", final.model_dump(), replace=False)

    @property
    def tested(self) -> FinalScore | None:
        path = self.path / "test.json"
        return validated(FinalScore, read_record(path), str(path)) if path.exists() else None

    def set_tested(self, tested: FinalScore) -> None:
        write_json(self.path / "test.json", tested.model_dump(), replace=False)

    @property
    def starter(self) -> FinalScore | None:
        """How the task's starter did on the test split, in this run's sandbox."""
        path = self.path / "starter.json"
        return validated(FinalScore, read_record(path), str(path)) if path.exists() else None

    def set_starter(self, tested: FinalScore) -> None:
        write_json(self.path / "starter.json", tested.model_dump(), replace=False)


def best_of(submissions: list[Submission], sign: int) -> Submission | None:
    """Pick the earliest submission with the best score. `sign` is 1 if higher is better."""
    scored = (submission for submission in submissions if submission.score is not None)
    return max(scored, key=lambda submission: sign * (submission.score or 0), default=None)
