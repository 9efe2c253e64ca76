"""The authors' tool metrics, as fractions of the gold calls, and their reading of an answer."""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from typing import Any

from pydantic import BaseModel

TOOL_METRICS = (
    "contains_all_tool_calls_any_order",
    "contains_all_tool_calls_in_order",
    "trajectory_step_wise_score",
    "parameter_accuracy",
)


class Call(BaseModel):
    name: str
    input: Any = None


def tool_scores(given: Sequence[Call], gold: Sequence[Call]) -> dict[str, float]:
    if not gold:
        return dict(zip(TOOL_METRICS, (1, 1, 0, 1), strict=True))
    names, gold_names = [call.name for call in given], [call.name for call in gold]
    remaining = iter(names)
    scores = (
        len(set(gold_names) & set(names)) / len(set(gold_names)),
        _leading([name in remaining for name in gold_names]) / len(gold),
        _leading(list(map(eq, names, gold_names))) / len(gold),
        _leading(list(map(eq, given, gold))) / len(gold),
    )
    return dict(zip(TOOL_METRICS, scores, strict=True))


def _leading(flags: list[bool]) -> int:
    return len(list(takewhile(bool, flags)))


def read_letter(text: str) -> str | None:
    if "FAIL" in text:
        return None
    for closing in ("<Answer>", "</Answer>"):
        if tagged := re.search(f"<Answer>([A-F]){closing}", text, re.IGNORECASE):
            return tagged[1].upper()
    letters: list[str] = re.findall(r"\b[A-F]\b", text)
    return letters[-1] if letters else None
