"""The one runner: plays the jobs of a feed against their models, several at once, on Inspect."""

import itertools
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import anyio
from inspect_ai import SampleSource, enqueue_sample
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSample, transcript
from inspect_ai.model import ChatMessage, ChatMessageUser, Content, ContentImage, ContentText
from inspect_ai.solver import Generate, TaskState

from earthrecord.agent.activity import activity_of
from earthrecord.agent.attempt import TICK_S, Attempt
from earthrecord.agent.evaluation import evaluate
from earthrecord.agent.inspect_sandbox import (
    close_sandbox,
    closing_sandboxes,
    keep_sandbox_open,
    sandbox_of,
)
from earthrecord.agent.job import Brief, Feed, HostTool, Outcome
from earthrecord.agent.meter import Meter, MeteredModel
from earthrecord.agent.outcomes import record_of, sample_id, write_transcript
from earthrecord.agent.suspends import SuspendDetector
from earthrecord.agent.work_archive import save_work
from earthrecord.errors import Fault
from earthrecord.records import Run
from earthrecord.records.ledger import Spending
from earthrecord.records.live import BEAT_S
from earthrecord.sandbox import Sandbox
from earthrecord.support.temp_folders import temp_folder
from earthrecord.support.threads import in_thread

_NOTE_AGAIN_AFTER_S = 20.0


def run_jobs(
    feed: Feed, models: Mapping[str, MeteredModel], at_once: int, host: HostTool | None = None
) -> None:
    """Do the feed's jobs until it has no more. An error that the feed raises is raised here.

    Args:
        models: By their names in the jobs' keys.
    """
    with temp_folder() as scratch, SuspendDetector.watching() as suspends, closing_sandboxes():
        source = _JobSource(feed, models, at_once, scratch, suspends, host)
        try:
            logs = evaluate(source, source.play, next(iter(models.values())), at_once, scratch)
        finally:
            source.rescue()
    if source.error:
        raise source.error
    if not logs or logs[0].status == "cancelled":
        raise KeyboardInterrupt  # Inspect swallows it
    if logs[0].error:
        raise Fault(f"Inspect stopped the runs: {logs[0].error.message}")


