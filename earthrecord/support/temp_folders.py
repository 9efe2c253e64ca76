"""Marks what a process must remove when it ends, so that others can if it is killed first."""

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

_MARK = re.compile(r"([0-9a-f]{8})-(\d+)-(\d+)")


def owner_mark() -> str:
    """This machine, this process and its time of start, since process numbers are used again."""
    return f"{_machine()}-{os.getpid()}-{_started(os.getpid())}"


def is_dead(mark: str) -> bool:
    """False whenever that cannot be known, as for a process of another machine."""
    parts = _MARK.search(mark)
    if not parts or parts[1] != _machine():
        return False
    try:
        os.kill(int(parts[2]), 0)
    except ProcessLookupError:
        return True
    except (PermissionError, OverflowError):
        pass
    return _started(int(parts[2])) not in (None, int(parts[3]))


def make_owned_folder(parent: Path | None = None) -> Path:
    """Private, and by default among the temporary files."""
    return Path(tempfile.mkdtemp(prefix=f"earthrecord-{owner_mark()}-", dir=parent))


@contextmanager
def owned_folder(parent: Path | None = None) -> Iterator[Path]:
    folder = make_owned_folder(parent)
    try:
        yield folder
    finally:
        remove_tree(folder)


def sweep_folders(parent: Path | None = None) -> int:
    """Remove this user's folders whose owner is dead, and give their number."""
    removed = 0
    with suppress(OSError):
        for folder in Path(parent or tempfile.gettempdir()).glob("earthrecord-*"):
            with suppress(OSError):
                is_ours = not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
                if is_ours and is_dead(folder.name):
                    remove_tree(folder)
                    removed += 1
    return removed


@cache
def _machine() -> str:
    """Containers may share a host name, yet not see each other's processes."""
    place = socket.gethostname()
    with suppress(OSError):
        place += os.readlink("/proc/self/ns/pid")
    return hashlib.sha256(place.encode()).hexdigest()[:8]


def _started(pid: int) -> int | None:
    """-1 for a process that has ended, and None for one that is hidden from us."""
    if sys.platform == "linux":  # psutil's figure moves when the clock is set
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return -1 if fields[0] == b"Z" else int(fields[19])
        return None
    import psutil

    with suppress(psutil.Error):
        return int(psutil.Process(pid).create_time())
    return None
