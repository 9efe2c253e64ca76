"""A view that lies under its own name is shown through a nameless tree of hard links.

A sandbox's mount table gives the host path of /data, and a symbolic link does not hide it.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from earthrecord.support.files import StrPath
from earthrecord.support.temp_folders import owned_folder, sweep_folders
from earthrecord.views.checksums import scan, without_clutter
from earthrecord.views.disguise import settle_folders
from earthrecord.views.store import Store


@contextmanager
def nameless(data_dir: StrPath, folder: Path) -> Iterator[Path | None]:
    """The same files at a path that says nothing of them. None if no link can be made."""
    if Store(data_dir).holds(folder):
        yield folder
        return
    for parent in (_staging(data_dir), None):
        with ExitStack() as stack:
            try:
                if parent:
                    parent.mkdir(parents=True, exist_ok=True)
                    stack.callback(_remove_if_empty, parent)
                tree = stack.enter_context(owned_folder(parent)).resolve() / "view"
                _link_tree(folder, tree)
            except OSError:
                continue
            yield tree
            return
    yield None


def sweep_staged(data_dir: StrPath) -> int:
    return sweep_folders(_staging(data_dir))


def _staging(data_dir: StrPath) -> Path:
    return Path(data_dir, "views", ".staged")


def _link_tree(folder: Path, tree: Path) -> None:
    paths = without_clutter(scan(folder))
    for parent in set(map(os.path.dirname, paths)):
        (tree / parent).mkdir(parents=True, exist_ok=True)
    for path in paths:
        os.link(f"{folder}/{path}", f"{tree}/{path}", follow_symlinks=False)
    settle_folders(tree)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
