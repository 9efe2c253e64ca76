"""Arrays from .npy, GeoTIFF and PNG files. A pipeline wrote some, so their headers are checked."""

import io
import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.errors import RasterioError

from earthrecord.rasters.layers import check_image_size

_LONGEST_HEADER_BYTES = 10_000


def read_tile(path: Path, like: tuple[int, ...] | None = None) -> tuple[NDArray[Any], float | None]:
    """Its bands, rows and columns, and its value for no data.

    Args:
        like: The label's shape. The file must have that, or one band of it.
    """
    if path.suffix.lower() == ".npy":
        return _read_npy(path, like), None
    # Left to guess, GDAL would take a text file for a VRT and follow it to the labels.
    driver = "PNG" if path.suffix.lower() == ".png" else "GTiff"
    try:
        with (
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"),
            rasterio.open(path, driver=driver) as file,
        ):
            _check((file.count, *file.shape), file.dtypes[0], like)
            _check((file.count, *file.block_shapes[0]), file.dtypes[0], None)
            return file.read(), file.nodata
    except RasterioError:
        raise ValueError(f"it is not a whole {path.suffix} image") from None


def _read_npy(path: Path, like: tuple[int, ...] | None) -> NDArray[Any]:
    with path.open("rb") as file:
        # A header ends at its first line break after the two or four bytes of its length.
        shape, is_fortran, dtype = _npy_header(file.read(12) + file.readline(_LONGEST_HEADER_BYTES))
        bands = (1, *shape) if len(shape) == 2 else shape
        _check(bands, dtype, like)
        content = file.read(size_bytes := math.prod(shape) * dtype.itemsize)
    if len(content) < size_bytes:
        raise ValueError("it is cut short")
    return np.frombuffer(content, dtype).reshape(bands, order="F" if is_fortran else "C")


@lru_cache(maxsize=16)  # parsing one takes as long as scoring a small tile, and most are alike
def _npy_header(start: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    readers = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
    try:
        header = readers[np.lib.format.read_magic(file := io.BytesIO(start))[0]](file)
    except Exception:  # the header is Python, and its parser has many kinds
        raise ValueError("it is not a .npy array") from None
    if file.read():
        raise ValueError("it is not a .npy array")
    return header


def _check(shape: tuple[int, ...], dtype: Any, like: tuple[int, ...] | None) -> None:
    if "complex" in str(dtype) or np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"it holds {dtype}, not plain numbers")
    shown = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    if like and shape not in (like, (1, *like[1:])):
        raise ValueError(f"its shape is {shown}, and the label's is {like[1:]}")
    if len(shape) != 3 or min(shape) < 1:
        raise ValueError(f"its shape is {shown}, and a tile has rows and columns")
    check_image_size("it", shape, dtype)


def check_finite(values: NDArray[Any]) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(
            f"{np.count_nonzero(~np.isfinite(values)):,} of its values are NaN or infinite"
        )
