"""Feeds the runner the missing runs, and writes what comes back to the study folder."""

import math
import shutil
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from earthrecord.agent.job import Job, Outcome
from earthrecord.errors import Fault, PrerequisiteError
from earthrecord.files import whole_file
from earthrecord.progress import Bar, Progress
from earthrecord.records import FaultRecord, Run, RunKey, StudyFolder
from earthrecord.records.claims import Claims
from earthrecord.records.ledger import Spending
from earthrecord.study.budget import Budget
from earthrecord.units import format_dollars

ATTEMPTS_PER_RUN = 3

_LOOK_AGAIN_S = 0.2


class Work(Protocol):
    """What a feed must know of the benchmark that it runs."""

    def rank(self, key: RunKey) -> int | None:
        """The lowest goes first, and 0 at once. None cannot start yet."""
        return 0

    def job(self, key: RunKey) -> Job:
        """Raises Fault if the run cannot be done at all, for now."""

    def settled(self, key: RunKey) -> None:
        """The run has ended or has been given up."""
        return

    def additions(self, run: Run) -> dict[str, object]:
        """Fields of the record that the runner cannot know."""
        return {}

    def is_right(self, run: Run) -> bool | None:
        """For the progress line. None where a single run has no such verdict."""
        return None


class StudyFeed:
    def __init__(
        self,
        work: Work,
        missing: Iterable[RunKey],
        done: Iterable[Run],
        study: StudyFolder,
        budget: Budget,
        claims: Claims,
        progress: Progress,
        bar: Bar,
    ) -> None:
        self.runs: dict[RunKey, Run] = {}
        """Those that were missing and have ended, here or in another process."""
        self.faults: dict[RunKey, FaultRecord] = {}
        """The last fault of each run that was given up."""
        self.cap: str | None = None
        self._work, self._study, self._budget = work, study, budget
        self._claims, self._progress, self._bar = claims, progress, bar
        self._setup_problems: dict[str, str] = {}
        # Runs that keep failing must not come first each time, and look like a wrong set-up.
        has_failed = {fault.key for fault in study.faults() if not fault.called_off}
        self._waiting = sorted(missing, key=lambda key: key in has_failed)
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
    def is_spent(self) -> bool:
        return not (self._waiting or self._elsewhere)

    @property
    def is_stopped(self) -> bool:
        return self.cap is not None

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
                if run := self._study.run(key):
                    self._done(run)
                else:
                    self._attempts[key] += 1
                    return self._work.job(key)
            except Fault as fault:
                self._give_up(FaultRecord.now(key, str(fault)))
            self._claims.release(key)
        return None

    def finished(self, outcome: Outcome) -> None:
        key, record = outcome.job.key, outcome.record
        if outcome.setup_problem and key.model not in self._setup_problems:
            self._stop_model(key.model, outcome.setup_problem)
        if isinstance(record, FaultRecord):
            transcript = self._keep(outcome.transcript, "faults", key, ".eval")
            self._failed(record.model_copy(update={"transcript": transcript}))
        else:
            self._record(record, outcome)
        self._claims.release(key)

    def allows_request(self) -> bool:
        self.cap = self.cap or self._budget.reached_cap()
        return self.cap is None

    def spent(self, spending: Spending) -> None:
        self._budget.add(spending)

    def note(self, text: str) -> None:
        self._progress.note(text)

    def raise_setup_problems(self) -> None:
        """Raise if a wrong set-up has stopped a model. Call it once the others are done."""
        if self._setup_problems:
            lines = dict.fromkeys(self._setup_problems.values())
            next_step = "Finished runs are kept, and the same command goes on."
            raise PrerequisiteError("\n".join([*lines, next_step]))

    def _stop_model(self, model: str, problem: str) -> None:
        self._setup_problems[model] = problem
        waiting, self._elsewhere = [*self._waiting, *self._elsewhere], []
        self._waiting = [key for key in waiting if key.model != model]
        if self._waiting:
            self.note(f"{problem} The other models go on.")
            for key in (key for key in waiting if key.model == model):
                self._work.settled(key)

    def _record(self, run: Run, outcome: Outcome) -> None:
        if outcome.transcript is None:
            self.note(f"The transcript of {run.key} could not be written.")
        if outcome.job.keep_work and outcome.work is None:
            self.note(f"The /work folder of {run.key} could not be saved.")
        additions: dict[str, object] = {
            "transcript": self._keep(outcome.transcript, "transcripts", run.key, ".eval"),
            "work": self._keep(outcome.work, "work", run.key, ".tar.gz"),
        }
        additions |= self._work.additions(run)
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
        if fault.key.model in self._setup_problems:
            if self._waiting:  # other models go on, and need the room of its view
                self._work.settled(fault.key)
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
            if (rank := self._work.rank(key)) == 0:
                return index
            if rank is not None:
                ranked.append((rank, index))
        return min(ranked)[1] if ranked else None

    def _give_up(self, fault: FaultRecord) -> None:
        self.faults[fault.key] = fault
        self._work.settled(fault.key)

    def _done(self, run: Run) -> None:
        self._work.settled(run.key)
        self.runs[run.key] = run
        self._count(run)
        self._show(1)

    def _count(self, run: Run) -> None:
        self._verdicts[self._work.is_right(run)] += 1
        self._tokens += sum(run.tokens)
        self._cost_usd += math.nan if run.cost_usd is None else run.cost_usd  # no partial sum

    def _show(self, newly_done: int) -> None:
        cost = f", {format_dollars(self._cost_usd)}" if self._cost_usd > 0 else ""
        judged = self._verdicts[True] + self._verdicts[False]
        right = f"{self._verdicts[True]:,} right, " if judged else ""
        self._bar.advance(newly_done, f"{right}{self._tokens:,} tokens{cost}")
