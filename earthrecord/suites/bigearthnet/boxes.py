"""A box in a reply, and its overlap with the reference."""

import re

from earthrecord.suites.replies import NUMBER, without_thinking

Box = tuple[float, float, float, float]

_BRACKETED = re.compile(r"[\[(]([-+\d.,\s()\[\]]{7,200})")
_FOUR = re.compile(r"[\s(\[]*" + r"[\s,()\[\]]+".join([f"({NUMBER})"] * 4) + r"[\s,]*[\])]")


def read_box(text: str) -> Box | None:
    """Read the first bracketed group of four numbers as left, top, right and bottom."""
    for group in _BRACKETED.finditer(without_thinking(text)):
        if found := _FOUR.match(group[1]):
            x1, y1, x2, y2 = map(float, found.groups())
            return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
    return None


def box_iou(given: Box, true: Box, scale: float = 1) -> float:
    """Compute the overlap of two boxes.

    `given` runs from 0 to `scale`, and is clipped to the image.
    """
    from pycocotools import mask

    x1, y1, x2, y2 = (min(max(value / scale, 0), 1) for value in given)
    return float(mask.iou([_with_size((x1, y1, x2, y2))], [_with_size(true)], [0])[0][0])


def _with_size(box: Box) -> list[float]:
    """Write a box as COCO does: left, top, width and height."""
    left, top, right, bottom = box
    return [left, top, right - left, bottom - top]
