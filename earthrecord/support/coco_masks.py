"""COCO run-length masks, checked: pycocotools can hang or crash on bad counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_MASK_PIXELS = 1 << 29
"""Longer runs overflow a buffer in pycocotools."""

Mask = dict[str, Any]
"""COCO's own JSON form, with the keys `size` and `counts`."""


def checked_mask(value: Any, height: int, width: int) -> Mask:
    """Check a mask, and return it with its counts as a string.

    Raises ValueError, with the cause, for a value that is no sound mask of this size.
    """
    from pycocotools import mask

    if not isinstance(value, dict) or not {"size", "counts"} <= value.keys():
        raise ValueError("a mask needs `size` and `counts`")
    if value["size"] != [height, width]:
        raise WrongSize(f"the mask's size is {value['size']!r:.40}, not [{height}, {width}]")
    counts = value["counts"]
    runs = _decode_runs(counts.encode()) if isinstance(counts, str) else _listed_runs(counts)
    if runs.min() < 0 or runs.max() > MOST_MASK_PIXELS or runs.sum() != height * width:
        raise ValueError(f"the mask's counts do not add up to {height} by {width} pixels")
    if not runs[1:].all():  # pycocotools' merge can stop early at an empty run
        runs = _without_empty_runs(runs)
    elif isinstance(counts, str):
        return {"size": [height, width], "counts": counts}
    packed: Mask = mask.frPyObjects(
        {"size": [height, width], "counts": runs.tolist()}, height, width
    )
    return packed | {"counts": packed["counts"].decode()}


def polygon_mask(polygons: list[list[float]], height: int, width: int) -> Mask:
    """Make the mask of the polygons' union.

    Each polygon is x1, y1, x2, y2 and so on, with at least three points.
    """
    from pycocotools import mask

    packed: Mask = mask.merge(mask.frPyObjects(polygons, height, width))
    return packed | {"counts": packed["counts"].decode()}


class WrongSize(ValueError):
    """A sound mask, made for another image or at another scale."""


def _listed_runs(counts: Any) -> NDArray[np.int64]:
    if not (isinstance(counts, list) and counts and all(type(run) is int for run in counts)):
        raise ValueError("a mask's counts are a string or a list of integers")
    return np.array([max(-1, min(run, MOST_MASK_PIXELS + 1)) for run in counts], np.int64)


def _decode_runs(text: bytes) -> NDArray[np.int64]:
    """Decode COCO's compressed counts.

    Each character holds five bits of a number, lowest first. Its sixth bit says that more follow,
    and the top bit of a number's last five is the sign.
    """
    groups = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    if not len(groups) or groups.min() < 0 or groups.max() > 63 or groups[-1] & 0x20:
        raise ValueError("the mask's counts are not in COCO's compressed form")
    ends = np.flatnonzero(groups & 0x20 == 0)
    starts = np.concatenate(([0], ends[:-1] + 1))
    lengths = ends - starts + 1
    if lengths.max() > 6:
        raise ValueError("the mask's counts are not in COCO's compressed form")
    shifts = 5 * (np.arange(len(groups)) - np.repeat(starts, lengths))
    runs: NDArray[np.int64] = np.add.reduceat((groups & 0x1F) << shifts, starts)
    runs -= (groups[ends] >> 4 & 1) << 5 * lengths
    for first in (1, 2):  # from the fourth on, each is stored less the one two before it
        runs[first::2] = np.cumsum(runs[first::2])
    return runs


def _without_empty_runs(runs: NDArray[np.int64]) -> NDArray[np.int64]:
    """Describe the same pixels with no run of length 0 after the first."""
    edges, times = np.unique(np.cumsum(runs)[:-1], return_counts=True)
    total = runs.sum()
    return np.asarray(np.diff(edges[(times % 2 == 1) & (edges < total)], prepend=0, append=total))
