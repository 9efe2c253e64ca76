"""Telling an asset that is dead from one that only failed this time."""

from http import HTTPStatus
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from urllib.parse import unquote, urlsplit

import requests

from earthrecord.authoring.catalogue.windows import can_clip
from earthrecord.authoring.outlines.area import Area
from earthrecord.rasters.gdal import reading_settings

_TIMEOUT_S = 60
_CHUNK_BYTES = 2**20


def why_dead(url: str, area: Area, scratch: Path) -> str | None:
    """Look for proof that an asset which GDAL failed to read will never be readable.

    GDAL's errors prove nothing: it words a broken connection much as it does a broken file. So
    the storage must say that there is no such file, or hand over all of one that cannot be read.

    Args:
        scratch: A folder that can hold the whole file for a moment.

    Returns:
        What is wrong with the asset, or None if there is no proof.
    """
    try:
        # Only a stored file comes as a range. A proxy's or a busy server's page does not.
        headers = {"Range": "bytes=0-", "Accept-Encoding": "identity"}
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_S) as response:
            if _file_name(response.url) != _file_name(url):  # sent on to some other page
                return None
            if response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                return "not found"
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return "an empty file"
            if response.status_code == HTTPStatus.PARTIAL_CONTENT:
                return _why_unreadable(response, area, scratch)
    except requests.RequestException:
        pass
    return None


def _why_unreadable(response: requests.Response, area: Area, scratch: Path) -> str | None:
    """Save a whole file, and say what is wrong with it. None if it is sound, or was cut off."""
    with NamedTemporaryFile(dir=scratch, prefix=".draft-") as copy:
        for chunk in response.iter_content(_CHUNK_BYTES):
            copy.write(chunk)
        copy.flush()
        is_whole = response.headers.get("Content-Range", "").endswith(f"/{copy.tell()}")
        with reading_settings():
            if not is_whole or can_clip(Path(copy.name), area):
                return None
        copy.seek(0)
        is_text = b"\0" not in copy.read(1024)
    return "a page of text" if is_text else "a damaged raster"


def _file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path)).name
