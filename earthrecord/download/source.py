"""Where a dataset's bytes come from, and the source that is a folder."""

import hashlib
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.data.references import REFERENCES_FILE
from earthrecord.errors import Fault, InputError, MissingDataError

METADATA_FILES = (QUESTIONS_FILE, REFERENCES_FILE)
LATEST = "main"
LARGEST_SMALL_FILE_BYTES = 200_000_000

_BLOCK_BYTES = 1 << 20


class Stopped(Fault):
    """Raised in a thread whose download has been called off."""


class Unreachable(Fault):
    """The source has stopped answering, so other views would fare no better."""


class Unavailable(Fault):
    """One file cannot be had, though the source still gives others."""


class Span(NamedTuple):
    """A range of bytes in an archive."""

    start: int
    end: int
    """The first byte that is left out."""


Blocks = Generator[tuple[int, bytes], None, None]
"""Bytes with their offsets, in rising order."""


@dataclass(frozen=True)
class Archive:
    """A tar file at the source."""

    path: str
    size_bytes: int
    identity: str
    """Changes whenever its bytes may have."""


class Source(Protocol):
    """Where a dataset comes from. Paths are those of the hub's layout. Any thread may call."""

    @property
    def name(self) -> str: ...

    def resolve(self, revision: str) -> str:
        """Find the commit that `revision` stands for."""

    def read(self, commit: str, path: str) -> bytes:
        """Read a small file whole."""

    def archive(self, commit: str, path: str) -> Archive:
        """Look up an archive, without reading it."""

    def stream(self, commit: str, archive: Archive, spans: Sequence[Span]) -> Blocks:
        """Yield at least the bytes of the spans, which are in order and do not overlap."""

    def close(self) -> None:
        """Release the source, and end the streams that other threads are reading."""


def list_name(view: str) -> str:
    """Name a view's checksum list at the source."""
    return f"checksums/{view}.jsonl.gz"


def archive_name(view: str, site: str) -> str:
    """Name a view's archive at the source."""
    return f"sites/{view}.tar" if view == site else f"altered/{view}.tar"


def removals_name(view: str) -> str:
    """Name the list of the site's files that a pair's view leaves out."""
    return f"altered/{view}.removed.txt"


def split(spans: Sequence[Span], size_bytes: int) -> Iterator[Span]:
    """Cut the spans into pieces of at most `size_bytes`."""
    for start, end in spans:
        for piece_start in range(start, end, size_bytes):
            yield Span(piece_start, min(piece_start + size_bytes, end))


class FolderSource:
    """A `Source` on disk. Its commit is a hash of its questions, references and checksum lists."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.name = str(self._folder)

    def resolve(self, revision: str) -> str:
        lists = sorted(f"checksums/{p.name}" for p in self._folder.glob(list_name("[!.]*")))
        hasher = hashlib.sha256()
        for path in (*METADATA_FILES, *lists):
            hasher.update(f"{path}\0".encode() + hashlib.sha256(self.read("", path)).digest())
        commit = hasher.hexdigest()[:40]
        if revision not in (LATEST, commit):
            raise InputError(
                f"The folder {self.name} is not at the revision {revision}: its content is now "
                f"{commit}. To move to that, give --revision {LATEST}."
            )
        return commit

    def read(self, commit: str, path: str) -> bytes:
        with self._open(path) as file:
            content = file.read(LARGEST_SMALL_FILE_BYTES + 1)
        if len(content) > LARGEST_SMALL_FILE_BYTES:
            raise too_large(path)
        return content

    def archive(self, commit: str, path: str) -> Archive:
        with self._open_archive(path):
            state = (self._folder / path).stat()
        return Archive(path, state.st_size, f"{commit} {state.st_size} {state.st_mtime_ns}")

    def stream(self, commit: str, archive: Archive, spans: Sequence[Span]) -> Blocks:
        with self._open_archive(archive.path) as file:
            for start, end in split(spans, _BLOCK_BYTES):
                file.seek(start)
                yield start, file.read(end - start)

    def close(self) -> None:
        """Do nothing, since no file stays open."""

    @contextmanager
    def _open_archive(self, path: str) -> Iterator[BinaryIO]:
        try:
            with (self._folder / path).open("rb") as file:
                yield file
        except OSError as error:
            cause = f"Could not read {self._folder / path} ({error.strerror})."
            if os.path.isfile(self._folder / QUESTIONS_FILE):
                raise Unavailable(cause) from None
            raise Unreachable(f"{cause} The source folder is gone.") from None

    def _open(self, path: str) -> BinaryIO:
        try:
            return (self._folder / path).open("rb")
        except FileNotFoundError:
            raise MissingDataError(
                f"{self._folder / path} does not exist. A source folder holds questions.jsonl, "
                "references.jsonl, sites/, altered/ and checksums/, as the hub does."
            ) from None


def too_large(path: str) -> InputError:
    """Make the error for a file that is too large to be read whole."""
    return InputError(f"{path} is larger than the {LARGEST_SMALL_FILE_BYTES:,} bytes allowed.")
