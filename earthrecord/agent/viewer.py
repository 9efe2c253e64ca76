"""Inspect's viewer, and logs for it that gather many transcripts with their scores."""

import copy
import hashlib
import json
import shutil
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import inspect_ai
from inspect_ai.log import (
    EvalConfig,
    EvalDataset,
    EvalLog,
    EvalMetric,
    EvalResults,
    EvalSample,
    EvalSampleSummary,
    EvalScore,
    EvalSpec,
    EvalStats,
    read_eval_log_sample_summaries,
    write_eval_log,
)
from inspect_ai.model import ModelUsage
from inspect_ai.scorer import Score
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesView, ViewerConfig

import earthrecord
from earthrecord.agent.transcripts import read_sample
from earthrecord.errors import InputError
from earthrecord.records.run import timestamp
from earthrecord.support.files import whole_file
from earthrecord.support.temp_folders import temp_folder

HOST = "127.0.0.1"

_HEADER, _SUMMARIES = "header.json", "summaries.json"
_VIEW = TaskSamplesView(
    name="Runs",
    columns=[
        TaskSamplesColumn(id="sampleStatus", visible=False),  # its tick means only "no crash"
        TaskSamplesColumn(id="sampleId"),
        TaskSamplesColumn(id="epoch"),
        TaskSamplesColumn.score("right"),
        TaskSamplesColumn.score("ending"),
        TaskSamplesColumn(id="answer"),
        TaskSamplesColumn(id="target"),
        TaskSamplesColumn(id="input"),
    ],
)


@dataclass(frozen=True)
class ScoredRun:
    """A run as the viewer is to show it."""

    name: str
    """Of the question's version."""
    pass_: int
    question: str
    right: bool
    ending: str
    answer: str
    expected: str
    explanation: str
    transcript: str | None
    sample_id: str | None
    """Its id in `transcript`, if that holds other runs too."""


@dataclass(frozen=True)
class ScoredLog:
    model: str
    setting: str
    runs: Sequence[ScoredRun]
    metrics: Mapping[str, float]
    """The first is the headline."""


@dataclass(frozen=True)
class _Member:
    """A sample as it lies in an open log."""

    archive: ZipFile
    entry: ZipInfo
    summary: EvalSampleSummary


def write_scored_log(log: ScoredLog, path: Path, on_progress: Callable[[int], None]) -> None:
    """Write one log of all the runs, unless `path` is up to date.

    Inspect would hold every sample in memory to write them. So it writes each as a log of its own,
    and the members of those zip files are copied into one. A member's comment is the hash of what
    it was made from, by which a later call finds those that it can keep.

    Args:
        on_progress: Gets the number of runs that have just been dealt with.
    """
    digests = [_digest(_state_of(run)) for run in log.runs]
    fingerprint = _digest([log.model, log.metrics, *(digest.decode() for digest in digests)])
    with ExitStack() as stack:
        earlier: dict[bytes, _Member] = {}
        with suppress(Exception):  # absent or damaged, so all is written anew
            old = stack.enter_context(ZipFile(path))
            if old.getinfo(_HEADER).comment == fingerprint:
                on_progress(len(log.runs))
                return
            earlier = {member.entry.comment: member for member in _members_of(old, path)}
        scratch = stack.enter_context(temp_folder()) / "one.eval"
        new = stack.enter_context(ZipFile(stack.enter_context(whole_file(path)), "w"))
        summaries = []
        for run, digest in zip(log.runs, digests, strict=True):
            if member := earlier.get(digest):
                _copy(member.archive, member.entry, new, digest)
            else:
                with _written(_header(log, []), [_sample(run)], scratch) as archive:
                    (member,) = _members_of(archive, scratch)
                    _copy(archive, member.entry, new, digest)
            summaries.append(member.summary)
            on_progress(1)
        rows = (summary.model_dump_json(exclude_none=True) for summary in summaries)
        new.writestr(_SUMMARIES, f"[{','.join(rows)}]")
        with _written(_header(log, summaries), [], scratch) as archive:
            _copy(archive, archive.getinfo(_HEADER), new, fingerprint)


