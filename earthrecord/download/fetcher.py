"""Views fetched as a study needs them. It reads no question and no reference."""

import math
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
from earthrecord.download.manifest import Manifest, fetch_manifest
from earthrecord.download.plan import DownloadOptions, free_space, has_hard_links
from earthrecord.download.quota import DiskQuota, bytes_to_reserve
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
    """Where a study's views are fetched from."""

    source: str
    commit: str
    sites: Mapping[str, str]
    """The site view of each view."""
    recorded: Mapping[str, str] = field(default_factory=dict)
    """The hashes that views have in the study's earlier runs."""


class ViewFetcher:
    """Fetches views on demand, for any thread. Without a cap, what is fetched stays."""

    def __init__(
        self, data_dir: StrPath, origin: Origin, cap_bytes: int | None, progress: Progress
    ) -> None:
        self._store, self._origin, self._progress = Store(data_dir), origin, progress
        self._options = DownloadOptions(data_dir=data_dir)
        self._source = open_source(origin.source, self._options.connections, progress)
        self._quota = None if cap_bytes is None else DiskQuota(self._store, cap_bytes)
        self._manifests: dict[str, Manifest] = {}
        self._unavailable: dict[str, str] = {}
        """Why there is no manifest for a view."""
        self._stop = threading.Event()

    def stop(self) -> None:
        """Cancel the fetching. Threads that are waiting for a view get `Stopped`."""
        self._stop.set()
        self._source.close()

    def free(self, sites: Collection[str] | None = None) -> None:
        """Remove the views of these sites, or of all, that were fetched under the cap."""
        if self._quota:
            self._quota.free(sites)

    def check_fits(self, views: Collection[str], *, is_alone: bool = True) -> None:
        """Refuse a cap or a disk that is too small. A worker among others takes only a part."""
        site_views = views_by_site({view: self._origin.sites[view] for view in views})
        with ThreadPoolExecutor(self._options.connections) as pool:
            list(pool.map(self._has_manifest, {*site_views, *views}))
        site_bytes, missing_bytes = {}, 0
        for site, its_views in site_views.items():
            sizes = self._sizes(site, its_views)
            site_bytes[site] = sum(sizes.values())
            missing_bytes += sum(size for view, size in sizes.items() if not self._is_here(view))
        site = max(site_bytes, key=site_bytes.__getitem__)
        largest = site_bytes[site]
        needed = missing_bytes if is_alone else min(largest, missing_bytes)
        if self._quota:
            kept, cap = self._quota.permanent_bytes(), self._quota.cap_bytes
            if kept + largest > cap:
                least_mb = math.ceil((kept + largest) / 10**6)
                raise InputError(
                    f"--max-disk {format_size(cap)} is too small. The largest site, {site}, takes "
                    f"{format_size(largest)} with its pairs, and {self._store.data_dir} holds "
                    f"{format_size(kept)} besides. Give at least {least_mb}M."
                )
            needed = min(needed, cap - kept - self._quota.reserved_bytes())
        free_bytes = free_space(self._store.data_dir).size_bytes
        if needed > free_bytes:
            raise PrerequisiteError(
                f"{self._store.data_dir} would need {format_size(needed)}, and has "
                f"{format_size(free_bytes)}. Give a --max-disk that fits."
            )

    def fetch_and_hold(self, views: Collection[str], stack: ExitStack) -> Iterator[View]:
        """Fetch views of one site, and yield each once verified. They stay until `stack` closes.

        The error of a pair that cannot be fetched is raised after the other views are given.
        """
        (site,) = {self._origin.sites[view] for view in views}
        get_sizes = cache(partial(self._sizes, site, views))
        while True:
            self._raise_if_stopped(0)
            with suppress(Timeout), self._store.lock(site).acquire(timeout=_POLL_S):
                if all(map(self._is_here, views)) or self._reserve(site, get_sizes):
                    yield from self._fetch(site, views, stack)
                    return
            self._stop.wait(_POLL_S)

    def _reserve(self, site: str, get_sizes: Callable[[], dict[str, int]]) -> bool:
        """Reserve space under the cap for the missing views, and say whether there was any."""
        if not self._quota:
            return True
        sizes = {v: size for v, size in get_sizes().items() if not self._is_here(v)}
        return self._quota.reserve(site, self._origin.commit, sizes)

    def _fetch(self, site: str, views: Collection[str], stack: ExitStack) -> Iterator[View]:
        if not all(map(self._is_here, views)):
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
        if self._is_here(view):
            return
        self._progress.note(f"Fetching {view}.")
        origin = self._origin
        installer = Installer(
            self._source, origin.commit, self._options, self._progress, self._raise_if_stopped
        )
        with closing(installer):
            installer.install(self._manifest(view), self._manifest(origin.sites[view]).checksums())

    def _sizes(self, site: str, views: Collection[str]) -> dict[str, int]:
        """Work out the space for the views and for their site's view.

        Those that are the user's own, or that cannot be fetched, are left out.
        """
        if not self._has_manifest(site):
            return {}
        is_linkable = not self._is_here(site) or self._store.installed(site) is not None
        links = is_linkable and has_hard_links(self._store.data_dir)
        site_checksums = self._manifest(site).checksums()
        sizes = {}
        for view in dict.fromkeys([site, *views]):
            if not self._has_manifest(view):
                continue
            receipt = self._store.receipt(view)
            if not self._is_here(view) or (receipt and receipt.is_temporary):
                sizes[view] = bytes_to_reserve(self._manifest(view), site_checksums, links=links)
        return sizes

    def _is_here(self, view: str) -> bool:
        """Say whether the view is whole, and of the study's commit."""
        receipt = self._store.installed(view)
        is_current = not receipt or receipt.commit in (None, self._origin.commit)
        return is_current and has_view(self._store.data_dir, view)

    def _has_manifest(self, view: str) -> bool:
        """Fetch the view's manifest, once, and say whether it came."""
        if view not in self._manifests and view not in self._unavailable:
            site = self._origin.sites[view]
            try:
                self._manifests[view] = fetch_manifest(
                    self._source, self._origin.commit, view, site
                )
            except Unavailable as error:
                self._unavailable[view] = str(error)
        return view in self._manifests

    def _manifest(self, view: str) -> Manifest:
        if not self._has_manifest(view):
            raise Unavailable(self._unavailable[view])
        return self._manifests[view]

    def _raise_if_stopped(self, _size_bytes: int) -> None:
        if self._stop.is_set():
            raise Stopped
