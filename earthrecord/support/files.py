"""Files that appear whole or not at all."""

import errno
import json
import os
import secrets
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from earthrecord.errors import InputError

StrPath = str | os.PathLike[str]

_NO_LINKS = {errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK, errno.EXDEV}


@contextmanager
def whole_file(path: Path, *, replace: bool = True, flush: bool = True) -> Iterator[Path]:
    """Give a draft to write; it takes the name `path` once it is complete and on disk.

    Without `replace`, the first writer wins and any other gets FileExistsError.
    Without `flush`, it is whole after a kill but perhaps not after a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(8)}{path.suffix}")
    try:
        yield draft
        if flush:
            _flush_to_disk(draft)
        if replace:
            draft.replace(path)
        else:
            _claim(draft, path)
        if flush:
            _flush_to_disk(path.parent)
    except OSError as error:
        if error.filename in (None, draft, str(draft)):  # these would mean nothing to a user
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_whole(
    path: Path, content: str | bytes, *, replace: bool = True, flush: bool = True
) -> None:
    with whole_file(path, replace=replace, flush=flush) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Give an empty draft to fill; it takes the name `path`, which must be free or empty."""
    (draft := path.resolve().with_name(f".draft-{secrets.token_hex(8)}")).mkdir(parents=True)
    try:
        yield draft
        draft.rename(path.resolve())
    finally:
        remove_tree(draft)


def open_to_all(folder: Path) -> None:
    """Let a sandbox's user read it, whatever the umask."""
    for parent, _, names in os.walk(folder):
        Path(parent).chmod(0o755)
        for path in (Path(parent, name) for name in names):
            if (mode := path.stat().st_mode) & 0o444 != 0o444 and path.stat().st_nlink == 1:
                path.chmod(mode | 0o444)


def write_json(path: Path, value: object, *, replace: bool = True) -> None:
    # The standard encoder keeps whatever a model may submit: NaN, huge integers, half a character.
    write_whole(path, json.dumps(value, indent=1) + "\n", replace=replace)


def write_json_lines(path: Path, rows: Iterable[object], *, flush: bool = True) -> None:
    write_whole(path, "".join(json.dumps(row) + "\n" for row in rows), flush=flush)


def check_is_file(path: StrPath) -> None:
    """Refuse a pipe or a device before it is opened, since that may never return."""
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InputError(f"{path} is a pipe or a device. Save it as a file first.")


def lacks_links(error: OSError) -> bool:
    """Whether a link failed because the file system or the file's owner does not allow it."""
    return error.errno in _NO_LINKS


def _claim(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError as error:
        if not lacks_links(error):
            raise
        if path.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
        draft.replace(path)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # some shares cannot flush folders
            raise
    finally:
        os.close(descriptor)


def remove_tree(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # An agent may leave folders that are locked, or too deep for Python. Files keep their
        # modes, since they may be links to a user's own.
        unlock = ["find", str(folder), "-type", "d", "-execdir", "chmod", "u+rwx", "{}", ";"]
        for command in (unlock, ["rm", "-rf", str(folder)]):
            subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, capture_output=True, check=False)
