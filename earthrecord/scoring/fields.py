"""The score of one field. The order of each float operation is part of the rules."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeGuard

INSUFFICIENT_EVIDENCE = "insufficient_evidence"

Spec = Mapping[str, Any]
"""One entry of a reference's `fields`."""

# Computed, not typed out: the published thresholds carry this expression's rounding errors.
_ERROR_THRESHOLDS = tuple(1 - (0.5 + 0.05 * step) for step in range(10))


def is_number(value: object) -> TypeGuard[int | float]:
    """Say whether it is an int or a float, but not a boolean, NaN or an int beyond float range."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    try:
        return not math.isnan(value)
    except OverflowError:
        return False


def is_abstention(value: object) -> bool:
    """Say whether it is exactly the word by which an answer abstains."""
    return isinstance(value, str) and value == INSUFFICIENT_EVIDENCE


def as_integer(value: Any) -> int | None:
    """Convert a value as `int` does. Return None where that would raise."""
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return None


def score_field(spec: Spec, value: object) -> float:
    """Score one answered value against its field's reference, from 0 to 1."""
    if is_abstention(spec.get("reference")):
        return float(is_abstention(value))
    if value is None or is_abstention(value):
        return 0.0
    scorer = _SCORERS.get(spec["kind"])
    return scorer(spec, value) if scorer else 0.0


def _score_choice(spec: Spec, value: object) -> float:
    accepted = spec.get("accept") or [spec.get("reference")]
    try:
        answered = _plain_text(value)
    except (ValueError, RecursionError):  # an integer too long, or a list too deep, to print
        return 0.0
    return float(answered in map(_plain_text, accepted))


def _plain_text(value: object) -> str:
    return str(value).strip().lower()


def _score_date_part(spec: Spec, value: object) -> float:
    """Score a year or a month: 1 if it is accepted, 0.5 if it is next to one that is."""
    answered = as_integer(value)
    if answered is None or not is_number(answered):
        return 0.0
    reference = spec.get("reference")
    accepted = spec.get("accept") or []
    if not accepted and is_number(reference):
        accepted = [as_integer(reference)]
    distances = {abs(answered - item) for item in accepted if is_number(item)}
    if 0 in distances:
        return 1.0
    neighbours = {1, 11} if spec["kind"] == "month" else {1}  # December is next to January
    return 0.5 if distances & neighbours else 0.0


def _score_set(spec: Spec, value: object) -> float:
    """Score a list of years by F1, where an item matches any other within 1."""
    reference = spec.get("reference")
    if not isinstance(value, list) or not isinstance(reference, list):
        return 0.0
    # Infinity has no integer; it stays in the list as an item that matches nothing.
    predicted = [as_integer(item) for item in value if is_number(item)]
    gold = [as_integer(item) for item in reference]
    if not predicted or not gold:
        return float(not predicted and not gold)
    precision = _share_near(predicted, gold)
    recall = _share_near(gold, predicted)
    if precision + recall == 0:
        return 0.0
    return 2 * precision * recall / (precision + recall)


def _share_near(items: list[int | None], others: list[int | None]) -> float:
    near = set()
    for other in others:
        if other is not None:
            near |= {other - 1, other, other + 1}
    return sum(item in near for item in items) / len(items)


def accepted_range(spec: Spec) -> tuple[float, float]:
    """Widen the range of a `num`, whose reference must be a number, by its tolerance."""
    low, high = spec.get("range") or (spec["reference"], spec["reference"])
    tolerance = spec.get("abs_tol") or 0.0
    return low - tolerance, high + tolerance


def _score_number(spec: Spec, value: object) -> float:
    """Score 1 within the accepted range, and outside it 0.1 less for each 5% of error."""
    reference = spec.get("reference")
    if not is_number(value) or not is_number(reference):
        return 0.0
    low, high = spec.get("range") or (reference, reference)
    tolerance = spec.get("abs_tol") or 0.0
    if low - tolerance <= value <= high + tolerance:
        return 1.0
    try:
        distance = (low - tolerance) - value if value < low else (value - high) - tolerance
        error = distance / max(abs(reference), 10 * tolerance, 1e-9)
    except OverflowError:  # two integers whose difference is beyond float range
        return 0.0
    return sum(error < threshold for threshold in _ERROR_THRESHOLDS) / 10.0


_SCORERS: dict[str, Callable[[Spec, object], float]] = {
    "choice": _score_choice,
    "year": _score_date_part,
    "month": _score_date_part,
    "set": _score_set,
    "num": _score_number,
}
SCORED_KINDS = tuple(_SCORERS)
