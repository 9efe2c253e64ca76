"""Taking the benchmark's few patches out of BigEarthNet v2.0's two huge archives, as a stream."""

import io
import tarfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow
from filelock import FileLock

from earthrecord.errors import InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.support.files import write_whole
from earthrecord.support.formatting import pluralize
from earthrecord.support.tar_files import ArchiveTooLarge, plain_files
from earthrecord.support.web_stream import WebStream

_MOST_ENTRIES = 50_000_000
_LARGEST_BAND_BYTES = 10_000_000


def is_url(archive: str) -> bool:
    return archive.startswith(("http://", "https://"))


def take_files(archive: str, targets: Collection[Path], lock: Path, progress: Progress) -> None:
    """Write those of the band files that are missing, from an archive on disk or at a URL.

    It is read only as far as the last of them, and nothing else of it is stored.
    """
    with FileLock(lock):  # the jobs of an array would each read it
        wanted = {path.name: path for path in targets if not path.is_file()}
        if not wanted:
            return
        progress.note(f"Taking {pluralize(len(wanted), 'file')} from {archive}.")
        try:
            _extract(archive, wanted, progress)
        except (tarfile.TarError, ArchiveTooLarge, EOFError, OSError) as error:
            raise InputError(f"Cannot read {archive} to its end: {error}") from error
    if wanted:
        raise MissingDataError(
            f"{archive} lacks {pluralize(len(wanted), 'file')}, such as {min(wanted)}. Is it "
            "whole, and of version 2.0?"
        )


def _extract(archive: str, wanted: dict[str, Path], progress: Progress) -> None:
    """Write each wanted file as it comes by, and take it off the list."""
    with (
        _open(archive) as packed,
        pyarrow.input_stream(packed, compression="zstd", buffer_size=1 << 20) as stream,
        tarfile.open(None, "r|", stream) as tar,
        progress.bar("Patches", len(wanted), unit="files") as bar,
    ):
        for file in plain_files(tar, _MOST_ENTRIES):
            name = PurePosixPath(file.name).name
            if name in wanted and file.size_bytes <= _LARGEST_BAND_BYTES:
                write_whole(wanted.pop(name), file.content.read())
                bar.advance()
                if not wanted:
                    return


def _open(archive: str) -> BinaryIO:
    return io.BufferedReader(WebStream(archive)) if is_url(archive) else open(archive, "rb")
