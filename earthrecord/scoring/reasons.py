"""Why an answer is wrong, in words. They give the reference away."""

import reprlib

from earthrecord.scoring.conclusion import Reference, as_object, is_right, score_conclusion
from earthrecord.scoring.fields import Spec, accepted_range, is_abstention, is_number, score_field

_SIGNS = {-1: "a fall", 0: "no change", 1: "a rise"}


def why_wrong(reference: Reference, answer: object) -> str | None:
    if is_right(reference, answer):
        return None
    if not as_object(answer):
        return "no answer"
    rule, conclusion = reference["conclusion"], score_conclusion(reference, answer)
    if rule[0] == "recovered" and not conclusion.abstained:
        return f"{rule[1]} reads as {conclusion.answered}, but it is {conclusion.expected}"
    for spec in reference["fields"]:
        value = as_object(answer).get(spec["name"])
        is_named = spec["name"] in ([rule] if isinstance(rule, str) else rule[1:])
        if is_named and (score_field(spec, value) != 1 or conclusion.abstained):
            return f"{spec['name']} {_fault(spec, value)}"
    if all(is_number(sign) and sign in _SIGNS for sign in conclusion[1:3]):
        return f"it shows {_SIGNS[conclusion.answered]}, but there is {_SIGNS[conclusion.expected]}"
    return "no answer can be right under this reference's rule"


def _fault(spec: Spec, value: object) -> str:
    expected, shown = spec.get("reference"), reprlib.repr(value)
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
        return f"is {shown}, " + (f"not {low:g}" if low == high else f"outside {low:g} to {high:g}")
    accepted = spec.get("accept") if spec["kind"] in ("choice", "year", "month") else None
    return f"is {shown}, not {' or '.join(map(repr, accepted or [expected]))}"
