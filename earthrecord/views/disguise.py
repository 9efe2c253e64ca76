"""Hide from an agent which version of a site it sees.

A site's views are made alike in time, mode, owner and link count, so that `ls -l` tells nothing.
They are also mounted from a path without their name: a sandbox's mount table gives the host path of
/data, and a symbolic link does not hide it.
"""

import os
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from earthrecord.support.files import StrPath, lacks_links
from earthrecord.support.temp_folders import remove_orphaned_folders, temp_folder
from earthrecord.views.checksums import scan, without_clutter

VERIFIED_TIME_S = 1_767_225_600
"""2026-01-01 UTC. A file gets this time once its hash is right, and loses it when written."""

_DAY_S = 24 * 3600


class _File(NamedTuple):
    path_in_view: str
    full_path: str
    state: os.stat_result


def mark_verified(file: int | str | Path, mode: int = 0o644) -> None:
    """Mark a file as verified, by giving it the time and the mode that all such files have."""
    with suppress(PermissionError):  # exFAT and some shares have no modes
        os.chmod(file, mode)
    os.utime(file, ns=(_today_ns(), VERIFIED_TIME_S * 10**9))


def is_marked_verified(state: os.stat_result) -> bool:
    """Say whether a file was marked as verified and has not been written since."""
    return state.st_mtime_ns == VERIFIED_TIME_S * 10**9


def mark_unverified(file: str | Path) -> None:
    """Give a file the present time, so that whoever next needs it must hash it."""
    os.utime(file)


def mark_used(views: Sequence[Path]) -> None:
    """Give all files of the views the start of today as their time of last access.

    Clusters purge files by that time, and reading through a read-only mount does not move it.
    """
    files = _distinct_files(views)
    if all(is_marked_used(file.state) for file in files):
        return
    today_ns = _today_ns()
    # Every file, since this also sets the time of last change.
    for file in files:
        with suppress(FileNotFoundError, PermissionError):  # just removed, or another user's
            modified_ns = os.lstat(file.full_path).st_mtime_ns
            os.utime(file.full_path, ns=(today_ns, modified_ns), follow_symlinks=False)


def is_marked_used(state: os.stat_result) -> bool:
    """Say whether `mark_used` has reached this file today, and nothing has read it since."""
    return state.st_atime_ns == _today_ns()


def _today_ns() -> int:
    return int(time.time()) // _DAY_S * _DAY_S * 10**9


def tidy_folders(view: Path) -> None:
    """Remove the empty folders, and give the others one time and one mode."""
    for folder, _, _ in os.walk(view, topdown=False):
        if os.listdir(folder) or Path(folder) == view:
            mark_verified(folder, 0o755)
        else:
            os.rmdir(folder)


def equalize_links_and_owners(views: Sequence[Path], spares: Path) -> None:
    """Give all files of the views one owner and one link count, with links kept in `spares`."""
    spare_links = defaultdict(list)
    if spares.exists():
        for name, state in scan(spares).items():
            spare_links[state.st_ino].append(spares / name)
    files = _distinct_files(views)
    real_links = {
        file.state.st_ino: file.state.st_nlink - len(spare_links[file.state.st_ino])
        for file in files
    }
    for inode in spare_links.keys() - real_links.keys():
        for link in spare_links.pop(inode):
            link.unlink()
    most = max(real_links.values(), default=1)
    if most == 1 and not any(spare_links.values()):
        return
    spares.mkdir(parents=True, exist_ok=True)
    owner = views[0].stat()
    for file in files:
        existing = spare_links[file.state.st_ino]
        wanted = most - real_links[file.state.st_ino]
        for link in existing[wanted:]:
            link.unlink()
        try:
            for _ in range(wanted - len(existing)):
                os.link(file.full_path, spares / secrets.token_hex(8))
            os.chown(file.full_path, owner.st_uid, owner.st_gid, follow_symlinks=False)
        except OSError as error:
            if not lacks_links(error):
                raise


def _distinct_files(views: Sequence[Path]) -> list[_File]:
    """List each file once, however many of the views share it.

    They come in order of name, so that their times of last change (`ls -lc`) follow names alone.
    """
    files = {}
    for view in views:
        for path, state in scan(view).items():
            files[state.st_ino] = _File(path, f"{view}/{path}", state)
    return sorted(files.values(), key=lambda file: file.path_in_view)


@contextmanager
def stage_under_random_name(data_dir: StrPath, folder: Path) -> Iterator[Path | None]:
    """Give a temporary tree of hard links to a folder's files, or None if none can be made.

    It lies in the data folder if possible, and otherwise among the temporary files.
    """
    for parent in (_staging_folder(data_dir), None):
        with ExitStack() as stack:
            try:
                if parent:
                    parent.mkdir(parents=True, exist_ok=True)
                    stack.callback(_remove_if_empty, parent)
                tree = stack.enter_context(temp_folder(parent)).resolve() / "view"
                _link_tree(folder, tree)
            except OSError:
                continue
            yield tree
            return
    yield None


def remove_orphaned_staging(data_dir: StrPath) -> int:
    """Remove the trees of links that killed processes left, and return their number."""
    return remove_orphaned_folders(_staging_folder(data_dir))


def _staging_folder(data_dir: StrPath) -> Path:
    return Path(data_dir, "views", ".staged")


def _link_tree(folder: Path, tree: Path) -> None:
    paths = without_clutter(scan(folder))
    for parent in set(map(os.path.dirname, paths)):
        (tree / parent).mkdir(parents=True, exist_ok=True)
    for path in paths:
        os.link(f"{folder}/{path}", f"{tree}/{path}", follow_symlinks=False)
    tidy_folders(tree)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
