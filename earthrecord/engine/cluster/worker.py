"""A worker's side: one runner in a thread, fed by Dask tasks.

Before each request it asks the coordinator, which keeps the one ledger. So the budget holds across
workers, and nothing more is spent once the coordinator has died.
"""

import asyncio
import copy
import os
import queue
import secrets
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from distributed import Client, Queue, secede

from earthrecord.agent.job import Job, Outcome
from earthrecord.download.fetcher import ViewFetcher
from earthrecord.engine.cluster.messages import SLOTS, Capacity, JobRequest, JobResult, WorkerSetup
from earthrecord.engine.machine import prepare_machine
from earthrecord.engine.own_agent import choose_agent
from earthrecord.engine.sandboxes import with_view
from earthrecord.engine.schedule import view_fields
from earthrecord.engine.tool_servers import check_same_files
from earthrecord.errors import EarthRecordError, Fault, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import FaultRecord, Run, RunKey
from earthrecord.records.ledger import Spending
from earthrecord.records.live import Activity
from earthrecord.support.formatting import format_size
from earthrecord.support.quantities import parse_size
from earthrecord.views.opening import View, has_view, open_views

_PATIENCE_S = 60.0
_PATIENCE_WHEN_WANTED_S = 3.0
_PING_S = 2.0
_LARGEST_FILE_BYTES = 1_000_000_000

_feeds: list["_WorkerFeed"] = []
"""At most one, since a process holds one Inspect evaluation at a time."""
_opening = threading.Lock()


async def join_study(setup: WorkerSetup, dask_worker: Any) -> Capacity:
    return await asyncio.to_thread(_open, setup, dask_worker)


async def leave_study(channel: str) -> None:
    for feed in [feed for feed in _feeds if feed.channel == channel]:
        await asyncio.to_thread(feed.close)


def play(channel: str, request: JobRequest) -> JobResult:
    secede()  # it only waits, so a worker with one thread can hold several
    for feed in _feeds:
        if feed.channel == channel and not feed.is_stopped:
            return feed.play(request)
    raise Fault("The worker has left the study.")


def _open(setup: WorkerSetup, worker: Any) -> Capacity:
    with _opening:
        for earlier in _feeds:
            if earlier.channel != setup.channel and earlier.has_coordinator():
                raise PrerequisiteError("It is working for another study.")
            earlier.close()
        _feeds.clear()
        _feeds.append(_WorkerFeed(setup, worker))
        return _feeds[0].capacity


def _client_of(worker: Any) -> Client:
    """Connect to the scheduler with the worker's TLS keys: it may have been given no others."""
    security = copy.copy(worker.security)
    security.tls_client_cert = security.tls_worker_cert
    security.tls_client_key = security.tls_worker_key
    return Client(worker.scheduler.address, security=security, set_as_default=False)


