"""COCO mask AP. pycocotools gives the masks and their overlaps, image by image.

Its own evaluator holds every mask of the split. Here 24 bytes of each detection remain.
"""

from array import array
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from earthrecord.support.checks import require_extra
from earthrecord.support.coco_masks import MOST_MASK_PIXELS, Mask, checked_mask, polygon_mask
from earthrecord.support.text import read_json, validated
from earthrecord.verifier.metrics.rules import BadLabels, Score, reading_label

MOST_PER_IMAGE = 100

_THRESHOLDS = np.linspace(0.5, 0.95, 10).tolist()
_RECALLS = np.linspace(0, 1, 101)
_MOST_OUTLINE_PX = 50_000_000
_HIT, _IN_A_CROWD = 1, 2

Number = Annotated[float, Field(allow_inf_nan=False)]


class CocoImage(BaseModel):
    id: int
    height: int = Field(gt=0)
    width: int = Field(gt=0)
    file_name: str = ""


class Instance(BaseModel):
    """One object's mask: polygons, or run lengths."""

    segmentation: list[list[Number]] | dict[str, Any]
    image_id: int | None = None
    category_id: int | None = None
    iscrowd: int = 0


class Coco(BaseModel):
    """What we read of a file in COCO's format."""

    images: list[CocoImage]
    annotations: list[Instance]
    categories: list[dict[str, Any]] = []


class _Detection(Instance):
    score: Number


class _Detections(BaseModel):
    annotations: list[_Detection]


class LabelledObjects(NamedTuple):
    """The content of one label file."""

    images: dict[int, CocoImage]
    categories: list[int]
    objects: dict[tuple[int, int], list[Instance]]
    """By image and category."""
    masks: dict[tuple[int, int], list[Mask]]
    """Those of `objects`."""


class _Matches(NamedTuple):
    """What one pair of files adds to the score."""

    true_objects: Counter[int]
    """By category."""
    detections: list[tuple[int, float, int, int]]
    """The category, score, image and outcome of each."""


class MaskAP:
    """Average precision of masks, over categories and ten thresholds of overlap."""

    def __init__(self) -> None:
        self._trues = Counter[int]()
        self._found: defaultdict[int, array[float]] = defaultdict(lambda: array("d"))

    def count(self, prediction: Path, label: Path) -> _Matches:
        true = read_objects(label)
        document = read_json(prediction)
        if isinstance(document, list):
            document = {"annotations": document}
        detections = validated(_Detections, document, str(prediction)).annotations

        matches = _Matches(Counter(), [])
        for (_, category), objects in true.objects.items():
            matches.true_objects.update(category for each in objects if not each.iscrowd)
        for (image, category), found in _grouped(detections, true.images, true.categories).items():
            best = sorted(found, key=lambda detection: -detection.score)[:MOST_PER_IMAGE]
            outcomes = _outcomes(
                [_mask(detection, true.images[image]) for detection in best],
                true.masks.get((image, category), []),
                [each.iscrowd for each in true.objects.get((image, category), [])],
            )
            for detection, outcome in zip(best, outcomes, strict=True):
                matches.detections.append((category, detection.score, image, outcome))
        return matches

    def add(self, counts: _Matches) -> None:
        self._trues += counts.true_objects
        for category, score, image, outcome in counts.detections:
            self._found[category].extend((score, image, outcome))

    def result(self) -> Score:
        if not self._trues:
            raise BadLabels("The labels hold no object.")
        by_threshold = 100 * np.mean([self._precisions(c) for c in self._trues], axis=0)
        return Score(
            float(by_threshold.mean()),
            {"AP50": float(by_threshold[0]), "AP75": float(by_threshold[5])},
        )

    def _precisions(self, category: int) -> list[float]:
        """Compute a category's average precision at each threshold."""
        scores, images, outcomes = np.reshape(self._found[category], (-1, 3)).T
        ranked = outcomes[np.lexsort((images, -scores))].astype(int)
        means = []
        for step in range(len(_THRESHOLDS)):
            at_threshold = (ranked >> (2 * step)) & 0b11
            hits = np.cumsum(at_threshold[at_threshold != _IN_A_CROWD] == _HIT)
            precisions = np.append(hits / np.arange(1, len(hits) + 1), 0)
            envelope = np.maximum.accumulate(precisions[::-1])[::-1]
            means.append(envelope[np.searchsorted(hits / self._trues[category], _RECALLS)].mean())
        return means


