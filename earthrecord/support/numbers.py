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
    """Reads the numbers of one file.

    `1,234` is read by how the file's other numbers are written, or else refused.
    """

    def __init__(self, texts: Iterable[str], delimiter: str | None) -> None:
        self._decimal_marks = set()
        for text in map(_tidy, texts):
            fits = [mark for mark in _FORMS if mark in text and _FORMS[mark].fullmatch(text)]
            if not _COULD_BE_THOUSANDS.fullmatch(text):
                self._decimal_marks.update(fits)
        if not self._decimal_marks:
            # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
            self._decimal_marks = {"," if delimiter == ";" else "."}

    def read(self, text: str) -> int | float | None:
        """Read a number. Return None if it is none, and raise ValueError if it could be two."""
        text = _tidy(text)
        ambiguous = _COULD_BE_THOUSANDS.fullmatch(text)
        if ambiguous and self._decimal_marks != {ambiguous[1]}:
            raise ValueError(
                f"{text!r} could be a decimal or hold a separator of thousands. "
                "Write it without that separator, or with a fourth decimal"
            )
        marks = [ambiguous[1]] if ambiguous else list(_FORMS)
        for mark in marks:
            if _FORMS[mark].fullmatch(text) and re.match(r"[+-]?[.,]?\d", text):
                return _to_number(text, mark)
        return None


def _tidy(text: str) -> str:
    """Remove the spaces and apostrophes between thousands, and make the minus sign plain."""
    return _GROUP_SPACES.sub("", text.strip().replace("\u2212", "-"))


def _to_number(text: str, decimal_mark: str) -> int | float:
    thousands_mark = "," if decimal_mark == "." else "."
    plain = text.replace(thousands_mark, "").replace(decimal_mark, ".")
    if re.fullmatch(r"[+-]?\d{1,300}", plain):
        return int(plain)
    return float(plain)
