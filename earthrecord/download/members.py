"""The files of a tar archive, read from a stream. Nothing here touches the disk."""

import tarfile
from collections.abc import Iterator
from typing import IO, NamedTuple, cast

from earthrecord.download.source import Span
from earthrecord.errors import Fault, InputError
from earthrecord.views.checksums import path_in_view

_LARGEST_HEADER_BYTES = 1 << 20


class UnreadableArchive(Fault):
    """The bytes are no tar archive. They may have been spoilt on their way."""


class Member(NamedTuple):
    """One file of an archive."""

    path: str
    size_bytes: int
    span: Span
    """With its headers and padding."""
    same_as: str | None = None
    """For a hard link, which has no bytes of its own: the earlier member that has them."""


class ForwardReader:
    """A file that moves only forward, over blocks that may leave gaps."""

    def __init__(self, blocks: Iterator[tuple[int, bytes]], name: str) -> None:
        self.name, self._blocks = name, blocks
        self._start = self._position = 0
        self._block = memoryview(b"")
        self.last_header = b""

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, size_bytes: int) -> bytes:
        if not 0 <= size_bytes <= _LARGEST_HEADER_BYTES:
            raise InputError(f"{self.name} has a header of {size_bytes:,} bytes, which is refused.")
        self.last_header = b"".join(self.parts(size_bytes))
        return self.last_header

    def parts(self, size_bytes: int) -> Iterator[memoryview]:
        """Yield the next bytes without copying them. Fewer come if the stream ends."""
        end = self._position + size_bytes
        while self._position < end:
            while self._position >= self._start + len(self._block):
                following = next(self._blocks, None)
                if following is None:
                    return
                self._start, self._block = following[0], memoryview(following[1])
            if self._position < self._start:
                return
            part = self._block[self._position - self._start : end - self._start]
            self._position += len(part)
            yield part


def members(reader: ForwardReader, span: Span) -> Iterator[Member]:
    """Yield the files in a span that starts at a header. At each, `reader` is at its content."""
    start = span.start
    reader.seek(start)
    try:
        tar = tarfile.TarFile(fileobj=cast(IO[bytes], reader), encoding="utf-8")
        while info := tar.next():
            path = path_in_view(info.name, reader.name)
            end = info.offset_data
            if info.islnk() and path:
                same_as = path_in_view(info.linkname, f"{reader.name}, link {info.name!r}")
                yield Member(path, 0, Span(start, end), same_as)
            elif not info.isdir():
                _check_is_file(info, path, reader.name)
                padding = -info.size % tarfile.BLOCKSIZE
                end += info.size + padding
                yield Member(path, info.size, Span(start, end))
            if end >= span.end:
                return
            start = end
            reader.seek(start)
        # tarfile takes a spoilt header for the end, which is really a block of zeros.
        if not any(reader.last_header):
            return
    except (tarfile.TarError, RecursionError):
        pass
    raise UnreadableArchive(f"{reader.name} is not a readable tar archive from byte {start:,} on.")


def _check_is_file(info: tarfile.TarInfo, path: str, archive: str) -> None:
    if info.issym():
        kind = "a link"
    elif info.isdev():
        kind = "a device or a pipe"
    elif not info.isreg() or info.issparse() or not path or info.size < 0:
        kind = "no plain file"
    else:
        return
    raise InputError(f"{archive}: {info.name!r} is {kind}, and a view holds only plain files.")
