"""The three forms of an answer, read from their several spellings, and their overlaps."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthrecord.suites.predictions import parse_cell
from earthrecord.support.coco_masks import Mask, checked_mask

FIELDS = {"mask": "segmentation", "hbb": "bbox", "obb": "oriented_bbox"}
LOWEST_SCORE = 0.5

Boxes = NDArray[np.float64]
"""A row for each box: x, y, width and height; or four vertices."""


@dataclass(frozen=True)
class Size:
    """An image's size, in pixels."""

    height: int
    width: int


def read_shape(form: str, value: Any, size: Size, scores: Any = None) -> Mask | Boxes | None:
    """Read a mask or boxes. Return None for what is absent, and raise ValueError if unreadable."""
    value, scores = parse_cell(value), parse_cell(scores)
    if value is None or value == []:
        return None
    if form != "mask":
        boxes = _boxes(value, 4 if form == "hbb" else 8)
        boxes = boxes[_is_confident(scores, len(boxes))]
        return boxes if len(boxes) else None
    from pycocotools import mask

    parts = value if isinstance(value, list) else [value]
    masks = [checked_mask(part, size.height, size.width) for part in parts]
    union: Mask = masks[0] if len(masks) == 1 else mask.merge(masks)
    return union if mask.area(union) else None


def _boxes(value: Any, numbers: int) -> Boxes:
    """Read one box or a list of boxes, each of this many numbers."""
    try:
        boxes = np.array(value, float)
        if boxes.shape in ((numbers,), (4, 2)):
            boxes = boxes[None]
        boxes = boxes.reshape(len(boxes), numbers)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"each box needs {numbers} numbers") from None
    if not (np.abs(boxes) < 1e9).all() or (numbers == 4 and (boxes[:, 2:] < 0).any()):
        raise ValueError("a box has a negative size, or a value that is no coordinate")
    return boxes


def _is_confident(scores: Any, boxes: int) -> list[bool]:
    """Say for each box whether its score is high enough. Without scores, all are kept."""
    if scores is None or scores == []:
        return [True] * boxes
    scores = scores if isinstance(scores, list) else [scores]
    if len(scores) != boxes or not all(map(_is_score, scores)):
        raise ValueError("`scores` needs one number for each box")
    return [score >= LOWEST_SCORE for score in scores]


def _is_score(value: object) -> bool:
    is_nan = isinstance(value, float) and math.isnan(value)
    return isinstance(value, int | float) and not is_nan


def envelope(points: Any) -> list[float]:
    """Give the horizontal box around some points, as x, y, width and height."""
    return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]


def mask_areas(given: Mask | None, true: Mask | None) -> tuple[int, int, int]:
    """Count the pixels in both masks, in the given one and in the true one, without decoding."""
    from pycocotools import mask

    def area(pixels: Mask | None) -> int:
        return int(mask.area(pixels)) if pixels else 0

    both = mask.merge([given, true], intersect=True) if given and true else None
    return area(both), area(given), area(true)


def matched_ious(given: Boxes, true: Boxes) -> NDArray[np.float64]:
    """Match boxes one to one, for the largest sum of overlaps, and return those overlaps."""
    from pycocotools import mask
    from scipy.optimize import linear_sum_assignment

    if true.shape[1] == 4:
        ious = mask.iou(given, true, [0] * len(true))
    else:
        ious = _oriented_ious(given, true)
    matched: NDArray[np.float64] = ious[linear_sum_assignment(ious, maximize=True)]
    return matched


def _oriented_ious(given: Boxes, true: Boxes) -> Any:
    import shapely

    # As hulls, since the vertices may come in any order.
    ours = shapely.convex_hull(shapely.multipoints(given.reshape(-1, 4, 2)))
    theirs = shapely.convex_hull(shapely.multipoints(true.reshape(-1, 4, 2)))
    rows, columns = shapely.STRtree(theirs).query(ours)
    shared = shapely.area(shapely.intersection(ours[rows], theirs[columns]))
    union = shapely.area(ours)[rows] + shapely.area(theirs)[columns] - shared
    ious = np.zeros((len(ours), len(theirs)))
    ious[rows, columns] = shared / np.where(union > 0, union, 1)
    return ious
