"""Writing thousands of one-tile Cloud Optimized GeoTIFFs quickly."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.io import MemoryFile

from earthrecord.sample.grids import Grid

_TILE_PX = 128
_TILE_OFFSETS_TAG = 324
_TILE_BYTE_COUNTS_TAG = 325
_DIRECTORY_ENTRY_BYTES = 12
_LONG = struct.Struct("<I")


class CogWriter:
    """Writes files that share a grid, a data type and a fill value.

    GDAL spends about 6 ms on each file, nearly all of it on encoding the coordinate system. With
    rasterio's COG writer for each of its 3,816 rasters, the sample takes 32 s of CPU time and not
    9 s. So GDAL writes the header once, and each file is that header and its own deflated tile.
    """

    def __init__(self, grid: Grid, dtype: str, nodata: float | None) -> None:
        if grid.side_px > _TILE_PX:
            raise ValueError(f"A grid of {grid.side_px} pixels does not fit one tile.")
        self._dtype = np.dtype(dtype).newbyteorder("<")
        template = _written_by_gdal(grid, dtype, nodata)
        value_at = _tag_value_positions(template)
        (tile_at,) = _LONG.unpack_from(template, value_at[_TILE_OFFSETS_TAG])
        size_at = value_at[_TILE_BYTE_COUNTS_TAG]
        self._before_size = template[:size_at]
        self._after_size = template[size_at + _LONG.size : tile_at - _LONG.size]

    def write(self, path: Path, pixels: NDArray[Any]) -> None:
        """Write one file, and any folders that it needs."""
        tile = np.zeros((_TILE_PX, _TILE_PX), self._dtype)
        tile[: pixels.shape[0], : pixels.shape[1]] = pixels
        deflated = zlib.compress(tile.tobytes())
        size = _LONG.pack(len(deflated))
        # The format frames a tile with its size before it and its last four bytes after it.
        framed = size + deflated + deflated[-4:]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self._before_size + size + self._after_size + framed)


def _written_by_gdal(grid: Grid, dtype: str, nodata: float | None) -> bytes:
    with MemoryFile() as file:
        with file.open(
            driver="COG",
            width=grid.side_px,
            height=grid.side_px,
            count=1,
            dtype=dtype,
            nodata=nodata,
            crs=grid.crs,
            transform=grid.transform,
            blocksize=_TILE_PX,
            compress="DEFLATE",
        ) as raster:
            raster.write(np.ones((grid.side_px, grid.side_px), dtype), 1)
        return bytes(file.getbuffer())


def _tag_value_positions(tiff: bytes) -> dict[int, int]:
    """Find where each tag of a little-endian TIFF's first directory keeps its value."""
    (directory_at,) = _LONG.unpack_from(tiff, 4)
    (count,) = struct.unpack_from("<H", tiff, directory_at)
    positions = {}
    for index in range(count):
        entry_at = directory_at + 2 + index * _DIRECTORY_ENTRY_BYTES
        (tag,) = struct.unpack_from("<H", tiff, entry_at)
        positions[tag] = entry_at + 8  # after the tag, its type and its count
    return positions
