"""The settings under which GDAL reads, writes and downloads rasters.

Each function returns a context manager, and its settings end with the `with` block.
"""

import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

import rasterio
from rasterio.errors import NotGeoreferencedWarning

# Otherwise GDAL lists the folder for every file that it opens, which makes large sites quadratic.
_READING = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
_READING_RECORDS = {
    # It still asks for a header, a world file or an .aux.xml by name.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    # Otherwise it guesses which way up a NetCDF file is. We go by the file's coordinates.
    "GDAL_NETCDF_BOTTOMUP": "NO",
    # Otherwise it takes 360 off any x above 180, even if that is in metres.
    "GDAL_NETCDF_CENTERLONG_180": "NO",
}
# Otherwise GDAL may leave an .aux.xml file beside what it writes.
_WRITING = {**_READING, "GDAL_PAM_ENABLED": "NO"}
_DOWNLOADING = {
    **_WRITING,
    "GDAL_HTTP_MAX_RETRY": 6,
    "GDAL_HTTP_RETRY_DELAY": 1,
    "GDAL_HTTP_TIMEOUT": 120,
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
}


def reading_settings() -> AbstractContextManager[object]:
    """Set GDAL up to read local files, without looking at the files beside them."""
    return _apply(_READING)


def record_settings() -> AbstractContextManager[object]:
    """Set GDAL up to read the rasters of a record, with the files that belong beside them."""
    return _apply(_READING_RECORDS)


def writing_settings() -> AbstractContextManager[object]:
    """Set GDAL up to read and write local files, with nothing written beside them."""
    return _apply(_WRITING)


def download_settings() -> AbstractContextManager[object]:
    """Set GDAL up to read over HTTP, with retries and a timeout, and to write local files."""
    return _apply(_DOWNLOADING)


def _apply(settings: Mapping[str, object]) -> AbstractContextManager[object]:
    # Changing settings takes as long as reading a small file, so a loop may make them once.
    if rasterio.env.hasenv() and settings.items() <= rasterio.env.getenv().items():
        return nullcontext()
    # For good, since `warnings.catch_warnings` is not safe among threads.
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
    environment: AbstractContextManager[object] = rasterio.Env(**settings)
    return environment
