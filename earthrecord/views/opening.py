"""Opening the views that a study uses: checked, hashed, and kept from changing meanwhile."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from stat import S_IROTH, S_ISLNK, S_ISREG

from earthrecord.data.folder import view_dir
from earthrecord.data.questions import Question, sites_of
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.support.files import StrPath, write_whole
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.places import cache_dir
from earthrecord.views.checksums import (
    Checksums,
    FileStates,
    compare,
    digest,
    hash_files,
    pack_checksums,
    scan,
    signature,
    without_clutter,
)
from earthrecord.views.disguise import (
    is_marked_used,
    is_marked_verified,
    mark_verified,
    stage_under_random_name,
)
from earthrecord.views.store import Receipt, Store

_BAR_FROM_BYTES = 500_000_000


@dataclass(frozen=True)
class View:
    """A folder that agents see, opened for a study."""

    name: str
    folder: Path
    sha256: str
    """The hash of its checksum list, so of all its bytes."""
    verified: bool
    """Whether it was checked against the list that came with it."""
    name_hidden: bool = True
    """Whether `folder` keeps the view's name to itself."""
    private_file: str | None = None
    """A file that not every user may read, if there is one."""


def view_status(data_dir: StrPath, view: str) -> str:
    """Say whether a view is `here`, `partial`, `outdated` or `missing`, reading no file of it."""
    store = Store(data_dir)
    if not (store.views / view).is_dir():
        return "partial" if store.receipt(view) else "missing"
    receipt, pin = store.installed(view), store.pin()
    if receipt and pin and receipt.commit not in (None, pin.commit):
        return "outdated"
    return "here"


def has_view(data_dir: StrPath, view: str) -> bool:
    """Say whether a view is whole, and of the data folder's commit."""
    return view_status(data_dir, view) == "here"


@contextmanager
def open_views(
    data_dir: StrPath,
    names: Iterable[str],
    progress: Progress,
    recorded: Mapping[str, str | None] | None = None,
) -> Iterator[dict[str, View]]:
    """Check each view and hash its content. No download changes them until the block ends.

    Args:
        recorded: The hashes that the views have in a study's earlier runs.
    """
    store, views = Store(data_dir), {}
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(store.using(name))
            view = _open(store, name, (recorded or {}).get(name), progress)
            if not store.holds(view.folder):
                tree = stack.enter_context(stage_under_random_name(data_dir, view.folder))
                view = replace(view, folder=tree or view.folder, name_hidden=tree is not None)
            views[name] = view
        if exposed := [name for name, view in views.items() if not view.name_hidden]:
            progress.note(
                f"An agent can read the name of {format_list(exposed, 3)} in its mount table, "
                "since no hard links to those files can be made. Each run records that. To hide "
                "the names, use a data folder of your own that can be written."
            )
        if unverified := [name for name, view in views.items() if not view.verified]:
            progress.note(
                f"Using {pluralize(len(unverified), 'unverified view')} "
                f"({format_list(unverified, 3)}). `earthrecord download` checks a dataset's views "
                "against its checksums."
            )
        yield views


def store_built_views(data_dir: StrPath, questions: list[Question]) -> None:
    """Move views that were just made here into the store, with checksums of their own."""
    store = Store(data_dir)
    for view, site in sites_of(questions, questions).items():
        with store.lock(site), store.changing(view):
            receipt = store.withdraw(view, site)
            folder = store.folder(receipt)
            checksums = dict(hash_files(folder, without_clutter(scan(folder))))
            for path in checksums:
                mark_verified(f"{folder}/{path}")
            write_whole(store.list_path(view), pack_checksums(checksums))
            store.publish(store.save(receipt, hashed=True, commit=None), checksums)


def _open(store: Store, name: str, recorded: str | None, progress: Progress) -> View:
    folder = view_dir(store.data_dir, name).resolve()
    states = store.files(name, folder)
    if receipt := store.installed(name):
        view = _open_stored(store, receipt, folder, states, progress)
        if not all(map(is_marked_used, states.values())):
            store.mark_used(receipt.site)
    elif states:
        view = _open_hand_made(name, folder, states, recorded, progress)
    else:
        raise PrerequisiteError(f"The view {name!r} is an empty folder: {folder}.")
    private = (path for path, state in states.items() if not state.st_mode & S_IROTH)
    return replace(view, private_file=next(private, None))


def _open_stored(
    store: Store, receipt: Receipt, folder: Path, states: FileStates, progress: Progress
) -> View:
    """Open a view of the store. Raise if it is no longer as it was put in place."""
    name = receipt.view
    if receipt.hashed and receipt.sha256 and signature(states) == receipt.signature:
        return View(name, folder, receipt.sha256, verified=True)
    listed = store.checksums(name) or {}
    differences = compare(listed, states)
    if not differences:
        untouched = {
            p: listed[p] for p in listed if receipt.hashed and is_marked_verified(states[p])
        }
        sha256 = _content_hash(name, folder, states, untouched, progress)
        store.mark_used(receipt.site)  # hashing gave the files that it read a time of their own
        if sha256 == receipt.sha256 or not receipt.hashed:
            return View(name, folder, sha256, verified=receipt.hashed)
    remedy = "`earthrecord download` repairs it" if receipt.commit else "it must be made again"
    raise PrerequisiteError(
        f"The view {name!r} is no longer as it was put in place "
        f"({differences or 'files have been written to'}). "
        f"`earthrecord verify` names the files, and {remedy}."
    )


def _open_hand_made(
    name: str, folder: Path, states: FileStates, recorded: str | None, progress: Progress
) -> View:
    """Open a folder that a user put in place, which has no list to be checked against."""
    _check_links(name, folder, states)
    sha256 = _content_hash(name, folder, states, {}, progress)
    if recorded and recorded != sha256:
        # Older studies counted the clutter in the hash.
        with_clutter = _content_hash(name, folder, scan(folder), {}, progress)
        if with_clutter == recorded:
            sha256 = recorded
    return View(name, folder, sha256, verified=False)


def _check_links(name: str, folder: Path, states: FileStates) -> None:
    """Refuse a link that leads out of the view: inside the sandbox, nothing else exists."""
    for path, state in states.items():
        if not S_ISLNK(state.st_mode):
            continue
        target = os.path.join(os.path.dirname(path), os.readlink(folder / path))
        if os.path.normpath(target).split("/")[0] in ("", ".."):
            raise PrerequisiteError(
                f"{path} in the view {name!r} is an absolute link or leads out of the view, so an "
                "agent could not read it. Put the file itself there, or a hard link to it."
            )


def _content_hash(
    name: str, folder: Path, states: FileStates, known: Checksums, progress: Progress
) -> str:
    """Hash a whole view, reading only the files whose checksums are not `known`."""
    # Hashing gigabytes is slow, so the result is cached for as long as no file is touched.
    inodes = sorted(state.st_ino for state in states.values())
    key = hashlib.sha256(os.fsencode(repr((folder, signature(states), inodes)))).hexdigest()
    cached = cache_dir() / "views" / key
    with suppress(OSError):
        return cached.read_text()
    unhashed = [
        path
        for path, state in states.items()
        if path not in known and (S_ISREG(state.st_mode) or (folder / path).is_file())
    ]
    size_bytes = sum(states[path].st_size for path in unhashed)
    shown = progress if size_bytes >= _BAR_FROM_BYTES else Progress(quiet=True)
    with shown.bar(f"Hashing {name}", size_bytes, unit="B") as bar:
        sha256 = digest({**known, **dict(hash_files(folder, unhashed, bar.advance))})
    with suppress(OSError):
        write_whole(cached, sha256)
    return sha256
