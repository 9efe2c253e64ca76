"""Bringing a reply's outlines, or a file's boxes, into pixels of the full image."""

from typing import Any

import numpy as np

from earthrecord.suites.box_conventions import GEOCHAT_BOX, GEOCHAT_SCALE, ORDERS, Convention
from earthrecord.suites.ovearth.chat import read_outlines
from earthrecord.suites.ovearth.shapes import Boxes, Size

PIXELS = "pixels"
AS_DOCUMENTED = Convention(PIXELS, "xy", "size")
CONVENTIONS = [
    Convention(scale, order, form)
    for scale in (PIXELS, "1", "100", "1000")
    for order in ORDERS
    for form in ("size", "corners")
]


def reply_outlines(reply: str, size: Size, shown: Size, convention: Convention) -> list[Any] | None:
    """Read a reply's outlines, clipped to the image. Its pixels are those of the `shown` image."""
    outlines = read_outlines(reply)
    if outlines is None:
        return None
    if convention.box_scale == PIXELS and GEOCHAT_BOX.search(reply):  # its form says its scale
        convention = convention._replace(box_scale=GEOCHAT_SCALE)
    extent = (size.width, size.height)
    return [np.clip(_in_pixels(each, size, shown, convention), 0, extent) for each in outlines]


def converted_boxes(boxes: Boxes, size: Size, convention: Convention) -> Boxes:
    """Convert horizontal or oriented boxes of a file. Its pixels are those of the full image."""
    points = _in_pixels(boxes.reshape(len(boxes), -1, 2), size, size, convention)
    if boxes.shape[1] == 4 and convention.box_form == "corners":
        points = np.stack([points.min(axis=1), np.ptp(points, axis=1)], axis=1)
    converted: Boxes = points.reshape(boxes.shape)
    return converted


def _in_pixels(points: Any, size: Size, shown: Size, convention: Convention) -> Any:
    if convention.box_order == "yx":
        points = points[..., ::-1]
    if convention.box_scale != PIXELS:
        return points / float(convention.box_scale) * (size.width, size.height)
    if shown == size:
        return points
    return points / (shown.width, shown.height) * (size.width, size.height)
