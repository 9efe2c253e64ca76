"""Pixel values of any depth as the 8 bits that a model can see."""

import io
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_LONGEST_SIDE_PX = 4096


def stretched(values: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    """Scale values from `low` to `high` to 8 bits. Others are clipped; masked and NaN become 0."""
    filled = np.nan_to_num(np.ma.filled(values.astype(float), low), nan=low)
    levels: NDArray[np.uint8] = np.round(255 * np.clip((filled - low) / (high - low), 0, 1)).astype(
        np.uint8
    )
    return levels


def stretched_to_fit(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale values between the 2nd and 98th percentiles of those that are unmasked and finite."""
    valid = np.ma.compressed(values)
    valid = valid[np.isfinite(valid)]
    if not valid.size:
        return np.zeros(values.shape, np.uint8)
    low, high = np.percentile(valid, [2, 98])
    if low == high:  # a sparse mask, or a drawing
        low, high = float(valid.min()), float(valid.max())
    return stretched(values, low, high if high > low else low + 1)


def is_16_bit_png(content: bytes) -> bool:
    return content.startswith(b"\x89PNG") and content[24:25] == b"\x10"


def as_8_bit_png(content: bytes) -> bytes:
    """Stretch a 16-bit PNG to 8 bits. Servers clip such a picture to white, or see it as black."""
    from rasterio.io import MemoryFile

    # Not Pillow, which keeps only the upper byte of a colour picture.
    with (
        warnings.catch_warnings(action="ignore"),  # it has no place on Earth
        MemoryFile(content) as memory,
        memory.open(driver="PNG") as file,
    ):
        scale = min(1, _LONGEST_SIDE_PX / max(file.shape))
        shape = [max(1, round(side * scale)) for side in file.shape]
        bands = [1, 2, 3] if file.count >= 3 else [1]
        levels = stretched_to_fit(file.read(bands, out_shape=(len(bands), *shape), masked=True))
    image = Image.fromarray(np.dstack(list(levels)) if len(bands) == 3 else levels[0])
    image.save(converted := io.BytesIO(), "PNG")
    return converted.getvalue()
