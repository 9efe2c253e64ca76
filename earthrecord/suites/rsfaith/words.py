"""The authors' ways to compare values and to read an answer, with their traps."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

_MARKER = re.compile(r"^[^\S\n]*(?:final[^\S\n]+)?answer[^\S\n]*[:\uff1a]?", re.I | re.M)


def key(value: object) -> str:
    return " ".join(re.sub(r"[\W_]", " ", str(value or "").lower()).split())


def eq(one: Any, other: Any) -> bool:
    if not (isinstance(one, int | float) or isinstance(other, int | float)):
        return key(one) == key(other)
    try:
        return abs(float(one) - float(other)) <= 1e-6
    except (TypeError, ValueError, OverflowError):
        return False


def split_reply(text: str) -> tuple[str, str]:
    """The evidence and the answer."""
    text = text.strip()
    if markers := list(_MARKER.finditer(text)):
        evidence = text[: markers[-1].start()]
        answer = text[markers[-1].end() :].strip().partition("\n")[0]
    else:
        evidence, answer = (text, "") if "\n" in text else ("", text)
    return re.sub(r"(?i)^evidence\s*[:\uff1a]", "", evidence).strip(), answer.strip()


def to_choice(text: str, choices: Sequence[str]) -> str:
    """The choice that the text stands for, or else the text itself."""
    lettered, upper = dict(zip(ascii_uppercase, choices, strict=False)), text.strip().upper()
    if upper[:1] in lettered and upper[1:2] in ("", ".", ")", ":", " "):
        return lettered[upper[0]]
    for letter, choice in lettered.items():
        if key(text) == key(choice) or key(text).startswith(key(f"{letter}. {choice}")):
            return choice
    isolated = re.search(r"(?<![A-Z])[A-Z](?![A-Z])", upper)
    return lettered.get(isolated[0], text) if isolated else text


def is_gold(text: str, gold: str, choices: Sequence[str]) -> bool:
    return key(to_choice(text, choices)) == key(to_choice(gold, choices))
