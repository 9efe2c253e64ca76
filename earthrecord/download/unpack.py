"""One pass over an archive: from the source, through the hash, into the final files."""

import threading
from collections import deque
from collections.abc import Iterator, Set
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain

from earthrecord.download.index import Index
from earthrecord.download.kept import KeptArchive
from earthrecord.download.members import Garbled, Member, Reader, members
from earthrecord.download.source import Archive, Blocks, Source
from earthrecord.download.writer import Writer
from earthrecord.errors import Fault, InputError
from earthrecord.support.formatting import format_list
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import OnBytes, is_clutter

_PASSES = 3
"""A byte spoilt on its way is worth another try; a wrong archive is not worth many."""

# Smaller files are not worth a hand-over to another thread; larger ones would fill the memory.
_HANDED_OVER_BYTES = range(1 << 19, 12 << 20)


@dataclass(frozen=True)
class Unpacking:
    archive: Archive
    index: Index
    writer: Writer
    own: Set[str]
    """The paths that come from this archive, and not from the view's site."""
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
        index, writer = job.index, job.writer
        with index.recording():
            for passes_left in reversed(range(_PASSES)):
                try:
                    self._pass(job)
                except Garbled:
                    if not passes_left:
                        raise
                    continue
                _check_sizes(job)
                self._copy_links(job)
                if not (writer.rejected or any(path in index for path in writer.wanted)):
                    break
                job = replace(job, to_the_end=True)  # a corrected copy may have been appended
        if writer.rejected:
            raise Fault(
                f"{writer.mismatch(job.archive.path)}. It came {_PASSES} times, so the archive "
                "itself is most likely wrong. The bad copy was removed; the other files are kept."
            )
        if writer.wanted:
            raise InputError(
                f"{job.archive.path} lacks {format_list(sorted(writer.wanted), 3)}, "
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
                _check_listed(member, job)
                if index.is_next(member):
                    if member.path in index and member.path in job.own and not _is_repeat(member):
                        wait(writing)  # the earlier copy may still be on its way to the disk
                        writer.want_again(member.path)
                    index.add(member)
                if path := _path_to_write(member, job):
                    self._write(path, reader, writer, writing)
                if stopped_early := not (writer.wanted or job.to_the_end or job.kept):
                    break
            else:
                deque(blocks, maxlen=0)  # the rest, which a kept archive needs
        for future in writing:
            future.result()
        saw_the_end = spans and spans[-1].end == archive.size_bytes and not stopped_early
        if saw_the_end and all(path in index for path in writer.wanted):
            index.add_end()

    def _copy_links(self, job: Unpacking) -> None:
        """Make each hard link from a file that has its bytes. Another pass fetches the rest."""
        writer = job.writer
        for path in sorted(writer.wanted - writer.rejected.keys()):
            for other in job.index.names_of(path):
                is_there = other in job.own and other not in writer.wanted
                if is_there and writer.listed[other] == writer.listed[path]:
                    self._on_bytes(0)  # it raises once the download is called off
                    writer.copy(path, writer.folder / other)
                    break

    def _passing(self, blocks: Blocks, kept: KeptArchive | None) -> Iterator[tuple[int, bytes]]:
        for offset, block in blocks:
            self._on_bytes(len(block))
            if kept:
                kept.write(offset, block)
            yield offset, block

    def _write(
        self, path: str, reader: Reader, writer: Writer, writing: list[Future[None]]
    ) -> None:
        size_bytes = writer.listed[path].size_bytes
        parts = reader.parts(size_bytes)
        if size_bytes not in _HANDED_OVER_BYTES:
            writer.write(path, parts)
            return
        for future in [future for future in writing if future.done()]:
            future.result()
            writing.remove(future)
        content = list(parts)
        self._room.acquire()
        writing.append(self._pool.submit(writer.write, path, content))
        writing[-1].add_done_callback(lambda _: self._room.release())


def _is_repeat(member: Member) -> bool:
    """tar stores a file that it is given twice as a link to itself."""
    return member.same_as == member.path


def _path_to_write(member: Member, job: Unpacking) -> str | None:
    """The wanted file that the member's bytes are for, if there is one."""
    writer, is_cut_short = job.writer, member.span.end > job.archive.size_bytes
    for path in [member.path] if is_cut_short else sorted(job.index.paths_at(member.span)):
        if path in writer.wanted and writer.listed[path].size_bytes == member.size_bytes:
            return path
    return None


def _check_listed(member: Member, job: Unpacking) -> None:
    name = job.archive.path
    if member.path not in job.writer.listed and not is_clutter(member.path):
        raise InputError(f"{name} holds {member.path!r}, which its checksum list lacks.")
    if member.same_as is not None and not (member.same_as and member.same_as in job.index):
        raise InputError(
            f"{name}: {member.path!r} is a link to {member.same_as!r}, "
            "which is no earlier file of the archive."
        )


def _check_sizes(job: Unpacking) -> None:
    """Only a file's last copy counts, so this waits until every member has been seen."""
    if not job.index.is_complete:
        return
    for path, listed in job.writer.listed.items():
        size_bytes = job.index.size_of(path)
        if size_bytes not in (None, listed.size_bytes):
            raise InputError(
                f"{job.archive.path}: {path!r} has {size_bytes:,} bytes, "
                f"but its checksum line says {listed.size_bytes:,}."
            )
