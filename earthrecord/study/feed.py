"""Feeds the runner a model's missing runs, and writes what comes back to the study folder."""

import shutil
from collections import Counter, deque
from collections.abc import Mapping

from earthrecord.agent.job import Job, Outcome
from earthrecord.data.views import View
from earthrecord.files import whole_file
from earthrecord.progress import Bar, Progress
from earthrecord.records import FaultRecord, Run, RunKey, RunLimits, StudyFolder
from earthrecord.sandbox import SandboxSpec
from earthrecord.scoring import is_right
from earthrecord.study.result import StudyResult
from earthrecord.study.sandboxes import with_view

ATTEMPTS_PER_RUN = 3


class StudyFeed:
    """Adds each run and each final fault to `result` as it comes."""

    def __init__(
        self,
        result: StudyResult,
        limits: RunLimits,
        sandbox: SandboxSpec | None,
        views: Mapping[str, View],
        progress: Progress,
        bar: Bar,
    ) -> None:
        self._result, self._limits, self._sandbox, self._views = result, limits, sandbox, views
        self._progress, self._bar = progress, bar
        self._study = StudyFolder(result.folder)
        self._items = dict(result.plan.runs(result.model.id))
        self._waiting = deque(result.missing)
        self._attempts = Counter[RunKey]()
        self._right = self._tokens = 0
        for run in result.runs.values():
            self._count(run)
        self._show(0)

    def next_job(self) -> Job | None:
        if not self._waiting:
            return None
        key = self._waiting.popleft()
        self._attempts[key] += 1
        item, sandbox = self._items[key], None
        if item.view and self._sandbox:
            sandbox = with_view(self._sandbox, self._views[item.view])
        return Job(key=key, brief=item.brief, limits=self._limits, sandbox=sandbox)

    def finished(self, outcome: Outcome) -> None:
        key = outcome.job.key
        record = outcome.record.model_copy(update={"transcript": self._keep_transcript(outcome)})
        if isinstance(record, FaultRecord):
            self._failed(record)
            return
        if view := self._views.get(self._items[key].view or ""):
            hidden = view.name_hidden and bool(record.sandbox and record.sandbox.isolated)
            record = record.model_copy(
                update={"view_sha256": view.sha256, "view_name_hidden": hidden}
            )
        if not self._study.add_run(record):
            record = self._study.run(key) or record  # another process was first
        self._result.runs[key] = record
        self._count(record)
        self._show(1)

    def _keep_transcript(self, outcome: Outcome) -> str | None:
        if outcome.transcript is None:
            self._progress.note(f"The transcript of {outcome.job.key} could not be written.")
            return None
        kind = "transcripts" if isinstance(outcome.record, Run) else "faults"
        path = self._study.fresh_path(kind, outcome.job.key, ".eval")
        with whole_file(path) as draft:
            shutil.copyfile(outcome.transcript, draft)
        return path.relative_to(self._study.path).as_posix()

    def _failed(self, fault: FaultRecord) -> None:
        self._study.add_fault(fault)
        again = self._attempts[fault.key] < ATTEMPTS_PER_RUN
        next_step = "it will be tried again" if again else "giving up on it for now"
        self._progress.note(f"Fault in {fault.key}; {next_step}: {fault.cause}")
        if again:
            self._waiting.append(fault.key)
        else:
            self._result.faults[fault.key] = fault

    def _count(self, run: Run) -> None:
        reference = self._result.plan.benchmark.reference(self._items[run.key].question)
        self._right += is_right(reference, run.answer)
        self._tokens += run.total_tokens

    def _show(self, newly_done: int) -> None:
        self._bar.advance(newly_done, f"{self._right:,} right, {self._tokens:,} tokens")
