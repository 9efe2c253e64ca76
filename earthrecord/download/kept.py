"""`--keep-archives`."""

import hashlib
import os
from pathlib import Path

from earthrecord.download.source import Archive, Span


class KeptArchive:
    """A copy of an archive, written as its bytes pass. It takes its name when it is whole."""

    def __init__(self, data_dir: Path, archive: Archive) -> None:
        self._archive, self._path = archive, data_dir / ".download" / archive.path
        mark = hashlib.sha256(archive.identity.encode()).hexdigest()[:8]
        self._partial = self._path.with_name(f"{self._path.name}.{mark}.partial")

    @property
    def size_bytes(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def covering(self, spans: list[Span]) -> list[Span]:
        """The spans, and all that the copy lacks."""
        if self.size_bytes == self._archive.size_bytes:
            return spans
        start = min([self.size_bytes, *(span.start for span in spans)])
        return [Span(start, self._archive.size_bytes)]

    def write(self, offset: int, block: bytes) -> None:
        self._partial.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(self._partial, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.seek(offset)
            file.write(block)

    def finish(self) -> None:
        if self._partial.exists():
            self._partial.replace(self._path)
