"""Tells `earthrecord status` what this process is doing. No failure here reaches the study."""

import itertools
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from earthrecord.progress import Progress
from earthrecord.records import RunKey, StudyFolder
from earthrecord.records.live import BEAT_S, Activity, Beat, LiveFolder, RunInFlight
from earthrecord.records.reserve import Reserve
from earthrecord.support.files import write_whole
from earthrecord.support.temp_folders import process_tag

WORKER_SILENT_AFTER_S = 15.0


@dataclass
class _Attempt:
    started_at: float = field(default_factory=time.monotonic)
    activity: Activity = field(default_factory=Activity)
    worker: str | None = None


class Heartbeat:
    """Keeps the runs in flight in memory. A thread writes them, so that no run waits for that."""

    def __init__(self, study: StudyFolder, reserve: Reserve, progress: Progress) -> None:
        self._live, self._reserve, self._progress = LiveFolder(study), reserve, progress
        self._path = self._live.beat_path(secrets.token_hex(8))
        self._attempts: dict[RunKey, _Attempt] = {}
        self._heard_from_at: dict[str, float] = {}
        self._numbers = itertools.count()
        self._plan = ""
        self._has_failed = False

    @contextmanager
    def beating(self, keys: Iterable[RunKey]) -> Iterator[None]:
        """Store the runs that are asked for, and write this process's file while the block runs."""
        with self._noting_failure():
            self._take_over(keys)
        ended = threading.Event()
        thread = threading.Thread(target=self._beat_until, args=(ended,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def add(self, key: RunKey) -> None:
        self._attempts[key] = _Attempt()

    def remove(self, key: RunKey) -> None:
        self._attempts.pop(key, None)

    def assign(self, key: RunKey, worker: str) -> None:
        """Note which worker of a cluster has been given a run."""
        self._heard_from_at.setdefault(worker, time.monotonic())
        self._attempts[key].worker = worker

    def update(self, activities: Mapping[RunKey, Activity], worker: str | None = None) -> None:
        """Take the news of this process's runner, or of a worker."""
        if worker:
            self._heard_from_at[worker] = time.monotonic()
        for key, activity in activities.items():
            attempt = self._attempts.get(key)
            if attempt and attempt.worker == worker:  # or it is late news of an earlier attempt
                attempt.activity = activity

    def _take_over(self, keys: Iterable[RunKey]) -> None:
        """Store the plan, and remove the files of killed processes that had the same one."""
        self._plan = self._live.add_plan(keys)
        for path, beat in self._live.beats().items():
            if beat.plan == self._plan:
                path.unlink(missing_ok=True)  # if its process lives, the next beat restores it

    def _beat_until(self, ended: threading.Event) -> None:
        while not ended.is_set():
            if not self._reserve.problem:  # what room is left belongs to the records
                with self._noting_failure():
                    self._beat()
            ended.wait(BEAT_S)
        with suppress(OSError):
            self._path.unlink()

    def _beat(self) -> None:
        now = time.monotonic()
        runs = [
            RunInFlight(
                key=key,
                elapsed_s=round(now - attempt.started_at, 1),
                activity=attempt.activity,
                worker=attempt.worker,
                is_worker_silent=self._is_silent(attempt.worker),
            )
            for key, attempt in self._attempts.copy().items()
        ]
        beat = Beat(
            number=next(self._numbers),
            host=socket.gethostname(),
            pid=os.getpid(),
            process_tag=process_tag(),
            plan=self._plan,
            runs=runs,
        )
        write_whole(self._path, beat.model_dump_json(), flush=False)

    def _is_silent(self, worker: str | None) -> bool:
        if worker is None:
            return False
        return time.monotonic() - self._heard_from_at[worker] > WORKER_SILENT_AFTER_S

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._has_failed:
                self._has_failed = True
                self._progress.note(
                    f"{self._live.path} cannot be written, so `earthrecord status` may not show "
                    f"this process. The runs go on. The cause: {error}"
                )
