"""A box in a reply, and its overlap with the reference."""

import re

from earthrecord.suites.replies import NUMBER, without_thinking

Box = tuple[float, float, float, float]

_BRACKETED = re.compile(r"[\[(]([-+\d.,\s()\[\]]{7,200})")
_FOUR = re.compile(r"[\s(\[]*" + r"[\s,()\[\]]+".join([f"({NUMBER})"] * 4) + r"[\s,]*[\])]")


def corners(text: str) -> Box | None:
    """The first bracketed group of four numbers, as it is written."""
    for group in _BRACKETED.finditer(without_thinking(text)):
        if found := _FOUR.match(group[1]):
            x1, y1, x2, y2 = map(float, found.groups())
            return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
    return None


def box_iou(given: Box, true: Box, scale: float = 1) -> float:
    """`given` runs from 0 to `scale`, and is clipped to the image."""
    from pycocotools import mask

    x1, y1, x2, y2 = (min(max(value / scale, 0), 1) for value in given)
    sizes = [[x1, y1, x2 - x1, y2 - y1]], [[*true[:2], true[2] - true[0], true[3] - true[1]]]
    return float(mask.iou(*sizes, [0])[0][0])
