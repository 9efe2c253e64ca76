"""`earthrecord verify`: hash the views on disk again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from earthrecord.data.questions import VERSIONS, read_questions, select_questions, sites_of
from earthrecord.errors import MissingDataError
from earthrecord.progress import Progress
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
from earthrecord.views.disguise import mark_unverified
from earthrecord.views.opening import view_status
from earthrecord.views.store import Store


@dataclass(frozen=True)
class Verification:
    """What `verify` found of each view."""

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
    site_views: dict[str, list[str]] = {}
    for view, site in sites_of(select_questions(questions, ids, versions), questions).items():
        status = view_status(data_dir, view)
        if status == "here" and store.list_path(view).exists():
            site_views.setdefault(site, []).append(view)
        elif status != "missing" or ids is not None:
            result.unchecked[view] = "no checksum list" if status == "here" else status
    if not site_views and not result.unchecked:
        raise MissingDataError(f"{store.views} holds no view. `earthrecord download` fetches them.")
    if site_views:
        total = sum(_unique_bytes(store, views) for views in site_views.values())
        with (progress or Progress()).bar("Hashing", total, unit="B") as bar:
            for site, views in site_views.items():
                _verify_site(store, views, result, bar.advance)
                store.mark_used(site)  # reading gave each view's own files a time of their own
    return result


def _unique_bytes(store: Store, views: list[str]) -> int:
    sizes = {}
    for view in views:
        for state in scan(store.views / view).values():
            sizes[state.st_dev, state.st_ino] = state.st_size
    return sum(sizes.values())


def _verify_site(store: Store, views: list[str], result: Verification, on_bytes: OnBytes) -> None:
    """Check a site's views, and enter each in the result. A file that they share is read once."""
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
            for path, checksum in hash_files(folder, unread, on_bytes):
                hashed[inodes[path]] = checksum
            found = {path: hashed[inode] for path, inode in inodes.items()}
            differences = compare(listed, states, found)
            if store.installed(view):
                for path in inodes.keys() & differences.changed:
                    with suppress(OSError):  # a read-only folder
                        mark_unverified(folder / path)
        if differences:
            result.damaged[view] = differences
        else:
            result.intact.append(view)
