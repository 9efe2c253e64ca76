"""What a user asks of a download, and what that must fetch, hash and store. Nothing is changed."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from operator import add
from pathlib import Path
from typing import NamedTuple

from earthrecord.data import VERSIONS
from earthrecord.download.index import Index
from earthrecord.download.manifest import Manifest
from earthrecord.download.unpack import KeptArchive
from earthrecord.errors import PrerequisiteError
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_size, pluralize
from earthrecord.support.places import nearest_existing
from earthrecord.views.checksums import Checksums, has_size, scan
from earthrecord.views.disguise import is_marked_verified
from earthrecord.views.store import Store

_DISK_BLOCK_BYTES = 4096


@dataclass(frozen=True, kw_only=True)
class DownloadOptions:
    """What to download, from where, and into which folder."""

    data_dir: StrPath = "data"
    ids: Sequence[str] | None = None
    """None takes every question."""
    versions: Sequence[str] = VERSIONS
    source: StrPath | None = None
    """A hub repository, or a folder in its layout. None keeps the data folder's own."""
    revision: str | None = None
    """A branch, tag or commit to move to. None stays at the data folder's commit."""
    within_bytes: int | None = None
    """Take only the sites that give the most questions in this space."""
    metadata_only: bool = False
    dry_run: bool = False
    keep_archives: bool = False
    verify: bool = True
    """Without it, sizes are checked and hashes are not, and the views count as unverified."""
    connections: int = 8


@dataclass(frozen=True)
class Cost:
    """The work and the space that some views need."""

    fetch_bytes: int = 0
    disk_bytes: int = 0
    files: int = 0
    hash_bytes: int = 0
    """Already on disk, but not known to be right."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class DownloadPlan:
    """Which views a download has to make, and what that takes."""

    source: str
    commit: str
    ready: list[str]
    to_do: list[str]
    cost: Cost
    free_bytes: int
    free_files: int | None
    copies_pairs: bool

    def __str__(self) -> str:
        title, cost = f"{self.source} at {self.commit[:12]}", self.cost
        if not self.to_do:
            return f"{title}: nothing to do, {pluralize(len(self.ready), 'view')} in place."
        lines = [
            title,
            f"Views:       {len(self.to_do):,} to do, {len(self.ready):,} in place",
            f"To fetch:    {format_size(cost.fetch_bytes)}",
            f"Disk needed: {format_size(cost.disk_bytes)} of {format_size(self.free_bytes)} free",
            f"Files:       {cost.files:,}",
        ]
        if cost.hash_bytes:
            lines += [f"To hash:     {format_size(cost.hash_bytes)} on disk; what fails is fetched"]
        if self.copies_pairs:
            lines += ["This disk has no hard links, so pair views are full copies."]
        return "\n".join(lines)

    def check_fits(self, data_dir: Path) -> None:
        """Raise PrerequisiteError if the disk has too little space or takes too few files."""
        if self.cost.disk_bytes > self.free_bytes:
            lack = f"{format_size(self.cost.disk_bytes)}, and has {format_size(self.free_bytes)}"
        elif self.free_files is not None and self.cost.files > self.free_files:
            lack = f"{self.cost.files:,} files, and its disk has room for {self.free_files:,}"
        else:
            return
        raise PrerequisiteError(
            f"The download does not fit: {data_dir} needs {lack}. "
            "Take fewer sites with --within SIZE or --ids, or name another --data-dir."
        )


class FreeSpace(NamedTuple):
    size_bytes: int
    files: int | None
    """How many more files the disk can hold, if it counts them."""


def free_space(data_dir: Path) -> FreeSpace:
    """Measure what is free on the disk that holds, or will hold, the views."""
    folder = nearest_existing(data_dir / "views")
    state = os.statvfs(folder)
    files = state.f_favail if state.f_files else None
    return FreeSpace(shutil.disk_usage(folder).free, files)


def has_hard_links(data_dir: Path) -> bool:
    """Say whether the data folder's disk has hard links, by trying to make one."""
    near = nearest_existing(data_dir / "views")
    with suppress(OSError), tempfile.TemporaryDirectory(prefix=".probe-", dir=near) as folder:
        Path(folder, "a").touch()
        try:
            os.link(f"{folder}/a", f"{folder}/b")
        except OSError:
            return False
    return True


def full_size(
    manifest: Manifest, site_checksums: Checksums, *, links: bool, keep_archives: bool
) -> int:
    """Work out how many bytes the view takes in an empty data folder."""
    listed, shared = manifest.contents(site_checksums)
    with_own_bytes = listed.keys() - shared if links else listed.keys()
    size_bytes = _on_disk(listed, with_own_bytes)
    if keep_archives:
        size_bytes += manifest.archive.size_bytes
    return size_bytes


def view_cost(
    store: Store,
    manifest: Manifest,
    site_checksums: Checksums,
    options: DownloadOptions,
    *,
    links: bool,
) -> Cost:
    """Work out what is left to do for a view, if each file of the listed size proves right."""
    listed, shared = manifest.contents(site_checksums)
    receipt, named = store.receipt(manifest.view), store.views / manifest.view
    is_hand_made = named.is_dir() and not store.installed(manifest.view)
    folder = named if is_hand_made or not receipt else store.folder(receipt)
    try:
        states = scan(folder)
    except FileNotFoundError:  # not begun, or another download is moving it
        states = {}
    old_list = store.checksums(manifest.view) or listed
    present = {
        path
        for path, checksum in listed.items()
        if has_size(states.get(path), checksum) and old_list.get(path) == checksum
    }
    with_own_bytes = listed.keys() - shared if links else set(listed)
    unverified = present & with_own_bytes
    if receipt and receipt.hashed and not is_hand_made:
        unverified = {path for path in unverified if not is_marked_verified(states[path])}

    was_whole = is_hand_made or bool(receipt and receipt.was_whole)
    index = Index(store.index_path(manifest.view), manifest.archive)
    spans = index.spans(listed.keys() - shared - present, to_the_end=not was_whole)
    disk_bytes = _on_disk(listed, with_own_bytes - present)
    if options.keep_archives and spans:
        kept = KeptArchive(store.data_dir, manifest.archive)
        spans = kept.covering(spans)
        disk_bytes += manifest.archive.size_bytes - kept.size_bytes
    return Cost(
        fetch_bytes=sum(end - start for start, end in spans),
        disk_bytes=disk_bytes,
        files=len(listed.keys() - present),
        hash_bytes=sum(listed[path].size_bytes for path in unverified) if options.verify else 0,
    )


def _on_disk(listed: Checksums, paths: Iterable[str]) -> int:
    """Add up the files' sizes, each rounded up to whole blocks."""
    total_bytes = 0
    for path in paths:
        size_bytes = listed[path].size_bytes
        padding = -size_bytes % _DISK_BLOCK_BYTES
        total_bytes += size_bytes + padding
    return total_bytes