class _WorkerFeed(Progress):
    """The runner's feed. Its notes go to the coordinator."""

    def __init__(self, setup: WorkerSetup, worker: Any) -> None:
        super().__init__(quiet=True)
        self.channel, self.is_stopped, self.is_exhausted = setup.channel, False, False
        declared = int(worker.state.total_resources.get(SLOTS, 0))
        cap = os.environ.get("EARTHRECORD_MAX_DISK")
        self._options = options = replace(
            setup.options,
            data_dir=os.environ.get("EARTHRECORD_DATA_DIR") or setup.options.data_dir,
            sandbox=os.environ.get("EARTHRECORD_SANDBOX") or setup.options.sandbox,
            max_disk_bytes=parse_size(cap) if cap else setup.options.max_disk_bytes,
            max_samples=declared or setup.options.max_samples,
        )
        self._agent = choose_agent(options)
        if self._agent.identity != setup.agent_identity:
            raise PrerequisiteError("Its copy of the agent's files differs from ours.")
        here = {view for view in setup.views if has_view(options.data_dir, view)}
        if setup.views and not (here or setup.origin):
            raise PrerequisiteError(
                f"{options.data_dir} holds none of the views there. Set EARTHRECORD_DATA_DIR for "
                "the worker, or add --fetch."
            )
        quiet = Progress(quiet=True)
        with open_views(options.data_dir, sorted(here)[:1], quiet) as tried:
            self._machine = prepare_machine(
                setup.models,
                options,
                self._agent,
                tried,
                quiet,
                needs_sandbox=bool(setup.views),
                served_tools=setup.served_tools,
            )
        self._fetcher = None
        if setup.origin and setup.views:
            self._fetcher = ViewFetcher(
                options.data_dir, setup.origin, options.max_disk_bytes, self
            )
            self._fetcher.check_fits(setup.views, is_alone=False)
        self.capacity = Capacity(
            self._machine.at_once, bool(declared), self._machine.conditions, here
        )

        self._address, self._name = worker.address, f"{setup.channel}-{secrets.token_hex(4)}"
        self._client = _client_of(worker)
        self._to_coordinator = Queue(setup.channel, self._client)
        self._answers = Queue(self._name, self._client)
        self._asking = threading.Lock()
        self._patience_s = _PATIENCE_S
        self._jobs = queue.SimpleQueue[Job]()
        self._waiting: dict[RunKey, Future[JobResult]] = {}
        self._activities: Mapping[RunKey, Activity] = {}
        self._error: Exception | None = None
        self._runner = threading.Thread(target=self._run, daemon=True)
        self._runner.start()
        threading.Thread(target=self._ping, daemon=True).start()

    def play(self, request: JobRequest) -> JobResult:
        with ExitStack() as stack:
            try:
                view = self._view(request, stack)
                job = self._with_sandbox(request.job, view)
            except (EarthRecordError, OSError) as error:
                fault = FaultRecord.now(request.job.key, str(error), called_off=self.is_stopped)
                return JobResult(fault)
            future = self._waiting[job.key] = Future[JobResult]()
            self._jobs.put(job)
            while self._runner.is_alive() and not future.done():
                with suppress(TimeoutError):
                    future.result(timeout=0.5)
        result = future.result() if future.done() else None
        result = result or JobResult(FaultRecord.now(job.key, "It was not begun.", called_off=True))
        if isinstance(result.record, Run) and view:
            return replace(
                result, record=result.record.model_copy(update=view_fields(view, result.record))
            )
        is_called_off = isinstance(result.record, FaultRecord) and result.record.called_off
        if is_called_off and not result.setup_problem:
            self._runner.join()  # it then knows why
        return replace(result, error=self._error)

    def has_coordinator(self) -> bool:
        self._patience_s = _PATIENCE_WHEN_WANTED_S
        is_there = self._ask("ping")
        self._patience_s = _PATIENCE_S
        return is_there

    def close(self) -> None:
        self.is_stopped = True
        if self._fetcher:
            self._fetcher.stop()
        self._runner.join()
        self._client.close()

    def next_job(self) -> Job | None:
        return None if self._jobs.empty() else self._jobs.get()

    def ended(self, job: Job, run: Run) -> None:
        """Do nothing: the record travels with its files, as the result of one Dask task."""

    def finished(self, outcome: Outcome) -> None:
        contents, missing = {}, dict(outcome.missing)
        for name, file in (("transcript", outcome.transcript), ("work", outcome.work)):
            if isinstance(file, Path) and file.stat().st_size <= _LARGEST_FILE_BYTES:
                contents[name] = file.read_bytes()
            elif file:
                missing[name] = f"A worker sends {format_size(_LARGEST_FILE_BYTES)} at most."
        result = JobResult(
            outcome.record,
            contents.get("transcript"),
            contents.get("work"),
            setup_problem=outcome.setup_problem,
            missing=missing,
        )
        self._waiting.pop(outcome.job.key).set_result(result)

    def allows_request(self) -> bool:
        return self._ask("request")

    def spent(self, spending: Spending) -> None:
        key, tokens, *others = spending
        self._to_coordinator.put(["spent", list(key), list(tokens), *others])

    def active(self, activities: Mapping[RunKey, Activity]) -> None:
        self._activities = activities

    def note(self, text: str) -> None:
        self._to_coordinator.put(["note", f"{self._address}: {text}"])

    def _view(self, request: JobRequest, stack: ExitStack) -> View | None:
        if not request.view:
            return None
        if self._fetcher:
            (view,) = self._fetcher.fetch_and_hold([request.view], stack)
        else:
            recorded, quiet = {request.view: request.view_sha256}, Progress(quiet=True)
            opened = open_views(self._options.data_dir, [request.view], quiet, recorded)
            view = stack.enter_context(opened)[request.view]
        if request.view_sha256 not in (None, view.sha256):
            raise Fault(f"Its copy of {request.view} differs from that of the study's other runs.")
        return view

    def _with_sandbox(self, job: Job, view: View | None) -> Job:
        """Give a job this machine's sandbox, if it needs one."""
        if not (self._machine.spec and (view or self._agent.needs_sandbox or job.served_tools)):
            return job
        sandbox = with_view(self._machine.spec, view, self._agent.mounts)
        if job.served_tools:
            data_dir = Path(self._options.data_dir)
            check_same_files(job.served_tools, data_dir)
            sandbox = job.served_tools.added_to(sandbox, data_dir)
        return job.model_copy(update={"sandbox": sandbox})

    def _run(self) -> None:
        try:
            self._machine.run(self)
        except Exception as error:
            self._error = error
        finally:
            self.is_stopped = True

    def _ping(self) -> None:
        while self._ask("ping"):
            self._send_activities()
            time.sleep(_PING_S)

    def _send_activities(self) -> None:
        """Send the runner's latest news. With none, this still shows that the worker lives."""
        activities, self._activities = self._activities, {}
        pairs = [[list(key), list(activity)] for key, activity in activities.items()]
        with suppress(Exception):  # it is only for show, and must not cost a run
            self._to_coordinator.put(["active", self._address, pairs])

    def _ask(self, question: str) -> bool:
        """Ask the coordinator whether to go on. Silence counts as no, and any no is final."""
        with self._asking:
            if self.is_stopped:
                return False
            asked_at, answer = time.monotonic(), False
            with suppress(OSError, RuntimeError, asyncio.CancelledError):  # the scheduler is gone
                self._to_coordinator.put([question, self._name])
                while time.monotonic() - asked_at < self._patience_s and not self.is_stopped:
                    if answers := self._answers.get(batch=True):
                        answer = answers[0]
                        break
                    time.sleep(min(0.2, max(0.002, (time.monotonic() - asked_at) / 4)))
            self.is_stopped = self.is_stopped or not answer
            return answer
