"""Putting a suite to a model, on the one runner."""

import base64
import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from earthrecord.agent.job import Brief, Job
from earthrecord.agent.models import ModelEntry, resolve_models
from earthrecord.analysis.endings import count_endings
from earthrecord.data.sheets import Row
from earthrecord.errors import Fault, InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.records import Run, RunKey
from earthrecord.records.attempts import unscored_attempts
from earthrecord.records.protocol import changed_protocol
from earthrecord.report.endings import ending_warnings
from earthrecord.report.summary import fault_list, usage
from earthrecord.study.batch import Batch
from earthrecord.study.feed import Work
from earthrecord.study.terms import model_terms
from earthrecord.suites.grading import Scope, SuiteOptions
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.registry import by_hand
from earthrecord.suites.result import SuiteResult
from earthrecord.suites.suite import AskedSuite, Item
from earthrecord.units import counted

_FINGERPRINT_BYTES = 1 << 16


@dataclass(frozen=True)
class _Questions(Work):
    suite: AskedSuite[Any, Any]
    items: Mapping[RunKey, Item]
    _fingerprints: dict[Path, bytes] = field(default_factory=dict)

    def brief(self, key: RunKey, images: tuple[str, ...] = ()) -> Brief:
        text = self.suite.prompt(self.items[key])
        return Brief(
            system_prompt="", user_message=text, tools=(), answer_schema=None, images=images
        )

    def additions(self, run: Run) -> dict[str, object]:
        return {"view_sha256": self.images_sha256(run.key)}

    def images_sha256(self, key: RunKey) -> str | None:
        """None if a file is gone, as it may be once its reply is there."""
        try:
            marks = map(self._fingerprint, self.suite.image_files(self.items[key]))
            return hashlib.sha256(b"".join(marks)).hexdigest()
        except OSError:
            return None

    def _fingerprint(self, path: Path) -> bytes:
        """Of its size and its middle: a resume should not have to read gigabytes."""
        if path not in self._fingerprints:
            with path.open("rb") as file:
                size_bytes = file.seek(0, os.SEEK_END)
                file.seek(max(0, size_bytes - _FINGERPRINT_BYTES) // 2)
                content = b"%d %b" % (size_bytes, file.read(_FINGERPRINT_BYTES))
            self._fingerprints[path] = hashlib.sha256(content).digest()
        return self._fingerprints[path]

    def job(self, key: RunKey) -> Job:
        try:
            images = tuple(map(_data_url, self.suite.render(self.items[key])))
        except (OSError, ValueError) as error:  # the other items go on
            raise Fault(f"Its image cannot be read: {error}") from error
        return Job(key=key, brief=self.brief(key, images))


def run_suite(
    name: str,
    model: str | ModelEntry,
    options: SuiteOptions | None = None,
    progress: Progress | None = None,
) -> SuiteResult:
    """Ask the model for the replies that the study lacks, and score them once all are there."""
    options, progress = options or SuiteOptions(), progress or Progress()
    entry, *others = resolve_models([model], options.config)
    if others or entry.is_baseline:
        raise InputError("A suite is put to one model at a time, and not to a baseline.")
    if entry.model.startswith("hf/"):
        raise InputError(
            "Inspect's hf provider takes no images. Serve the model, as with vLLM, and name it "
            "as openai-api/SERVICE/MODEL."
        )
    scope = Scope(name, options, progress, asks=True)
    suite = scope.suite
    assert isinstance(suite, AskedSuite)
    entry = entry.with_defaults(**suite.generate)
    keys = {RunKey(entry.id, name, "original", item.id, 1): item for item in scope.items}
    work = _Questions(suite, keys)
    shaping = suite.settings.model_dump(mode="json", include=set(suite.asking_settings))
    terms = model_terms(entry) | {f"option {key}": value for key, value in shaping.items()}
    batch = Batch(entry, list(keys), replace(scope.study_options, redo=options.redo), terms)
    _check_inputs(work, batch)
    if scope.judge and batch.missing:
        scope.judge.check()
    batch.run(work, progress, "replies")

    result = scope.result(entry.name)
    attempts = [attempt for attempt in unscored_attempts(batch.study) if attempt.key in keys]
    endings = count_endings([run.model_dump() for run in batch.runs.values()], attempts)
    result.warnings.extend([*_caveats(batch), *ending_warnings(endings)])
    done = f"{len(batch.runs):,} of {counted(len(keys), 'reply', 'replies')}"
    result = replace(result, standing=f"{done}, {usage(batch.runs.values())}", endings=endings)
    progress.note(f"The replies are in {batch.study.path}.")
    if batch.missing:
        return result
    rows = {
        item.id: suite.read_reply(item, (batch.runs[key].answer or {}).get("text", ""))
        for key, item in keys.items()
    }
    lines = [{suite.id_columns[0]: item_id, **row} for item_id, row in rows.items()]
    predictions = Predictions({name: Row(f"The reply to {name}", rows[name]) for name in rows})
    return scope.graded(replace(result, predictions=lines), predictions)


def _check_inputs(work: _Questions, batch: Batch) -> None:
    changed = [
        f"item {key.question}: its prompt or its images have changed"
        for key, run in batch.runs.items()
        if run.question_sha256 != work.brief(key).question_sha256
        or work.images_sha256(key) not in (None, run.view_sha256)
    ]
    if changed:
        raise changed_protocol(batch.study, batch.model.id, changed)
    files = {path for key in batch.missing for path in work.suite.image_files(work.items[key])}
    if absent := sorted(path for path in files if not path.is_file()):
        raise MissingDataError(
            f"{len(absent):,} of {counted(len(files), 'image file')} are missing, such as "
            f"{absent[0]}. Nothing was asked. {by_hand(work.suite)}"
        )


def _caveats(batch: Batch) -> Iterator[str]:
    runs = batch.runs.values()
    if batch.cap and batch.missing:
        yield f"Stopped at {batch.cap}. The same command with a higher cap goes on."
    yield from fault_list(batch.faults, batch.study.path)
    if batch.missing:
        yield "There are no figures until every item has its reply: a gap is not a wrong answer."
    for ending, number in Counter(run.ending for run in runs if run.answer is None).items():
        yield f"{counted(number, 'request')} ended by {ending.replace('_', ' ')}, with no reply."
    if cut := sum(bool(run.answer and run.answer.get("cut")) for run in runs):
        yield (
            f"{counted(cut, 'reply', 'replies')} met the limit of tokens. A model that reasons "
            "may need --reply-tokens, with another --name."
        )
    if shrunk := sum(bool(run.images_shrunk) for run in runs):
        yield f"For {counted(shrunk, 'item')}, images were shrunk to suit the provider."


def _data_url(image: bytes) -> str:
    if not image.startswith((b"\x89PNG", b"\xff\xd8")):
        raise ValueError("it is neither PNG nor JPEG")
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
