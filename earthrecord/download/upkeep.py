"""Views that are already on disk: hash them again, or remove them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from earthrecord.data.questions import VERSIONS, read_questions, select_questions, sites_of
from earthrecord.errors import InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.support.checks import unknown
from earthrecord.support.files import StrPath
from earthrecord.views.checksums import (
    Checksum,
    Differences,
    OnBytes,
    compare,
    has_size,
    hash_files,
    scan,
    without_clutter,
)
from earthrecord.views.disguise import unstamp
from earthrecord.views.opening import view_status
from earthrecord.views.store import Store


@dataclass(frozen=True)
class Verification:
    intact: list[str] = field(default_factory=list)
    damaged: dict[str, Differences] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    """Why each of the other views could not be checked."""

    @property
    def passed(self) -> bool:
        return not (self.damaged or self.unchecked)


def verify(
    data_dir: StrPath = "data",
    ids: Sequence[str] | None = None,
    versions: Sequence[str] = VERSIONS,
    progress: Progress | None = None,
) -> Verification:
    """Hash the views again. Changed files are marked, so `run` refuses and `download` repairs.

    Without `ids`, views that were never fetched are passed over.
    """
    store, result = Store(data_dir), Verification()
    questions = read_questions(data_dir)
    families: dict[str, list[str]] = {}
    for view, site in sites_of(select_questions(questions, ids, versions), questions).items():
        status = view_status(data_dir, view)
        if status == "here" and store.list_path(view).exists():
            families.setdefault(site, []).append(view)
        elif status != "missing" or ids is not None:
            result.unchecked[view] = "no checksum list" if status == "here" else status
    if not families and not result.unchecked:
        raise MissingDataError(f"{store.views} holds no view. `earthrecord download` fetches them.")
    if families:
        total = sum(_unique_bytes(store, views) for views in families.values())
        with (progress or Progress()).bar("Hashing", total, unit="B") as bar:
            for site, views in families.items():
                _verify_family(store, views, result, bar.advance)
                store.mark_used(site)  # reading gave each view's own files a time of their own
    return result


def _unique_bytes(store: Store, views: list[str]) -> int:
    states = (state for view in views for state in scan(store.views / view).values())
    return sum({(state.st_dev, state.st_ino): state.st_size for state in states}.values())


def _verify_family(store: Store, views: list[str], result: Verification, on_bytes: OnBytes) -> None:
    """A file that several views share is read once."""
    hashed: dict[tuple[int, int], Checksum] = {}
    for view in views:
        folder, listed = store.views / view, store.checksums(view) or {}
        with store.using(view):
            states = without_clutter(scan(folder), listed)
            inodes = {
                path: (state.st_dev, state.st_ino)
                for path, state in states.items()
                if path in listed and has_size(state, listed[path])
            }
            unread = [path for path, inode in inodes.items() if inode not in hashed]
            hashed |= {inodes[p]: found for p, found in hash_files(folder, unread, on_bytes)}
            differences = compare(listed, states, {p: hashed[inode] for p, inode in inodes.items()})
            for path in inodes.keys() & differences.changed if store.installed(view) else ():
                with suppress(OSError):  # a read-only folder
                    unstamp(folder / path)
        if differences:
            result.damaged[view] = differences
        else:
            result.intact.append(view)


def remove_views(data_dir: StrPath, views: Iterable[str]) -> None:
    """Free the space of views that `download` put in place, whole or partial."""
    store = Store(data_dir)
    fetched = {receipt.view: receipt for receipt in store.receipts() if receipt.commit}
    chosen = list(dict.fromkeys([views] if isinstance(views, str) else views))
    for view in chosen:
        if view not in fetched and (store.views / view).exists():
            raise InputError(f"{view} was not downloaded and could not be fetched again. It stays.")
        if view not in fetched:
            raise unknown("view", view, fetched)
    for view in chosen:
        with store.lock(fetched[view].site), store.changing(view):
            if receipt := store.receipt(view):
                store.remove(receipt)
