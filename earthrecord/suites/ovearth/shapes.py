"""The three forms of an answer, read from their several spellings, and their overlaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthrecord.suites.predictions import nested
from earthrecord.support.coco_masks import Mask, checked_mask

FIELDS = {"mask": "segmentation", "hbb": "bbox", "obb": "oriented_bbox"}
LOWEST_SCORE = 0.5

Boxes = NDArray[np.float64]
"""A row for each box: x, y, width and height; or four vertices."""


@dataclass(frozen=True)
class Size:
    height: int
    width: int


def read_shape(form: str, value: Any, size: Size, scores: Any = None) -> Mask | Boxes | None:
    """None for what is absent. Raises ValueError for what cannot be read."""
    value, scores = nested(value), nested(scores)
    if value is None or value == []:
        return None
    if form != "mask":
        boxes = _boxes(value, 4 if form == "hbb" else 8)
        boxes = boxes[_kept(scores, len(boxes))]
        return boxes if len(boxes) else None
    from pycocotools import mask

    parts = value if isinstance(value, list) else [value]
    masks = [checked_mask(part, size.height, size.width) for part in parts]
    union: Mask = masks[0] if len(masks) == 1 else mask.merge(masks)
    return union if mask.area(union) else None


def _boxes(value: Any, numbers: int) -> Boxes:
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


def _kept(scores: Any, boxes: int) -> list[bool]:
    if scores is None or scores == []:
        return [True] * boxes
    scores = scores if isinstance(scores, list) else [scores]
    if len(scores) != boxes or not all(isinstance(s, int | float) and s == s for s in scores):
        raise ValueError("`scores` needs one number for each box")
    return [score >= LOWEST_SCORE for score in scores]


def mask_areas(given: Mask | None, true: Mask | None) -> tuple[int, int, int]:
    """Pixels in both, in the given one, and in the true one. Nothing is decoded."""
    from pycocotools import mask

    both = mask.merge([given, true], intersect=True) if given and true else None
    shared, predicted, real = (int(mask.area(m)) if m else 0 for m in (both, given, true))
    return shared, predicted, real


def matched_ious(given: Boxes, true: Boxes) -> NDArray[np.float64]:
    """Of the one-to-one matching with the largest sum."""
    from pycocotools import mask
    from scipy.optimize import linear_sum_assignment

    ious = mask.iou(given, true, [0] * len(true)) if true.shape[1] == 4 else _turned(given, true)
    matched: NDArray[np.float64] = ious[linear_sum_assignment(ious, maximize=True)]
    return matched


def _turned(given: Boxes, true: Boxes) -> Any:
    import shapely

    ours, theirs = (
        shapely.convex_hull(shapely.multipoints(b.reshape(-1, 4, 2))) for b in (given, true)
    )
    rows, columns = shapely.STRtree(theirs).query(ours)
    shared = shapely.area(shapely.intersection(ours[rows], theirs[columns]))
    union = shapely.area(ours)[rows] + shapely.area(theirs)[columns] - shared
    ious = np.zeros((len(ours), len(theirs)))
    ious[rows, columns] = shared / np.where(union > 0, union, 1)
    return ious
