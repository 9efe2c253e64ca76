"""Comparing values and reading an answer exactly as the authors do, their mistakes included."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

_MARKER = re.compile(r"^[^\S\n]*(?:final[^\S\n]+)?answer[^\S\n]*[:\uff1a]?", re.I | re.M)


def normalize(value: object) -> str:
    """Write a value in lower case, with single spaces in place of punctuation."""
    return " ".join(re.sub(r"[\W_]", " ", str(value or "").lower()).split())


def same_value(one: Any, other: Any) -> bool:
    """Compare two values: as numbers if either is one, and otherwise as normalized texts."""
    if not (isinstance(one, int | float) or isinstance(other, int | float)):
        return normalize(one) == normalize(other)
    try:
        return abs(float(one) - float(other)) <= 1e-6
    except (TypeError, ValueError, OverflowError):
        return False


def split_reply(text: str) -> tuple[str, str]:
    """Split a reply into its evidence and its answer, at the last line that starts "Answer"."""
    text = text.strip()
    if markers := list(_MARKER.finditer(text)):
        evidence = text[: markers[-1].start()]
        answer = text[markers[-1].end() :].strip().partition("\n")[0]
    elif "\n" in text:
        evidence, answer = text, ""
    else:
        evidence, answer = "", text
    return re.sub(r"(?i)^evidence\s*[:\uff1a]", "", evidence).strip(), answer.strip()


def to_choice(text: str, choices: Sequence[str]) -> str:
    """Find the choice that a text stands for. Return the text itself if there is none."""
    lettered = dict(zip(ascii_uppercase, choices, strict=False))
    upper = text.strip().upper()
    if upper[:1] in lettered and upper[1:2] in ("", ".", ")", ":", " "):
        return lettered[upper[0]]
    for letter, choice in lettered.items():
        if normalize(text) == normalize(choice) or normalize(text).startswith(
            normalize(f"{letter}. {choice}")
        ):
            return choice
    isolated = re.search(r"(?<![A-Z])[A-Z](?![A-Z])", upper)
    return lettered.get(isolated[0], text) if isolated else text


def is_gold(text: str, gold: str, choices: Sequence[str]) -> bool:
    """Say whether a text stands for the same choice as the gold answer."""
    return normalize(to_choice(text, choices)) == normalize(to_choice(gold, choices))
