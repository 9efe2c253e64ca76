"""A chat model sees a resized image and answers in text. Its shapes are mapped back."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image

from earthrecord.rasters.files import open_raster
from earthrecord.rasters.stretching import stretched_to_fit
from earthrecord.suites.box_conventions import geochat_boxes
from earthrecord.suites.ovearth.shapes import Size, envelope
from earthrecord.suites.pictures import encoded
from earthrecord.suites.replies import without_thinking
from earthrecord.support.coco_masks import polygon_mask

_SHAPE_KEYS = ("polygon", "points", "segmentation", "box", "bbox", "bbox_2d", "box_2d")
_START = re.compile(r"[\[{]")
_NOTHING = re.compile(
    r"\W*(no\W*$|(none|null|nothing|absent|not (found|present)|there (is|are) no)\b"
    r"|no [\w -]{1,60} (found|present|visible)\b)",
    re.I,
)
_MOST_VALUES_TRIED = 2000


def shown_size(size: Size, longest_side_px: int) -> Size:
    """Compute the size at which the model sees an image. It is never enlarged."""
    scale = min(1, longest_side_px / max(size.height, size.width))
    return Size(max(1, round(size.height * scale)), max(1, round(size.width * scale)))


@lru_cache(maxsize=4)
def resized(path: Path, size: Size, shown: Size) -> bytes:
    """Read an image of the annotated `size` as a JPEG of the `shown` size."""
    with open_raster(path) as file:
        if Size(*file.shape) != size:
            raise ValueError(f"{path} is not {size.width} by {size.height} pixels, as annotated.")
        bands = file.read(
            [1, 2, 3] if file.count >= 3 else [1, 1, 1],
            out_shape=(3, shown.height, shown.width),
            resampling=rasterio.enums.Resampling.average,
            masked=True,
        )
    bands = bands.filled(0) if bands.dtype == np.uint8 else stretched_to_fit(bands)
    return encoded(Image.fromarray(np.dstack(list(bands))), "JPEG")


def read_outlines(text: str) -> list[Any] | None:
    """Read the points of each shape in a reply, with a box as its four corners.

    Return an empty list if the reply says that there is nothing, and None if it is unclear.
    """
    text = without_thinking(text).strip().replace("(", "[").replace(")", "]")
    if boxes := geochat_boxes(text):
        return boxes
    code_blocks = text.split("```")[1:-1:2]
    if code_blocks and code_blocks[-1]:
        text = code_blocks[-1]
    outlines: dict[bytes, Any] = {}  # by their points, so that a repeated shape counts once
    has_shape_list = False
    position = 0
    for _ in range(_MOST_VALUES_TRIED):
        start = _START.search(text, position)
        if not start:
            if has_shape_list or _NOTHING.match(text):
                return list(outlines.values())
            return None
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.start())
        except RecursionError:
            return None
        except ValueError as error:
            # A list that was cut short is no answer, and nor is the first shape inside it.
            if re.match(r"[\[{]\s*[\[{\"]", text[start.start() : start.start() + 80]):
                return None
            position = max(start.end(), getattr(error, "pos", 0))
            continue
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            outlines |= {points.tobytes(): points for points in _outlines(value)}
            has_shape_list = True
    return None


def _outlines(value: Any) -> Iterator[Any]:
    """Find the shapes in a JSON value, however they are nested. Raise ValueError if it is none."""
    if isinstance(value, dict):
        inner = _shape_values(value)
        if not inner:
            raise ValueError
        for each in inner:
            yield from _outlines(each or [])
    elif not isinstance(value, list):
        raise ValueError
    elif value and all(map(_is_point, value)):
        yield from _outlines([number for point in value for number in point])
    elif value and all(map(_is_number, value)):
        points = np.array(value, float).reshape(-1, 2)
        if len(points) < 2 or not np.isfinite(points).all():
            raise ValueError
        if len(points) == 2:
            (x1, y1), (x2, y2) = points
            points = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
        yield points
    else:
        for each in value:
            yield from _outlines(each)


def _shape_values(fields: dict[str, Any]) -> list[Any]:
    """Pick an object's first shape field that is filled. Without such fields, pick its lists."""
    shapes = [fields[key] for key in _SHAPE_KEYS if key in fields]
    for shape in shapes:
        if shape:
            return [shape]
    return shapes or [value for value in fields.values() if isinstance(value, list)]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_point(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_number, value))


def as_prediction(mapped: list[Any], size: Size) -> dict[str, Any]:
    """Turn outlines, in pixels of the full image, into a mask and both kinds of box."""
    import shapely

    rectangles = [
        shapely.get_coordinates(shapely.oriented_envelope(shapely.multipoints(points)))
        for points in mapped
    ]
    flat = [points.ravel().tolist() for points in mapped]
    return {
        "segmentation": polygon_mask(flat, size.height, size.width) if flat else [],
        "bbox": [envelope(points) for points in mapped],
        "oriented_bbox": [np.resize(corners, (4, 2)).tolist() for corners in rectangles],
    }
