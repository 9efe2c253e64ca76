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

_FAR = 1e6


def always_no_change(
    questions: Mapping[str, Line], references: Mapping[str, Line]
) -> dict[str, bool]:
    """For each reference, whether "no change" is right."""
    verdicts = {}
    for name, reference in references.items():
        options = _options(questions.get(name), reference)
        word = next((word for word in NO_CHANGE if word in options), None)
        verdicts[name] = word is not None and is_right(reference, {reference["conclusion"]: word})
    return verdicts


def majority_class(
    questions: Mapping[str, Line], references: Mapping[str, Line]
) -> dict[str, bool]:
    """For each reference, whether the commonest answer to the others of its type is right."""
    types = {name: _type(questions.get(name), references[name]) for name in references}
    classes = defaultdict[tuple[str, ...], dict[str, str]](dict)
    for name, reference in references.items():
        classes[types[name]][name] = json.dumps(_class(reference))
    verdicts = {}
    for name, reference in references.items():
        # most_common breaks a tie by first appearance, as the published rule does.
        others = Counter(each for other, each in classes[types[name]].items() if other != name)
        if others:
            prediction = json.loads(others.most_common(1)[0][0])
        else:
            options = _options(questions.get(name), reference)
            calm = (o for o in options if str(o).startswith("no_") or o == "stable")
            prediction = next(calm, options[0] if options else None)
        is_numeric = types[name][0] == "num"
        verdicts[name] = not is_numeric and is_right(reference, _answer(reference, prediction))
    return verdicts


def _options(question: Line | None, reference: Line) -> list[Any]:
    for field in question["fields"] if question else ():
        if field["name"] == reference["conclusion"]:
            return list(field.get("options") or field.get("enum") or ())
    return []


def _type(question: Line | None, reference: Line) -> tuple[str, ...]:
    conclusion = reference["conclusion"]
    if not isinstance(conclusion, str):
        return ("recovered" if conclusion[0] == "recovered" else "sign",)
    kind = next(field["kind"] for field in reference["fields"] if field["name"] == conclusion)
    return (kind, json.dumps(_options(question, reference)))


def _class(reference: Line) -> Any:
    values = {field["name"]: field.get("reference") for field in reference["fields"]}
    if isinstance(reference["conclusion"], str):
        return values[reference["conclusion"]]
    rule = reference["conclusion"][0]
    numbers = [values[name] for name in conclusion_fields(reference)]
    if rule == "recovered":
        return is_number(numbers[0])
    if not all(map(is_number, numbers)):
        return None
    change = numbers[0] - {"sign": 0, "sign_ratio": 1.0, "sign_diff": numbers[-1]}[rule]
    return (change > 0) - (change < 0)


def _answer(reference: Line, prediction: Any) -> Line:
    if isinstance(reference["conclusion"], str):
        return {reference["conclusion"]: prediction}
    rule, first, *others = reference["conclusion"]
    if rule == "recovered":
        return {first: 1.0 if prediction else None}
    if prediction is None:
        return {}
    return {first: (rule == "sign_ratio") + prediction * _FAR, **dict.fromkeys(others, 0.0)}
