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
            _rename_unless_taken(draft, path)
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
    """Write a file through a draft. The options are those of `whole_file`."""
    with whole_file(path, replace=replace, flush=flush) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Give an empty draft to fill; it takes the name `path`, which must be free or empty."""
    draft = path.resolve().with_name(f".draft-{secrets.token_hex(8)}")
    draft.mkdir(parents=True)
    try:
        yield draft
        draft.rename(path.resolve())
    finally:
        remove_tree(draft)


def open_to_all(folder: Path) -> None:
    """Let a sandbox's user read a folder and its files, whatever the umask."""
    for parent, _, names in os.walk(folder):
        Path(parent).chmod(0o755)
        for name in names:
            path = Path(parent, name)
            state = path.stat()
            is_readable = state.st_mode & 0o444 == 0o444
            # A file with other links may be a user's own, whose mode must stay.
            if not is_readable and state.st_nlink == 1:
                path.chmod(state.st_mode | 0o444)


def write_json(path: Path, value: object, *, replace: bool = True) -> None:
    """Write a value as an indented JSON file."""
    # The standard encoder keeps whatever a model may submit: NaN, huge integers, half a character.
    write_whole(path, json.dumps(value, indent=1) + "\n", replace=replace)


def write_json_lines(path: Path, rows: Iterable[object], *, flush: bool = True) -> None:
    """Write a JSON Lines file, with one row on each line."""
    write_whole(path, "".join(json.dumps(row) + "\n" for row in rows), flush=flush)


def check_is_file(path: StrPath) -> None:
    """Refuse a pipe or a device before it is opened, since that may never return."""
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InputError(f"{path} is a pipe or a device. Save it as a file first.")


def lacks_links(error: OSError) -> bool:
    """Say whether a link failed because the file system or the file's owner forbids links."""
    return error.errno in _NO_LINKS


def _rename_unless_taken(draft: Path, path: Path) -> None:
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
    """Remove a folder with all that it holds, even if it is locked or very deep."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        # An agent may leave folders that are locked, or too deep for Python. Files keep their
        # modes, since they may be links to a user's own.
        unlock = ["find", str(folder), "-type", "d", "-execdir", "chmod", "u+rwx", "{}", ";"]
        for command in (unlock, ["rm", "-rf", str(folder)]):
            subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, capture_output=True, check=False)
