"""A dataset's files, whether they lie in its folder or are still in its archive."""

import hashlib
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow
from filelock import FileLock

from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.files import remove_tree
from earthrecord.support.formatting import format_size
from earthrecord.support.places import cache_dir

MOST_FILES = 1_000_000
MOST_GROWTH = 200
"""Times the archive's size. Images hardly shrink, and scene graphs about twentyfold."""

_ALWAYS_ALLOWED_BYTES = 100_000_000


def dataset_file(folder: Path, name: str, archive_name: str, progress: Progress) -> Path:
    """`name` in the folder; or else in the archive there, which is unpacked once."""
    relative, archive = _inside(name, folder), folder / archive_name
    if (folder / relative).exists() or not archive.is_file():
        return folder / relative
    return _unpacked(archive, progress) / relative


def _inside(name: str, owner: Path) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise InputError(f"{owner} names the file {name!r}, which lies outside it.")
    return path


def _unpacked(archive: Path, progress: Progress) -> Path:
    facts = archive.stat()
    name = f".unpacked-{facts.st_size}-{int(facts.st_mtime)}"
    if (target := archive.with_name(name)).is_dir():
        return target
    if not os.access(archive.parent, os.W_OK):
        place = hashlib.sha256(os.fsencode(archive.resolve())).hexdigest()[:16]
        target = cache_dir() / "archives" / place / name
        target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(".unpacking.lock")):
        if not target.is_dir():
            progress.note(f"Unpacking {archive}.")
            remove_tree(draft := target.with_name(".unpacking"))
            try:
                _extract(archive, draft)
                draft.rename(target)
            finally:
                remove_tree(draft)
    return target


def _extract(archive: Path, folder: Path) -> None:
    most_bytes = left_bytes = max(_ALWAYS_ALLOWED_BYTES, MOST_GROWTH * archive.stat().st_size)
    folder.mkdir()
    try:
        for number, (name, size_bytes, content) in enumerate(_members(archive)):
            if (left_bytes := left_bytes - size_bytes) < 0 or number >= MOST_FILES:
                raise InputError(
                    f"{archive} unpacks to more than {format_size(most_bytes)} or "
                    f"{MOST_FILES:,} files. If that is right, unpack it yourself, in its folder."
                )
            path = folder / _inside(name, archive)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise InputError(f"Cannot unpack {archive}: {error}") from error


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Plain files only."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in (entry for entry in zipped.infolist() if not entry.is_dir()):
                yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with pyarrow.input_stream(str(archive)) as stream, tarfile.open(None, "r|", stream) as tar:
        for member in tar:
            if member.isreg() and (content := tar.extractfile(member)):
                yield member.name, member.size, content
