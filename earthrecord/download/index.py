"""Where in an archive each file lies, noted as it is read. A resume or a repair goes there."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from earthrecord.download.source import Archive, Span
from earthrecord.files import write_json_lines

_BRIDGED_GAP_BYTES = 1 << 16


class Index:
    """A line for the archive's identity, then `[path, start, end]` for each member."""

    def __init__(self, path: Path, archive: Archive) -> None:
        self._path, self._archive = path, archive
        self._members: dict[str, Span] = {}
        self._log: BinaryIO | None = None
        self.read_up_to = 0
        # A kill may have torn the last line.
        with suppress(FileNotFoundError, ValueError, TypeError), path.open("rb") as file:
            if json.loads(file.readline()) == archive.identity:
                for line in file:
                    name, start, end = json.loads(line)
                    self._note(name, Span(start, end))

    def spans(self, paths: Collection[str], *, to_the_end: bool) -> list[Span]:
        """What must be read to get these files, and perhaps to have seen every member."""
        wanted = sorted(self._members[path] for path in paths if path in self._members)
        if (to_the_end or len(wanted) < len(paths)) and self.read_up_to < self._archive.size_bytes:
            wanted.append(Span(self.read_up_to, self._archive.size_bytes))
        spans: list[Span] = []
        for span in wanted:
            if spans and span.start - spans[-1].end <= _BRIDGED_GAP_BYTES:
                span = Span(spans.pop().start, span.end)
            spans.append(span)
        return spans

    def __contains__(self, path: str) -> bool:
        return path in self._members

    @contextmanager
    def recording(self) -> Iterator[None]:
        lines = [self._archive.identity, *([name, *span] for name, span in self._members.items())]
        write_json_lines(self._path, lines, flush=False)
        with self._path.open("ab", buffering=0) as self._log:
            yield

    def add(self, path: str, span: Span) -> None:
        """The path "" stands for the archive's end."""
        if self._log and span.end > self.read_up_to:
            self._note(path, span)
            self._log.write(f"{json.dumps([path, *span])}\n".encode())

    def _note(self, path: str, span: Span) -> None:
        self._members[path] = span
        self.read_up_to = max(self.read_up_to, span.end)
