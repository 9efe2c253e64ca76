"""Holds the limits that the kernel does not, and notices when the kernel has held one."""

import os
import resource
import signal
import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from earthrecord.sandbox.guest.folders import Folder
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
        self._folders = [Folder(path, size) for path, size in limits["folders"].items()]
        # Where the kernel does not hold a limit for us, the cgroup in sight may be a shared one.
        counters = {"memory_bytes": _MEMORY_KILLS, "processes": _REFUSED_FORKS}
        held = [counters[name] for name in counters if name not in limits["polled"]]
        self._counts = {counter: _count(*counter) for counter in held}
        self._killed: set[int] = set()
        self._caps_processes = "processes" in limits["polled"] and _counts_own_processes()
        self.due = 0.0

    @property
    def is_measuring(self) -> bool:
        return any(folder.is_measuring for folder in self._folders)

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
        self.due = time.monotonic()
        if not any(folder.is_measuring and folder.may_have_grown for folder in self._folders):
            self.due += max(_INTERVAL_S, 4 * (time.monotonic() - started))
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
            if grew := folder.has_grown:
                self._kill_all()
                folder.tolerate_what_is_left()
            if grew or (folder.is_full and remind):
                yield {"event": "disk", "path": folder.path, "limit_bytes": folder.limit}
            if not folder.is_full and folder.free < _LEAST_FREE_BYTES:
                yield {"event": "host_disk", "path": folder.path}

    def _kill_all(self) -> None:
        kill_all()
        self._killed = set(others())

    def _rise(self, counter: tuple[str, str, str]) -> int:
        if counter not in self._counts:
            return 0
        before, self._counts[counter] = self._counts[counter], _count(*counter)
        return self._counts[counter] - before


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
