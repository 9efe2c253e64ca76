"""A question's conclusion: the part of an answer that decides whether a run is right."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from earthrecord.scoring.fields import Spec, is_abstention, is_number, score_field

Reference = Mapping[str, Any]
"""One line of references.jsonl."""

OPPOSITES = {
    ("increase", "decrease"),
    ("increased", "decreased"),
    ("advanced", "retreated"),
    ("later", "earlier"),
    ("longer", "shorter"),
    ("snowier", "less_snowy"),
    ("yes", "no"),
}

RULE_FIELD_COUNTS = {"sign": 1, "sign_ratio": 1, "sign_diff": 2, "recovered": 1}
"""How many fields each conclusion rule reads."""

_RATIO_DEAD_BAND = 0.05


class Conclusion(NamedTuple):
    """The verdict on a conclusion.

    Under a rule, `answered` and `expected` are what the rule makes of the values: a sign, or
    "recovered" or "not_recovered". `reversed` says that they are opposites.
    """

    score: float
    answered: Any
    expected: Any
    abstained: bool
    reversed: bool


def as_object(answer: object) -> Mapping[str, Any]:
    """Read an answer as a mapping. Anything but an object counts as an answer with no fields."""
    return answer if isinstance(answer, Mapping) else {}


def score_conclusion(reference: Reference, answer: object) -> Conclusion:
    """Judge the conclusion alone. Raises ValueError if the reference names an unknown rule."""
    rule, specs = _read_rule(reference)
    values = [as_object(answer).get(spec["name"]) for spec in specs]
    if rule is None:
        return _by_field(specs[0], values[0])
    if rule == "recovered":
        return _by_recovery(specs[0], values[0])
    return _by_sign(rule, specs, values, reference.get("sign_accept") or ())


def is_right(reference: Reference, answer: object) -> bool:
    """Say whether the conclusion scores 1 and, under a sign rule, so do the numbers behind it."""
    if score_conclusion(reference, answer).score != 1:
        return False
    rule, _ = _read_rule(reference)
    if rule is None or rule == "recovered":
        return True
    # As published, every field that the rule names must score 1, even one that it does not read.
    specs = {spec["name"]: spec for spec in reference["fields"]}
    names = reference["conclusion"][1:]
    return all(score_field(specs[name], as_object(answer).get(name)) == 1 for name in names)


def conclusion_fields(reference: Reference) -> list[str]:
    """Name the fields that decide whether an answer is right."""
    return [spec["name"] for spec in _read_rule(reference)[1]]


def _read_rule(reference: Reference) -> tuple[str | None, list[Spec]]:
    """Find the rule, which is None for a plain field, and the fields that it reads."""
    conclusion = reference["conclusion"]
    specs = {spec["name"]: spec for spec in reference["fields"]}
    if isinstance(conclusion, str):
        return None, [specs[conclusion]]
    rule, *names = conclusion
    if rule not in RULE_FIELD_COUNTS:
        raise ValueError(
            f"Unknown conclusion rule {rule!r}. Choose from: {', '.join(RULE_FIELD_COUNTS)}."
        )
    return rule, [specs[name] for name in names[: RULE_FIELD_COUNTS[rule]]]


def _by_field(spec: Spec, value: object) -> Conclusion:
    expected = spec.get("reference")
    opposite = (
        isinstance(value, str)
        and isinstance(expected, str)
        and ((value, expected) in OPPOSITES or (expected, value) in OPPOSITES)
    )
    abstained = is_abstention(value) and not is_abstention(expected)
    return Conclusion(score_field(spec, value), value, expected, abstained, opposite)


def _by_recovery(spec: Spec, value: object) -> Conclusion:
    if is_abstention(value):
        return Conclusion(0.0, value, spec.get("reference"), True, False)
    answered = _recovery(value)
    expected = _recovery(spec.get("reference"))
    return Conclusion(float(answered == expected), answered, expected, False, answered != expected)


def _recovery(years_to_recover: object) -> str:
    return "recovered" if is_number(years_to_recover) else "not_recovered"


def _by_sign(rule: str, specs: list[Spec], values: list[Any], also_accepted: Any) -> Conclusion:
    references: list[Any] = [spec.get("reference") for spec in specs]
    if not all(map(is_number, values + references)):
        abstained = any(map(is_abstention, values))
        if rule == "sign_diff":
            return Conclusion(0.0, None, None, abstained, False)
        return Conclusion(0.0, values[0], references[0], abstained, False)
    tolerance = max(spec.get("abs_tol") or 0.0 for spec in specs)
    answered = _sign(rule, values, tolerance)
    expected = _sign(rule, references, tolerance)
    agrees = answered == expected or answered in also_accepted
    return Conclusion(float(agrees), answered, expected, False, answered * expected == -1)


def _sign(rule: str, numbers: list[float], tolerance: float) -> int:
    change = numbers[0]
    if rule == "sign_ratio":
        change -= 1.0
        tolerance = _RATIO_DEAD_BAND
    elif rule == "sign_diff":
        change -= numbers[1]
    if abs(change) <= tolerance:
        return 0
    return 1 if change > 0 else -1
