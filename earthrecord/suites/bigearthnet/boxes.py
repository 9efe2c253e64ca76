"""A box in a reply, and its overlap with the reference."""

import re

from earthrecord.suites.box_conventions import GEOCHAT_BOX, GEOCHAT_SCALE, Convention, geochat_boxes
from earthrecord.suites.replies import NUMBER, without_thinking

Box = tuple[float, float, float, float]

_BRACKETED = re.compile(r"[\[(]([-+\d.,\s()\[\]]{7,200})")
_FOUR = re.compile(r"[\s(\[]*" + r"[\s,()\[\]]+".join([f"({NUMBER})"] * 4) + r"[\s,]*[\])]")


def read_box(text: str) -> Box | None:
    """Read GeoChat's box, or the first four numbers in brackets, with its corners in order."""
    text = without_thinking(text)
    if turned := geochat_boxes(text):
        (left, top), (right, bottom) = turned[0].min(axis=0), turned[0].max(axis=0)
        return left, top, right, bottom
    for group in _BRACKETED.finditer(text):
        if found := _FOUR.match(group[1]):
            x1, y1, x2, y2 = map(float, found.groups())
            return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
    return None


def box_iou(reply: str, true: Box, convention: Convention) -> float:
    """Compute the overlap with the box in a reply, which is clipped to the image. 0 without one."""
    from pycocotools import mask

    given = read_box(reply)
    if given is None:
        return 0
    scale = float(convention.box_scale)
    if scale == 1 and GEOCHAT_BOX.search(reply):  # its form says what its scale is
        scale = GEOCHAT_SCALE
    x1, y1, x2, y2 = (min(max(value / scale, 0), 1) for value in given)
    box = (x1, y1, x2, y2) if convention.box_order == "xy" else (y1, x1, y2, x2)
    return float(mask.iou([_with_size(box)], [_with_size(true)], [0])[0][0])


def _with_size(box: Box) -> list[float]:
    """Write a box as COCO does: left, top, width and height."""
    left, top, right, bottom = box
    return [left, top, right - left, bottom - top]
