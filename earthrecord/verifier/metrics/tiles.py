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

from earthrecord.rasters.files import check_image_size
from earthrecord.rasters.gdal import reading_settings

_LONGEST_HEADER_BYTES = 10_000


def read_tile(
    path: Path, label_shape: tuple[int, ...] | None = None
) -> tuple[NDArray[Any], float | None]:
    """Read a file as an array of bands, rows and columns. Return it and its value for no data.

    Args:
        label_shape: For a prediction, its label's shape. It must have that, or one band of it.
    """
    if path.suffix.lower() == ".npy":
        return _read_npy(path, label_shape), None
    # Left to guess, GDAL would take a text file for a VRT and follow it to the labels.
    driver = "PNG" if path.suffix.lower() == ".png" else "GTiff"
    try:
        with reading_settings(), rasterio.open(path, driver=driver) as file:
            _check_header((file.count, *file.shape), file.dtypes[0], label_shape)
            _check_header((file.count, *file.block_shapes[0]), file.dtypes[0], None)
            return file.read(), file.nodata
    except RasterioError:
        raise ValueError(f"it is not a whole {path.suffix} image") from None


def _read_npy(path: Path, label_shape: tuple[int, ...] | None) -> NDArray[Any]:
    with path.open("rb") as file:
        # A header ends at its first line break after the two or four bytes of its length.
        shape, is_fortran, dtype = _npy_header(file.read(12) + file.readline(_LONGEST_HEADER_BYTES))
        bands = (1, *shape) if len(shape) == 2 else shape
        _check_header(bands, dtype, label_shape)
        size_bytes = math.prod(shape) * dtype.itemsize
        content = file.read(size_bytes)
    if len(content) < size_bytes:
        raise ValueError("it is cut short")
    return np.frombuffer(content, dtype).reshape(bands, order="F" if is_fortran else "C")


@lru_cache(maxsize=16)  # parsing one takes as long as scoring a small tile, and most are alike
def _npy_header(start: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    readers = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
    file = io.BytesIO(start)
    try:
        major_version, _ = np.lib.format.read_magic(file)
        header = readers[major_version](file)
    except Exception:  # the header is Python, and its parser has many kinds
        raise ValueError("it is not a .npy array") from None
    if file.read():
        raise ValueError("it is not a .npy array")
    return header


def _check_header(shape: tuple[int, ...], dtype: Any, label_shape: tuple[int, ...] | None) -> None:
    """Raise ValueError for a type or a shape that must not be read."""
    if "complex" in str(dtype) or np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"it holds {dtype}, not plain numbers")
    shown = shape[1:] if len(shape) == 3 and shape[0] == 1 else shape
    if label_shape and shape not in (label_shape, (1, *label_shape[1:])):
        raise ValueError(f"its shape is {shown}, and the label's is {label_shape[1:]}")
    if len(shape) != 3 or min(shape) < 1:
        raise ValueError(f"its shape is {shown}, and a tile has rows and columns")
    check_image_size("it", shape, dtype)


def check_finite(values: NDArray[Any]) -> None:
    """Raise ValueError if any value is NaN or infinite."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(
            f"{np.count_nonzero(~np.isfinite(values)):,} of its values are NaN or infinite"
        )
