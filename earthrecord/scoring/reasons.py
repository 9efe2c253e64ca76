"""Why an answer is wrong, in words. They give the reference away."""

import reprlib

from earthrecord.scoring.conclusion import Reference, as_object, is_right, score_conclusion
from earthrecord.scoring.fields import Spec, accepted_range, is_abstention, is_number, score_field

_SIGNS = {-1: "a fall", 0: "no change", 1: "a rise"}


def why_wrong(reference: Reference, answer: object) -> str | None:
    """Explain in a clause why an answer is wrong. Return None if it is right."""
    if is_right(reference, answer):
        return None
    given = as_object(answer)
    if not given:
        return "no answer"
    rule = reference["conclusion"]
    conclusion = score_conclusion(reference, answer)
    if rule[0] == "recovered" and not conclusion.abstained:
        return f"{rule[1]} reads as {conclusion.answered}, but it is {conclusion.expected}"
    named = [rule] if isinstance(rule, str) else rule[1:]
    for spec in reference["fields"]:
        value = given.get(spec["name"])
        if spec["name"] in named and (score_field(spec, value) != 1 or conclusion.abstained):
            return f"{spec['name']} {_describe_mistake(spec, value)}"
    if _is_sign(conclusion.answered) and _is_sign(conclusion.expected):
        return f"it shows {_SIGNS[conclusion.answered]}, but there is {_SIGNS[conclusion.expected]}"
    return "no answer can be right under this reference's rule"


def _is_sign(value: object) -> bool:
    return is_number(value) and value in _SIGNS


def _describe_mistake(spec: Spec, value: object) -> str:
    expected = spec.get("reference")
    shown = reprlib.repr(value)
    if is_abstention(expected):
        return f"is {shown}, but the record cannot settle it: {expected} is right"
    if value is None:
        return "is missing"
    if is_abstention(value):
        return "abstains, but the record settles it"
    if spec["kind"] == "num" and not is_number(value):
        return f"is {shown}, which is not a number"
    if spec["kind"] == "num" and is_number(expected):
        low, high = accepted_range(spec)
        if low == high:
            return f"is {shown}, not {low:g}"
        return f"is {shown}, outside {low:g} to {high:g}"
    accepted = [expected]
    if spec["kind"] in ("choice", "year", "month") and spec.get("accept"):
        accepted = spec["accept"]
    return f"is {shown}, not {' or '.join(map(repr, accepted))}"
