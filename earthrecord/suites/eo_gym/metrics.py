"""EO-Gym's tool metrics, which are all or nothing for a trajectory, and its Pass@k."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from earthrecord.suites.eo_gym.trajectories import Step, parse_if_json

TOOL_METRICS = ("tools-any-order", "tools-in-order", "tool_exact_match", "parameters")


def tool_counts(given: Sequence[Step], gold: Sequence[Step]) -> dict[str, float]:
    """Compare one trajectory's steps with the gold ones, and count its calls."""
    names, gold_names = [step.name for step in given], [step.name for step in gold]
    remaining = iter(names)  # each search goes on from where the last one ended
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
    """Compute Pass@k for each k, from whether each of a question's trajectories is right.

    The released code looks at the first k. The paper gives the chance over any k.
    """
    n, wrong = len(verdicts), verdicts.count(False)
    released = {f"Pass@{k}": any(verdicts[:k]) for k in range(1, n + 1)}
    paper = {f"Pass@{k}_paper": 1 - math.comb(wrong, k) / math.comb(n, k) for k in range(1, n + 1)}
    return {**released, **paper}


def _matched_steps(given: Sequence[Step], gold: Sequence[Step]) -> int:
    """Count the gold steps whose next namesake has the same arguments and observation."""
    names = [step.name for step in given]
    position, matched = 0, 0
    for step in gold:
        if step.name not in names[position:]:
            continue
        position = names.index(step.name, position)
        found = given[position]
        if is_same([found.arguments, found.observation], [step.arguments, step.observation]):
            matched += 1
        position += 1
    return matched


def is_same(one: Any, other: Any) -> bool:
    """Compare two JSON values, ignoring case, spacing, rounding and where files are kept."""
    one, other = parse_if_json(one), parse_if_json(other)
    if isinstance(one, dict) and isinstance(other, dict):
        one = {key.strip().lower(): value for key, value in one.items()}
        other = {key.strip().lower(): value for key, value in other.items()}
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, str) and isinstance(other, str):
        return _normalize_text(one) == _normalize_text(other)
    if {type(one), type(other)} <= {int, float}:
        # NaN, which tools do return, equals itself here.
        is_close = max(abs(one), abs(other)) < 1e300 and math.isclose(
            one, other, rel_tol=1e-6, abs_tol=1e-6
        )
        return is_close or str(one) == str(other)
    return bool(one == other)


def fold(text: str) -> str:
    """Put a text in lower case, with single spaces."""
    return " ".join(text.lower().split())


def _normalize_text(text: str) -> str:
    """Fold a text. From a path, drop the host, the data root and a hash in the name."""
    if "/" not in text:
        return fold(text)
    path = text.strip().replace("\\", "/")
    if re.match(r"https?:", path, re.IGNORECASE):
        with suppress(ValueError):
            path = urlsplit(path).path
    for root in ("EO_GYM_DATA/", "image_cache/"):
        if root in path:
            path = path[path.index(root) :]
            break
    path = re.sub(r"_[0-9a-f]{8,}(?=\.[a-zA-Z0-9]+$)", "_*", re.sub(r"/+", "/", path))
    return path.lower().strip()


def _is_illegal(observation: Any) -> bool:
    """Say whether a call returned nothing or an error."""
    value = parse_if_json(observation)
    if isinstance(value, dict):
        return bool(value.get("error"))
    if isinstance(value, str):
        text = fold(value)
        return not text or text.startswith("error")
    return value is None