def check_port(port: int) -> None:
    """Refuse a port that is taken. Inspect would end another viewer that holds it."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"The viewer cannot have port {port}: {error.strerror}. Choose another with --port."
        ) from None


def serve(folder: Path, port: int) -> None:
    """Show the logs below a folder on loopback, until Ctrl-C."""
    check_port(port)
    inspect_ai.view(str(folder), host=HOST, port=port)


def _state_of(run: ScoredRun) -> list[object]:
    """List all that a run's sample is made from."""
    if run.transcript and Path(run.transcript).exists():
        state = Path(run.transcript).stat()
        return [asdict(run), state.st_size, state.st_mtime_ns]
    return [asdict(run)]


def _digest(value: object) -> bytes:
    content = json.dumps([value, earthrecord.__version__, inspect_ai.__version__])
    return hashlib.sha256(content.encode()).hexdigest().encode()


@contextmanager
def _written(header: EvalLog, samples: list[EvalSample], path: Path) -> Iterator[ZipFile]:
    """Have Inspect write a log, and open that as the zip file that it is."""
    header.samples = samples
    write_eval_log(header, path)
    with ZipFile(path) as archive:
        yield archive
    path.unlink()


def _members_of(archive: ZipFile, path: Path) -> list[_Member]:
    return [
        _Member(archive, archive.getinfo(f"samples/{each.id}_epoch_{each.epoch}.json"), each)
        for each in read_eval_log_sample_summaries(str(path))
    ]


def _copy(source: ZipFile, entry: ZipInfo, target: ZipFile, comment: bytes) -> None:
    copied = copy.copy(entry)
    copied.comment = comment
    with source.open(entry) as reader, target.open(copied, "w") as writer:
        shutil.copyfileobj(reader, writer)


def _sample(run: ScoredRun) -> EvalSample:
    """Add the scores to a run's transcript. A run without one is shown all the same."""
    explanation = run.explanation
    try:
        sample = read_sample(
            {"transcript": run.transcript, "sample_id": run.sample_id, "pass": run.pass_}
        )
    except InputError as error:
        sample = EvalSample(id=run.name, epoch=run.pass_, input=run.question, target="")
        explanation += f" {error}"
    scores = {
        "right": Score(value=run.right, answer=run.answer, explanation=explanation),
        "ending": Score(value=run.ending),
    }
    changes = {"id": run.name, "epoch": run.pass_, "target": run.expected, "scores": scores}
    return sample.model_copy(update=changes)


def _header(log: ScoredLog, samples: list[EvalSampleSummary]) -> EvalLog:
    usage: dict[str, ModelUsage] = {}
    for sample in samples:
        for model, used in sample.model_usage.items():
            usage[model] = usage.get(model, ModelUsage()) + used
    now, count = timestamp(), len(log.runs)
    started_at = min((each.started_at for each in samples if each.started_at), default=now)
    completed_at = max((each.completed_at for each in samples if each.completed_at), default=now)
    names: list[str] = list(dict.fromkeys(str(sample.id) for sample in samples))
    metrics = {name: EvalMetric(name=name, value=value) for name, value in log.metrics.items()}
    return EvalLog(
        status="success",
        eval=EvalSpec(
            created=started_at,
            task=log.setting,
            task_id=_digest([log.model, log.setting])[:22].decode(),
            dataset=EvalDataset(name="earthrecord", samples=len(names), sample_ids=names),
            model=log.model,
            config=EvalConfig(epochs=max(run.pass_ for run in log.runs)),
            viewer=ViewerConfig(task_samples_view=_VIEW),
        ),
        results=EvalResults(
            total_samples=count,
            completed_samples=count,
            scores=[EvalScore(name="right", scorer="right", metrics=metrics)],
        ),
        stats=EvalStats(started_at=started_at, completed_at=completed_at, model_usage=usage),
    )
