"""One pass over an archive: from the source, through the hash, into the final files."""

import hashlib
import os
import threading
from collections.abc import Iterator, Set
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from earthrecord.download.index import Index
from earthrecord.download.members import ForwardReader, Member, UnreadableArchive, members
from earthrecord.download.source import Archive, Blocks, Source, Span
from earthrecord.download.writer import Writer
from earthrecord.errors import Fault, InputError
from earthrecord.support.formatting import format_list
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import OnBytes, is_clutter

_PASSES = 3
"""A byte spoilt on its way is worth another try; a wrong archive is not worth many."""

# Smaller files are not worth a hand-over to another thread; larger ones would fill the memory.
_HANDED_OVER_BYTES = range(1 << 19, 12 << 20)


class KeptArchive:
    """A copy for `--keep-archives`, written as the bytes pass. It takes its name when whole."""

    def __init__(self, data_dir: Path, archive: Archive) -> None:
        self._archive, self._path = archive, data_dir / ".download" / archive.path
        mark = hashlib.sha256(archive.identity.encode()).hexdigest()[:8]
        self._partial = self._path.with_name(f"{self._path.name}.{mark}.partial")

    @property
    def size_bytes(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def covering(self, spans: list[Span]) -> list[Span]:
        """Widen the spans to include all that the copy still lacks."""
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
        """Give the copy its name."""
        if self._partial.exists():
            self._partial.replace(self._path)


@dataclass(frozen=True)
class UnpackJob:
    """One archive, and where its files go."""

    archive: Archive
    index: Index
    writer: Writer
    own: Set[str]
    """The paths that come from this archive, and not from the view's site."""
    to_the_end: bool
    """Look at every member, also after the last one that is wanted."""
    kept: KeptArchive | None


class Unpacker:
    """Unpacks archives. Hashing is the slowest step, so their files are spread over the cores."""

    def __init__(self, source: Source, commit: str, on_bytes: OnBytes) -> None:
        self._source, self._commit, self._on_bytes = source, commit, on_bytes
        workers = min(4, usable_cores())
        self._pool = ThreadPoolExecutor(workers)
        self._write_slots = threading.Semaphore(workers + 1)

    def close(self) -> None:
        self._pool.shutdown()

    def unpack(self, job: UnpackJob) -> None:
        """Write the files that the job's writer wants, or raise."""
        index, writer = job.index, job.writer
        with index.recording():
            for passes_left in reversed(range(_PASSES)):
                try:
                    self._read_archive(job)
                except UnreadableArchive:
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

    def _read_archive(self, job: UnpackJob) -> None:
        """Read the archive once, as far as is needed, and write the wanted files."""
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
            blocks = self._count_and_keep(stream, job.kept)
            reader = ForwardReader(blocks, archive.path)
            for member in chain.from_iterable(members(reader, span) for span in spans):
                _check_listed(member, job)
                if index.is_next(member):
                    is_new_copy = member.path in index and not _is_link_to_itself(member)
                    if is_new_copy and member.path in job.own:
                        wait(writing)  # the earlier copy may still be on its way to the disk
                        writer.want_again(member.path)
                    index.add(member)
                if path := _path_to_write(member, job):
                    self._write(path, reader, writer, writing)
                if not (writer.wanted or job.to_the_end or job.kept):
                    stopped_early = True
                    break
            else:
                for _ in blocks:  # the rest, which a kept archive needs
                    pass
        for future in writing:
            future.result()
        saw_the_end = spans and spans[-1].end == archive.size_bytes and not stopped_early
        if saw_the_end and all(path in index for path in writer.wanted):
            index.add_end()

    def _copy_links(self, job: UnpackJob) -> None:
        """Make each hard link from a file that has its bytes. Another pass fetches the rest."""
        writer = job.writer
        for path in sorted(writer.wanted - writer.rejected.keys()):
            for other in job.index.names_of(path):
                is_there = other in job.own and other not in writer.wanted
                if is_there and writer.listed[other] == writer.listed[path]:
                    self._on_bytes(0)  # it raises once the download is called off
                    writer.copy(path, writer.folder / other)
                    break

    def _count_and_keep(
        self, blocks: Blocks, kept: KeptArchive | None
    ) -> Iterator[tuple[int, bytes]]:
        for offset, block in blocks:
            self._on_bytes(len(block))
            if kept:
                kept.write(offset, block)
            yield offset, block

    def _write(
        self, path: str, reader: ForwardReader, writer: Writer, writing: list[Future[None]]
    ) -> None:
        """Write the file at which the reader stands, in this thread or in one of the pool."""
        size_bytes = writer.listed[path].size_bytes
        parts = reader.parts(size_bytes)
        if size_bytes not in _HANDED_OVER_BYTES:
            writer.write(path, parts)
            return
        for future in [future for future in writing if future.done()]:
            future.result()
            writing.remove(future)
        content = list(parts)
        self._write_slots.acquire()
        writing.append(self._pool.submit(writer.write, path, content))
        writing[-1].add_done_callback(lambda _: self._write_slots.release())


def _is_link_to_itself(member: Member) -> bool:
    """Say whether tar was given this file twice, which it stores as a link to itself."""
    return member.same_as == member.path


def _path_to_write(member: Member, job: UnpackJob) -> str | None:
    """Find the wanted file that the member's bytes are for, if there is one."""
    writer = job.writer
    is_cut_short = member.span.end > job.archive.size_bytes
    paths = [member.path] if is_cut_short else sorted(job.index.paths_at(member.span))
    for path in paths:
        if path in writer.wanted and writer.listed[path].size_bytes == member.size_bytes:
            return path
    return None


def _check_listed(member: Member, job: UnpackJob) -> None:
    """Refuse a member that the checksum list lacks, and a link to no earlier member."""
    name = job.archive.path
    if member.path not in job.writer.listed and not is_clutter(member.path):
        raise InputError(f"{name} holds {member.path!r}, which its checksum list lacks.")
    if member.same_as is not None and not (member.same_as and member.same_as in job.index):
        raise InputError(
            f"{name}: {member.path!r} is a link to {member.same_as!r}, "
            "which is no earlier file of the archive."
        )


def _check_sizes(job: UnpackJob) -> None:
    """Refuse a file of the wrong size, once every member is seen: only its last copy counts."""
    if not job.index.is_complete:
        return
    for path, listed in job.writer.listed.items():
        size_bytes = job.index.size_of(path)
        if size_bytes not in (None, listed.size_bytes):
            raise InputError(
                f"{job.archive.path}: {path!r} has {size_bytes:,} bytes, "
                f"but its checksum line says {listed.size_bytes:,}."
            )
