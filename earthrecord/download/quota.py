"""Keeping a data folder under a cap, together with any other process that does."""

import os
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress

from filelock import Timeout

from earthrecord.download.plan import full_size
from earthrecord.download.recipe import Recipe
from earthrecord.errors import Fault
from earthrecord.views.checksums import Checksums, folders_of
from earthrecord.views.store import Receipt, Store

_FOLDER_BYTES = 4096
_BOOKKEEPING_BYTES = 16 * _FOLDER_BYTES


def room_for(recipe: Recipe, of_site: Checksums, *, links: bool) -> int:
    """The view's files, its folders, and what the store keeps about it."""
    listed = recipe.contents(of_site)[0]
    entries_bytes = sum(3 * len(path.encode()) + 150 for path in listed)
    files_bytes = full_size(recipe, of_site, links=links, keep_archives=False)
    own_bytes = 2 * len(recipe.packed_list) + _BOOKKEEPING_BYTES
    return files_bytes + len(folders_of(listed)) * _FOLDER_BYTES + entries_bytes + own_bytes


class DiskQuota:
    """A borrowed view counts in full from before its first byte, by its receipt."""

    def __init__(self, store: Store, cap_bytes: int) -> None:
        self._store, self.cap_bytes = store, cap_bytes
        self._measured: tuple[set[tuple[str, str | None]], int] | None = None

    def kept_bytes(self) -> int:
        """All that is not borrowed, and so cannot be freed."""
        receipts = self._store.receipts()
        kept = {(r.view, r.signature) for r in receipts if not r.borrowed_bytes}
        if self._measured is None or self._measured[0] != kept:
            skipped = {self._store.folder(r) for r in receipts if r.borrowed_bytes}
            skipped |= {self._store.root / "spare", self._store.root / "drafts"}
            self._measured = kept, _disk_bytes(str(self._store.data_dir), set(map(str, skipped)))
        return self._measured[1] + _BOOKKEEPING_BYTES

    def borrowed_bytes(self) -> int:
        return sum(receipt.borrowed_bytes or 0 for receipt in self._store.receipts())

    def reserve(self, site: str, commit: str, sizes: Mapping[str, int]) -> bool:
        """Make room for views of one site, whose lock the caller holds. False if there is none."""
        store = self._store
        with store.lock(".room"):
            receipts = {view: store.receipt(view) for view in sizes}
            needed = sum(sizes[v] for v, r in receipts.items() if not (r and r.borrowed_bytes))
            others = sorted(self._borrowed_sites() - {site})
            while needed and self.kept_bytes() + self.borrowed_bytes() + needed > self.cap_bytes:
                if not others:
                    return False
                self.free([others.pop()])
            # One that a user began to download stays theirs.
            for view in (view for view, receipt in receipts.items() if receipt is None):
                store.save(Receipt(view=view, site=site, commit=commit, borrowed_bytes=sizes[view]))
        return True

    def free(self, sites: Collection[str] | None = None) -> None:
        """Remove the borrowed views of each site, unless one of them is in use."""
        store = self._store
        for site in self._borrowed_sites() if sites is None else sites:
            with (
                suppress(Timeout, Fault),
                store.lock(site).acquire(timeout=0),
                ExitStack() as stack,
            ):
                family = [r for r in store.receipts() if r.site == site and r.borrowed_bytes]
                for receipt in family:
                    stack.enter_context(store.changing(receipt.view))
                for receipt in family:
                    store.remove(receipt)

    def _borrowed_sites(self) -> set[str]:
        return {receipt.site for receipt in self._store.receipts() if receipt.borrowed_bytes}


def _disk_bytes(top: str, skipped: set[str]) -> int:
    sizes = {}
    for parent, folders, files in os.walk(top):
        folders[:] = [name for name in folders if os.path.join(parent, name) not in skipped]
        for name in (".", *files):
            with suppress(OSError):
                state = os.lstat(os.path.join(parent, name))
                sizes[state.st_ino] = max(state.st_blocks * 512, state.st_size)
    return sum(sizes.values())
