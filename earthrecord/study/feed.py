"""Feeds the runner the missing runs, and writes what comes back to the study folder."""

import shutil
from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path

from earthrecord.agent.job import Job, Outcome
from earthrecord.data.views import View
from earthrecord.files import whole_file
from earthrecord.progress import Bar, Progress
from earthrecord.records import FaultRecord, Run, RunKey
from earthrecord.records.claims import Claims
from earthrecord.records.ledger import Spending
from earthrecord.sandbox import SandboxSpec
from earthrecord.scoring import is_right
from earthrecord.study.sandboxes import with_view
from earthrecord.study.standing import Standing
from earthrecord.units import format_dollars

ATTEMPTS_PER_RUN = 3


class StudyFeed:
    """Adds each run and each final fault to its model's result as it comes."""

    def __init__(
        self,
        standing: Standing,
        sandbox: SandboxSpec | None,
        views: Mapping[str, View],
        claims: Claims,
        progress: Progress,
        bar: Bar,
    ) -> None:
        self.cap: str | None = None
        self._standing, self._sandbox, self._views = standing, sandbox, views
        self._claims, self._progress, self._bar = claims, progress, bar
        self._study, self._items = standing.study, standing.items
        self._results = {result.model.id: result for result in standing.results}
        self._waiting = deque(standing.missing)
        self._elsewhere: list[RunKey] = []
        self._attempts = Counter[RunKey]()
        self._right = self._tokens = 0
        self._cost_usd = 0.0
        for result in standing.results:
            for run in result.runs.values():
                self._count(run)
        self._show(0)

    @property
    def is_spent(self) -> bool:
        return not (self._waiting or self._elsewhere)

    def next_job(self) -> Job | None:
        if not self._waiting:  # another process may have been killed with its runs unfinished
            self._waiting, self._elsewhere = deque(self._elsewhere), []
        while self._waiting:
            key = self._waiting.popleft()
            if not self._claims.take(key):
                self._elsewhere.append(key)
            elif run := self._study.run(key):
                self._claims.release(key)
                self._done(run)
            else:
                self._attempts[key] += 1
                return self._job(key)
        return None

    def finished(self, outcome: Outcome) -> None:
        key, record = outcome.job.key, outcome.record
        if outcome.transcript is None:
            self.note(f"The transcript of {key} could not be written.")
        if isinstance(record, FaultRecord):
            transcript = self._keep(outcome.transcript, "faults", key, ".eval")
            self._failed(record.model_copy(update={"transcript": transcript}))
        else:
            self._record(record, outcome)
        self._claims.release(key)

    def allows_request(self) -> bool:
        self.cap = self._standing.budget.reached_cap()
        return self.cap is None

    def spent(self, spending: Spending, *, is_known: bool) -> None:
        self._standing.budget.add(spending, is_known=is_known)

    def note(self, text: str) -> None:
        self._progress.note(text)

    def _job(self, key: RunKey) -> Job:
        item, options, agent = self._items[key], self._standing.options, self._standing.agent
        sandbox = self._sandbox if item.view or agent.needs_sandbox else None
        if sandbox:
            sandbox = with_view(sandbox, self._views.get(item.view or ""), agent.mounts)
        return Job(
            key=key,
            brief=item.brief,
            limits=options.limits,
            sandbox=sandbox,
            agent=agent.own,
            keep_work=options.keep_work and sandbox is not None,
        )

    def _record(self, run: Run, outcome: Outcome) -> None:
        if outcome.job.keep_work and outcome.work is None:
            self.note(f"The /work folder of {run.key} could not be saved.")
        additions: dict[str, object] = {
            "transcript": self._keep(outcome.transcript, "transcripts", run.key, ".eval"),
            "work": self._keep(outcome.work, "work", run.key, ".tar.gz"),
        }
        if view := self._views.get(self._items[run.key].view or ""):
            hidden = view.name_hidden and bool(run.sandbox and run.sandbox.isolated)
            additions |= {"view_sha256": view.sha256, "view_name_hidden": hidden}
        run = run.model_copy(update=additions)
        if not self._study.add_run(run):
            run = self._study.run(run.key) or run  # another process was first
        self._done(run)

    def _keep(self, file: Path | None, kind: str, key: RunKey, suffix: str) -> str | None:
        if file is None:
            return None
        path = self._study.fresh_path(kind, key, suffix)
        with whole_file(path) as draft:
            shutil.move(file, draft)
        return path.relative_to(self._study.path).as_posix()

    def _failed(self, fault: FaultRecord) -> None:
        self._study.add_fault(fault)
        if fault.called_off:
            return
        again = self._attempts[fault.key] < ATTEMPTS_PER_RUN
        next_step = "it will be tried again" if again else "giving up on it for now"
        self.note(f"Fault in {fault.key}; {next_step}: {fault.cause}")
        if again:
            self._waiting.append(fault.key)
        else:
            self._results[fault.model].faults[fault.key] = fault

    def _done(self, run: Run) -> None:
        self._results[run.model].runs[run.key] = run
        self._count(run)
        self._show(1)

    def _count(self, run: Run) -> None:
        reference = self._standing.plan.benchmark.reference(self._items[run.key].question)
        self._right += is_right(reference, run.answer)
        self._tokens += sum(run.tokens)
        self._cost_usd += run.cost_usd or 0

    def _show(self, newly_done: int) -> None:
        cost = f", {format_dollars(self._cost_usd)}" if self._cost_usd else ""
        self._bar.advance(newly_done, f"{self._right:,} right, {self._tokens:,} tokens{cost}")
