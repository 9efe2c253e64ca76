"""One pass over an archive: from the source, through the hash, into the final files."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain

from earthrecord.data.checksums import OnBytes
from earthrecord.download.index import Index
from earthrecord.download.kept import KeptArchive
from earthrecord.download.members import Garbled, Member, Reader, members
from earthrecord.download.source import Archive, Blocks, Source, Span
from earthrecord.download.writer import Writer
from earthrecord.errors import Fault, InputError, some_of
from earthrecord.files import usable_cores

_PASSES = 3
"""A byte spoilt on its way is worth another try; a wrong archive is not worth many."""

# Smaller files are not worth a hand-over to another thread; larger ones would fill the memory.
_HANDED_OVER_BYTES = range(1 << 19, 12 << 20)


@dataclass(frozen=True)
class Unpacking:
    archive: Archive
    index: Index
    writer: Writer
    to_the_end: bool
    """Look at every member, also after the last one that is wanted."""
    kept: KeptArchive | None


class Unpacker:
    """Hashing is the slowest step, so the files of one archive are spread over the cores."""

    def __init__(self, source: Source, commit: str, on_bytes: OnBytes) -> None:
        self._source, self._commit, self._on_bytes = source, commit, on_bytes
        workers = min(4, usable_cores())
        self._pool = ThreadPoolExecutor(workers)
        self._room = threading.Semaphore(workers + 1)

    def close(self) -> None:
        self._pool.shutdown()

    def unpack(self, job: Unpacking) -> None:
        """Write the files that the job's writer wants, or raise."""
        writer = job.writer
        with job.index.recording():
            for passes_left in reversed(range(_PASSES)):
                try:
                    self._pass(job)
                except Garbled:
                    if not passes_left:
                        raise
                else:
                    if not writer.rejected:
                        break
        if writer.rejected:
            raise Fault(
                f"{writer.mismatch(job.archive.path)}. It came {_PASSES} times, so the archive "
                "itself is most likely wrong. The bad copy was removed; the other files are kept."
            )
        if writer.wanted:
            raise InputError(
                f"{job.archive.path} lacks {some_of(sorted(writer.wanted), 3)}, "
                "which its checksum list names."
            )
        if job.kept:
            job.kept.finish()

    def _pass(self, job: Unpacking) -> None:
        archive, index, writer = job.archive, job.index, job.writer
        spans = index.spans(writer.wanted, to_the_end=job.to_the_end)
        fetched = job.kept.covering(spans) if job.kept else spans
        if not fetched:
            return
        writing: list[Future[None]] = []
        stopped_early = False
        with ExitStack() as stack:
            stack.callback(wait, writing)
            stream = stack.enter_context(
                closing(self._source.stream(self._commit, archive, fetched))
            )
            blocks = self._passing(stream, job.kept)
            reader = Reader(blocks, archive.path)
            for member in chain.from_iterable(members(reader, span) for span in spans):
                _check_listed(member, writer, archive)
                if member.span.end <= archive.size_bytes:
                    index.add(member.path, member.span)
                if member.path in writer.wanted:
                    self._write(member, reader, writer, writing)
                if stopped_early := not (writer.wanted or job.to_the_end or job.kept):
                    break
            else:
                deque(blocks, maxlen=0)  # the rest, which a kept archive needs
        for future in writing:
            future.result()
        saw_the_end = spans and spans[-1].end == archive.size_bytes and not stopped_early
        if saw_the_end and all(path in index for path in writer.wanted):
            index.add("", Span(index.read_up_to, archive.size_bytes))

    def _passing(self, blocks: Blocks, kept: KeptArchive | None) -> Iterator[tuple[int, bytes]]:
        for offset, block in blocks:
            self._on_bytes(len(block))
            if kept:
                kept.write(offset, block)
            yield offset, block

    def _write(
        self, member: Member, reader: Reader, writer: Writer, writing: list[Future[None]]
    ) -> None:
        parts = reader.parts(member.size_bytes)
        if member.size_bytes not in _HANDED_OVER_BYTES:
            writer.write(member.path, parts)
            return
        for future in [future for future in writing if future.done()]:
            future.result()
            writing.remove(future)
        content = list(parts)
        self._room.acquire()
        writing.append(self._pool.submit(writer.write, member.path, content))
        writing[-1].add_done_callback(lambda _: self._room.release())


def _check_listed(member: Member, writer: Writer, archive: Archive) -> None:
    listed = writer.listed.get(member.path)
    if listed is None:
        raise InputError(f"{archive.path} holds {member.path!r}, which its checksum list lacks.")
    if member.size_bytes != listed.size_bytes:
        raise InputError(
            f"{archive.path}: {member.path!r} has {member.size_bytes:,} bytes, "
            f"but its checksum line says {listed.size_bytes:,}."
        )
