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
from earthrecord.errors import EarthRecordError, Fault, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.records import Conditions, FaultRecord, Run, RunKey, Tokens
from earthrecord.records.ledger import Spending
from earthrecord.records.protocol import read_protocol
from earthrecord.sandbox.backends import describe
from earthrecord.sandbox.image import pinned_environment
from earthrecord.study.cluster.messages import SLOTS, Offer, Order, Played, Setup
from earthrecord.study.cluster.placement import ClusterWork, Worker
from earthrecord.study.cluster.station import close_station, open_station, play
from earthrecord.study.feed import StudyFeed
from earthrecord.study.standing import Standing
from earthrecord.units import counted

_LOOK_S = 0.5
_REMIND_S = 60.0
_HOPELESS_AFTER_S = 5.0
_SLOWEST_START_S = 30.0


@contextmanager
def coordinating(standing: Standing, progress: Progress) -> Iterator["Coordinator"]:
    with ExitStack() as stack:
        client = standing.options.cluster
        if not isinstance(client, Client):
            progress.note(f"Connecting to the Dask scheduler at {client}.")
            try:
                client = stack.enter_context(Client(client, set_as_default=False))
            except (OSError, ValueError) as error:
                raise PrerequisiteError(
                    f"No Dask scheduler answers at {standing.options.cluster} ({error})."
                ) from None
            except TypeError as error:  # Dask's answer to tls:// with no keys
                raise PrerequisiteError(
                    f"Dask cannot connect to {standing.options.cluster} ({error}). For TLS, name "
                    "the CA file and a client's keys under distributed.comm.tls in Dask's settings."
                ) from None
        coordinator = Coordinator(client, standing, progress)
        stack.callback(coordinator.close)
        yield coordinator


