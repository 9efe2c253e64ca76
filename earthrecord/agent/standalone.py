"""Attempts inside an evaluation that Inspect runs by itself, with no feed and no study."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from inspect_ai.model import get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from earthrecord.agent.attempt import Attempt, json_object
from earthrecord.agent.connect import metered
from earthrecord.agent.inspect_sandbox import current_sandbox
from earthrecord.agent.job import Job
from earthrecord.agent.meter import Meter
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.suspends import SuspendDetector
from earthrecord.agent.work_archive import save_work
from earthrecord.records.answers import bounded
from earthrecord.records.folder import file_name
from earthrecord.records.ledger import Spending
from earthrecord.support.threads import in_thread


class NoStudy:
    """Listens to requests that belong to no study."""

    error: Exception | None = None

    def allows_request(self) -> bool:
        return True

    def spent(self, spending: Spending) -> None:
        """Do nothing, since Inspect's log has the tokens."""

    def note(self, text: str) -> None:
        logging.getLogger(__name__).warning(text)


def standalone_solver(jobs: Mapping[str, Job], work_folder: str | None) -> Solver:
    """Make a solver that plays each sample's job, and leaves the answer in its store."""

    @solver
    def earthrecord_agent() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            job, model = jobs[str(state.sample_id)], get_model()
            entry = ModelEntry(name=str(model), model=str(model), model_args=model.model_args)
            if state.message_limit == job.limits.messages:
                state.message_limit = None  # the attempt holds it, and must see it reached
            with SuspendDetector.watching() as suspends:
                meter = Meter(job.key, metered(model, entry), NoStudy(), job.limits)
                attempt = Attempt(job, meter, suspends)
                await attempt.play(state, generate, lambda: True)
            state.store.set("answer", attempt.answer)
            state.store.set("sandbox", attempt.conditions and attempt.conditions.model_dump())
            state.store.set("ending", attempt.ending)
            state.store.set("work_archive", await archive_work(state, work_folder))
            return state

        return solve

    return earthrecord_agent()


def answer_in(state: TaskState) -> dict[str, Any] | None:
    """Find a sample's answer. As in the authors' task, another solver's is its final output."""
    answer: dict[str, Any] | None = state.store.get("answer")
    if not state.store.get("ending"):
        answer = bounded(json_object(state.output.completion))
    return answer


async def archive_work(state: TaskState, folder: str | None) -> str | None:
    """Save the sample's /work below `folder`, if it has a sandbox, and give the file's path."""
    if not folder:
        return None
    try:
        sandbox = current_sandbox()
    except ProcessLookupError:  # the closed book, or `inspect score`
        return None
    model = ModelEntry(name=str(state.model), model=str(state.model))
    name = f"{file_name(str(state.sample_id))}-pass{state.epoch}.tar.gz"
    path = Path(folder, file_name(model.id), state.metadata["setting"], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if problem := await in_thread(partial(save_work, sandbox, path)):
        NoStudy().note(f"The /work folder of {state.sample_id} is not kept. {problem}")
        return None
    return str(path)
