"""Views: the folders that agents see."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from earthrecord.data.checksums import digest, hash_folder, walk
from earthrecord.errors import MissingDataError, PrerequisiteError
from earthrecord.files import StrPath, cache_dir, write_whole
from earthrecord.progress import Progress

_BAR_FROM_BYTES = 500_000_000


@dataclass(frozen=True)
class View:
    name: str
    folder: Path
    sha256: str
    """The hash of its checksum list, so of all its bytes."""


def view_dir(data_dir: StrPath, view: str) -> Path:
    """The view's folder. Raises FileNotFoundError if it is not there."""
    folder = Path(data_dir, "views", view)
    if not folder.is_dir():
        raise MissingDataError(f"The view {view!r} is not at {folder}.")
    return folder


def has_view(data_dir: StrPath, view: str) -> bool:
    return Path(data_dir, "views", view).is_dir()


def open_views(data_dir: StrPath, names: Iterable[str], progress: Progress) -> dict[str, View]:
    """The views, each checked to be usable and identified by its content."""
    return {name: _open(name, view_dir(data_dir, name).resolve(), progress) for name in names}


def _open(name: str, folder: Path, progress: Progress) -> View:
    states = {path: entry.stat(follow_symlinks=False) for path, entry in walk(folder)}
    if not states:
        raise PrerequisiteError(f"The view {name!r} is an empty folder: {folder}.")
    # Hashing gigabytes is slow, so the result is kept for as long as no file is touched.
    listing = sorted((path, s.st_size, s.st_mtime_ns, s.st_ino) for path, s in states.items())
    known = cache_dir() / "views" / hashlib.sha256(os.fsencode(repr((folder, listing)))).hexdigest()
    with suppress(OSError):
        return View(name, folder, known.read_text())
    size_bytes = sum(state.st_size for state in states.values())
    shown = progress if size_bytes >= _BAR_FROM_BYTES else Progress(quiet=True)
    with shown.bar(f"Hashing {name}", size_bytes, unit="B") as bar:
        sha256 = digest(hash_folder(folder, bar.advance))
    with suppress(OSError):
        write_whole(known, sha256)
    return View(name, folder, sha256)
