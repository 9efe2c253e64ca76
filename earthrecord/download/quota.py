"""Keeping a data folder under a cap, together with any other process that does."""

import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress

from filelock import Timeout

from earthrecord.download.manifest import Manifest
from earthrecord.download.plan import full_size
from earthrecord.errors import Fault
from earthrecord.views.checksums import Checksums, folders_of
from earthrecord.views.store import Receipt, Store

_FOLDER_BYTES = 4096
_BOOKKEEPING_BYTES = 16 * _FOLDER_BYTES


def bytes_to_reserve(manifest: Manifest, site_checksums: Checksums, *, links: bool) -> int:
    """Work out the space for a view's files, its folders and what the store keeps about it."""
    listed = manifest.contents(site_checksums)[0]
    entries_bytes = sum(3 * len(path.encode()) + 150 for path in listed)
    files_bytes = full_size(manifest, site_checksums, links=links, keep_archives=False)
    own_bytes = 2 * len(manifest.packed_list) + _BOOKKEEPING_BYTES
    return files_bytes + len(folders_of(listed)) * _FOLDER_BYTES + entries_bytes + own_bytes


class DiskQuota:
    """Holds `--max-disk`. A temporary view counts in full from before its first byte."""

    def __init__(self, store: Store, cap_bytes: int) -> None:
        self._store, self.cap_bytes = store, cap_bytes
        self._measured: tuple[set[tuple[str, str | None]], int] | None = None

    def permanent_bytes(self) -> int:
        """Measure all in the data folder that cannot be freed. It is walked only after a change."""
        receipts = self._store.receipts()
        permanent = {(r.view, r.signature) for r in receipts if not r.is_temporary}
        if self._measured is None or self._measured[0] != permanent:
            skipped = {self._store.folder(r) for r in receipts if r.is_temporary}
            skipped |= {self._store.root / "spare", self._store.root / "drafts"}
            size_bytes = _disk_bytes(str(self._store.data_dir), set(map(str, skipped)))
            self._measured = permanent, size_bytes
        return self._measured[1] + _BOOKKEEPING_BYTES

    def reserved_bytes(self) -> int:
        """Add up the space that is reserved for temporary views, by any process."""
        return sum(receipt.borrowed_bytes or 0 for receipt in self._store.receipts())

    def reserve(self, site: str, commit: str, sizes: Mapping[str, int]) -> bool:
        """Reserve space for views of one site, freeing other sites as needed.

        The caller holds the site's lock. Return False if the views do not fit for now.
        """
        store = self._store
        with store.lock(".room"):
            receipts = {view: store.receipt(view) for view in sizes}
            needed = 0
            for view, receipt in receipts.items():
                if not (receipt and receipt.is_temporary):
                    needed += sizes[view]
            others = sorted(self._temporary_sites() - {site})
            while needed and self._used_bytes() + needed > self.cap_bytes:
                if not others:
                    return False
                self.free([others.pop()])
            for view, size_bytes in sizes.items():
                if receipts[view] is None:  # one that a user began to download stays theirs
                    store.save(
                        Receipt(view=view, site=site, commit=commit, borrowed_bytes=size_bytes)
                    )
        return True

    def free(self, sites: Collection[str] | None = None) -> None:
        """Remove the temporary views of each site, unless one of them is in use."""
        store = self._store
        if sites is None:
            sites = self._temporary_sites()
        for site in sites:
            with (
                suppress(Timeout, Fault),
                store.lock(site).acquire(timeout=0),
                ExitStack() as stack,
            ):
                temporary = [r for r in store.receipts() if r.site == site and r.is_temporary]
                for receipt in temporary:
                    stack.enter_context(store.changing(receipt.view))
                for receipt in temporary:
                    store.remove(receipt)

    def _used_bytes(self) -> int:
        return self.permanent_bytes() + self.reserved_bytes()

    def _temporary_sites(self) -> set[str]:
        return {receipt.site for receipt in self._store.receipts() if receipt.is_temporary}


def _disk_bytes(top: str, skipped: set[str]) -> int:
    """Measure a folder as `du` would, without the folders that are `skipped`."""
    sizes = {}
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if os.path.join(parent, name) not in skipped]
        for name in (".", *files):
            with suppress(OSError):
                state = os.lstat(os.path.join(parent, name))
                sizes[state.st_ino] = max(state.st_blocks * 512, state.st_size)
    return sum(sizes.values())
