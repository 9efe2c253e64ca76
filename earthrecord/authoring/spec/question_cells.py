"""The text of a cell in a sheet of questions, as the value that YAML would have given."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

from earthrecord.scoring import INSUFFICIENT_EVIDENCE
from earthrecord.support.numbers import NumberReader
from earthrecord.support.sheets import column_key
from earthrecord.support.text import parse_json

_MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null")
"""What R, pandas and databases write for an empty cell."""
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
_YES = ("true", "yes", "y", "x", "1", "1.0", "1,0")
_NO = ("false", "no", "n", "0", "0.0", "0,0")
_BETWEEN_ITEMS = re.compile(r"[;|\n]")
_BETWEEN_ENDS = re.compile(r"\s+to\s+|\s[-\u2013]\s|(?<=\d)[-\u2013]")
_YEARS = re.compile(r"\d{4}(,\s*\d{4})+")
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,17})([.,]0{1,2})?")


def is_empty(text: str) -> bool:
    """Say whether a cell is empty, or holds a mark for a missing value."""
    return not text or text in _MISSING


def check_is_no_error(text: str) -> None:
    """Raise ValueError if a cell holds what a spreadsheet shows for a formula that failed."""
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"{text} is a spreadsheet's error")


def split_list(text: str) -> list[str]:
    """Split a list at its semicolons, bars or line breaks, or if it has none, at its commas."""
    if text.startswith("[") and text.endswith("]"):
        if re.search("[\"']", text):
            return _json_list(text)
        text = text[1:-1]
    if _BETWEEN_ITEMS.search(text):
        items = _BETWEEN_ITEMS.split(text)
    elif re.search(r"\d,\d", text) and not _YEARS.fullmatch(text):
        raise ValueError(
            f"a comma in {text!r} could part two items or belong to a number. "
            "Put semicolons between the items"
        )
    else:
        items = text.split(",")
    return [item.strip() for item in items if item.strip()]


def _json_list(text: str) -> list[str]:
    try:
        return [item if isinstance(item, str) else json.dumps(item) for item in parse_json(text)]
    except ValueError:
        raise ValueError("write the list without brackets and quotes, as in a; b") from None


def matching_word(text: str, words: Iterable[str]) -> str | None:
    """Find the word that a cell means. Spreadsheets change letter case, as in `TRUE`."""
    words = list(words)
    if text in words:
        return text
    # Only words of letters, since the key of `-1` is also that of `_1`.
    near = [word for word in words if word[:1].isalpha() and column_key(word) == column_key(text)]
    return near[0] if len(near) == 1 else None


def allowed_types(annotation: Any) -> set[Any]:
    """Collect the types that an annotation allows, such as `list` and `str` for `list[str]`."""
    return {get_origin(part) or part for part in _parts(annotation)}


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        if isinstance(argument, type) or get_origin(argument):
            yield from _parts(argument)


class CellReader:
    """Reads the cells of one sheet. Each method raises ValueError with the cause."""

    def __init__(self, numbers: NumberReader) -> None:
        self._numbers = numbers

    def of_type(self, text: str, annotation: Any) -> Any:
        """Read a cell as a key of that type. A value that does not fit is left to validation."""
        types = allowed_types(annotation)
        if dict in types:
            return parse_json(text) if text.startswith("{") else text
        if types & {list, tuple}:
            return [self._single(item, annotation) for item in split_list(text)]
        return self._single(text, annotation)

    def number(self, text: str) -> int | float:
        number = self._numbers.read(text)
        if number is None or not math.isfinite(number):
            raise ValueError(f"{text!r} is not a plain number. Leave out units and other marks")
        return number

    def whole_number(self, text: str) -> int:
        number = self.number(text)
        if number != int(number):
            raise ValueError(f"{text!r} is not a whole number")
        return int(number)

    def two_ends(self, text: str) -> list[int | float]:
        """Read a range or an interval, such as `0.02 to 0.04`."""
        ends = split_list(_BETWEEN_ENDS.sub(";", text))
        if len(ends) != 2:
            raise ValueError(f"{text!r} is not two numbers, such as 0.02 to 0.04")
        low, high = map(self.number, ends)
        if low > high:
            raise ValueError(f"{text!r} must have its lower end first")
        return [low, high]

    def answer(self, text: str, field: dict[str, Any]) -> Any:
        """Read a right answer to a field, whose `kind`, `options` and `alt` are known by now."""
        kind, options = field.get("kind"), field.get("options", [])
        word = matching_word(text, [INSUFFICIENT_EVIDENCE, *options, *field.get("alt", [])])
        whole = _WHOLE_NUMBER.fullmatch(text)
        if whole and whole[1] in options and word in (None, whole[1]):
            return int(whole[1])
        if word:
            return word
        if is_empty(text):
            return None
        if kind == "set":
            return [] if text.lower() == "none" else list(map(self.whole_number, split_list(text)))
        if kind == "ci":
            return self.two_ends(text)
        if kind in ("year", "month"):
            return self.whole_number(text)
        if kind == "choice" and not options and whole:
            return int(whole[1])
        if kind == "num" or (kind == "choice" and not options and text[-1].isdigit()):
            return self.number(text)
        return text

    def by_year(self, text: str, read: Callable[[str], Any]) -> dict[str, Any]:
        """Read a value for each year, such as `2018: 4.1; 2019: 3.6`."""
        values = {}
        for entry in filter(str.strip, _BETWEEN_ITEMS.split(text)):
            found = re.fullmatch(r"\s*(\d{4})\s*[:=]\s*([^:=]*[^:=\s])\s*", entry)
            if not found:
                raise ValueError(f"{text!r} is not written like 2018: 4.1; 2019: 3.6")
            if found[1] in values:
                raise ValueError(f"{found[1]} is given twice")
            values[found[1]] = read(found[2])
        return values

    def _single(self, text: str, annotation: Any) -> Any:
        literals = [part for part in _parts(annotation) if get_origin(part) is Literal]
        choices = [choice for literal in literals for choice in get_args(literal)]
        if word := matching_word(text, [each for each in choices if isinstance(each, str)]):
            return word
        types = allowed_types(annotation) | set(map(type, choices))
        if str in types:
            return text
        if bool in types:
            return _yes_or_no(text)
        if float in types:
            return self.number(text)
        return self.whole_number(text) if int in types else text


def year_or_day(text: str) -> str:
    """Read a year, or a day as YYYY-MM-DD. Other ways to write a day could mean two days."""
    found = re.fullmatch(r"(\d{4})(?:[.,]0+)?|(\d{4}[-/]\d\d[-/]\d\d)(?:[ T]00:00(?::00)?)?", text)
    if not found:
        raise ValueError(f"write {text!r} as a year, or as YYYY-MM-DD")
    if found[2] and found[2].startswith("1905"):
        raise ValueError(f"{text} is a year in a cell that is formatted as a date. Format it anew")
    return found[1] or found[2].replace("/", "-")


def _yes_or_no(text: str) -> bool:
    if text.lower() not in (*_YES, *_NO):
        raise ValueError(f"{text!r} is neither yes nor no")
    return text.lower() in _YES
