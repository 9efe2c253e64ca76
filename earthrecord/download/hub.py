"""A dataset on the hub. An archive comes as ranges on several connections, and leaves in order."""

import re
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, partial
from itertools import chain, islice

from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.download.hub_client import HubClient
from earthrecord.download.hub_errors import ErrorReply, Transient
from earthrecord.download.source import Archive, Blocks, Span, Stopped, split
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress

AHEAD_BYTES = 72 << 20
"""Asked for and not yet used, over all streams. It bounds the memory, and what a kill loses."""

_BLOCK_BYTES = 1 << 20
_SMALLEST_RANGE_BYTES = 1 << 14


class HubSource:
    """A `Source` that is a repository on the Hugging Face hub."""

    def __init__(self, repository: str, connections: int, progress: Progress) -> None:
        self.name = repository
        self._client = HubClient(repository, connections, progress)
        self._pool = ThreadPoolExecutor(connections)
        self._ranges_ahead = connections + max(2, connections // 2)
        self._streams: set[object] = set()

    def resolve(self, revision: str) -> str:
        locate = partial(self._client.locate, revision, QUESTIONS_FILE)
        if commit := self._client.retrying(revision, QUESTIONS_FILE, locate).commit:
            return commit
        raise PrerequisiteError(
            f"The hub did not say which commit of {self.name} it serves. Check HF_ENDPOINT."
        )

    def read(self, commit: str, path: str) -> bytes:
        return self._client.retrying(commit, path, partial(self._client.read, commit, path))

    def archive(self, commit: str, path: str) -> Archive:
        locate = partial(self._client.locate, commit, path)
        size_bytes = self._client.retrying(commit, path, locate).size_bytes
        if size_bytes is None:
            raise PrerequisiteError(f"The hub did not state the size of {path}. Check HF_ENDPOINT.")
        return Archive(path, size_bytes, commit)

    def stream(self, commit: str, archive: Archive, spans: Sequence[Span]) -> Blocks:
        file = _RemoteArchive(self._client, commit, archive)
        # One short range first, to learn whether the server honours ranges at all.
        first = Span(spans[0].start, min(spans[0].end, spans[0].start + (_BLOCK_BYTES >> 4)))
        rest = [Span(first.end, spans[0].end), *spans[1:]]
        yield from file.blocks(first, or_until=spans[-1].end)
        if not file.ignores_ranges:
            yield from self._fetch_in_parallel(
                file, split(rest, AHEAD_BYTES // self._ranges_ahead), spans
            )

    def close(self) -> None:
        self._client.close()
        self._pool.shutdown(cancel_futures=True)

    def _fetch_in_parallel(
        self, file: "_RemoteArchive", ranges: Iterator[Span], spans: Sequence[Span]
    ) -> Blocks:
        """Fetch the ranges on several connections, and yield their blocks in order."""
        ahead: deque[tuple[Span, Future[deque[tuple[int, bytes]]]]] = deque()
        self._streams.add(file)
        _let_glibc_reuse_blocks()
        try:
            while True:
                free_slots = max(2, self._ranges_ahead // len(self._streams)) - len(ahead)
                for span in islice(ranges, max(free_slots, 0)):
                    ahead.append((span, self._pool.submit(file.gather, span)))
                if not ahead:
                    return
                span, future = ahead.popleft()
                blocks = future.result()
                if file.ignores_ranges:
                    yield from file.blocks(Span(span.start, spans[-1].end), spans[-1].end)
                    return
                while blocks:
                    yield blocks.popleft()
        finally:
            self._streams.discard(file)
            file.is_given_up = True  # or its failing ranges would keep the connections busy
            for _, future in ahead:
                future.cancel()


class _RemoteArchive:
    """Reads spans of one archive, and goes on from the last byte after any break."""

    def __init__(self, client: HubClient, commit: str, archive: Archive) -> None:
        self._client, self._commit, self._archive = client, commit, archive
        self._url: str | None = None
        self._range_bytes = archive.size_bytes
        """The most that is asked for at once."""
        self._granted_bytes = _SMALLEST_RANGE_BYTES
        """A refusal of this much or less has another cause than its size."""
        self.ignores_ranges = self.is_given_up = False

    def gather(self, span: Span) -> deque[tuple[int, bytes]]:
        """Fetch a span into memory. It stays empty if the server ignores ranges."""
        return deque(self.blocks(span, or_until=span.start))

    def blocks(self, span: Span, or_until: int) -> Blocks:
        """Yield the span's bytes, or those up to `or_until` if the server sends the whole file."""
        position, end = span
        while position < end:
            # Only the tries that bring no byte count against the limit.
            begin = partial(self._request_range, Span(position, end), or_until)
            first, others = self._client.retrying(self._commit, self._archive.path, begin)
            with suppress(Transient), closing(others):
                for block in chain(first, others):
                    yield position, block
                    position += len(block)
            if self.ignores_ranges:
                end = or_until

    def _request_range(
        self, span: Span, or_until: int
    ) -> tuple[list[bytes], Generator[bytes, None, None]]:
        """Ask for the span, or for half as much each time that is refused.

        Servers and proxies have no common status for a range that is too large (400, 403, 413,
        416, 5xx). The evidence is that a smaller one comes.
        """
        asked_bytes = size_bytes = min(span.end - span.start, self._range_bytes)
        while not self.is_given_up:
            url = self._url or self._client.locate(self._commit, self._archive.path).url
            self._url = url
            blocks = self._read(url, Span(span.start, span.start + size_bytes), or_until)
            try:
                first = list(islice(blocks, 1))
            except (ErrorReply, PrerequisiteError):
                if size_bytes <= self._granted_bytes:
                    raise
                size_bytes = max(size_bytes // 2, self._granted_bytes)
                continue
            self._granted_bytes = max(self._granted_bytes, size_bytes)
            if size_bytes < asked_bytes:
                self._range_bytes = self._granted_bytes
            return first, blocks
        raise Stopped

    def _read(self, url: str, span: Span, or_until: int) -> Generator[bytes, None, None]:
        """Make one request for a span, and yield its bytes as they come."""
        position, end = span
        path = self._archive.path
        asked = {"Range": f"bytes={position}-{end - 1}"}
        try:
            with self._client.request("GET", url, path, asked) as response:
                if response.status_code != 206:
                    self.ignores_ranges = True
                    position, end = 0, or_until
                else:
                    end = min(end, _range_end(response.headers.get("Content-Range", ""), position))
                response.raw.enforce_content_length = False  # keep what came before a cut
                while max(position, span.start) < end:
                    block = response.raw.read(min(_BLOCK_BYTES, end - position))
                    if not block:
                        raise Transient("the connection broke")
                    if position + len(block) > span.start:
                        yield block[max(0, span.start - position) :]
                    position += len(block)
        except Transient:
            self._url = None  # a signed URL expires, so each new try asks for a fresh one
            raise


def _range_end(content_range: str, start: int) -> int:
    """Read where a reply's range ends, which may be sooner than was asked."""
    stated = re.match(rf"bytes {start}-(\d+)", content_range)
    if not stated or int(stated[1]) < start:
        raise Transient("storage sent another range than the one asked for")
    return int(stated[1]) + 1


@cache
def _let_glibc_reuse_blocks() -> None:
    """Allocate and free one large block, which changes malloc for the rest of the process.

    glibc then keeps freed blocks of up to that size for reuse, instead of handing each back to
    the kernel. Without this, a download of 1 GB was measured to take up to a sixth more processor
    time, and more than twice the page faults.
    """
    bytes(30 << 20)
