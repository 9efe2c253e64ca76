"""Copying a folder out of a sandbox. What comes out is plain files, within limits."""

import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile

from earthrecord.errors import Fault
from earthrecord.sandbox import Sandbox
from earthrecord.support.files import open_to_all
from earthrecord.support.formatting import format_size

MOST_FILES = 200_000

_TIMEOUT_S = 1800
_PACK = """
cd -- "$1" || exit 2
find "$2" . -type f ! -path '*/__pycache__/*' -print0 |
    tar --null --no-recursion --hard-dereference $3 -T - -cf -
"""


class Unfit(Exception):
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
    """Links are followed inside the sandbox or left out, so none ever means anything here."""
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
            raise Unfit(f"it holds more than {format_size(most_bytes)}")
        if packed.status:
            raise Unfit("it is not a folder whose files can all be read and stay unchanged")
        archive.seek(0)
        try:
            with tarfile.open(fileobj=archive, mode="r:") as tar:
                _unpack(tar, to, is_wanted)
        except (tarfile.TarError, FileExistsError, NotADirectoryError, RecursionError):
            raise Unfit("its files cannot be copied") from None
    open_to_all(to)


def _unpack(tar: tarfile.TarFile, to: Path, is_wanted: Callable[[PurePosixPath], bool]) -> None:
    for number, member in enumerate(tar):
        name = PurePosixPath(member.name)
        if number >= MOST_FILES or len(member.name.encode(errors="replace")) > 1000:
            raise Unfit(f"it has more than {MOST_FILES:,} files, or a very long path")
        is_plain = member.isreg() and not member.issparse()
        if is_plain and not name.is_absolute() and ".." not in name.parts and is_wanted(name):
            (path := to / name).parent.mkdir(parents=True, exist_ok=True)
            content = tar.extractfile(member)
            assert content
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(0o755 if member.mode & 0o100 else 0o644)