class _JobSource(SampleSource):
    """Gives Inspect the feed's jobs as samples, and listens to each attempt's meter."""

    def __init__(
        self,
        feed: Feed,
        models: Mapping[str, MeteredModel],
        at_once: int,
        scratch: Path,
        suspends: SuspendDetector,
        host: HostTool | None,
    ) -> None:
        self.error: Exception | None = None
        self._feed, self._models, self._suspends = feed, models, suspends
        self._at_once, self._scratch, self._host = at_once, scratch, host
        self._in_flight: dict[str, Attempt] = {}
        self._ended: dict[str, Callable[[], EvalSample]] = {}
        self._kept_open: dict[str, Sandbox] = {}
        """Their /work is saved after their run's record, since that can take minutes."""
        self._numbers = itertools.count(1)
        self._noted_at: dict[str, float] = {}
        self._ticked_at = self._reported_at = 0.0
        self._streams = sys.stdout, sys.stderr

    @property
    def _is_allowed(self) -> bool:
        return not (self.error or self._feed.is_stopped)

    def allows_request(self) -> bool:
        with self._stopping_on_error():
            return self._is_allowed and self._feed.allows_request()
        return False

    def spent(self, spending: Spending) -> None:
        with self._stopping_on_error():
            self._feed.spent(spending)

    def note(self, text: str) -> None:
        # Runs meet the same trouble at the same time.
        kind = "".join(character for character in text[:80] if not character.isdigit())
        if time.monotonic() - self._noted_at.get(kind, -_NOTE_AGAIN_AFTER_S) >= _NOTE_AGAIN_AFTER_S:
            self._noted_at[kind] = time.monotonic()
            self._feed.note(text)

    async def next_samples(self) -> list[Sample] | None:
        # In a terminal, Inspect's display swallows both streams, even when it is `none`.
        sys.stdout, sys.stderr = self._streams
        self._fill()
        while not self._in_flight and self._is_allowed and not self._feed.is_exhausted:
            await anyio.sleep(TICK_S)
            self._fill()
        return [] if self._in_flight else None

    async def play(self, state: TaskState, generate: Generate) -> None:
        name, started, events = str(state.sample_id), time.monotonic(), transcript()
        attempt = self._in_flight[name]
        try:
            await attempt.play(state, generate, self._goes_on)
        finally:
            if attempt.ending and attempt.job.keep_work:
                self._kept_open[name] = keep_sandbox_open()
            working_time_s = time.monotonic() - started
            self._ended[name] = lambda: EvalSample(
                id=name,
                epoch=state.epoch,
                input=state.input,
                target="",
                messages=state.messages,
                output=state.output,
                events=list(events.events),
                working_time=working_time_s,
            )

    async def sample_complete(self, sample: EvalSample) -> None:
        # A finished run has been paid for: not even Ctrl-C may come between it and its record.
        with anyio.CancelScope(shield=True):
            await self._hand_over(sample)
        self._fill()

    def rescue(self) -> None:
        """Hand over the runs that had ended when Inspect was stopped."""
        for name, attempt in list(self._in_flight.items()):
            if attempt.ending and name in self._ended:
                anyio.run(self._hand_over, self._ended[name]())

    async def _hand_over(self, sample: EvalSample) -> None:
        """Give the feed the record first, and then the files that the run is whole without."""
        name = str(sample.id)
        attempt = self._in_flight[name]
        attempt.meter.enter_unmetered(sample.model_usage)
        log = self._scratch / f"{next(self._numbers)}.eval"
        archive = log.with_suffix(".tar.gz")
        with self._stopping_on_error():
            record = record_of(attempt, sample)
            if isinstance(record, Run):
                self._feed.ended(attempt.job, record)
            missing = {}
            try:
                await write_transcript(log, sample, attempt)
            except Exception as error:
                missing["transcript"] = f"It could not be written to {self._scratch}: {error}."
            sandbox = self._kept_open.get(name)
            if sandbox and (problem := await in_thread(partial(save_work, sandbox, archive))):
                missing["work"] = problem
            self._feed.finished(
                Outcome(
                    attempt.job,
                    record,
                    transcript=None if "transcript" in missing else log,
                    work=archive if archive.exists() else None,
                    setup_problem=attempt.meter.model.setup.problem,
                    missing=missing,
                )
            )
        if sandbox := self._kept_open.pop(name, None):
            await close_sandbox(sandbox)
        for path in (log, archive):
            path.unlink(missing_ok=True)
        del self._in_flight[name]
        self._ended.pop(name, None)

    def _goes_on(self) -> bool:
        """Say whether the study goes on, and start further jobs if there is room.

        Inspect asks for samples only when it has none, so the running ones must do this.
        """
        if time.monotonic() - self._ticked_at >= TICK_S:
            self._ticked_at = time.monotonic()
            self._fill()
        if time.monotonic() - self._reported_at >= BEAT_S:
            self._reported_at = time.monotonic()
            self._report_activity()
        return self._is_allowed

    def _report_activity(self) -> None:
        with suppress(Exception):  # it is only for show, and must not cost a run
            attempts = self._in_flight.values()
            self._feed.active({each.job.key: activity_of(each.meter) for each in attempts})

    def _fill(self) -> None:
        """Start jobs until `at_once` are in flight or the feed has none."""
        while len(self._in_flight) < self._at_once and self._is_allowed:
            job = None
            with self._stopping_on_error():
                job = self._feed.next_job()
            if job is None:
                return
            # Inspect takes each id and epoch once, and a run that met a fault comes back.
            name = f"{sample_id(job.key)} #{next(self._numbers)}"
            meter = Meter(job.key, self._models[job.key.model], self, job.limits)
            meter.images.may_drop = not job.brief.images  # a blind guess must not be scored
            self._in_flight[name] = Attempt(job, meter, self._suspends, self._host)
            sample = Sample(
                id=name,
                input=_opening(job.brief),
                metadata={"pair": job.key.question, "version": job.key.version},
                sandbox=sandbox_of(job),
            )
            enqueue_sample(sample, epoch=job.key.pass_)

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # requests in flight may still bring answers, to be saved
            self.error = self.error or error


def _opening(brief: Brief) -> str | list[ChatMessage]:
    if not brief.images:
        return brief.user_message
    images: list[Content] = [ContentImage(image=address) for address in brief.images]
    return [ChatMessageUser(content=[*images, ContentText(text=brief.user_message)])]
