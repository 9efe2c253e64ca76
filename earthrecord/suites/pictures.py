"""The image files that a model is sent."""

import io
from typing import Any

from PIL import Image

_OPTIONS: dict[str, dict[str, Any]] = {"JPEG": {"quality": 92}, "TIFF": {"compression": "tiff_lzw"}}


def encoded(image: Image.Image, image_format: str = "PNG") -> bytes:
    """Encode an image as the content of a PNG, JPEG or TIFF file."""
    file = io.BytesIO()
    image.save(file, image_format, **_OPTIONS.get(image_format, {}))
    return file.getvalue()
