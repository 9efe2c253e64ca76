"""Which run suits a worker that has room: above all, one whose data it holds."""

from dataclasses import dataclass, field
from enum import IntEnum

from earthrecord.agent.job import Job
from earthrecord.engine.cluster.messages import Capacity
from earthrecord.engine.schedule import Schedule
from earthrecord.engine.state import StudyState
from earthrecord.errors import Fault
from earthrecord.records import RunKey

_ROUNDS_WORTH_A_SECOND_COPY = 3


class _Rank(IntEnum):
    """What a run would cost a worker. The lowest is given first."""

    READY = 0
    NEW_SITE = 1
    NEEDS_NO_VIEW = 2
    SECOND_COPY = 3
    IMPOSSIBLE = 4
    """It is given only to be listed as a fault."""


@dataclass
class Worker:
    address: str
    capacity: Capacity
    sites: set[str] = field(default_factory=set)
    """Those that it has been given runs on."""
    in_flight: int = 0

    def holds(self, view: str, site: str) -> bool:
        return site in self.sites or view in self.capacity.views


class ClusterSchedule(Schedule):
    """Ranks the runs for `worker`, which the coordinator sets before it asks the feed."""

    def __init__(self, state: StudyState, workers: dict[str, Worker]) -> None:
        super().__init__(state, None, {})
        self.worker: Worker | None = None
        self.gives_up = False
        """No worker can do what is left, so each such run is to be listed as a fault."""
        self._workers, self._can_fetch = workers, state.options.fetch
        self._needs_views = bool(state.needed_views)
        self._ranks: dict[str, int | None] = {}

    def choose_for(self, worker: Worker) -> None:
        self.worker, self._ranks = worker, {}

    def rank(self, key: RunKey) -> int | None:
        if (view := self.view_of(key)) not in self._ranks:
            self._ranks[view] = self._rank(view, self.site_of(key))
        return self._ranks[view]

    def job(self, key: RunKey) -> Job:
        assert self.worker
        if not self._can_have(self.worker, self.view_of(key)):
            raise Fault(f"No worker has the view {self.view_of(key)}. Add --fetch.")
        self.worker.sites.add(self.site_of(key))
        return super().job(key)

    def _can_have(self, worker: Worker, view: str) -> bool:
        return not view or view in worker.capacity.views or self._can_fetch

    def _rank(self, view: str, site: str) -> _Rank | None:
        worker = self.worker
        assert worker
        if not view:
            return _Rank.NEEDS_NO_VIEW if self._needs_views else _Rank.READY
        if not self._can_have(worker, view):
            is_anywhere = any(self._can_have(other, view) for other in self._workers.values())
            return _Rank.IMPOSSIBLE if self.gives_up and not is_anywhere else None
        holders = [each for each in self._workers.values() if each.holds(view, site)]
        if worker in holders:
            return _Rank.READY
        if not holders:
            return _Rank.NEW_SITE
        slots = sum(holder.capacity.slots for holder in holders)
        is_long = self.runs_left[site] > _ROUNDS_WORTH_A_SECOND_COPY * slots
        return _Rank.SECOND_COPY if is_long else None
