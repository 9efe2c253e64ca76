"""Extracting tar files from outside: only plain files, and only into the target folder."""

import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple


class ArchiveTooLarge(Exception):
    """An archive holds more entries or bytes than its reader allows."""


class ArchivedFile(NamedTuple):
    """A plain file in an open archive. Its name has not been checked."""

    name: str
    size_bytes: int
    content: IO[bytes]
    is_executable: bool = False
    is_sparse: bool = False
    """A sparse file can be far larger than the archive that holds it."""


def plain_files(tar: tarfile.TarFile, most_entries: int) -> Iterator[ArchivedFile]:
    """List the plain files of a tar file in order, skipping folders, links and devices.

    Raises:
        ArchiveTooLarge: It has more than `most_entries` entries of any kind.
    """
    for number, member in enumerate(iter(tar.next, None), start=1):
        tar.members.clear()  # type: ignore[attr-defined]  # it would keep millions of headers
        if number > most_entries:
            raise ArchiveTooLarge
        if member.isreg() and (content := tar.extractfile(member)):
            is_executable = bool(member.mode & 0o100)
            yield ArchivedFile(member.name, member.size, content, is_executable, member.issparse())


def stays_inside(name: PurePosixPath) -> bool:
    """Say whether a name, joined to any folder, leads to something inside that folder."""
    return bool(name.parts) and not name.is_absolute() and ".." not in name.parts


def extract_file(file: ArchivedFile, path: Path, *, overwrite: bool) -> None:
    """Write a file to `path`, whose name the caller has checked with `stays_inside`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb" if overwrite else "xb") as target:
        shutil.copyfileobj(file.content, target)
