"""Numbers written as text, with a decimal point or a decimal comma. Nothing is guessed."""

import re
from collections.abc import Iterable

_GROUP_SPACES = re.compile(r"(?<=\d)[ \xa0\u202f'\u2019](?=\d{3}(\D|$))")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_FORMS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d*)?([eE][+-]?\d+)?", re.ASCII
    )
    for mark, group in ((".", ","), (",", "."))
}


class NumberReader:
    """`1,234` is read by how the file's other numbers are written, or else refused."""

    def __init__(self, texts: Iterable[str], delimiter: str | None) -> None:
        self._marks = set()
        for text in map(_tidy, texts):
            fits = [mark for mark in _FORMS if mark in text and _FORMS[mark].fullmatch(text)]
            if not _COULD_BE_THOUSANDS.fullmatch(text):
                self._marks.update(fits)
        self._marks = self._marks or {"," if delimiter == ";" else "."}

    def read(self, text: str) -> int | float | None:
        """None if it is no number. Raises ValueError if it could be two."""
        text = _tidy(text)
        if (doubt := _COULD_BE_THOUSANDS.fullmatch(text)) and self._marks != {doubt[1]}:
            raise ValueError(
                f"{text!r} could be a decimal or hold a separator of thousands. "
                "Write it without that separator, or with a fourth decimal"
            )
        for mark in [doubt[1]] if doubt else _FORMS:
            if _FORMS[mark].fullmatch(text) and re.match(r"[+-]?[.,]?\d", text):
                plain = text.replace("," if mark == "." else ".", "").replace(",", ".")
                return int(plain) if re.fullmatch(r"[+-]?\d{1,300}", plain) else float(plain)
        return None


def _tidy(text: str) -> str:
    return _GROUP_SPACES.sub("", text.strip().replace("\u2212", "-"))
