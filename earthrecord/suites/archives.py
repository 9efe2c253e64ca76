"""A dataset's files, whether they lie in its folder or are still in its archive."""

import hashlib
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pyarrow
from filelock import FileLock

from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.files import remove_tree
from earthrecord.support.formatting import format_size
from earthrecord.support.places import cache_dir
from earthrecord.support.tar_files import (
    ArchivedFile,
    ArchiveTooLarge,
    extract_file,
    plain_files,
    stays_inside,
)

MOST_FILES = 1_000_000
MOST_GROWTH = 200
"""How many times its own size an archive may unpack to. Scene graphs grow about twentyfold."""

_ALWAYS_ALLOWED_BYTES = 100_000_000


def dataset_file(folder: Path, name: str, archive_name: str, progress: Progress) -> Path:
    """Locate a dataset's file in its folder, or else in the archive there.

    The archive is unpacked on first use. The path that is returned may not exist.
    """
    relative = _relative_path(name, folder)
    archive = folder / archive_name
    if (folder / relative).exists() or not archive.is_file():
        return folder / relative
    return _unpack_once(archive, progress) / relative


def _relative_path(name: str, owner: Path) -> PurePosixPath:
    """Check a file name that a dataset or an archive gives. It may have Windows separators."""
    path = PurePosixPath(name.replace("\\", "/"))
    if not stays_inside(path):
        raise InputError(f"{owner} names the file {name!r}, which lies outside it.")
    return path


def _unpack_once(archive: Path, progress: Progress) -> Path:
    """Unpack an archive beside itself, or in the cache if that is read-only. Return the folder."""
    status = archive.stat()
    name = f".unpacked-{status.st_size}-{int(status.st_mtime)}"
    target = archive.with_name(name)
    if target.is_dir():
        return target
    if not os.access(archive.parent, os.W_OK):
        path_hash = hashlib.sha256(os.fsencode(archive.resolve())).hexdigest()[:16]
        target = cache_dir() / "archives" / path_hash / name
        target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(".unpacking.lock")):
        if not target.is_dir():
            progress.note(f"Unpacking {archive}.")
            draft = target.with_name(".unpacking")
            remove_tree(draft)
            try:
                _extract(archive, draft)
                draft.rename(target)
            finally:
                remove_tree(draft)
    return target


def _extract(archive: Path, folder: Path) -> None:
    most_bytes = max(_ALWAYS_ALLOWED_BYTES, MOST_GROWTH * archive.stat().st_size)
    files = _zip_files(archive) if archive.suffix == ".zip" else _tar_files(archive)
    total_bytes = 0
    folder.mkdir()
    try:
        for file in files:
            total_bytes += file.size_bytes
            if total_bytes > most_bytes:
                raise ArchiveTooLarge
            extract_file(file, folder / _relative_path(file.name, archive), overwrite=True)
    except ArchiveTooLarge:
        raise InputError(
            f"{archive} unpacks to more than {format_size(most_bytes)} or "
            f"{MOST_FILES:,} files. If that is right, unpack it yourself, in its folder."
        ) from None
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise InputError(f"Cannot unpack {archive}: {error}") from error


def _zip_files(archive: Path) -> Iterator[ArchivedFile]:
    with zipfile.ZipFile(archive) as zipped:
        entries = [entry for entry in zipped.infolist() if not entry.is_dir()]
        if len(entries) > MOST_FILES:
            raise ArchiveTooLarge
        for entry in entries:
            yield ArchivedFile(entry.filename, entry.file_size, zipped.open(entry))


def _tar_files(archive: Path) -> Iterator[ArchivedFile]:
    # pyarrow decompresses by the suffix, and knows Zstandard, which tarfile does not.
    with pyarrow.input_stream(str(archive)) as stream, tarfile.open(None, "r|", stream) as tar:
        yield from plain_files(tar, MOST_FILES)
