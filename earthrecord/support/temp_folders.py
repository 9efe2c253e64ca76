"""Temporary folders named after their process, so that others can remove them if it is killed."""

import hashlib
import os
import re
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from earthrecord.support.files import remove_tree

_TAG = re.compile(r"([0-9a-f]{8})-(\d+)-(\d+)")


def process_tag() -> str:
    """Name this process by machine, number and start time, since numbers are used again."""
    return f"{_machine_id()}-{os.getpid()}-{_start_time(os.getpid())}"


def has_process_ended(name: str) -> bool:
    """Say whether the process whose tag is part of `name` has ended.

    Return False whenever that cannot be known, as for a process of another machine.
    """
    tag = _TAG.search(name)
    if not tag or tag[1] != _machine_id():
        return False
    pid, start_time = int(tag[2]), int(tag[3])
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    except (PermissionError, OverflowError):
        pass
    return _start_time(pid) not in (None, start_time)


def make_temp_folder(parent: Path | None = None) -> Path:
    """Make a private folder, by default among the temporary files. The caller removes it."""
    return Path(tempfile.mkdtemp(prefix=f"earthrecord-{process_tag()}-", dir=parent))


@contextmanager
def temp_folder(parent: Path | None = None) -> Iterator[Path]:
    """Make a private folder as `make_temp_folder` does, and remove it afterwards."""
    folder = make_temp_folder(parent)
    try:
        yield folder
    finally:
        remove_tree(folder)


def remove_orphaned_folders(parent: Path | None = None) -> int:
    """Remove this user's folders whose process has ended, and return their number."""
    removed = 0
    with suppress(OSError):
        for folder in Path(parent or tempfile.gettempdir()).glob("earthrecord-*"):
            with suppress(OSError):
                is_ours = not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
                if is_ours and has_process_ended(folder.name):
                    remove_tree(folder)
                    removed += 1
    return removed


@cache
def _machine_id() -> str:
    """Identify the machine together with its process namespace.

    Containers may share a host name, yet not see each other's processes.
    """
    place = socket.gethostname()
    with suppress(OSError):
        place += os.readlink("/proc/self/ns/pid")
    return hashlib.sha256(place.encode()).hexdigest()[:8]


def _start_time(pid: int) -> int | None:
    """Find when a process started. Return -1 if it has ended, and None if it is hidden."""
    if sys.platform == "linux":  # psutil's figure moves when the clock is set
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return -1 if fields[0] == b"Z" else int(fields[19])
        return None
    import psutil

    with suppress(psutil.Error):
        return int(psutil.Process(pid).create_time())
    return None
