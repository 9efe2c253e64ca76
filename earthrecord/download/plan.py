"""What a download must fetch, hash and store. Planning changes nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass
from operator import add
from pathlib import Path

from earthrecord.download.index import Index
from earthrecord.download.kept import KeptArchive
from earthrecord.download.options import DownloadOptions
from earthrecord.download.recipe import Recipe
from earthrecord.errors import PrerequisiteError
from earthrecord.support.formatting import format_size, pluralize
from earthrecord.support.places import nearest_existing
from earthrecord.views.checksums import Checksums, has_size, scan
from earthrecord.views.disguise import is_stamped
from earthrecord.views.store import Store

_DISK_BLOCK_BYTES = 4096


@dataclass(frozen=True)
class Cost:
    fetch_bytes: int = 0
    disk_bytes: int = 0
    files: int = 0
    hash_bytes: int = 0
    """Already on disk, but not known to be right."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class DownloadPlan:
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


def room(data_dir: Path) -> tuple[int, int | None]:
    """Free bytes, and how many more files the disk can hold if it counts them."""
    folder = nearest_existing(data_dir / "views")
    state = os.statvfs(folder)
    return shutil.disk_usage(folder).free, state.f_favail if state.f_files else None


def has_hard_links(data_dir: Path) -> bool:
    near = nearest_existing(data_dir / "views")
    with suppress(OSError), tempfile.TemporaryDirectory(prefix=".probe-", dir=near) as folder:
        Path(folder, "a").touch()
        try:
            os.link(f"{folder}/a", f"{folder}/b")
        except OSError:
            return False
    return True


def full_size(recipe: Recipe, of_site: Checksums, *, links: bool, keep_archives: bool) -> int:
    """What the view takes in an empty data folder."""
    listed, shared = recipe.contents(of_site)
    stored = listed.keys() - shared if links else listed.keys()
    return _on_disk(listed, stored) + (recipe.archive.size_bytes if keep_archives else 0)


def view_cost(
    store: Store, recipe: Recipe, of_site: Checksums, options: DownloadOptions, *, links: bool
) -> Cost:
    """What is left to do, if each file that has its listed size proves right."""
    listed, shared = recipe.contents(of_site)
    receipt, named = store.receipt(recipe.view), store.views / recipe.view
    found = named.is_dir() and not store.installed(recipe.view)
    folder = named if found or not receipt else store.folder(receipt)
    try:
        states = scan(folder)
    except FileNotFoundError:  # not begun, or another download is moving it
        states = {}
    before = store.checksums(recipe.view) or listed
    there = {p for p, c in listed.items() if has_size(states.get(p), c) and before.get(p) == c}
    stored = listed.keys() - shared if links else set(listed)
    is_marked = bool(receipt and receipt.hashed and not found)
    unsure = [p for p in there & stored if not (is_marked and is_stamped(states[p]))]

    was_whole = found or bool(receipt and receipt.was_whole)
    index = Index(store.index_path(recipe.view), recipe.archive)
    spans = index.spans(listed.keys() - shared - there, to_the_end=not was_whole)
    disk_bytes = _on_disk(listed, stored - there)
    if options.keep_archives and spans:
        kept = KeptArchive(store.data_dir, recipe.archive)
        spans = kept.covering(spans)
        disk_bytes += recipe.archive.size_bytes - kept.size_bytes
    return Cost(
        fetch_bytes=sum(end - start for start, end in spans),
        disk_bytes=disk_bytes,
        files=len(listed.keys() - there),
        hash_bytes=sum(listed[path].size_bytes for path in unsure) if options.verify else 0,
    )


def _on_disk(listed: Checksums, paths: Iterable[str]) -> int:
    return sum(-(-listed[p].size_bytes // _DISK_BLOCK_BYTES) * _DISK_BLOCK_BYTES for p in paths)
