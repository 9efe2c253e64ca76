"""The authors' tool metrics, as fractions of the gold calls, and their reading of an answer."""

import re
from collections.abc import Iterable, Sequence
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
    """One call of a tool."""

    name: str
    input: Any = None


def tool_scores(given: Sequence[Call], gold: Sequence[Call]) -> dict[str, float]:
    """Score a run's calls against the gold calls, by each of `TOOL_METRICS`."""
    if not gold:
        return dict(zip(TOOL_METRICS, (1, 1, 0, 1), strict=True))
    names = [call.name for call in given]
    gold_names = [call.name for call in gold]
    remaining = iter(names)  # each search goes on from where the last one ended
    any_order = len(set(gold_names) & set(names)) / len(set(gold_names))
    in_order = _count_leading(name in remaining for name in gold_names) / len(gold)
    step_wise = _count_leading(map(eq, names, gold_names)) / len(gold)
    parameters = _count_leading(map(eq, given, gold)) / len(gold)
    return dict(zip(TOOL_METRICS, (any_order, in_order, step_wise, parameters), strict=True))


def _count_leading(flags: Iterable[bool]) -> int:
    """Count the true values before the first false one."""
    return len(list(takewhile(bool, flags)))


def read_letter(text: str) -> str | None:
    """Read an answer as the authors do: a tagged letter, or else the last lone capital."""
    if "FAIL" in text:
        return None
    for closing in ("<Answer>", "</Answer>"):
        if tagged := re.search(f"<Answer>([A-F]){closing}", text, re.IGNORECASE):
            return tagged[1].upper()
    letters: list[str] = re.findall(r"\b[A-F]\b", text)
    return letters[-1] if letters else None
