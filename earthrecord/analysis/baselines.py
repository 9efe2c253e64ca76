"""What can be scored without looking at anything: the commonest answer, and "no change"."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from earthrecord.analysis.results import Line
from earthrecord.scoring import is_right
from earthrecord.scoring.conclusion import conclusion_fields
from earthrecord.scoring.fields import is_number

NO_CHANGE = ("no_significant_change", "no", "stable", "about_the_same")

_LARGE_CHANGE = 1e6


def always_no_change(
    questions: Mapping[str, Line], references: Mapping[str, Line]
) -> dict[str, bool]:
    """Say for each reference whether the answer "no change" is right."""
    verdicts = {}
    for name, reference in references.items():
        options = _options(questions.get(name), reference)
        offered = [word for word in NO_CHANGE if word in options]
        if offered:
            verdicts[name] = is_right(reference, {reference["conclusion"]: offered[0]})
        else:
            verdicts[name] = False
    return verdicts


def majority_class(
    questions: Mapping[str, Line], references: Mapping[str, Line]
) -> dict[str, bool]:
    """Say for each reference whether the commonest answer to the others of its type is right."""
    types = {name: _question_type(questions.get(name), references[name]) for name in references}
    classes = defaultdict[tuple[str, ...], dict[str, str]](dict)
    for name, reference in references.items():
        classes[types[name]][name] = json.dumps(_answer_class(reference))
    verdicts = {}
    for name, reference in references.items():
        # most_common breaks a tie by first appearance, as the published rule does.
        others = Counter(each for other, each in classes[types[name]].items() if other != name)
        if others:
            prediction = json.loads(others.most_common(1)[0][0])
        else:
            prediction = _default_option(_options(questions.get(name), reference))
        is_numeric = types[name][0] == "num"
        verdicts[name] = not is_numeric and is_right(reference, _answer_for(reference, prediction))
    return verdicts


def _options(question: Line | None, reference: Line) -> list[Any]:
    """List the options of the field that is the conclusion."""
    if not question:
        return []
    for field in question["fields"]:
        if field["name"] == reference["conclusion"]:
            return list(field.get("options") or field.get("enum") or ())
    return []


def _default_option(options: list[Any]) -> Any:
    """Choose the first option that says that nothing changed, or else the first of all."""
    for option in options:
        if str(option).startswith("no_") or option == "stable":
            return option
    return options[0] if options else None


def _question_type(question: Line | None, reference: Line) -> tuple[str, ...]:
    """Make a key that questions share if they can have the same answers."""
    conclusion = reference["conclusion"]
    if not isinstance(conclusion, str):
        return ("recovered" if conclusion[0] == "recovered" else "sign",)
    kind = next(field["kind"] for field in reference["fields"] if field["name"] == conclusion)
    return (kind, json.dumps(_options(question, reference)))


def _answer_class(reference: Line) -> Any:
    """Reduce a reference to its conclusion's value, whether it recovered, or its sign."""
    values = {field["name"]: field.get("reference") for field in reference["fields"]}
    if isinstance(reference["conclusion"], str):
        return values[reference["conclusion"]]
    rule = reference["conclusion"][0]
    numbers = [values[name] for name in conclusion_fields(reference)]
    if rule == "recovered":
        return is_number(numbers[0])
    if not all(map(is_number, numbers)):
        return None
    change = numbers[0]
    if rule == "sign_ratio":
        change -= 1.0
    elif rule == "sign_diff":
        change -= numbers[-1]
    if change > 0:
        return 1
    if change < 0:
        return -1
    return 0


def _answer_for(reference: Line, prediction: Any) -> Line:
    """Make an answer that holds nothing but the predicted class."""
    if isinstance(reference["conclusion"], str):
        return {reference["conclusion"]: prediction}
    rule, first, *others = reference["conclusion"]
    if rule == "recovered":
        return {first: 1.0 if prediction else None}
    if prediction is None:
        return {}
    unchanged = 1 if rule == "sign_ratio" else 0
    return {first: unchanged + prediction * _LARGE_CHANGE, **dict.fromkeys(others, 0.0)}
