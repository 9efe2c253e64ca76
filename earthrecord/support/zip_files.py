"""Zip files, such as .npz and Inspect's logs, which other libraries read whole."""

import zipfile
from pathlib import Path

from earthrecord.errors import InputError
from earthrecord.support.files import check_is_file
from earthrecord.support.formatting import format_size

LARGEST_MEMBER_BYTES = 1_000_000_000


def check_members(path: Path) -> None:
    """Refuse a zip file with a member too large to unpack. Any other file is one member."""
    check_is_file(path)
    sizes = [path.stat().st_size]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            sizes = [member.file_size for member in archive.infolist()]
    if max(sizes, default=0) > LARGEST_MEMBER_BYTES:
        raise InputError(
            f"{path} unpacks to a part of {format_size(max(sizes))}, "
            f"which is more than the {format_size(LARGEST_MEMBER_BYTES)} allowed."
        )
