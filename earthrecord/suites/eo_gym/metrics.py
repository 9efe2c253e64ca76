"""EO-Gym's tool metrics, which are all or nothing for a trajectory, and its Pass@k."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from earthrecord.suites.eo_gym.trajectories import Step, parsed

TOOL_METRICS = ("tools-any-order", "tools-in-order", "tool_exact_match", "parameters")


def tool_counts(given: Sequence[Step], gold: Sequence[Step]) -> dict[str, float]:
    names, gold_names = [step.name for step in given], [step.name for step in gold]
    remaining = iter(names)
    scores = (
        Counter(gold_names) <= Counter(names),
        all(name in remaining for name in gold_names),
        names == gold_names,
        _matched_steps(given, gold) / len(gold) if gold else 1,
    )
    return dict(zip(TOOL_METRICS, scores, strict=True)) | {
        "trajectories": 1,
        "calls": len(given),
        "illegal": sum(_is_illegal(step.observation) for step in given),
        "without calls": not given,
    }


def pass_counts(verdicts: Sequence[bool]) -> dict[str, float]:
    n, wrong = len(verdicts), verdicts.count(False)
    released = {f"Pass@{k}": any(verdicts[:k]) for k in range(1, n + 1)}
    paper = {f"Pass@{k}_paper": 1 - math.comb(wrong, k) / math.comb(n, k) for k in range(1, n + 1)}
    return {**released, **paper}


def _matched_steps(given: Sequence[Step], gold: Sequence[Step]) -> int:
    names, cursor, matched = [step.name for step in given], 0, 0
    for step in gold:
        if step.name in names[cursor:]:
            cursor = names.index(step.name, cursor) + 1
            own = given[cursor - 1]
            matched += is_same([own.arguments, own.observation], [step.arguments, step.observation])
    return matched


def is_same(one: Any, other: Any) -> bool:
    one, other = parsed(one), parsed(other)
    if isinstance(one, dict) and isinstance(other, dict):
        one, other = ({_words(key): value[key] for key in value} for value in (one, other))
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, str) and isinstance(other, str):
        return _text(one) == _text(other)
    if {type(one), type(other)} in ({float}, {int, float}) and max(abs(one), abs(other)) < 1e300:
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-6)
    return bool(one == other)


def _words(text: str) -> str:
    return " ".join(text.lower().split())


def _text(text: str) -> str:
    text = _words(text)
    if "/" not in text:
        return text
    text = re.sub(r"^https?://[^/]*", "", text)
    if root := re.search(r"eo_gym_data/|image_cache/", text):
        text = text[root.start() :]
    return re.sub(r"_[0-9a-f]{8,}(?=\.\w+$)", "_*", re.sub(r"/+", "/", text))


def _is_illegal(observation: Any) -> bool:
    value = parsed(observation)
    if isinstance(value, dict):
        return bool(value.get("error"))
    return value is None or (isinstance(value, str) and _words(value)[:5] in ("", "error"))
