"""Views fetched as a study needs them. It reads no question and no reference."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cache, partial

from filelock import Timeout

from earthrecord.data.questions import views_by_site
from earthrecord.download.dataset import open_source
from earthrecord.download.install import Installer
from earthrecord.download.options import DownloadOptions
from earthrecord.download.plan import has_hard_links, room
from earthrecord.download.quota import DiskQuota, room_for
from earthrecord.download.recipe import Recipe, fetch_recipe
from earthrecord.download.source import Stopped, Unavailable, Unreachable
from earthrecord.errors import Fault, InputError, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_size
from earthrecord.views.opening import View, has_view, open_views
from earthrecord.views.store import Store

_POLL_S = 0.1


@dataclass(frozen=True)
class Origin:
    source: str
    commit: str
    sites: Mapping[str, str]
    """The site view of each view."""
    recorded: Mapping[str, str] = field(default_factory=dict)
    """The hashes that views have in the study's earlier runs."""


class ViewFetcher:
    """Any thread may borrow. Without a cap, what is fetched stays."""

    def __init__(
        self, data_dir: StrPath, origin: Origin, cap_bytes: int | None, progress: Progress
    ) -> None:
        self._store, self._origin, self._progress = Store(data_dir), origin, progress
        self._options = DownloadOptions(data_dir=data_dir)
        self._source = open_source(origin.source, self._options.connections, progress)
        self._room = None if cap_bytes is None else DiskQuota(self._store, cap_bytes)
        self._recipes: dict[str, Recipe] = {}
        self._unavailable: dict[str, str] = {}
        """Why there is no recipe for a view."""
        self._stop = threading.Event()

    def stop(self) -> None:
        """Those who are waiting to borrow get `Stopped`."""
        self._stop.set()
        self._source.close()

    def free(self, sites: Collection[str] | None = None) -> None:
        if self._room:
            self._room.free(sites)

    def check_fits(self, views: Collection[str], *, is_alone: bool = True) -> None:
        """Refuse a cap or a disk that is too small. A worker among others takes only a part."""
        families = views_by_site({view: self._origin.sites[view] for view in views})
        with ThreadPoolExecutor(self._options.connections) as pool:
            list(pool.map(self._has_recipe, {*families, *views}))
        sizes = {site: self._sizes(site, family) for site, family in families.items()}
        site, largest = max(((s, sum(sizes[s].values())) for s in sizes), key=lambda each: each[1])
        missing = [size for each in sizes.values() for v, size in each.items() if not self._has(v)]
        needed = sum(missing) if is_alone else min(largest, sum(missing))
        if self._room:
            kept, cap = self._room.kept_bytes(), self._room.cap_bytes
            if kept + largest > cap:
                raise InputError(
                    f"--max-disk {format_size(cap)} is too small. The largest site, {site}, takes "
                    f"{format_size(largest)} with its pairs, and {self._store.data_dir} holds "
                    f"{format_size(kept)} besides. Give at least {-(-(kept + largest) // 10**6)}M."
                )
            needed = min(needed, cap - kept - self._room.borrowed_bytes())
        if needed > (free_bytes := room(self._store.data_dir)[0]):
            raise PrerequisiteError(
                f"{self._store.data_dir} would need {format_size(needed)}, and has "
                f"{format_size(free_bytes)}. Give a --max-disk that fits."
            )

    def borrow(self, views: Collection[str], stack: ExitStack) -> Iterator[View]:
        """Views of one site, each as soon as it is verified. They stay until `stack` closes.

        The error of a pair that cannot be fetched is raised after the other views are given.
        """
        (site,) = {self._origin.sites[view] for view in views}
        size_up = cache(partial(self._sizes, site, views))
        while True:
            self._check(0)
            with suppress(Timeout), self._store.lock(site).acquire(timeout=_POLL_S):
                if all(map(self._has, views)) or self._reserve(site, size_up):
                    yield from self._fetch(site, views, stack)
                    return
            self._stop.wait(_POLL_S)

    def _reserve(self, site: str, size_up: Callable[[], dict[str, int]]) -> bool:
        if not self._room:
            return True
        sizes = {v: size for v, size in size_up().items() if not self._has(v)}
        return self._room.reserve(site, self._origin.commit, sizes)

    def _fetch(self, site: str, views: Collection[str], stack: ExitStack) -> Iterator[View]:
        if not all(map(self._has, views)):
            self._install(site)
        errors = []
        for view in sorted(views, key=lambda view: view != site):
            try:
                self._install(view)
            except (Stopped, Unreachable):
                raise
            except (InputError, Fault) as error:
                errors.append(error)
                continue
            opened = open_views(self._store.data_dir, [view], self._progress, self._origin.recorded)
            yield stack.enter_context(opened)[view]
        if errors:
            raise errors[0]

    def _install(self, view: str) -> None:
        if self._has(view):
            return
        self._progress.note(f"Fetching {view}.")
        origin = self._origin
        installer = Installer(
            self._source, origin.commit, self._options, self._progress, self._check
        )
        with closing(installer):
            installer.install(self._recipe(view), self._recipe(origin.sites[view]).checksums())

    def _sizes(self, site: str, views: Collection[str]) -> dict[str, int]:
        """Of the views, and their site's, that are not the user's own and can be fetched."""
        if not self._has_recipe(site):
            return {}
        store = self._store
        family = filter(self._has_recipe, dict.fromkeys([site, *views]))
        receipts = {view: store.receipt(view) for view in family}
        ours = [v for v, r in receipts.items() if not self._has(v) or (r and r.borrowed_bytes)]
        is_linkable = not self._has(site) or store.installed(site)
        links = bool(is_linkable) and has_hard_links(store.data_dir)
        of_site = self._recipe(site).checksums()
        return {view: room_for(self._recipe(view), of_site, links=links) for view in ours}

    def _has(self, view: str) -> bool:
        receipt = self._store.installed(view)
        is_current = not receipt or receipt.commit in (None, self._origin.commit)
        return is_current and has_view(self._store.data_dir, view)

    def _has_recipe(self, view: str) -> bool:
        """Fetch the view's recipe, once, and say whether it came."""
        if view not in self._recipes and view not in self._unavailable:
            site = self._origin.sites[view]
            try:
                self._recipes[view] = fetch_recipe(self._source, self._origin.commit, view, site)
            except Unavailable as error:
                self._unavailable[view] = str(error)
        return view in self._recipes

    def _recipe(self, view: str) -> Recipe:
        if not self._has_recipe(view):
            raise Unavailable(self._unavailable[view])
        return self._recipes[view]

    def _check(self, _size_bytes: int) -> None:
        if self._stop.is_set():
            raise Stopped
