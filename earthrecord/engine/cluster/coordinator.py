"""The study's side of a cluster: admits workers, hands Dask the runs, and keeps what comes back."""

import importlib.metadata
import operator
import queue
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client, Future, Queue

from earthrecord.agent.job import Job, Outcome
from earthrecord.engine.cluster.connecting import connect
from earthrecord.engine.cluster.messages import SLOTS, Capacity, JobRequest, JobResult, WorkerSetup
from earthrecord.engine.cluster.placement import ClusterSchedule, Worker
from earthrecord.engine.cluster.worker import join_study, leave_study, play
from earthrecord.engine.executor import Executor
from earthrecord.engine.feed import StudyFeed
from earthrecord.engine.state import StudyState
from earthrecord.errors import EarthRecordError, Fault, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import Conditions, FaultRecord, Run, RunKey, Tokens
from earthrecord.records.ledger import Spending
from earthrecord.records.live import Activity
from earthrecord.records.protocol import read_protocol
from earthrecord.sandbox.choice import describe_conditions
from earthrecord.sandbox.image import pinned_environment
from earthrecord.support.formatting import pluralize

_LOOK_S = 0.5
_REMIND_S = 60.0
_HOPELESS_AFTER_S = 5.0
_SLOWEST_START_S = 30.0


@contextmanager
def cluster_executor(state: StudyState, progress: Progress) -> Iterator[Executor]:
    """Connect to the scheduler, and wait until a worker is ready."""
    with ExitStack() as stack:
        client = stack.enter_context(connect(state.options.cluster, progress))
        coordinator = Coordinator(client, state, progress)
        stack.callback(coordinator.close)
        yield Executor(coordinator.schedule, coordinator.await_workers(), coordinator.run)


