"""Finding and ending the agent's processes."""

import ctypes
import os
import signal
import sys
from contextlib import suppress

_PR_SET_DUMPABLE, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 4, 15, 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *arguments: 0


def become_init() -> None:
    """Make this process the one that adopts orphans and that commands cannot inspect."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(_PR_SET_NAME, b"init", 0, 0, 0)
    _prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # commands share our user, but must not reach our streams
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def become_command() -> None:
    """Prepare a new child process to run a command."""
    # Children that detach come back to the command, so a time-out can find them all.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)  # or its own files in /proc are closed to it
    # When memory runs out, the kernel takes a command and not the server.
    with suppress(OSError):
        os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")


def other_pids() -> list[int]:
    """List every process but this one. The list is empty where there is no /proc."""
    if sys.platform != "linux":
        return []
    names = os.listdir("/proc")
    return [int(name) for name in names if name.isdigit() and int(name) != os.getpid()]


def kill_command(pid: int) -> None:
    """Kill a command with all that it started."""
    send_signal({pid}, signal.SIGSTOP)
    _kill_below(pid)
    send_signal({-pid, pid}, signal.SIGKILL)


def kill_all() -> None:
    """Kill every process of the sandbox but this one."""
    if os.getpid() == 1:  # the sandbox has its own process numbers, so -1 reaches nothing outside
        send_signal({-1}, signal.SIGKILL)
    else:
        _kill_below(os.getpid())


def send_signal(pids: set[int], number: int) -> None:
    """Signal each process that still exists. A negative number stands for a group."""
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _kill_below(root: int) -> None:
    """Kill a process's descendants. Stop them first, or they could fork faster than they die."""
    stopped: set[int] = set()
    while fresh := _descendants(root) - stopped:
        stopped |= fresh
        send_signal(fresh, signal.SIGSTOP)
    send_signal(stopped, signal.SIGKILL)


def _descendants(root: int) -> set[int]:
    children: dict[int, list[int]] = {}
    for pid in other_pids():
        with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(pid)
    found = list(children.get(root, ()))
    for pid in found:  # the list grows as it is read
        found += children.get(pid, ())
    return set(found)
