"""An answer as it may be stored: small and flat enough for every file that it is copied into."""

import json
from typing import Any

from earthrecord.support.text import is_too_deep

_LONGEST_VALUE = 30_000
"""In characters. A spreadsheet's cell holds 32,767."""
_LONGEST_ANSWER = 120_000
_LONGEST_REPLY = 1_000_000
_DEEPEST_VALUE = 20


def bounded(answer: Any) -> Any:
    """Shorten the values that are too long or too deep. An ordinary answer is given back as it is.

    The longest values go first, so the short ones, which are scored, stay.
    """
    if not isinstance(answer, dict):
        return _bounded_value(answer)
    values = {name: _bounded_value(value) for name, value in answer.items()}
    sizes = {name: len(json.dumps([name, value])) for name, value in values.items()}
    room = _LONGEST_ANSWER
    for name in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[name]
        if room < 0:
            del values[name]
    is_same = len(values) == len(answer) and all(values[name] is answer[name] for name in values)
    return answer if is_same else values


def bounded_reply(text: str) -> str:
    """Shorten a reply in prose. It is scored as a whole, so it may be much longer than a value."""
    return _without_middle(text, _LONGEST_REPLY)


def _bounded_value(value: Any) -> Any:
    if is_too_deep(value, _DEEPEST_VALUE):
        return f"[left out: nested more than {_DEEPEST_VALUE} deep]"
    text = value if isinstance(value, str) else json.dumps(value)
    return value if len(text) <= _LONGEST_VALUE else _without_middle(text, _LONGEST_VALUE)


def _without_middle(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    kept = (most - 50) // 2
    return f"{text[:kept]} [{len(text) - 2 * kept:,} characters left out] {text[-kept:]}"
