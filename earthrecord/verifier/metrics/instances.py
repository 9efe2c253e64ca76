"""COCO mask AP. pycocotools gives the masks and their overlaps, image by image.

Its own evaluator holds every mask of the split. Here 24 bytes of each detection remain.
"""

from array import array
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, Any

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
    segmentation: list[list[Number]] | dict[str, Any]
    image_id: int | None = None
    category_id: int | None = None
    iscrowd: int = 0


class Coco(BaseModel):
    images: list[CocoImage]
    annotations: list[Instance]
    categories: list[dict[str, Any]] = []


class _Detection(Instance):
    score: Number


class _Detections(BaseModel):
    annotations: list[_Detection]


Counts = tuple[Counter[int], list[tuple[int, float, int, int]]]
"""True objects by category; and the category, score, image and outcome of each detection."""


class MaskAP:
    def __init__(self) -> None:
        self._trues = Counter[int]()
        self._found: defaultdict[int, array[float]] = defaultdict(lambda: array("d"))

    def count(self, prediction: Path, label: Path) -> Counts:
        images, known, trues, masks = read_objects(label)
        value = read_json(prediction)
        value = {"annotations": value} if isinstance(value, list) else value
        givens = _grouped(validated(_Detections, value, str(prediction)).annotations, images, known)
        counts: Counts = (
            Counter(c for (_, c), own in trues.items() for t in own if not t.iscrowd),
            [],
        )
        for (image, category), own in givens.items():
            best = sorted(own, key=lambda given: -given.score)[:MOST_PER_IMAGE]
            outcomes = _outcomes(
                [_mask(given, images[image]) for given in best],
                masks.get((image, category), []),
                [true.iscrowd for true in trues.get((image, category), [])],
            )
            counts[1].extend(
                (category, g.score, image, o) for g, o in zip(best, outcomes, strict=True)
            )
        return counts

    def add(self, counts: Counts) -> None:
        self._trues += counts[0]
        for category, *facts in counts[1]:
            self._found[category].extend(facts)

    def result(self) -> Score:
        if not self._trues:
            raise BadLabels("The labels hold no object.")
        by_threshold = 100 * np.mean([self._precisions(c) for c in self._trues], axis=0)
        return Score(
            float(by_threshold.mean()),
            {"AP50": float(by_threshold[0]), "AP75": float(by_threshold[5])},
        )

    def _precisions(self, category: int) -> list[float]:
        scores, images, outcomes = np.reshape(self._found[category], (-1, 3)).T
        ranked = outcomes[np.lexsort((images, -scores))].astype(int)
        means = []
        for step in range(len(_THRESHOLDS)):
            own = ranked >> 2 * step & 3
            hits = np.cumsum(own[own != _IN_A_CROWD] == _HIT)
            precisions = np.append(hits / np.arange(1, len(hits) + 1), 0)
            envelope = np.maximum.accumulate(precisions[::-1])[::-1]
            means.append(envelope[np.searchsorted(hits / self._trues[category], _RECALLS)].mean())
        return means


def read_objects(label: Path) -> tuple[dict[int, CocoImage], list[int], Any, Any]:
    """Its images and categories; and by both, the objects and their masks."""
    require_extra("verifier", "pycocotools")
    with reading_label(label):
        coco = validated(Coco, read_json(label), str(label))
        images = {image.id: image for image in coco.images}
        known = [each.get("id", 1) for each in coco.categories]
        known = known or sorted({each.category_id or 1 for each in coco.annotations}) or [1]
        trues = _grouped(coco.annotations, images, known)
        masks = {
            place: [_mask(_without_slivers(true), images[place[0]]) for true in trues[place]]
            for place in trues
        }
    return images, known, trues, masks


def _outcomes(givens: list[Mask], trues: list[Mask], crowds: list[int]) -> list[int]:
    """Two bits for each threshold. In order of score, each takes the free object that fits best."""
    from pycocotools import mask

    outcomes, taken = [0] * len(givens), set()
    for index, ious in enumerate(mask.iou(givens, trues, crowds).tolist() if trues else ()):
        near = sorted(
            ((not crowds[t], iou, t) for t, iou in enumerate(ious) if iou >= 0.5), reverse=True
        )
        for step, threshold in enumerate(_THRESHOLDS if near else ()):
            for is_single, iou, true in near:
                if iou >= threshold and not (is_single and (step, true) in taken):
                    taken.add((step, true))
                    outcomes[index] |= (_HIT if is_single else _IN_A_CROWD) << 2 * step
                    break
    return outcomes


def _grouped(
    instances: list[Any], images: dict[int, CocoImage], categories: list[int]
) -> dict[tuple[int, int], list[Any]]:
    """By image and category. Either may be left out where there is only one."""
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
    """Published labels have the odd polygon of one or two points, which covers no pixel."""
    if isinstance(true.segmentation, list) and any(len(p) < 6 for p in true.segmentation):
        polygons = [p for p in true.segmentation if len(p) >= 6] or [[0.0] * 6]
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
        or any(len(p) < 6 or len(p) % 2 for p in shape)
        or span * sum(map(len, shape)) > _MOST_OUTLINE_PX
    ):
        raise ValueError(
            "a polygon needs three or more points near the image, as x1, y1, x2, y2, ..."
        )
    return polygon_mask(shape, image.height, image.width)
