"""Holds the limits that the kernel does not, and notices when the kernel has held one."""

import os
import resource
import signal
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from earthrecord.sandbox.guest.folders import Folder
from earthrecord.sandbox.guest.processes import other_pids, send_signal
from earthrecord.sandbox.guest.wire import Header

_INTERVAL_S = 0.05
_LEAST_FREE_BYTES = 256 << 20

# cgroup v2, then v1.
_MEMORY_KILLS = ("oom_kill", "memory.events", "memory/memory.oom_control")
_REFUSED_FORKS = ("max", "pids.events", "pids/pids.events")


class Watch:
    """Polls the sandbox's processes and folders, and stops what goes over a limit."""

    def __init__(self, limits: Header, end_processes: Callable[[], None]) -> None:
        """Take the host's message. Its `polled` names the limits that the kernel does not hold."""
        self._limits = limits
        self._end_processes = end_processes
        self._folders = [Folder(path, size) for path, size in limits["folders"].items()]
        # Where the kernel does not hold a limit for us, the cgroup in sight may be a shared one.
        counters = {"memory_bytes": _MEMORY_KILLS, "processes": _REFUSED_FORKS}
        held = [counters[name] for name in counters if name not in limits["polled"]]
        self._counts = {counter: _read_counter(*counter) for counter in held}
        self._killed: set[int] = set()
        self._caps_processes = "processes" in limits["polled"] and _counts_own_processes()
        self.due = 0.0

    @property
    def is_measuring(self) -> bool:
        return any(folder.is_measuring for folder in self._folders)

    def confine(self) -> None:
        """Set the resource limits of a new command, which stop what is faster than polling."""
        largest = 0 if any(f.is_full for f in self._folders) else self._limits["file_bytes"]
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # an error that says why, in place of a kill
        _lower_limit(resource.RLIMIT_FSIZE, largest)
        _lower_limit(resource.RLIMIT_CORE, 0)
        if self._caps_processes:
            _lower_limit(resource.RLIMIT_NPROC, 2 * self._limits["processes"])

    def check(self, *, remind: bool) -> list[Header]:
        """Enforce the limits, and return an event for each that was met since the last check.

        With `remind`, there is also one for each folder that is still full.
        """
        started = time.monotonic()
        states = {pid: _read_numbers(f"/proc/{pid}/status") for pid in other_pids()}
        self._killed &= states.keys()
        states = {pid: state for pid, state in states.items() if pid not in self._killed}
        events = [
            *self._check_memory(states),
            *self._check_processes(states),
            *self._check_folders(states, remind),
        ]
        self.due = time.monotonic()
        if not any(folder.is_measuring and folder.may_have_grown for folder in self._folders):
            self.due += max(_INTERVAL_S, 4 * (time.monotonic() - started))
        return events

    def _check_memory(self, states: dict[int, dict[str, int]]) -> Iterator[Header]:
        kills = self._increase(_MEMORY_KILLS)
        limit_kib = self._limits["memory_bytes"] / 1024
        used = {pid: s.get("RssAnon", 0) + s.get("RssShmem", 0) for pid, s in states.items()}
        if "memory_bytes" in self._limits["polled"] and sum(used.values()) > limit_kib:
            # Forked workers share pages, which only this slower figure counts once.
            for pid in used:
                shares = _read_numbers(f"/proc/{pid}/smaps_rollup")
                if "Pss_Anon" in shares:
                    used[pid] = shares["Pss_Anon"] + shares.get("Pss_Shmem", 0)
            while sum(used.values()) > limit_kib:
                largest = max(used, key=used.__getitem__)
                send_signal({largest}, signal.SIGKILL)
                self._killed.add(largest)
                del used[largest]
                kills += 1
        if kills:
            yield {"event": "memory", "kills": kills}

    def _check_processes(self, states: dict[int, dict[str, int]]) -> Iterator[Header]:
        tasks = sum(state.get("Threads", 0) for state in states.values())
        if self._increase(_REFUSED_FORKS) or tasks >= self._limits["processes"]:
            self._kill_all()
            yield {"event": "processes"}

    def _check_folders(self, pids: Collection[int], remind: bool) -> Iterator[Header]:
        for folder in self._folders:
            folder.update(pids)
            grew = folder.has_grown
            if grew:
                self._kill_all()
                folder.tolerate_what_is_left()
            if grew or (folder.is_full and remind):
                yield {"event": "disk", "path": folder.path, "limit_bytes": folder.limit_bytes}
            if not folder.is_full and folder.free_bytes < _LEAST_FREE_BYTES:
                yield {"event": "host_disk", "path": folder.path}

    def _kill_all(self) -> None:
        self._end_processes()
        self._killed = set(other_pids())
        self._increase(_REFUSED_FORKS)  # those of the dying must not end the next command too

    def _increase(self, counter: tuple[str, str, str]) -> int:
        """Say how much a counter of the kernel's has grown since it was last read."""
        if counter not in self._counts:
            return 0
        before = self._counts[counter]
        self._counts[counter] = _read_counter(*counter)
        return self._counts[counter] - before


def _read_numbers(path: str) -> dict[str, int]:
    """Read the lines of a kernel file that give a name and a number."""
    with suppress(OSError), open(path, errors="replace") as file:
        lines = [words for words in map(str.split, file) if len(words) > 1]
        return {name.rstrip(":"): int(value) for name, value, *_ in lines if value.isdecimal()}
    return {}


def _read_counter(name: str, *files: str) -> int:
    return sum(_read_numbers(f"/sys/fs/cgroup/{file}").get(name, 0) for file in files)


def _lower_limit(limit: int, value: int) -> None:
    with suppress(ValueError, OSError):  # it is lower already
        resource.setrlimit(limit, (value, value))


def _counts_own_processes() -> bool:
    """Say whether RLIMIT_NPROC counts only this sandbox's processes.

    Before Linux 5.14, or with no user namespace, it counts the user's other processes too.
    """
    with suppress(OSError, ValueError), open("/proc/self/uid_map") as file:
        version = tuple(map(int, os.uname().release.split(".")[:2]))
        return version >= (5, 14) and file.read().split()[2:] == ["1"]
    return False