class Coordinator:
    """Other threads only post events; all decisions are taken in the caller's thread."""

    def __init__(self, client: Client, state: StudyState, progress: Progress) -> None:
        self._client, self._state, self._progress = client, state, progress
        self._workers: dict[str, Worker] = {}
        self.schedule = ClusterSchedule(state, self._workers)
        self._setup = _setup(state)
        self._hashes = state.view_hashes
        self._events = queue.SimpleQueue[Callable[[], None]]()
        self._seen: set[str] = set()
        self._examining: set[str] = set()
        self._capacities: dict[str, Capacity] = {}
        self._in_flight: dict[Future[JobResult], tuple[Job, Worker]] = {}
        self._environment: str | None = None
        self._feed: StudyFeed | None = None
        self._error: Exception | None = None
        self._looked_at = 0.0
        self._changed_at = self._reminded_at = time.monotonic()
        self._channel = Queue(self._setup.channel, client)
        self._answer_queues: dict[str, Queue] = {}
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def await_workers(self) -> Conditions | None:
        """Wait until a worker is ready, and give the conditions of its sandbox.

        The first that are ready settle the environment, unless the study has one.
        """
        if not self._client.nthreads():
            self._progress.note("Waiting for the first worker.")
        while not self._workers:
            self._step()
            is_slow = time.monotonic() - self._changed_at > _SLOWEST_START_S
            if self._capacities and (not self._examining or is_slow):
                self._environment = self._choose_environment()
                self._admit()
        return next(iter(self._workers.values())).capacity.conditions

    def run(self, feed: StudyFeed) -> None:
        self._feed = feed
        while self._in_flight or not (feed.is_exhausted or feed.is_stopped or self._error):
            self._admit()
            self._dispatch(feed)
            self._step()
        self._channel.put(["end"])  # behind the last spending
        self._listener.join()
        self._step(wait_s=0)
        if self._error:
            raise self._error

    def close(self) -> None:
        """Release the workers. Runs that have come back are kept, also after Ctrl-C."""
        self._error = self._error or Fault("The study was stopped.")
        with suppress(Exception):
            while not self._events.empty():
                self._events.get()()
        with suppress(Exception):  # the scheduler may be gone
            if self._listener.is_alive():
                self._channel.put(["end"])
            self._client.cancel(list(self._in_flight))
            addresses = list(self._workers.keys() & self._client.nthreads().keys())
            self._client.run(leave_study, self._setup.channel, workers=addresses, on_error="ignore")

    def _step(self, wait_s: float = _LOOK_S) -> None:
        """Handle the events that have come, waiting up to `wait_s` for the first."""
        if wait_s and time.monotonic() - self._looked_at > _LOOK_S:
            self._look_at_workers()
        with suppress(queue.Empty):
            self._events.get(timeout=wait_s)()
            while True:
                self._events.get_nowait()()

    def _look_at_workers(self) -> None:
        now = self._looked_at = time.monotonic()
        try:
            present = set(self._client.nthreads())
        except Exception as error:
            raise Fault(f"The Dask scheduler is gone ({error}). Finished runs are kept.") from None
        for address in self._seen - present:
            self._lose(address, "is gone")
        for address in present - self._seen:
            self._seen.add(address)
            self._examining.add(address)
            threading.Thread(target=self._examine, args=(address,), daemon=True).start()
        if self._workers or self._examining or self._capacities:
            self._reminded_at = now
        elif present and now - self._changed_at > _HOPELESS_AFTER_S:
            raise PrerequisiteError(f"None of the {pluralize(len(present), 'worker')} can be used.")
        elif now - self._reminded_at > _REMIND_S:
            self._reminded_at = now
            self._progress.note("Still waiting for a worker.")

    def _examine(self, address: str) -> None:
        """Have a new worker join the study, and post what it can hold or why it cannot."""

        def on_worker(*arguments: Any) -> Any:
            return self._client.run(*arguments, workers=[address])[address]

        capacity: Capacity | str
        try:
            # With the standard library alone: another version may not understand our messages.
            for package in ("earthrecord", "inspect-ai"):
                ours, theirs = (
                    f(importlib.metadata.version, package) for f in (operator.call, on_worker)
                )
                if ours != theirs:
                    raise PrerequisiteError(f"It has {package} {theirs}, not {ours}.")
            capacity = on_worker(join_study, self._setup)
        except Exception as error:
            capacity = str(error) if isinstance(error, EarthRecordError) else repr(error)
        self._events.put(partial(self._examined, address, capacity))

    def _examined(self, address: str, capacity: Capacity | str) -> None:
        self._examining.discard(address)
        self._changed_at = time.monotonic()
        if isinstance(capacity, str):
            self._progress.note(f"The worker {address} gets nothing. {capacity}")
        elif address in self._seen:
            self._capacities[address] = capacity

    def _choose_environment(self) -> str | None:
        protocols = (read_protocol(self._state.folder, m.id) for m in self._state.models)
        stored = [protocol["environment"] for protocol in protocols if "environment" in protocol]
        offered = Counter(
            o.conditions.environment for o in self._capacities.values() if o.conditions
        )
        others = [name for name, _ in offered.most_common() if not name.startswith("pinned:")]
        if pinned_environment() in offered:
            others = []
        return next(iter([*stored, *others]), pinned_environment())

    def _admit(self) -> None:
        """Take on the workers that have the study's environment."""
        for address, capacity in self._capacities.items():
            held = capacity.conditions
            if held and held.environment != self._environment and not self._state.are_baselines:
                self._progress.note(
                    f"The worker {address} gets nothing. Its environment is {held.environment}, "
                    f"not {self._environment}. Run `earthrecord sandbox build` there."
                )
                self._changed_at = time.monotonic()
                continue
            self._workers[address] = Worker(address, capacity)
            sandbox = f", in {describe_conditions(held)}" if held else "."
            self._progress.note(
                f"{address} holds {pluralize(capacity.slots, 'run')} at once{sandbox}"
            )
        self._capacities.clear()

    def _dispatch(self, feed: StudyFeed) -> None:
        """Give each worker jobs until it is full."""
        is_settled = not self._examining and time.monotonic() - self._changed_at > _HOPELESS_AFTER_S
        self.schedule.gives_up = is_settled and not self._in_flight
        for worker in self._workers.values():
            while worker.in_flight < worker.capacity.slots and not (self._error or feed.is_stopped):
                self.schedule.choose_for(worker)
                if (job := feed.next_job()) is None:
                    break
                view = self.schedule.view_of(job.key)
                future = self._client.submit(
                    play,
                    self._setup.channel,
                    JobRequest(job, view, self._hashes.get(view)),
                    key=f"earthrecord-{secrets.token_hex(8)}",
                    workers=[worker.address],
                    resources={SLOTS: 1} if worker.capacity.is_declared else None,
                )
                worker.in_flight += 1
                feed.heartbeat.assign(job.key, worker.address)
                self._in_flight[future] = job, worker
                future.add_done_callback(self._fetch_result)

    def _fetch_result(self, future: "Future[JobResult]") -> None:
        try:
            result: JobResult | str = future.result()
        except BaseException as error:
            result = str(error) or repr(error)
        self._events.put(partial(self._returned, future, result))

    def _returned(self, future: "Future[JobResult]", returned: JobResult | str) -> None:
        """Pass a worker's result to the feed. Text in its place says why there is none."""
        if future not in self._in_flight or self._feed is None:
            return
        job, worker = self._in_flight.pop(future)
        worker.in_flight -= 1
        if isinstance(returned, str):
            result = JobResult(FaultRecord.now(job.key, returned))
        else:
            result = returned
        record, view = result.record, self.schedule.view_of(job.key)
        sha256 = record.view_sha256 if isinstance(record, Run) else None
        if sha256 and self._hashes.setdefault(view, sha256) != sha256:
            record = FaultRecord.now(job.key, f"Its copy of {view} differs from another worker's.")
        if isinstance(result.error, PrerequisiteError):
            self._error = self._error or PrerequisiteError(f"On {worker.address}: {result.error}")
        if isinstance(record, FaultRecord):
            is_dropped = isinstance(returned, str) or record.called_off
            is_stopped = bool(self._error or self._feed.is_stopped or result.setup_problem)
            called_off = record.called_off and is_stopped
            cause = f"On {worker.address}: {result.error or record.cause}"
            record = record.model_copy(update={"cause": cause, "called_off": called_off})
            if is_dropped and not called_off and self._workers.get(worker.address) is worker:
                self._events.put(partial(self._lose, worker.address, "has dropped out"))
                del self._workers[worker.address]
        problem = result.setup_problem and f"On {worker.address}: {result.setup_problem}"
        self._feed.finished(
            Outcome(job, record, result.transcript, result.work, problem, result.missing)
        )

    def _lose(self, address: str, why: str) -> None:
        """Give up a worker and its runs. If it is there after all, it is examined again."""
        self._seen.discard(address)
        self._workers.pop(address, None)
        self._changed_at = time.monotonic()
        for future, (_, worker) in list(self._in_flight.items()):
            if worker.address == address:
                future.cancel()
                self._returned(future, f"The worker {why}.")

    def _listen(self) -> None:
        with suppress(Exception):  # the loss of the scheduler is noticed elsewhere
            while (message := self._channel.get())[0] != "end":
                self._events.put(partial(self._heard, *message))

    def _heard(self, kind: str, *details: Any) -> None:
        """Handle a worker's message: a note, its runs' news, a spending, or whether to go on."""
        feed = self._feed
        if kind == "note":
            self._progress.note(details[0])
        elif kind == "active":
            address, pairs = details
            if feed:
                activities = {RunKey(*key): Activity(*activity) for key, activity in pairs}
                feed.heartbeat.update(activities, address)
        elif kind == "spent" and feed:
            key, tokens, *others = details
            feed.spent(Spending(RunKey(*key), Tokens(*tokens), *others))
        else:
            goes_on = not (self._error or (feed and feed.is_stopped))
            if kind == "request":
                goes_on = goes_on and feed is not None and feed.allows_request()
            if (name := details[0]) not in self._answer_queues:
                self._answer_queues[name] = Queue(name, self._client)
            self._answer_queues[name].put(goes_on)


def _setup(state: StudyState) -> WorkerSetup:
    options = replace(
        state.options,
        cluster=None,
        data_dir=Path(state.options.data_dir).absolute(),
        out=Path(state.options.out).absolute(),
        agent=state.work.agent.exact_option,
        agent_dir=state.options.agent_dir and Path(state.options.agent_dir).absolute(),
    )
    return WorkerSetup(
        f"earthrecord-{secrets.token_hex(8)}",
        [model.without_keys() for model in state.unfinished_models],
        options,
        state.work.agent.identity,
        sorted(state.needed_views),
        state.origin,
        state.work.served_tools,
    )
