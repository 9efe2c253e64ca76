"""The size of a folder that has a limit, measured a few files at a time so that no call waits."""

import math
import os
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

_ENTRIES_AT_ONCE = 1000
_REST_PER_SECOND_WALKED = 20
_SLACK_BYTES = 1 << 20


class Folder:
    """A folder with a size limit.

    A large one is walked seldom, but at once if its disk has lost enough space to matter.
    """

    def __init__(self, path: str, limit_bytes: int) -> None:
        self.path, self.limit_bytes = path, limit_bytes
        self.free_bytes = self._free_when_measured = _free_bytes(path)
        self._size = 0
        self._tolerated: float = limit_bytes
        self._walk: _Walk | None = None
        self._due = 0.0

    @property
    def is_measuring(self) -> bool:
        return self._walk is not None

    @property
    def is_full(self) -> bool:
        """Whether it is over its limit."""
        # Until a walk has shown otherwise, room that the disk has gained was made in here.
        freed = max(0, self.free_bytes - self._free_when_measured) if self.is_measuring else 0
        return self._size - freed > self.limit_bytes

    @property
    def has_grown(self) -> bool:
        """Whether it has passed its limit, or has grown further since it did."""
        return self._size > self._tolerated

    @property
    def may_have_grown(self) -> bool:
        """Whether it has grown too far, if all that the disk has lost went into it."""
        return self._largest_possible_size > self._tolerated

    def update(self, pids: Collection[int]) -> None:
        """Walk a little further, if a walk is under way or is called for."""
        self.free_bytes = _free_bytes(self.path)
        is_due = self._largest_possible_size > self.limit_bytes or time.monotonic() >= self._due
        if is_due and not self._walk:
            self._walk = _Walk(self.path)
        if self._walk and self._walk.advance(pids):
            self._finish_walk(self._walk)

    def tolerate_what_is_left(self) -> None:
        """Measure it afresh once its writers are dead, and let it stay that large."""
        self._tolerated, self._walk = math.inf, _Walk(self.path)
        self.update(())

    @property
    def _largest_possible_size(self) -> int:
        return self._size + max(0, self._free_when_measured - self.free_bytes)

    def _finish_walk(self, walk: "_Walk") -> None:
        self._size, self._free_when_measured = walk.size, walk.free_at_start
        self._due = time.monotonic()
        if walk.steps > 1:  # a small folder is measured at every look, and so after every call
            self._due += _REST_PER_SECOND_WALKED * walk.spent_s
        self._walk = None
        if self._size <= self.limit_bytes:
            self._tolerated = self.limit_bytes
        elif self._tolerated == math.inf:
            self._tolerated = self._size + _SLACK_BYTES


class _Walk:
    """One measurement of a folder, made in steps."""

    def __init__(self, top: str) -> None:
        self.size, self.steps, self.spent_s = 0, 0, 0.0
        self.free_at_start = _free_bytes(top)
        self._top, self._states = top, _states_below(top)
        self._inodes: set[int] = set()

    def advance(self, pids: Collection[int]) -> bool:
        """Count the next few entries, and say whether those were the last."""
        started = time.monotonic()
        states = list(islice(self._states, _ENTRIES_AT_ONCE))
        self._count(states)
        is_done = len(states) < _ENTRIES_AT_ONCE
        if is_done:
            self._count(_open_files(self._top, pids))  # a deleted one still takes room
        self.steps += 1
        self.spent_s += time.monotonic() - started
        return is_done

    def _count(self, states: Iterable[os.stat_result]) -> None:
        for state in states:
            if state.st_ino not in self._inodes:
                self._inodes.add(state.st_ino)
                self.size += state.st_blocks * 512


def _free_bytes(path: str) -> int:
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize if disk.f_blocks else 1 << 62


def _states_below(top: str) -> Iterator[os.stat_result]:
    folders = [top]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    state = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(state.st_mode):
                        folders.append(entry.path)
                    yield state


def _open_files(top: str, pids: Collection[int]) -> Iterator[os.stat_result]:
    for pid in pids:
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for descriptor in descriptors:
                if os.readlink(descriptor).startswith(f"{top}/"):
                    yield os.stat(descriptor)
