"""All the scores of one run."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypedDict

from earthrecord.scoring.conclusion import Reference, as_object, is_right, score_conclusion
from earthrecord.scoring.fields import Spec, as_integer, is_abstention, is_number, score_field

_DEFAULT_HALF_RANGE = 3.0
_TRIAL_VALUES = (-math.inf, 0, math.inf, [2000], "word")


class RunScore(TypedDict):
    """The scores of one answer, each from 0 to 1. Only `right` counts towards pass^k."""

    right: bool
    abstained: bool
    question_score: float
    conclusion_score: float
    field_scores: dict[str, float]
    confidence: float | None


def score_run(reference: Reference, answer: object) -> RunScore:
    """Score one answer. No answer, however malformed, makes this raise."""
    given = as_object(answer)
    conclusion = score_conclusion(reference, given)
    specs = [spec for spec in reference["fields"] if spec["kind"] != "ci"]
    field_scores = {
        spec["name"]: score_field(_for_answered_year(spec, given), given.get(spec["name"]))
        for spec in specs
    }
    others = [
        field_scores[spec["name"]]
        for spec in specs
        if spec.get("reference") is not None and spec["name"] != reference["conclusion"]
    ]
    unanswerable = all(is_abstention(spec.get("reference")) for spec in specs)
    confidence = given.get("confidence")
    return {
        "right": is_right(reference, given),
        "abstained": conclusion.abstained and not unanswerable,
        "question_score": _question_score(conclusion.score, others),
        "conclusion_score": conclusion.score,
        "field_scores": field_scores,
        "confidence": confidence / 100.0 if is_number(confidence) else None,
    }


def score_ended_run(reference: Reference, answer: object, ending: str | None) -> RunScore:
    """Score as `score_run` does, except that an agent's crash is always wrong.

    Under the `recovered` rule, its missing answer could otherwise read as "not recovered".
    """
    scores = score_run(reference, answer)
    if ending == "agent_error":
        scores["right"] = False
        scores["conclusion_score"] = 0.0
        scores["question_score"] = 0.0
    return scores


def can_be_scored(reference: Reference) -> bool:
    """Find out whether a reference of an unusual form works, by scoring answers of every kind."""
    try:
        for answer in _trial_answers(reference):
            score_run(reference, answer)
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
        return False
    return True


def _trial_answers(reference: Reference) -> Iterator[dict[str, Any]]:
    yield {}
    # The true values too: some rules are reached only by an answer that is right so far.
    truth = {spec["name"]: spec.get("reference") for spec in reference["fields"]}
    for others in (truth, dict.fromkeys(truth, 0)):
        yield others
        for spec in reference["fields"]:
            for value in _TRIAL_VALUES:
                answer = {**others, spec["name"]: value}
                yield answer
                if spec.get("by_year") and isinstance(spec.get("depends_on"), str):
                    for year in spec["by_year"]:
                        yield {**answer, spec["depends_on"]: as_integer(year)}


def pass_k(rights: Iterable[bool]) -> bool:
    """Say whether there are runs and all are right. The caller checks that there are k."""
    verdicts = list(rights)
    return bool(verdicts) and all(verdicts)


def _question_score(conclusion_score: float, others: list[float]) -> float:
    if not others or conclusion_score == 0:
        return conclusion_score
    # Not sum(): from Python 3.12 it compensates for rounding, and the last bit would vary.
    total = 0.0
    for score in others:
        total += score
    return 0.5 * conclusion_score + 0.5 * total / len(others)


def _for_answered_year(spec: Spec, answer: Mapping[str, Any]) -> Spec:
    """Give a field the reference that belongs to the year that the answer itself names."""
    by_year = spec.get("by_year")
    year = answer.get(spec.get("depends_on") or "")
    if not by_year or not is_number(year):
        return spec
    key = str(as_integer(year))
    if key not in by_year:
        return spec
    reference = by_year[key]
    if spec["kind"] != "num" or not is_number(reference):
        return {**spec, "reference": reference}
    around = [reference - _DEFAULT_HALF_RANGE, reference + _DEFAULT_HALF_RANGE]
    accepted = (spec.get("by_year_range") or {}).get(key) or around
    return {**spec, "reference": reference, "range": accepted}