def read_objects(label: Path) -> LabelledObjects:
    """Read and check a label in COCO's format."""
    require_extra("verifier", "pycocotools")
    with reading_label(label):
        coco = validated(Coco, read_json(label), str(label))
        images = {image.id: image for image in coco.images}
        categories = [each.get("id", 1) for each in coco.categories]
        if not categories:
            categories = sorted({each.category_id or 1 for each in coco.annotations}) or [1]
        objects = _grouped(coco.annotations, images, categories)
        masks = {}
        for (image, category), group in objects.items():
            masks[image, category] = [
                _mask(_without_slivers(each), images[image]) for each in group
            ]
    return LabelledObjects(images, categories, objects, masks)


def _outcomes(givens: list[Mask], trues: list[Mask], crowds: list[int]) -> list[int]:
    """Match detections to objects. In order of score, each takes the free object that fits best.

    A detection's outcome has two bits for each threshold: 0, `_HIT` or `_IN_A_CROWD`.
    """
    from pycocotools import mask

    outcomes = [0] * len(givens)
    if not trues:
        return outcomes
    taken = set()
    for index, ious in enumerate(mask.iou(givens, trues, crowds).tolist()):
        candidates = [(not crowds[true], iou, true) for true, iou in enumerate(ious) if iou >= 0.5]
        if not candidates:
            continue
        candidates.sort(reverse=True)  # single objects before crowds, then by overlap
        for step, threshold in enumerate(_THRESHOLDS):
            for is_single, iou, true in candidates:
                if iou >= threshold and not (is_single and (step, true) in taken):
                    taken.add((step, true))
                    outcomes[index] |= (_HIT if is_single else _IN_A_CROWD) << (2 * step)
                    break
    return outcomes


def _grouped(
    instances: list[Any], images: dict[int, CocoImage], categories: list[int]
) -> dict[tuple[int, int], list[Any]]:
    """Group by image and category. An instance may omit either where there is only one."""
    groups = defaultdict(list)
    for instance in instances:
        image = _one_of(instance.image_id, images, "image_id")
        groups[image, _one_of(instance.category_id, categories, "category_id")].append(instance)
    return dict(groups)


def _one_of(given: int | None, known: Any, name: str) -> int:
    if given is None and len(known) == 1:
        return int(next(iter(known)))
    if given is None or given not in known:
        raise ValueError(f"an object has the {name} {given}, which the label does not list")
    return given


def _without_slivers(true: Instance) -> Instance:
    """Drop polygons of one or two points, which published labels have and which cover nothing."""
    if isinstance(true.segmentation, list) and any(
        len(polygon) < 6 for polygon in true.segmentation
    ):
        polygons = [polygon for polygon in true.segmentation if len(polygon) >= 6] or [[0.0] * 6]
        return true.model_copy(update={"segmentation": polygons})
    return true


def _mask(instance: Instance, image: CocoImage) -> Mask:
    shape = instance.segmentation
    if image.height * image.width >= MOST_MASK_PIXELS:
        raise ValueError(f"an image may have up to {MOST_MASK_PIXELS:,} pixels")
    if isinstance(shape, dict):
        return checked_mask(shape, image.height, image.width)
    # The rasteriser takes memory for every pixel of the outline.
    span = max((max(map(abs, polygon), default=0) for polygon in shape), default=0)
    if (
        not shape
        or any(len(polygon) < 6 or len(polygon) % 2 for polygon in shape)
        or span * sum(map(len, shape)) > _MOST_OUTLINE_PX
    ):
        raise ValueError(
            "a polygon needs three or more points near the image, as x1, y1, x2, y2, ..."
        )
    return polygon_mask(shape, image.height, image.width)
