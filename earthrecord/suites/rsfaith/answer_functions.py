"""The dataset's `answer_fn`s, which compute an answer from the variables that claims have bound.

Each returns None if the variables do not decide the answer.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from earthrecord.suites.rsfaith.dataset import CELLS
from earthrecord.suites.rsfaith.patterns import pattern_scores
from earthrecord.suites.rsfaith.words import normalize
from earthrecord.support.checks import unknown_name_error

Function = Mapping[str, Any]
Lookup = Callable[[str], Any]


def answer_of(function: Function, bound: Mapping[str, Any]) -> object:
    """Apply an `answer_fn`. `bound` has the variables' values, by their normalized names."""
    operation = function.get("op")
    if operation in _OF_ONE_VALUE:
        value = bound.get(normalize(function.get("var", "answer")))
        return None if value is None else _OF_ONE_VALUE[operation](function, value)
    if operation in _OF_SEVERAL:
        return _OF_SEVERAL[operation](function, lambda name: bound.get(normalize(name)))
    raise unknown_name_error("answer_fn", str(operation), [*_OF_ONE_VALUE, *_OF_SEVERAL])


def _best(scores: Mapping[Any, float | None]) -> Any:
    """Name the one highest score. Return None if there is a tie, or if any score is unknown."""
    known = {name: score for name, score in scores.items() if score is not None}
    if not known or len(known) < len(scores):
        return None
    leaders = [name for name in known if max(known.values()) - known[name] < 1e-12]
    return leaders[0] if len(leaders) == 1 else None


def _centre(look_up: Lookup, node: str) -> list[float] | None:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", str(look_up(f"center:{node}")))
    return list(map(float, numbers)) if len(numbers) == 2 else None


def _proximity(function: Function, look_up: Lookup) -> object:
    """Pick the object that is nearest to the anchor, or farthest from it."""
    anchor = _centre(look_up, function["anchor"])
    sign = 1 if function.get("direction") == "farthest" else -1
    scores = {}
    for index, node in enumerate(function["choice_node_ids"]):
        centre = _centre(look_up, node)
        scores[index] = sign * math.dist(anchor, centre) if anchor and centre else None
    best = _best(scores)
    return None if best is None else function["choice_values"][best]


def _projective(function: Function, look_up: Lookup) -> object:
    """Order the objects along an axis, and give that order or the object at one place in it."""
    places = []
    for node, text in zip(function["ordering_node_ids"], function["ordering_values"], strict=True):
        centre = _centre(look_up, node)
        if centre is None:
            return None
        x, y = centre
        places.append((y if function["axis"] == "y" else x, text, node))
    places.sort(key=lambda place: place[:2], reverse=bool(function.get("reverse")))
    texts = [text for _, text, _ in places]
    ranks = {node: rank for rank, (_, _, node) in enumerate(places)}

    task, rank = function["task"], None
    if task == "sequence_order":
        return ", ".join(texts)
    if task == "ordinal_position":
        rank = function["rank_index"]
    elif task == "adjacent_order" and function["anchor_node"] in ranks:
        rank = ranks[function["anchor_node"]] + function["adjacent_step"]
    elif task == "between_order":
        ends = sorted(ranks[node] for node in function["anchor_node_ids"] if node in ranks)
        if len(ends) == 2 and ends[1] - ends[0] == 2:
            rank = ends[0] + 1
    if rank is None or not 0 <= rank < len(texts):
        return None
    return texts[rank]


def _turnover(function: Function, look_up: Lookup) -> object:
    """Pick the one class that appears, or disappears, between the two images."""
    wanted = [False, True] if function["mode"] == "appearance" else [True, False]
    found = [
        name
        for name in function["candidates"]
        if [look_up(f"exists:{name}:{time}") for time in ("t1", "t2")] == wanted
    ]
    return found[0] if len(found) == 1 else None


def _largest_change(function: Function, look_up: Lookup) -> object:
    """Pick the class whose area grows, or shrinks, the most."""

    def change(name: str) -> float | None:
        areas = []
        for time in ("t1", "t2"):
            area = look_up(f"area:{name}:{time}")
            if area is None and look_up(f"exists:{name}:{time}") is not False:
                return None
            areas.append(float(area or 0))
        return (areas[1] - areas[0]) * (1 if function["direction"] == "increase" else -1)

    return _best({name: change(name) for name in function["candidates"]})


def _pattern(function: Function, look_up: Lookup) -> object:
    """Pick the distribution that best fits the counts in the nine cells."""
    counts = [look_up(f"count:{function['category']}::{cell}") for cell in CELLS]
    if None in counts:
        return None
    scores, offered = pattern_scores(counts), function["choice_keys"]
    for family in ("specific:", "broad:", "pattern:"):
        if names := [name for name in offered if name.startswith(family)]:
            best = _best({name: scores.get(name) for name in names})
            return None if best is None else function["choice_values"][offered.index(best)]
    return None


def _is_target(function: Function, value: object) -> bool:
    return normalize(str(value)) == normalize(str(function["target"]))


_OF_ONE_VALUE: dict[Any, Callable[[Function, Any], object]] = {
    "bool_label": lambda _, value: "Yes" if value else "No",
    "slot_value_text": lambda _, value: str(value),
    "slot_value": lambda _, value: value,
    "equals_label": lambda function, value: "Yes" if _is_target(function, value) else "No",
    "equals": _is_target,
    "relation_field": lambda function, value: (function.get("node_to_value") or {}).get(
        value, value
    ),
}
_OF_SEVERAL: dict[Any, Callable[[Function, Lookup], object]] = {
    "proximity": _proximity,
    "projective_relation": _projective,
    "temporal_turnover": _turnover,
    "temporal_delta_argmax": _largest_change,
    "aggregate_pattern": _pattern,
}
