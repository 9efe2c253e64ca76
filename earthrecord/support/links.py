"""Sharing a file by a hard link, where the file system allows it."""

import os
import shutil
import stat
from pathlib import Path


def link_or_copy(source: Path, target: Path, *, readable_by_all: bool = False) -> None:
    """Make the new file `target` a hard link to `source`, or else a copy with its time and mode.

    Args:
        readable_by_all: Let any user read `target`, as a sandbox's user must. A link shares its
            mode with the source, so a private source is copied and stays private.
    """
    must_copy = readable_by_all and not source.stat().st_mode & stat.S_IROTH
    if not must_copy and _try_to_link(source, target):
        return
    if readable_by_all:
        shutil.copyfile(source, target)
        target.chmod(0o644)
    else:
        shutil.copy2(source, target)


def _try_to_link(source: Path, target: Path) -> bool:
    try:
        os.link(source, target)
    except FileExistsError:
        raise  # a copy would write through it, and it may be a link to a user's own file
    except OSError:
        return False  # any cause but a lack of links will stop the copy too
    return True
