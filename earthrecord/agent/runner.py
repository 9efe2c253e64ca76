"""The one runner: plays the jobs of a feed against a model, several at once, on Inspect."""

import itertools
from pathlib import Path

import anyio
import inspect_ai
from inspect_ai import SampleSource, Task, enqueue_sample
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSample
from inspect_ai.model import Model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import SandboxEnvironmentSpec

from earthrecord.agent.attempt import Attempt
from earthrecord.agent.inspect_sandbox import PROVIDER, closing_sandboxes
from earthrecord.agent.job import Feed, Outcome
from earthrecord.agent.outcomes import record_of, sample_id, write_transcript
from earthrecord.agent.pauses import Pauses
from earthrecord.errors import Fault
from earthrecord.owners import owned_folder


def run_jobs(feed: Feed, model: Model, at_once: int) -> None:
    """Return when the feed is spent. An error that the feed raises is raised here."""
    with owned_folder() as scratch, Pauses.watching() as pauses, closing_sandboxes():
        source = _Source(feed, str(model), at_once, scratch, pauses)
        logs = inspect_ai.eval(
            Task(name="earthrecord", dataset=source, solver=_play(source)),
            model=model,
            max_samples=at_once,
            max_connections=at_once,
            fail_on_error=False,
            display="none",
            log_level="critical",
            log_dir=str(scratch),
            # Each run gets a log of its own when it ends, so that none waits on the others.
            log_samples=False,
            log_realtime=False,
            ctl_server=False,
        )
    if source.error:
        raise source.error
    if not logs or logs[0].status == "cancelled":
        raise KeyboardInterrupt  # Inspect swallows it
    if logs[0].error:
        raise Fault(f"Inspect stopped the runs: {logs[0].error.message}")


class _Source(SampleSource):
    def __init__(
        self, feed: Feed, model_name: str, at_once: int, scratch: Path, pauses: Pauses
    ) -> None:
        self._pauses = pauses
        self.in_flight: dict[str, Attempt] = {}
        self.error: Exception | None = None
        self._feed, self._model_name = feed, model_name
        self._at_once, self._scratch = at_once, scratch
        self._numbers = itertools.count(1)

    async def next_samples(self) -> list[Sample] | None:
        self._fill()
        return [] if self.in_flight else None

    async def sample_complete(self, sample: EvalSample) -> None:
        attempt = self.in_flight[str(sample.id)]
        # A finished run has been paid for: not even Ctrl-C may come between it and its record.
        with anyio.CancelScope(shield=True):
            transcript = await self._transcript(attempt, sample)
        try:
            self._feed.finished(Outcome(attempt.job, record_of(attempt, sample), transcript))
        except Exception as error:  # the runs in flight may still finish and be saved
            self.error = self.error or error
        if transcript:
            transcript.unlink(missing_ok=True)
        del self.in_flight[str(sample.id)]
        self._fill()

    async def _transcript(self, attempt: Attempt, sample: EvalSample) -> Path | None:
        path = self._scratch / f"{sample.uuid}.eval"
        try:
            await write_transcript(path, sample, attempt.job.key, self._model_name)
        except Exception:  # the record matters more, and says that it has no transcript
            return None
        return path

    def _fill(self) -> None:
        while not self.error and len(self.in_flight) < self._at_once:
            try:
                job = self._feed.next_job()
            except Exception as error:
                self.error = error
                return
            if job is None:
                return
            # Inspect takes each id and epoch once, and a run that met a fault comes back.
            name = f"{sample_id(job.key)} #{next(self._numbers)}"
            self.in_flight[name] = Attempt(job, self._pauses)
            sample = Sample(
                id=name,
                input=job.brief.user_message,
                metadata={"pair": job.key.question, "version": job.key.version},
                sandbox=SandboxEnvironmentSpec(PROVIDER, job.sandbox) if job.sandbox else None,
            )
            enqueue_sample(sample, epoch=job.key.pass_)


def _play(source: _Source) -> Solver:
    @solver
    def earthrecord_agent() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            await source.in_flight[str(state.sample_id)].play(state)
            return state

        return solve

    return earthrecord_agent()
