"""`earthrecord download`: choose, plan, check the free space, and install site by site."""

import errno
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from filelock import Timeout

from earthrecord.data import Question
from earthrecord.data.questions import check_versions, select_questions, sites_of, views_by_site
from earthrecord.download.dataset import Dataset
from earthrecord.download.install import Installer, is_ready
from earthrecord.download.manifest import Manifest, fetch_manifest
from earthrecord.download.plan import (
    Cost,
    DownloadOptions,
    DownloadPlan,
    free_space,
    full_size,
    has_hard_links,
    view_cost,
)
from earthrecord.download.selection import best_sites
from earthrecord.download.source import Stopped, Unavailable, Unreachable
from earthrecord.errors import Fault, InputError
from earthrecord.progress import Bar, Progress
from earthrecord.support.files import write_whole
from earthrecord.support.formatting import format_list, format_size, pluralize
from earthrecord.views.store import Store

_SITES_AT_ONCE = 2
_MOST_CONNECTIONS = 64

Sites = Mapping[str, str]
"""The site view of each view. Site views come first."""


@dataclass(frozen=True)
class DownloadResult:
    """What a download planned, and what came of each view."""

    plan: DownloadPlan
    installed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, for each view that could not be made."""


def download(
    options: DownloadOptions | None = None, progress: Progress | None = None
) -> DownloadResult:
    """Fetch, verify or repair the views that the chosen questions need.

    Raises:
        InputError, PrerequisiteError: For bad arguments, no access, or too little space.
        Fault: If the network or the disk gives out. A view that fails its checks, or whose
            files alone cannot be fetched, is in the result instead, and the others go on.
    """
    options, progress = options or DownloadOptions(), progress or Progress()
    check_versions(options.versions)
    if not 1 <= options.connections <= _MOST_CONNECTIONS:
        raise InputError(f"Use 1 to {_MOST_CONNECTIONS} connections, not {options.connections}.")
    try:
        with closing(Dataset(options, progress)) as dataset:
            return _Download(dataset, options, progress).run()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Fault(
            f"The disk of {options.data_dir} is full ({error.strerror}). Every whole file is "
            "kept: make room, and the same command goes on from there."
        ) from None


class _Download:
    """One call of `download`."""

    def __init__(self, dataset: Dataset, options: DownloadOptions, progress: Progress) -> None:
        self._dataset, self._options, self._progress = dataset, options, progress
        self._store = Store(options.data_dir)
        self._manifests: dict[str, Manifest] = {}
        self._failed: dict[str, str] = {}
        self._stop = threading.Event()

    def run(self) -> DownloadResult:
        options, questions = self._options, self._dataset.questions()
        chosen = select_questions(questions, options.ids, options.versions)
        sites: Sites = {} if options.metadata_only else sites_of(chosen, questions)
        if sites and options.within_bytes is not None:
            ids = {question.id for question in chosen}
            originals = [q for q in questions if q.id in ids and q.version == "original"]
            sites = self._sites_within(sites, originals, options.within_bytes)
        foreign = [view for view in sites if self._store.is_foreign(view)]
        result = DownloadResult(self._plan(sites, foreign), failed=self._failed)
        if options.dry_run:
            return result
        if result.plan.to_do:
            self._progress.note(str(result.plan))
        result.plan.check_fits(self._store.data_dir)
        self._dataset.pin()
        self._make_permanent(sites)
        for site in views_by_site(sites):
            self._store.mark_used(site)
        for view in self._manifests.keys() & foreign:
            write_whole(self._store.list_path(view), self._manifests[view].packed_list)
        if result.plan.to_do:
            to_do = {view: sites[view] for view in result.plan.to_do}
            self._install_all(views_by_site(to_do), result)
        return result

    def _make_permanent(self, sites: Sites) -> None:
        """Keep those of the views that a study fetched under `--max-disk` from being freed."""
        for seen in self._store.receipts():
            if seen.is_temporary and seen.view in sites:
                with self._store.lock(seen.site):
                    if receipt := self._store.receipt(seen.view):  # it may have been freed since
                        self._store.save(receipt, borrowed_bytes=None)

    def _sites_within(self, sites: Sites, questions: list[Question], most_bytes: int) -> Sites:
        """Keep the sites that give the most questions in the given space, and say which."""
        with_manifests = self._with_manifests(sites)
        if not with_manifests:
            raise Unavailable(next(iter(self._failed.values())))
        links = has_hard_links(self._store.data_dir)
        keep = self._options.keep_archives
        sizes = {}
        for site, views in views_by_site(with_manifests).items():
            site_checksums = self._manifests[site].checksums()
            sizes[site] = sum(
                full_size(self._manifests[view], site_checksums, links=links, keep_archives=keep)
                for view in views
            )
        by_site = {site: [q for q in questions if q.view == site] for site in sizes}
        best = best_sites(by_site, sizes, most_bytes)
        if not best:
            size_bytes, site = min((size, site) for site, size in sizes.items())
            raise InputError(
                f"No site fits in {format_size(most_bytes)}. "
                f"The smallest, {site}, takes {format_size(size_bytes)}."
            )
        given = [question for site in best for question in by_site[site]]
        tasks = {question.task for question in given if question.answerable}
        all_tasks = {question.task for question in questions if question.answerable}
        self._progress.note(
            f"Within {format_size(most_bytes)}: {len(best):,} of {pluralize(len(sizes), 'site')} "
            f"({format_list(best, 60)}), with {len(given):,} of "
            f"{pluralize(len(questions), 'question')} in {len(tasks)} of "
            f"{pluralize(len(all_tasks), 'task')}. `earthrecord run --available` runs them."
        )
        return {view: site for view, site in sites.items() if site in best}

    def _plan(self, sites: Sites, foreign: list[str]) -> DownloadPlan:
        ready = [view for view in sites if view in foreign or self._is_ready(view)]
        to_do = {view: site for view, site in sites.items() if view not in ready}
        needed = {}
        for view in [*to_do, *foreign]:
            site = sites[view]
            needed[view] = site
            needed[site] = sites[site]
        self._fetch_manifests(needed)
        to_do = self._with_manifests(to_do)
        if foreign:
            self._progress.note(
                f"Leaving {format_list(foreign)} unverified and unchanged, as links, mounts or "
                "another user's folders. `earthrecord verify` can now check them."
            )
        has_pairs = any(site != view for view, site in to_do.items())
        links = not has_pairs or has_hard_links(self._store.data_dir)
        cost = Cost()
        for site, views in views_by_site(to_do).items():
            site_checksums = self._manifests[site].checksums()
            shares = links and site not in foreign
            for view in views:
                manifest = self._manifests[view]
                cost += view_cost(
                    self._store, manifest, site_checksums, self._options, links=shares
                )
        free = free_space(self._store.data_dir)
        return DownloadPlan(
            source=self._dataset.name,
            commit=self._dataset.commit,
            ready=ready,
            to_do=list(to_do),
            cost=cost,
            free_bytes=free.size_bytes,
            free_files=free.files,
            copies_pairs=not links,
        )

    def _is_ready(self, view: str) -> bool:
        return is_ready(self._store, view, self._dataset.commit, verify=self._options.verify)

    def _with_manifests(self, sites: Sites) -> dict[str, str]:
        """Keep the views whose own manifest and whose site's could be fetched."""
        self._fetch_manifests(sites)
        for view, site in sites.items():
            if site in self._failed:
                self._failed.setdefault(view, f"Its site view, {site}, failed.")
        return {view: site for view, site in sites.items() if view not in self._failed}

    def _fetch_manifests(self, sites: Sites) -> None:
        views = [view for view in sites if view not in self._manifests and view not in self._failed]
        if not views:
            return
        self._progress.note(f"Reading the checksum lists of {pluralize(len(views), 'view')}.")
        fetch = partial(fetch_manifest, self._dataset.source, self._dataset.commit)
        with self._threads(self._options.connections) as pool:
            manifests = {view: pool.submit(fetch, view, sites[view]) for view in views}
            for view, manifest in manifests.items():
                try:
                    self._manifests[view] = manifest.result()
                except Unavailable as error:
                    self._failed[view] = str(error)

    @contextmanager
    def _threads(self, count: int) -> Iterator[ThreadPoolExecutor]:
        """Give a pool of threads. An error or Ctrl-C stops them before it waits for them."""
        with ThreadPoolExecutor(count) as pool:
            try:
                yield pool
            except BaseException:
                self._stop.set()
                self._dataset.close()
                pool.shutdown(cancel_futures=True)
                raise

    def _install_all(self, site_views: Mapping[str, list[str]], result: DownloadResult) -> None:
        plan, waiting = result.plan, deque(site_views.items())
        label = "Hashing and fetching" if plan.cost.hash_bytes else "Fetching"
        total = plan.cost.fetch_bytes + plan.cost.hash_bytes
        with self._progress.bar(label, total, unit="B") as bar:
            count = partial(self._count_bytes, bar)
            installer = Installer(
                self._dataset.source, plan.commit, self._options, self._progress, count
            )
            with closing(installer), self._threads(_SITES_AT_ONCE) as pool:
                work = partial(self._install_waiting_sites, waiting, installer, result)
                for worker in as_completed([pool.submit(work) for _ in range(_SITES_AT_ONCE)]):
                    worker.result()

    def _count_bytes(self, bar: Bar, size_bytes: int) -> None:
        if self._stop.is_set():
            raise Stopped
        bar.advance(size_bytes)

    def _install_waiting_sites(
        self, waiting: deque[tuple[str, list[str]]], installer: Installer, result: DownloadResult
    ) -> None:
        """Install sites until none waits. One that another download holds goes to the back."""
        noted = set()
        while not self._stop.is_set():
            try:
                site, views = waiting.popleft()
            except IndexError:
                return
            try:
                with self._store.lock(site).acquire(timeout=0.2):
                    self._install_site(site, views, installer, result)
            except Timeout:
                waiting.append((site, views))
                if site not in noted:
                    noted.add(site)
                    self._progress.note(f"Another download is working on {site}.")

    def _install_site(
        self, site: str, views: list[str], installer: Installer, result: DownloadResult
    ) -> None:
        """Install a site's views, and enter each in the result. The caller holds its lock."""
        site_checksums = self._manifests[site].checksums()
        for view in views:
            if site in result.failed:
                result.failed[view] = f"Its site view, {site}, failed."
                continue
            try:
                if not self._is_ready(view):
                    installer.install(self._manifests[view], site_checksums)
                result.installed.append(view)
            except (Stopped, Unreachable):
                raise
            except (InputError, Fault) as error:
                result.failed[view] = str(error)
