"""Where in an archive each file lies, noted as it is read. A resume or a repair goes there."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from earthrecord.download.members import Member
from earthrecord.download.source import Archive, Span
from earthrecord.support.files import write_json_lines

_BRIDGED_GAP_BYTES = 1 << 16


class Index:
    """The members of an archive that have been seen, kept in a JSON Lines file.

    Its first line is the archive's identity, and each other is `[path, start, end, size, same_as]`.
    A path leads to the bytes of its last copy, and a hard link to those of its target.
    """

    def __init__(self, path: Path, archive: Archive) -> None:
        self._path, self._archive = path, archive
        self._lines: list[object] = [archive.identity]
        self._spans: dict[str, Span] = {}
        self._paths: dict[Span, set[str]] = defaultdict(set)
        self._sizes: dict[Span, int] = {}
        self._log: BinaryIO | None = None
        self.read_up_to = 0
        # A kill may have torn the last line.
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError), path.open("rb") as file:
            if json.loads(file.readline()) == archive.identity:
                for line in file:
                    self._note(*json.loads(line))

    def spans(self, paths: Collection[str], *, to_the_end: bool) -> list[Span]:
        """List the parts of the archive that hold these files.

        The part not yet seen is among them if a file is not in the index, or with `to_the_end`.
        """
        wanted = sorted({self._spans[path] for path in paths if path in self})
        if not self.is_complete and (to_the_end or any(path not in self for path in paths)):
            wanted.append(Span(self.read_up_to, self._archive.size_bytes))
        spans: list[Span] = []
        for span in wanted:
            if spans and span.start - spans[-1].end <= _BRIDGED_GAP_BYTES:
                span = Span(spans.pop().start, span.end)
            spans.append(span)
        return spans

    def __contains__(self, path: str) -> bool:
        return path in self._spans

    @property
    def is_complete(self) -> bool:
        return self.read_up_to >= self._archive.size_bytes

    def paths_at(self, span: Span) -> set[str]:
        """List the paths whose bytes lie there: none, if a later copy has replaced them."""
        return self._paths[span]

    def names_of(self, path: str) -> set[str]:
        """List the path and all that are hard links to the same bytes."""
        return self._paths[self._spans[path]] if path in self else set()

    def size_of(self, path: str) -> int | None:
        """Look up the size of the path's last copy so far, if it is known."""
        return self._sizes.get(self._spans[path]) if path in self else None

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep the file open for `add` while the block runs."""
        write_json_lines(self._path, self._lines, flush=False)
        with self._path.open("ab", buffering=0) as self._log:
            yield

    def is_next(self, member: Member) -> bool:
        """Say whether the member is new to the index, and lies whole inside the archive."""
        return self.read_up_to < member.span.end <= self._archive.size_bytes

    def add(self, member: Member) -> None:
        """Note a member, in memory and in the file."""
        assert self._log
        self._note(member.path, *member.span, member.size_bytes, member.same_as)
        self._log.write(f"{json.dumps(self._lines[-1])}\n".encode())

    def add_end(self) -> None:
        """Note that no member follows. The path "" stands for that."""
        if not self.is_complete:
            self.add(Member("", 0, Span(self.read_up_to, self._archive.size_bytes)))

    def _note(
        self,
        path: str,
        start: int,
        end: int,
        size_bytes: int | None = None,  # older indexes lack it
        same_as: str | None = None,
    ) -> None:
        span = Span(start, end) if same_as is None else self._spans[same_as]
        if path in self:
            self._paths[self._spans[path]].discard(path)
        self._spans[path] = span
        self._paths[span].add(path)
        if size_bytes is not None and same_as is None:
            self._sizes[span] = size_bytes
        self._lines.append([path, start, end, size_bytes, same_as])
        self.read_up_to = max(self.read_up_to, end)
