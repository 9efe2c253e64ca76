"""Copying a folder out of a sandbox. What comes out is plain files, within limits."""

import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile

from earthrecord.errors import Fault
from earthrecord.sandbox import Sandbox
from earthrecord.support.files import open_to_all
from earthrecord.support.formatting import format_size
from earthrecord.support.tar_files import ArchiveTooLarge, extract_file, plain_files, stays_inside

MOST_FILES = 200_000

_LONGEST_PATH_BYTES = 1000
_TIMEOUT_S = 1800
_PACK = """
cd -- "$1" || exit 2
find "$2" . -type f ! -path '*/__pycache__/*' -print0 |
    tar --null --no-recursion --hard-dereference $3 -T - -cf -
"""


class CannotCopy(Exception):
    """The folder is missing, too large or not made of plain files."""


def copy_out(
    sandbox: Sandbox,
    path: str,
    to: Path,
    most_bytes: int,
    *,
    follow_links: bool,
    is_wanted: Callable[[PurePosixPath], bool] = bool,
) -> None:
    """Copy the files of a sandbox's folder `path` into the folder `to`.

    Links are followed inside the sandbox or left out, so none ever means anything on the host.

    Raises:
        CannotCopy: The folder is at fault.
        Fault: The host's disk is at fault.
    """
    with TemporaryFile(dir=to.parent) as archive:
        errors: list[OSError] = []

        def keep(stream: int, chunk: bytes) -> None:
            try:
                if stream == 1 and archive.tell() <= most_bytes:
                    archive.write(chunk)
            except OSError as error:  # it would end the thread that listens to the sandbox
                errors.append(error)

        flags = ("-L", "--dereference") if follow_links else ("-P", "")
        script = f"({_PACK}) | head -c {most_bytes + 1}"
        argv = ["bash", "-o", "pipefail", "-c", script, "bash", path, *flags]
        packed = sandbox.run(argv, timeout_s=_TIMEOUT_S, on_output=keep)
        if errors:
            raise Fault(f"Cannot write to {to.parent}: {errors[0].strerror}.")
        if archive.tell() > most_bytes:
            raise CannotCopy(f"it holds more than {format_size(most_bytes)}")
        if packed.status:
            raise CannotCopy("it is not a folder whose files can all be read and stay unchanged")
        archive.seek(0)
        try:
            with tarfile.open(fileobj=archive, mode="r:") as tar:
                _unpack(tar, to, is_wanted)
        except ArchiveTooLarge:
            raise CannotCopy(f"it has more than {MOST_FILES:,} files") from None
        except (tarfile.TarError, FileExistsError, NotADirectoryError, RecursionError):
            raise CannotCopy("its files cannot be copied") from None
    open_to_all(to)


def _unpack(tar: tarfile.TarFile, to: Path, is_wanted: Callable[[PurePosixPath], bool]) -> None:
    for file in plain_files(tar, MOST_FILES):
        if len(file.name.encode(errors="replace")) > _LONGEST_PATH_BYTES:
            raise CannotCopy(f"it has a path of more than {_LONGEST_PATH_BYTES:,} bytes")
        name = PurePosixPath(file.name)
        if not file.is_sparse and stays_inside(name) and is_wanted(name):
            extract_file(file, to / name, overwrite=False)
            (to / name).chmod(0o755 if file.is_executable else 0o644)
