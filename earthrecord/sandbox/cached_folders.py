"""Folders in the cache that a sandbox is shown. Each appears whole, with its files' checksum."""

from collections.abc import Callable
from pathlib import Path
from stat import S_ISREG

from filelock import FileLock

from earthrecord.errors import PrerequisiteError
from earthrecord.support.temp_folders import remove_orphaned_folders, temp_folder
from earthrecord.views.checksums import digest, hash_files, scan

_FILES_HASH = ".files-sha256"

Fill = Callable[[Path, Path], None]
"""Makes the folder that it is given first. The second is for its own temporary files."""


def provide_folder(target: Path, fill: Fill, lock: Path) -> None:
    """Check a folder of the cache, or make it. Drafts are made beside the `lock` file."""
    if not target.exists():  # only then must the cache be writable
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            if not target.exists():
                remove_orphaned_folders(lock.parent)
                with temp_folder(lock.parent) as scratch:
                    _make_whole(target, fill, scratch)
                return
    recorded = target / _FILES_HASH
    if not recorded.exists() or recorded.read_text() != _hash_of_files(target):
        raise PrerequisiteError(
            f"The files in {target} have changed since they were fetched. Remove that folder, "
            "and they will be fetched again."
        )


def _make_whole(target: Path, fill: Fill, scratch: Path) -> None:
    draft = scratch / "draft"
    fill(draft, scratch)
    (draft / _FILES_HASH).write_text(_hash_of_files(draft))
    target.parent.mkdir(parents=True, exist_ok=True)
    # Docker's sandbox has a user of its own, who must get in whatever our umask is.
    for path in (target.parent, draft, *draft.rglob("*")):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | (0o555 if path.is_dir() else 0o444))
    draft.rename(target)


def _hash_of_files(folder: Path) -> str:
    files = [path for path, state in scan(folder).items() if S_ISREG(state.st_mode)]
    return digest(dict(hash_files(folder, [path for path in files if path != _FILES_HASH])))
