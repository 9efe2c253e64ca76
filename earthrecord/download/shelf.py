"""Views fetched as a study needs them. It reads no question and no reference."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import cache, partial

from filelock import Timeout

from earthrecord.data.store import Store
from earthrecord.data.views import View, has_view, open_views
from earthrecord.download.dataset import open_source
from earthrecord.download.install import Installer
from earthrecord.download.options import DownloadOptions
from earthrecord.download.plan import has_hard_links, room
from earthrecord.download.recipe import Recipe, fetch_recipe
from earthrecord.download.room import Room, room_for
from earthrecord.download.source import Stopped
from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.files import StrPath
from earthrecord.progress import Progress
from earthrecord.units import format_size

_POLL_S = 0.1


@dataclass(frozen=True)
class Origin:
    source: str
    commit: str
    sites: Mapping[str, str]
    """The site view of each view."""


class Shelf:
    """Any thread may borrow. Without a cap, what is fetched stays."""

    def __init__(
        self, data_dir: StrPath, origin: Origin, cap_bytes: int | None, progress: Progress
    ) -> None:
        self._store, self._origin, self._progress = Store(data_dir), origin, progress
        self._options = DownloadOptions(data_dir=data_dir)
        self._source = open_source(origin.source, self._options.connections, progress)
        self._room = None if cap_bytes is None else Room(self._store, cap_bytes)
        self._recipes: dict[str, Recipe] = {}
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
        families: dict[str, list[str]] = {}
        for view in views:
            families.setdefault(self._origin.sites[view], []).append(view)
        with ThreadPoolExecutor(self._options.connections) as pool:
            list(pool.map(self._recipe, {*families, *views}))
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
        """Views of one site, each as soon as it is verified. They stay until `stack` closes."""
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
        needs_site = not all(map(self._has, views))
        make = partial(Installer, self._source, self._origin.commit, self._options, self._progress)
        for view in dict.fromkeys([*[site] * needs_site, *views]):
            if not self._has(view):
                self._progress.note(f"Fetching {view}.")
                with closing(make(self._check)) as installer:
                    installer.install(self._recipe(view), self._recipe(site).checksums())
            if view in views:
                opened = open_views(self._store.data_dir, [view], self._progress)
                yield stack.enter_context(opened)[view]

    def _sizes(self, site: str, views: Collection[str]) -> dict[str, int]:
        """Of the views, and their site's, that are not the user's own."""
        store = self._store
        family = dict.fromkeys([site, *views])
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

    def _recipe(self, view: str) -> Recipe:
        if view not in self._recipes:
            site = self._origin.sites[view]
            self._recipes[view] = fetch_recipe(self._source, self._origin.commit, view, site)
        return self._recipes[view]

    def _check(self, _size_bytes: int) -> None:
        if self._stop.is_set():
            raise Stopped
