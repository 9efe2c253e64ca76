"""Attempts inside an evaluation that Inspect runs by itself, with no feed and no study."""

import logging
from collections.abc import Mapping
from pathlib import Path

from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from earthrecord.agent.attempt import Attempt
from earthrecord.agent.connect import metered
from earthrecord.agent.job import Job
from earthrecord.agent.meter import Meter
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.pauses import Pauses
from earthrecord.records.folder import file_name
from earthrecord.records.ledger import Spending


class NoStudy:
    """The overseer of requests that belong to no study."""

    error: Exception | None = None

    def allows_request(self) -> bool:
        return True

    def spent(self, spending: Spending) -> None:
        """Inspect's log has the tokens."""

    def note(self, text: str) -> None:
        logging.getLogger(__name__).warning(text)


def standalone_solver(jobs: Mapping[str, Job], work_folder: str | None) -> Solver:
    """Plays the job of each sample's id, and leaves `answer` and `work_archive` in its store."""

    @solver
    def earthrecord_agent() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            job, model = jobs[str(state.sample_id)], get_model()
            entry = ModelEntry(name=str(model), model=str(model), model_args=model.model_args)
            work = None
            if work_folder and job.sandbox:
                name = f"{file_name(str(state.sample_id))}-pass{state.epoch}.tar.gz"
                work = Path(work_folder, file_name(entry.id), job.key.setting, name)
                work.parent.mkdir(parents=True, exist_ok=True)
            with Pauses.watching() as pauses:
                attempt = Attempt(
                    job, Meter(job.key, metered(model, entry), NoStudy()), pauses, work
                )
                await attempt.play(state, generate, lambda: True)
            state.store.set("answer", attempt.answer)
            state.store.set("sandbox", attempt.conditions and attempt.conditions.model_dump())
            state.store.set("ending", attempt.ending)
            state.store.set("work_archive", attempt.work_archive and str(attempt.work_archive))
            return state

        return solve

    return earthrecord_agent()
