"""Feeds the runner the missing runs, and writes what comes back to the study folder."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

from earthrecord.agent.job import Job, Outcome
from earthrecord.engine.budget import Budget
from earthrecord.engine.heartbeat import Heartbeat
from earthrecord.engine.recorder import Recorder
from earthrecord.engine.schedule import Schedule
from earthrecord.errors import Fault, PrerequisiteError
from earthrecord.progress import Bar, Progress
from earthrecord.records import FaultRecord, Run, RunKey
from earthrecord.records.claims import Claims
from earthrecord.records.ledger import Spending
from earthrecord.records.live import Activity
from earthrecord.support.formatting import format_dollars

ATTEMPTS_PER_RUN = 3

_LOOK_AGAIN_S = 0.2


class StudyFeed:
    """The `Feed` of a study. Several processes may each have one on the same folder."""

    def __init__(
        self,
        schedule: Schedule,
        done: Iterable[Run],
        recorder: Recorder,
        budget: Budget,
        claims: Claims,
        heartbeat: Heartbeat,
        progress: Progress,
        bar: Bar,
    ) -> None:
        self.runs: dict[RunKey, Run] = {}
        """Those that were missing and have ended, here or in another process."""
        self.faults: dict[RunKey, FaultRecord] = {}
        """The last fault of each run that was given up."""
        self.cap: str | None = None
        self.heartbeat = heartbeat
        self._schedule, self._recorder, self._budget = schedule, recorder, budget
        self._claims, self._progress, self._bar = claims, progress, bar
        self._setup_problems: dict[str, str] = {}
        # Runs that keep failing must not come first each time, and look like a wrong set-up.
        has_failed = {fault.key for fault in recorder.folder.faults() if not fault.called_off}
        self._waiting = sorted(schedule.keys, key=lambda key: key in has_failed)
        self._elsewhere: list[RunKey] = []
        self._looked_at = 0.0
        self._attempts = Counter[RunKey]()
        self._verdicts = Counter[bool | None]()
        self._tokens, self._cost_usd = 0, 0.0
        budget.update()
        for warning in budget.warnings():
            progress.note(warning)
        for run in done:
            self._count(run)
        self._show(0)

    @property
    def is_exhausted(self) -> bool:
        return not (self._waiting or self._elsewhere)

    @property
    def is_stopped(self) -> bool:
        return bool(self.cap or self._recorder.reserve.problem)

    def next_job(self) -> Job | None:
        if time.monotonic() - self._looked_at > _LOOK_AGAIN_S:
            # Another process may have finished these, or been killed. Their views wait on them.
            self._waiting[:0], self._elsewhere = self._elsewhere, []
            self._looked_at = time.monotonic()
        while (index := self._best()) is not None and self.allows_request():
            key = self._waiting.pop(index)
            if not self._claims.take(key):
                self._elsewhere.append(key)
                continue
            try:
                if run := self._recorder.folder.run(key):
                    self._done(run)
                else:
                    self._attempts[key] += 1
                    job = self._schedule.job(key)
                    self.heartbeat.add(key)
                    return job
            except Fault as fault:
                self._give_up(FaultRecord.now(key, str(fault)))
            self._claims.release(key)
        return None

    def ended(self, job: Job, run: Run) -> None:
        run = run.model_copy(update=self._schedule.record_fields(run))
        self._recorder.add_run(run, keeps_work=job.keep_work)

    def finished(self, outcome: Outcome) -> None:
        key, record = outcome.job.key, outcome.record
        if outcome.setup_problem and key.model not in self._setup_problems:
            self._stop_model(key.model, outcome.setup_problem)
        if isinstance(record, FaultRecord):
            self._failed(self._recorder.add_fault(record, outcome.transcript))
        else:
            self.ended(outcome.job, record)  # a cluster's worker sends all at once
            self._done(self._recorder.add_files(outcome))
        self.heartbeat.remove(key)
        self._claims.release(key)

    def allows_request(self) -> bool:
        self.cap = self.cap or self._budget.reached_cap()
        return not self.is_stopped

    def spent(self, spending: Spending) -> None:
        self._recorder.reserve.write(partial(self._budget.add, spending))

    def active(self, activities: Mapping[RunKey, Activity]) -> None:
        self.heartbeat.update(activities)

    def note(self, text: str) -> None:
        self._progress.note(text)

    def raise_setup_problems(self) -> None:
        """Raise if a wrong set-up has stopped a model, or a full disk the study."""
        problems = [*self._setup_problems.values(), self._recorder.reserve.problem]
        if lines := dict.fromkeys(filter(None, problems)):
            next_step = "Finished runs are kept, and the same command goes on."
            raise PrerequisiteError("\n".join([*lines, next_step]))

    def _stop_model(self, model: str, problem: str) -> None:
        self._setup_problems[model] = problem
        waiting, self._elsewhere = [*self._waiting, *self._elsewhere], []
        self._waiting = [key for key in waiting if key.model != model]
        if self._waiting:
            self.note(f"{problem} The other models go on.")
            for key in (key for key in waiting if key.model == model):
                self._schedule.settled(key)

    def _failed(self, fault: FaultRecord) -> None:
        if fault.key.model in self._setup_problems:
            if self._waiting:  # other models go on, and need the room of its view
                self._schedule.settled(fault.key)
            return
        if fault.called_off:
            return
        again = self._attempts[fault.key] < ATTEMPTS_PER_RUN
        next_step = "it will be tried again" if again else "giving up on it for now"
        self.note(f"Fault in {fault.key}; {next_step}: {fault.cause}")
        if again:
            self._waiting.append(fault.key)
        else:
            self._give_up(fault)

    def _best(self) -> int | None:
        ranked = []
        for index, key in enumerate(self._waiting):
            if (rank := self._schedule.rank(key)) == 0:
                return index
            if rank is not None:
                ranked.append((rank, index))
        return min(ranked)[1] if ranked else None

    def _give_up(self, fault: FaultRecord) -> None:
        self.faults[fault.key] = fault
        self._schedule.settled(fault.key)

    def _done(self, run: Run) -> None:
        self._schedule.settled(run.key)
        self.runs[run.key] = run
        self._count(run)
        self._show(1)

    def _count(self, run: Run) -> None:
        self._verdicts[self._schedule.work.is_right(run)] += 1
        self._tokens += sum(run.tokens)
        self._cost_usd += math.nan if run.cost_usd is None else run.cost_usd  # no partial sum

    def _show(self, newly_done: int) -> None:
        cost = f", {format_dollars(self._cost_usd)}" if self._cost_usd > 0 else ""
        judged = self._verdicts[True] + self._verdicts[False]
        right = f"{self._verdicts[True]:,} right, " if judged else ""
        self._bar.advance(newly_done, f"{right}{self._tokens:,} tokens{cost}")
