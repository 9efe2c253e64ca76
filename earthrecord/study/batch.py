"""One model's runs of any kind of work, in a study folder: resumed, capped and recorded."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from earthrecord.agent.models import ModelEntry
from earthrecord.progress import Progress
from earthrecord.records import FaultRecord, Run, RunKey, StudyFolder
from earthrecord.records.claims import Claims
from earthrecord.records.protocol import check_protocol, check_records
from earthrecord.study.budget import Budget
from earthrecord.study.feed import StudyFeed, Work
from earthrecord.study.machine import Machine, prepare_machine
from earthrecord.study.options import StudyOptions
from earthrecord.study.own_agent import AgentChoice
from earthrecord.study.recorder import Recorder
from earthrecord.study.redo import runs_to_redo, set_aside


@dataclass
class Batch:
    """Making one reads the study and checks the protocol. `run` does what is missing."""

    model: ModelEntry
    keys: Sequence[RunKey]
    options: StudyOptions
    terms: Mapping[str, Any] = field(default_factory=dict)
    runs: dict[RunKey, Run] = field(init=False)
    faults: dict[RunKey, FaultRecord] = field(init=False, default_factory=dict)
    """The last fault of each run that was given up."""
    cap: str | None = field(init=False, default=None)
    """The cap that stopped it, if one did."""

    def __post_init__(self) -> None:
        self.study = StudyFolder(self.options.out)
        self._budget = Budget(self.options, [self.model])
        check_protocol(self.study, self.model.id, self.terms)
        recorded = {key: run for key in self.keys if (run := self.study.run(key))}
        check_records(self.study, self.model.id, self.terms, recorded.values())
        self._to_redo = runs_to_redo(recorded.values(), self.options.redo)
        self.runs = {key: run for key, run in recorded.items() if key not in self._to_redo}

    @property
    def missing(self) -> list[RunKey]:
        return [key for key in dict.fromkeys(self.keys) if key not in self.runs]

    def run(
        self, work: Work, progress: Progress, unit: str, machine: Machine | None = None
    ) -> None:
        """Without a `machine`, the jobs get no sandbox."""
        if not (missing := self.missing):
            return
        machine = machine or prepare_machine(
            [self.model], self.options, AgentChoice(), {}, progress, needs_sandbox=False
        )
        self.study.create(other_work=True)
        done = list(self.runs.values())
        with (
            closing(Claims(self.study)) as claims,
            closing(Recorder(self.study, progress)) as recorder,
        ):
            if self.terms:
                recorder.adopt_protocol(self.model.id, self.terms, claims)
            if self._to_redo and not self._budget.reached_cap():
                set_aside(self._to_redo.values(), self.study, claims, progress)
            total = len(done) + len(missing)
            with progress.bar(self.model.name, total, unit=unit, done=len(done)) as bar:
                feed = StudyFeed(work, missing, done, recorder, self._budget, claims, progress, bar)
                machine.run(feed)
        feed.raise_setup_problems()
        self.runs |= feed.runs
        self.faults, self.cap = feed.faults, feed.cap
