"""Which of a study's missing runs can start, and with which sandbox and view."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from earthrecord.agent.job import Job
from earthrecord.data.questions import views_by_site
from earthrecord.download.fetcher import ViewFetcher
from earthrecord.download.source import Stopped, Unreachable
from earthrecord.engine.sandboxes import with_view
from earthrecord.engine.state import StudyState
from earthrecord.errors import Fault
from earthrecord.progress import Progress
from earthrecord.records import Run, RunKey
from earthrecord.sandbox import SandboxSpec
from earthrecord.views.opening import View


def view_fields(view: View, run: Run) -> dict[str, object]:
    """Give what a record says of its view."""
    hidden = view.name_hidden and bool(run.sandbox and run.sandbox.isolated)
    return {"view_sha256": view.sha256, "view_name_hidden": hidden, "view_verified": view.verified}


class Schedule:
    """Does the runs in their order, on views that are all here."""

    def __init__(
        self, state: StudyState, sandbox: SandboxSpec | None, views: Mapping[str, View]
    ) -> None:
        self.work, self._sandbox, self._views = state.work, sandbox, dict(views)
        self.keys = state.missing
        """The runs to do, in order."""
        self.runs_left = Counter(map(self.site_of, self.keys))

    def view_of(self, key: RunKey) -> str:
        """Name the run's view. It is empty if there is none."""
        return self.work.view_of(key) or ""

    def site_of(self, key: RunKey) -> str:
        return self.work.sites.get(self.view_of(key), "")

    def rank(self, key: RunKey) -> int | None:
        """Rank a waiting run. The lowest goes first, and 0 at once. None cannot start yet."""
        return 0

    def job(self, key: RunKey) -> Job:
        """Describe an attempt. Raise Fault if the run cannot be done for now."""
        sandbox = None
        if self._sandbox and self.work.needs_sandbox(key):
            view = self._views.get(self.view_of(key))
            sandbox = with_view(self._sandbox, view, self.work.agent.mounts)
        return self.work.job(key, sandbox)

    def settled(self, key: RunKey) -> None:
        """Note that a run has ended or has been given up."""
        self.runs_left[self.site_of(key)] -= 1

    def record_fields(self, run: Run) -> dict[str, object]:
        """Give the fields of a record that the runner cannot know."""
        view = self._views.get(self.view_of(run.key))
        return self.work.record_fields(run) | (view_fields(view, run) if view else {})


class FetchingSchedule(Schedule):
    """Fetches the views site by site. While one downloads, runs that need no view are done."""

    def __init__(
        self,
        state: StudyState,
        sandbox: SandboxSpec | None,
        fetcher: ViewFetcher,
        progress: Progress,
    ) -> None:
        super().__init__(state, sandbox, {})
        self._fetcher, self._progress = fetcher, progress
        self._freeing = ThreadPoolExecutor(1)
        self._hashes = state.view_hashes
        self._failures: dict[str, str] = {}
        # What a killed study left comes first, before it is freed to make room.
        order = {"here": 0, "partial": 1}
        states, sites = state.view_states, self.work.sites
        views = sorted(state.needed_views, key=lambda v: order.get(states.get(sites[v], ""), 2))
        self._views_by_site = views_by_site({view: sites[view] for view in views})
        self._held = {site: ExitStack() for site in self._views_by_site}
        places = {site: place for place, site in enumerate(self._views_by_site)}
        self.keys.sort(key=lambda key: places.get(self.site_of(key), len(places)))

    @contextmanager
    def fetching(self) -> Iterator[None]:
        """Fetch in the background, and at the end free the sites that have no runs left."""
        thread = threading.Thread(target=self._fetch_all, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._fetcher.stop()
            thread.join()
            self._freeing.shutdown()
            for stack in self._held.values():
                stack.close()
            self._fetcher.free({s for s in self.work.sites.values() if not self.runs_left[s]})

    def rank(self, key: RunKey) -> int | None:
        view = self.view_of(key)
        return 0 if not view or view in self._views or view in self._failures else None

    def job(self, key: RunKey) -> Job:
        if failure := self._failures.get(self.view_of(key)):
            raise Fault(failure)
        return super().job(key)

    def settled(self, key: RunKey) -> None:
        super().settled(key)
        if (site := self.site_of(key)) and not self.runs_left[site]:
            self._held[site].close()
            # Removing a site takes long enough to hold up the other runs.
            self._freeing.submit(self._fetcher.free, [site])

    def _fetch_all(self) -> None:
        failure, would_fail_again = "", False
        for site, views in self._views_by_site.items():
            try:
                if not would_fail_again:
                    self._fetch(site, views)
            except Stopped:
                return
            except Exception as error:  # the runs on other views go on
                failure = f"{site} could not be fetched: {error}"
                would_fail_again = isinstance(error, Unreachable | OSError)
                self._progress.note(failure)
            self._failures |= {view: failure for view in views if view not in self._views}

    def _fetch(self, site: str, views: list[str]) -> None:
        for view in self._fetcher.fetch_and_hold(views, self._held[site]):
            if self._hashes.get(view.name, view.sha256) != view.sha256:
                raise Fault(f"{view.name} has other files than in the study's earlier runs.")
            self._views[view.name] = view
