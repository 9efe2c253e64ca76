"""Make a site's views alike in time, mode, owner and link count, so that `ls -l` tells nothing."""

import os
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from earthrecord.support.files import lacks_links
from earthrecord.views.checksums import scan

STAMP_S = 1_767_225_600
"""2026-01-01 UTC. A file gets this time once its hash is right, and loses it when written."""

_DAY_S = 24 * 3600


def stamp(file: int | str | Path, mode: int = 0o644) -> None:
    with suppress(PermissionError):  # exFAT and some shares have no modes
        os.chmod(file, mode)
    os.utime(file, ns=(_today_ns(), STAMP_S * 10**9))


def is_stamped(state: os.stat_result) -> bool:
    return state.st_mtime_ns == STAMP_S * 10**9


def unstamp(file: str | Path) -> None:
    """Whoever next needs the file must hash it."""
    os.utime(file)


def mark_used(views: Sequence[Path]) -> None:
    """Give all files of the views the start of today as their time of last access.

    Clusters purge files by that time, and reading through a read-only mount does not move it.
    """
    files = {s.st_ino: (path, view, s) for view in views for path, s in scan(view).items()}
    if all(is_marked_used(state) for *_, state in files.values()):
        return
    today_ns = _today_ns()
    # Every file and in order of name, since this also sets the time of last change.
    for path, view, _ in sorted(files.values(), key=lambda file: file[0]):
        file = f"{view}/{path}"
        with suppress(FileNotFoundError, PermissionError):  # just removed, or another user's
            os.utime(file, ns=(today_ns, os.lstat(file).st_mtime_ns), follow_symlinks=False)


def is_marked_used(state: os.stat_result) -> bool:
    return state.st_atime_ns == _today_ns()


def _today_ns() -> int:
    return int(time.time()) // _DAY_S * _DAY_S * 10**9


def settle_folders(view: Path) -> None:
    """Remove the empty folders, and stamp the others."""
    for folder, _, _ in os.walk(view, topdown=False):
        if os.listdir(folder) or Path(folder) == view:
            stamp(folder, 0o755)
        else:
            os.rmdir(folder)


def even_out(views: Sequence[Path], spares: Path) -> None:
    """Give all files of the views one owner and one link count, with links kept in `spares`."""
    spare_links = defaultdict(list)
    for name, state in (scan(spares) if spares.exists() else {}).items():
        spare_links[state.st_ino].append(spares / name)
    files = {s.st_ino: (path, view, s) for view in views for path, s in scan(view).items()}
    for inode in spare_links.keys() - files.keys():
        for link in spare_links.pop(inode):
            link.unlink()
    links = {inode: s.st_nlink - len(spare_links[inode]) for inode, (*_, s) in files.items()}
    most = max(links.values(), default=1)
    if most == 1 and not any(spare_links.values()):
        return
    spares.mkdir(parents=True, exist_ok=True)
    owner = views[0].stat()
    # In order of name, so that the times of last change (`ls -lc`) follow the names alone.
    for path, view, state in sorted(files.values(), key=lambda file: file[0]):
        file, wanted = f"{view}/{path}", most - links[state.st_ino]
        for link in spare_links[state.st_ino][wanted:]:
            link.unlink()
        try:
            for _ in range(wanted - len(spare_links[state.st_ino])):
                os.link(file, spares / secrets.token_hex(8))
            os.chown(file, owner.st_uid, owner.st_gid, follow_symlinks=False)
        except OSError as error:
            if not lacks_links(error):
                raise
