"""What each query counts for, and the figures made of those counts."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from earthrecord.suites.figures import Counts, Metric, ratio_of
from earthrecord.suites.ovearth.dataset import OPEN_VOCABULARY, Query
from earthrecord.suites.ovearth.shapes import mask_areas, matched_ious

_MASK_THRESHOLDS = (50, 60, 70, 80, 90)
_BOX_THRESHOLDS = range(50, 100, 5)
_ROUNDING = 1e-9


def query_counts(
    query: Query, given: Mapping[str, Any], unread: Collection[str]
) -> dict[str, float]:
    """Count what one query scores.

    Args:
        given: The predicted shape, or None, in every form that the predictions supply.
        unread: The forms that could not be read. They count as wrong.
    """
    scored = {
        form: shape
        for form, shape in given.items()
        if form in query.target.shapes or not query.is_positive
    }
    counts: dict[str, float] = {}
    if query.task == OPEN_VOCABULARY and scored:
        counts |= _presence_counts(query, scored, unread)
    if not query.is_positive:
        return counts
    for form, shape in scored.items():
        true = query.target.shapes[form]
        if form == "mask":
            counts |= _mask_counts(shape, true, query.target.category)
        else:
            counts |= _box_counts(form, shape, true, query.task == OPEN_VOCABULARY)
    return counts


def _presence_counts(
    query: Query, shapes: Mapping[str, Any], unread: Collection[str]
) -> dict[str, float]:
    """Count the query as a true or false positive or negative, in each form and in any."""
    says_present = {}
    for form, shape in shapes.items():
        if form in unread:
            says_present[form] = not query.is_positive
        else:
            says_present[form] = shape is not None
    counts: dict[str, float] = {}
    for form, is_present in {"any": any(says_present.values()), **says_present}.items():
        verdict = "true" if is_present == query.is_positive else "false"
        said = "positive" if is_present else "negative"
        counts[f"{form} {verdict} {said}"] = 1
    return counts


def _mask_counts(given: Any, true: Any, category: str) -> dict[str, float]:
    shared, predicted, real = mask_areas(given, true)
    union = predicted + real - shared
    iou = shared / union if union else 0.0
    return {
        "masks": 1,
        "iou": iou,
        f"masks of {category}": 1,
        f"iou of {category}": iou,
        "shared": shared,
        "predicted": predicted,
        "real": real,
        "union": union,
        **{f"iou from {t}": 100 * shared >= t * union > 0 for t in _MASK_THRESHOLDS},
    }


def _box_counts(form: str, given: Any, true: Any, is_open: bool) -> dict[str, float]:
    ious = [] if given is None or true is None else matched_ious(given, true).tolist()
    hits = [sum(iou >= t / 100 - _ROUNDING for iou in ious) for t in _BOX_THRESHOLDS]
    counts = {
        "hits 0.5": hits[0],
        "hits 0.5:0.95": sum(hits) / len(hits),
        "given": 0 if given is None else len(given),
        "true": 0 if true is None else len(true),
    }
    prefixes = [form, f"open {form}"] if is_open else [form]
    return {f"{prefix} {name}": value for prefix in prefixes for name, value in counts.items()}


def metrics(forms: Collection[str], categories: Collection[str]) -> dict[str, Metric]:
    """List the metrics for the forms that the predictions supply."""
    found: dict[str, Metric] = {}
    if "mask" in forms:
        found |= {
            "ma-IoU": ratio_of("iou", "masks"),
            "mi-IoU": ratio_of("shared", "union"),
            "category-IoU": _mean_over(categories),
            "precision": _precision("shared", "predicted", "real"),
            "recall": ratio_of("shared", "real"),
            **{f"Pr@{t / 100}": ratio_of(f"iou from {t}", "masks") for t in _MASK_THRESHOLDS},
        }
    found |= {"MCC": _mcc("any"), "FPR": _false_alarms("any")}
    for form in forms:
        presence = {f"{form}_MCC": _mcc(form), f"{form}_FPR": _false_alarms(form)}
        if form == "mask":
            found |= presence
        else:
            found |= _box_metrics(form) | presence | {f"{form}_cgF1": _gated_f1(form)}
    return found


def _box_metrics(form: str) -> dict[str, Metric]:
    found = {}
    for at in ("0.5", "0.5:0.95"):
        hits = f"{form} hits {at}"
        found[f"{form}_precision@{at}"] = _precision(hits, f"{form} given", f"{form} true")
        found[f"{form}_recall@{at}"] = ratio_of(hits, f"{form} true")
        found[f"{form}_F1@{at}"] = _f1(form, at)
    return found


def _precision(hits: str, given: str, true: str) -> Metric:
    """Make a precision that is 0 if there was something to find and nothing was given."""

    def metric(sums: Counts) -> float | None:
        if not (sums[given] or sums[true]):
            return None
        return sums[hits] / (sums[given] or 1)

    return metric


def _mean_over(categories: Collection[str]) -> Metric:
    """Make the mean, over categories, of each one's mean IoU."""
    names = [(f"iou of {category}", f"masks of {category}") for category in categories]

    def metric(sums: Counts) -> float | None:
        means = [sums[iou] / sums[masks] for iou, masks in names if sums[masks]]
        return sum(means) / len(means) if means else None

    return metric


def _f1(prefix: str, at: str) -> Metric:
    def metric(sums: Counts) -> float | None:
        boxes = sums[f"{prefix} given"] + sums[f"{prefix} true"]
        return 2 * sums[f"{prefix} hits {at}"] / boxes if boxes else None

    return metric


def _mcc(form: str) -> Metric:
    """Make Matthews' correlation between an object's presence and the prediction of one."""

    def metric(sums: Counts) -> float | None:
        tp, fp = sums[f"{form} true positive"], sums[f"{form} false positive"]
        tn, fn = sums[f"{form} true negative"], sums[f"{form} false negative"]
        root = math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return (tp * tn - fp * fn) / (root or 1) if tp + fp + tn + fn else None

    return metric


def _false_alarms(form: str) -> Metric:
    def metric(sums: Counts) -> float | None:
        alarms, rejections = sums[f"{form} false positive"], sums[f"{form} true negative"]
        return alarms / (alarms + rejections) if alarms + rejections else None

    return metric


def _gated_f1(form: str) -> Metric:
    """Make cgF1: the F1 of the open-vocabulary boxes, times the MCC."""

    def metric(sums: Counts) -> float | None:
        f1, mcc = _f1(f"open {form}", "0.5:0.95")(sums), _mcc(form)(sums)
        return None if f1 is None or mcc is None else f1 * mcc

    return metric
