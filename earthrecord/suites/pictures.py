"""Turning pixel values into the image files that a model is sent."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_OPTIONS: dict[str, dict[str, Any]] = {"JPEG": {"quality": 92}, "TIFF": {"compression": "tiff_lzw"}}


def stretched(values: NDArray[np.generic], low: float, high: float) -> NDArray[np.uint8]:
    """Scale values from `low` to `high` to 8 bits. Others are clipped, and NaN becomes 0."""
    shares = np.clip((np.nan_to_num(values.astype(float), nan=low) - low) / (high - low), 0, 1)
    levels: NDArray[np.uint8] = np.round(255 * shares).astype(np.uint8)
    return levels


def encoded(image: Image.Image, image_format: str = "PNG") -> bytes:
    """Encode an image as the content of a PNG, JPEG or TIFF file."""
    file = io.BytesIO()
    image.save(file, image_format, **_OPTIONS.get(image_format, {}))
    return file.getvalue()
