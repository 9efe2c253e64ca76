"""Arrays and documents as files, by their suffix."""

import json
import warnings

import numpy as np
import rasterio
from PIL import Image


def save(path, value, **grid):
    """Write a document or an array in the format that the suffix names, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".json", ".geojson"):
        path.write_text(json.dumps(value))
    elif path.suffix == ".npy":
        np.save(path, value)
    elif path.suffix in (".png", ".jpg"):
        Image.fromarray(value).save(path)
    else:
        bands = value.reshape(-1, *value.shape[-2:])
        count, height, width = bands.shape
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.open(
                path, "w", "GTiff", width, height, count, dtype=bands.dtype, **grid
            ) as file,
        ):
            file.write(bands)
    return path