class Coordinator:
    """Other threads only post events; all decisions are taken in the caller's thread."""

    def __init__(self, client: Client, standing: Standing, progress: Progress) -> None:
        self._client, self._standing, self._progress = client, standing, progress
        self._workers: dict[str, Worker] = {}
        self.work = ClusterWork(standing, self._workers)
        self._setup = _setup(standing, self.work)
        self._hashes = standing.view_hashes
        self._events = queue.SimpleQueue[Callable[[], None]]()
        self._seen: set[str] = set()
        self._examining: set[str] = set()
        self._offers: dict[str, Offer] = {}
        self._in_flight: dict[Future[Played], tuple[Job, Worker]] = {}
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
        """The first that are ready settle the environment, unless the study has one."""
        if not self._client.nthreads():
            self._progress.note("Waiting for the first worker.")
        while not self._workers:
            self._step()
            is_slow = time.monotonic() - self._changed_at > _SLOWEST_START_S
            if self._offers and (not self._examining or is_slow):
                self._environment = self._choose_environment()
                self._admit()
        return next(iter(self._workers.values())).offer.conditions

    def run(self, feed: StudyFeed) -> None:
        self._feed = feed
        while self._in_flight or not (feed.is_spent or feed.is_stopped or self._error):
            self._admit()
            self._dispatch(feed)
            self._step()
        self._channel.put(["end"])  # behind the last spending
        self._listener.join()
        self._step(wait_s=0)
        if self._error:
            raise self._error

    def close(self) -> None:
        """Runs that have come back are kept, also after Ctrl-C."""
        self._error = self._error or Fault("The study was stopped.")
        with suppress(Exception):
            while not self._events.empty():
                self._events.get()()
        with suppress(Exception):  # the scheduler may be gone
            if self._listener.is_alive():
                self._channel.put(["end"])
            self._client.cancel(list(self._in_flight))
            addresses = list(self._workers.keys() & self._client.nthreads().keys())
            self._client.run(
                close_station, self._setup.channel, workers=addresses, on_error="ignore"
            )

    def _step(self, wait_s: float = _LOOK_S) -> None:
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
        if self._workers or self._examining or self._offers:
            self._reminded_at = now
        elif present and now - self._changed_at > _HOPELESS_AFTER_S:
            raise PrerequisiteError(f"None of the {counted(len(present), 'worker')} can be used.")
        elif now - self._reminded_at > _REMIND_S:
            self._reminded_at = now
            self._progress.note("Still waiting for a worker.")

    def _examine(self, address: str) -> None:
        def on_worker(*arguments: Any) -> Any:
            return self._client.run(*arguments, workers=[address])[address]

        offer: Offer | str
        try:
            # With the standard library alone: another version may not understand our messages.
            for package in ("earthrecord", "inspect-ai"):
                ours, theirs = (
                    f(importlib.metadata.version, package) for f in (operator.call, on_worker)
                )
                if ours != theirs:
                    raise PrerequisiteError(f"It has {package} {theirs}, not {ours}.")
            offer = on_worker(open_station, self._setup)
        except Exception as error:
            offer = str(error) if isinstance(error, EarthRecordError) else repr(error)
        self._events.put(partial(self._examined, address, offer))

    def _examined(self, address: str, offer: Offer | str) -> None:
        self._examining.discard(address)
        self._changed_at = time.monotonic()
        if isinstance(offer, str):
            self._progress.note(f"The worker {address} gets nothing. {offer}")
        elif address in self._seen:
            self._offers[address] = offer

    def _choose_environment(self) -> str | None:
        protocols = (read_protocol(self._standing.study, m.id) for m in self._standing.models)
        stored = [terms["environment"] for terms in protocols if "environment" in terms]
        offered = Counter(o.conditions.environment for o in self._offers.values() if o.conditions)
        others = [name for name, _ in offered.most_common() if not name.startswith("pinned:")]
        if pinned_environment() in offered:
            others = []
        return next(iter([*stored, *others]), pinned_environment())

    def _admit(self) -> None:
        for address, offer in self._offers.items():
            held = offer.conditions
            if held and held.environment != self._environment and not self._standing.are_baselines:
                self._progress.note(
                    f"The worker {address} gets nothing. Its environment is {held.environment}, "
                    f"not {self._environment}. Run `earthrecord sandbox build` there."
                )
                self._changed_at = time.monotonic()
                continue
            self._workers[address] = Worker(address, offer)
            sandbox = f", in {describe(held)}" if held else "."
            self._progress.note(f"{address} holds {counted(offer.slots, 'run')} at once{sandbox}")
        self._offers.clear()

    def _dispatch(self, feed: StudyFeed) -> None:
        is_settled = not self._examining and time.monotonic() - self._changed_at > _HOPELESS_AFTER_S
        self.work.gives_up = is_settled and not self._in_flight
        for worker in self._workers.values():
            while worker.in_flight < worker.offer.slots and not (self._error or feed.is_stopped):
                self.work.choose_for(worker)
                if (job := feed.next_job()) is None:
                    break
                view = self.work.view_of(job.key)
                future = self._client.submit(
                    play,
                    self._setup.channel,
                    Order(job, view, self._hashes.get(view)),
                    key=f"earthrecord-{secrets.token_hex(8)}",
                    workers=[worker.address],
                    resources={SLOTS: 1} if worker.offer.is_declared else None,
                )
                worker.in_flight += 1
                self._in_flight[future] = job, worker
                future.add_done_callback(self._fetch_result)

    def _fetch_result(self, future: "Future[Played]") -> None:
        try:
            result: Played | str = future.result()
        except BaseException as error:
            result = str(error) or repr(error)
        self._events.put(partial(self._returned, future, result))

    def _returned(self, future: "Future[Played]", result: Played | str) -> None:
        if future not in self._in_flight or self._feed is None:
            return
        job, worker = self._in_flight.pop(future)
        worker.in_flight -= 1
        played = Played(FaultRecord.now(job.key, result)) if isinstance(result, str) else result
        record, view = played.record, self.work.view_of(job.key)
        sha256 = record.view_sha256 if isinstance(record, Run) else None
        if sha256 and self._hashes.setdefault(view, sha256) != sha256:
            record = FaultRecord.now(job.key, f"Its copy of {view} differs from another worker's.")
        if isinstance(played.error, PrerequisiteError):
            self._error = self._error or PrerequisiteError(f"On {worker.address}: {played.error}")
        if isinstance(record, FaultRecord):
            is_dropped = isinstance(result, str) or record.called_off
            is_stopped = bool(self._error or self._feed.is_stopped or played.setup_problem)
            called_off = record.called_off and is_stopped
            cause = f"On {worker.address}: {played.error or record.cause}"
            record = record.model_copy(update={"cause": cause, "called_off": called_off})
            if is_dropped and not called_off and self._workers.get(worker.address) is worker:
                self._events.put(partial(self._lose, worker.address, "has dropped out"))
                del self._workers[worker.address]
        problem = played.setup_problem and f"On {worker.address}: {played.setup_problem}"
        self._feed.finished(
            Outcome(job, record, played.transcript, played.work, problem, played.missing)
        )

    def _lose(self, address: str, why: str) -> None:
        """If it is there after all, it is examined again."""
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
        feed = self._feed
        if kind == "note":
            self._progress.note(details[0])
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


def _setup(standing: Standing, work: ClusterWork) -> Setup:
    options, own = standing.options, standing.agent.own
    options = replace(
        options,
        cluster=None,
        data_dir=Path(options.data_dir).absolute(),
        out=Path(options.out).absolute(),
        agent=f"{own.file}:{own.name}" if own and own.file else None,
        agent_dir=options.agent_dir and Path(options.agent_dir).absolute(),
    )
    return Setup(
        f"earthrecord-{secrets.token_hex(8)}",
        [result.model.without_keys() for result in standing.results if result.missing],
        options,
        standing.agent.identity,
        sorted(set(map(work.view_of, work.keys)) - {""}),
        standing.origin,
    )
