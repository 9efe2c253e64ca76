"""Holds the limits that the kernel does not, and notices when the kernel has held one."""

import os
import resource
import signal
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from earthrecord.sandbox.guest.processes import kill_all, others, send_signal
from earthrecord.sandbox.guest.wire import Header

_INTERVAL_S = 0.05
_LEAST_FREE_BYTES = 256 << 20

# cgroup v2, then v1.
_MEMORY_KILLS = ("oom_kill", "memory.events", "memory/memory.oom_control")
_REFUSED_FORKS = ("max", "pids.events", "pids/pids.events")


class Watch:
    def __init__(self, limits: Header) -> None:
        """`limits["polled"]` names those that are ours to hold."""
        self._limits = limits
        self._folders = [_Folder(path, size) for path, size in limits["folders"].items()]
        self._counts = {counter: _count(*counter) for counter in (_MEMORY_KILLS, _REFUSED_FORKS)}
        self._killed: set[int] = set()
        self._caps_processes = "processes" in limits["polled"] and _counts_own_processes()
        self.due = 0.0

    def confine(self) -> None:
        """Run in each new command, against what is faster than polling."""
        largest = 0 if any(f.is_full for f in self._folders) else self._limits["file_bytes"]
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # an error that says why, in place of a kill
        _lower(resource.RLIMIT_FSIZE, largest)
        _lower(resource.RLIMIT_CORE, 0)
        if self._caps_processes:
            _lower(resource.RLIMIT_NPROC, 2 * self._limits["processes"])

    def check(self, *, remind: bool) -> list[Header]:
        """What has happened since the last check. With `remind`, also each folder still full."""
        started = time.monotonic()
        states = {pid: _numbers(f"/proc/{pid}/status") for pid in others()}
        self._killed &= states.keys()
        states = {pid: state for pid, state in states.items() if pid not in self._killed}
        events = [*self._memory(states), *self._processes(states), *self._disk(states, remind)]
        self.due = time.monotonic() + max(_INTERVAL_S, 4 * (time.monotonic() - started))
        return events

    def _memory(self, states: dict[int, dict[str, int]]) -> Iterator[Header]:
        kills = self._rise(_MEMORY_KILLS)
        limit_kib = self._limits["memory_bytes"] / 1024
        used = {pid: s.get("RssAnon", 0) + s.get("RssShmem", 0) for pid, s in states.items()}
        if "memory_bytes" in self._limits["polled"] and sum(used.values()) > limit_kib:
            # Forked workers share pages, which only this slower figure counts once.
            for pid in used:
                if "Pss_Anon" in (shares := _numbers(f"/proc/{pid}/smaps_rollup")):
                    used[pid] = shares["Pss_Anon"] + shares.get("Pss_Shmem", 0)
            while sum(used.values()) > limit_kib:
                largest = max(used, key=used.__getitem__)
                send_signal({largest}, signal.SIGKILL)
                self._killed.add(largest)
                del used[largest]
                kills += 1
        if kills:
            yield {"event": "memory", "kills": kills}

    def _processes(self, states: dict[int, dict[str, int]]) -> Iterator[Header]:
        tasks = sum(state.get("Threads", 0) for state in states.values())
        if self._rise(_REFUSED_FORKS) or tasks >= self._limits["processes"]:
            self._kill_all()
            yield {"event": "processes"}

    def _disk(self, pids: Collection[int], remind: bool) -> Iterator[Header]:
        for folder in self._folders:
            folder.update(pids)
            if grew := folder.size > folder.tolerated:
                self._kill_all()
                folder.measure(())
                folder.tolerated = folder.size + (1 << 20)
            if grew or (folder.is_full and remind):
                yield {"event": "disk", "path": folder.path, "limit_bytes": folder.limit}
            if not folder.is_full:
                folder.tolerated = folder.limit
                if folder.free < _LEAST_FREE_BYTES:
                    yield {"event": "host_disk", "path": folder.path}

    def _kill_all(self) -> None:
        kill_all()
        self._killed = set(others())

    def _rise(self, counter: tuple[str, str, str]) -> int:
        before, self._counts[counter] = self._counts[counter], _count(*counter)
        return self._counts[counter] - before


class _Folder:
    """A large one is walked seldom, but at once if its disk has lost enough room to matter."""

    def __init__(self, path: str, limit_bytes: int) -> None:
        self.path, self.limit, self.tolerated = path, limit_bytes, limit_bytes
        self.measure(())

    @property
    def is_full(self) -> bool:
        return self.size > self.limit

    def update(self, pids: Collection[int]) -> None:
        self.free = self._free()
        could_be = self.size + max(0, self._free_then - self.free)
        if could_be > self.limit or time.monotonic() > self._due:
            self.measure(pids)

    def measure(self, pids: Collection[int]) -> None:
        started = time.monotonic()
        self.free = self._free_then = self._free()
        files = (*_walk(self.path), *_deleted_but_open(self.path, pids))
        self.size = sum(dict(files).values())
        self._due = time.monotonic() + 20 * (time.monotonic() - started)

    def _free(self) -> float:
        disk = os.statvfs(self.path)
        return disk.f_bavail * disk.f_frsize if disk.f_blocks else 1 << 62


def _walk(top: str) -> Iterator[tuple[int, int]]:
    """The inode and the bytes on disk of everything below `top`."""
    folders = [top]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    state = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(state.st_mode):
                        folders.append(entry.path)
                    yield state.st_ino, state.st_blocks * 512


def _deleted_but_open(top: str, pids: Collection[int]) -> Iterator[tuple[int, int]]:
    for pid in pids:
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for descriptor in descriptors:
                if os.readlink(descriptor).startswith(f"{top}/"):
                    state = os.stat(descriptor)
                    yield state.st_ino, state.st_blocks * 512


def _numbers(path: str) -> dict[str, int]:
    """The lines of a kernel file that give a name and a number."""
    with suppress(OSError), open(path, errors="replace") as file:
        lines = [words for line in file if len(words := line.split()) > 1]
        return {name.rstrip(":"): int(value) for name, value, *_ in lines if value.isdecimal()}
    return {}


def _count(name: str, *files: str) -> int:
    return sum(_numbers(f"/sys/fs/cgroup/{file}").get(name, 0) for file in files)


def _lower(limit: int, value: int) -> None:
    with suppress(ValueError, OSError):  # it is lower already
        resource.setrlimit(limit, (value, value))


def _counts_own_processes() -> bool:
    """Before Linux 5.14, or with no user namespace, RLIMIT_NPROC counts the neighbours' too."""
    with suppress(OSError, ValueError), open("/proc/self/uid_map") as file:
        version = tuple(map(int, os.uname().release.split(".")[:2]))
        return version >= (5, 14) and file.read().split()[2:] == ["1"]
    return False
