"""Which run suits a worker that has room: above all, one whose data it holds."""

from dataclasses import dataclass, field

from earthrecord.agent.job import Job
from earthrecord.engine.cluster.messages import Capacity
from earthrecord.engine.schedule import Schedule
from earthrecord.engine.state import StudyState
from earthrecord.errors import Fault
from earthrecord.records import RunKey

_ROUNDS_WORTH_A_SECOND_COPY = 3


@dataclass
class Worker:
    address: str
    capacity: Capacity
    sites: set[str] = field(default_factory=set)
    """Those that it has been given runs on."""
    in_flight: int = 0


class ClusterSchedule(Schedule):
    """Ranks the runs for `worker`, which the coordinator sets before it asks the feed."""

    def __init__(self, state: StudyState, workers: dict[str, Worker]) -> None:
        super().__init__(state, None, {})
        self.worker: Worker | None = None
        self.gives_up = False
        """No worker can do what is left, so each such run is to be listed as a fault."""
        self._workers, self._can_fetch = workers, state.options.fetch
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

    def _rank(self, view: str, site: str) -> int | None:
        worker = self.worker
        assert worker
        if not self._can_have(worker, view):
            is_anywhere = any(self._can_have(other, view) for other in self._workers.values())
            return 4 if self.gives_up and not is_anywhere else None
        if view and (site in worker.sites or view in worker.capacity.views):
            return 0
        others = [w for w in self._workers.values() if site in w.sites or view in w.capacity.views]
        if not view or not others:
            return 1 if view else 2
        slots = sum(other.capacity.slots for other in others)
        return 3 if self.runs_left[site] > _ROUNDS_WORTH_A_SECOND_COPY * slots else None
