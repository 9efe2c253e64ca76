"""EarthRecord's runs, as work for a feed: on the views that are here, or on fetched ones."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from earthrecord.agent.job import Job
from earthrecord.data.views import View
from earthrecord.download.shelf import Shelf
from earthrecord.download.source import Stopped, Unreachable
from earthrecord.errors import Fault
from earthrecord.progress import Progress
from earthrecord.records import Run, RunKey
from earthrecord.sandbox import SandboxSpec
from earthrecord.study.feed import Work
from earthrecord.study.result import is_right
from earthrecord.study.sandboxes import with_view
from earthrecord.study.standing import Standing


def view_facts(view: View, run: Run) -> dict[str, object]:
    hidden = view.name_hidden and bool(run.sandbox and run.sandbox.isolated)
    return {"view_sha256": view.sha256, "view_name_hidden": hidden, "view_verified": view.verified}


class QuestionWork(Work):
    def __init__(
        self, standing: Standing, sandbox: SandboxSpec | None, views: Mapping[str, View]
    ) -> None:
        self.standing, self._sandbox, self._views = standing, sandbox, dict(views)
        self.keys = standing.missing
        """The runs to do, in order."""
        self.runs_left = Counter(map(self.site_of, self.keys))

    def view_of(self, key: RunKey) -> str:
        """Empty for the closed book."""
        return self.standing.items[key].view or ""

    def site_of(self, key: RunKey) -> str:
        return self.standing.plan.sites.get(self.view_of(key), "")

    def job(self, key: RunKey) -> Job:
        options, agent = self.standing.options, self.standing.agent
        sandbox = self._sandbox if self.view_of(key) or agent.needs_sandbox else None
        if sandbox:
            sandbox = with_view(sandbox, self._views.get(self.view_of(key)), agent.mounts)
        return Job(
            key=key,
            brief=self.standing.items[key].brief,
            descriptions=dict(self.standing.plan.descriptions),
            limits=options.limits,
            sandbox=sandbox,
            agent=agent.own,
            keep_work=options.keep_work and bool(self.view_of(key) or agent.needs_sandbox),
        )

    def settled(self, key: RunKey) -> None:
        self.runs_left[self.site_of(key)] -= 1

    def additions(self, run: Run) -> dict[str, object]:
        view = self._views.get(self.view_of(run.key))
        return view_facts(view, run) if view else {}

    def is_right(self, run: Run) -> bool:
        return is_right(self.standing.plan, self.standing.items[run.key], run)


class FetchingWork(QuestionWork):
    """Site by site, for every model. The closed book fills the time until a view has come."""

    def __init__(
        self, standing: Standing, sandbox: SandboxSpec | None, shelf: Shelf, progress: Progress
    ) -> None:
        super().__init__(standing, sandbox, {})
        self._shelf, self._progress = shelf, progress
        self._freeing = ThreadPoolExecutor(1)
        self._hashes = standing.view_hashes
        self._failures: dict[str, str] = {}
        self._families: dict[str, dict[str, None]] = {}
        # What a killed study left comes first, before it is freed to make room.
        states = standing.view_states
        order = {"here": 0, "partial": 1}
        for key in sorted(
            self.keys, key=lambda key: order.get(states.get(self.site_of(key), ""), 2)
        ):
            if view := self.view_of(key):
                self._families.setdefault(self.site_of(key), {})[view] = None
        self._held = {site: ExitStack() for site in self._families}
        places = {site: place for place, site in enumerate(self._families)}
        self.keys.sort(key=lambda key: places.get(self.site_of(key), len(places)))

    @contextmanager
    def fetching(self) -> Iterator[None]:
        thread = threading.Thread(target=self._fetch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._shelf.stop()
            thread.join()
            self._freeing.shutdown()
            for stack in self._held.values():
                stack.close()
            # A site with runs left stays for the next call.
            self._shelf.free(
                {s for s in self.standing.plan.sites.values() if not self.runs_left[s]}
            )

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
            self._freeing.submit(self._shelf.free, [site])

    def _fetch(self) -> None:
        lasting = None
        for site, views in self._families.items():
            try:
                for view in () if lasting else self._shelf.borrow(views, self._held[site]):
                    if self._hashes.get(view.name, view.sha256) != view.sha256:
                        raise Fault(
                            f"{view.name} has other files than in the study's earlier runs."
                        )
                    self._views[view.name] = view
                failure = lasting
            except Stopped:
                return
            except Exception as error:  # the runs on other views go on
                failure = f"{site} could not be fetched: {error}"
                lasting = failure if isinstance(error, Unreachable | OSError) else None
                self._progress.note(failure)
            self._failures |= {view: failure or "" for view in views if view not in self._views}
