"""Rules: how a path or a band's description says what a raster is, and what its numbers mean.

The providers' rules are in rules.toml. A site's own have the same form.
"""

import calendar
import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from earthrecord.errors import InputError
from earthrecord.rasters.data_files import RULES_TOML
from earthrecord.rasters.files import without_raster_ending
from earthrecord.rasters.products import QualityMask, with_tuples

RULES_FILE = "reading_rules.json"
"""Holds a site's own rules in its view."""

PLACEHOLDERS = {
    "date": r"\d{4}[-_.]?(?:\d\d[-_.]?\d\d|\d{3})",
    "year": r"\d{4}",
    "month": r"\d\d?|[a-z]{3,9}",
    "day": r"\d\d?",
    "doy": r"\d{1,3}",
    "satellite": r"[^/]+?",
    "band": r"[^/]+?",
    "tile": r"[^/]+?",
}
"""What each `{name}` in a rule's `match` stands for."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

Captured = Mapping[str, str]
"""The parts of a text that a rule's placeholders or named groups matched."""


@dataclass(frozen=True, eq=False)
class Rule:
    """Some facts about the bands that it applies to."""

    # Which bands it applies to. With none of these, it applies to all.
    match: str | None = None
    """A whole name or description, with `*` and placeholders."""
    regex: str | None = None
    """The same as a regular expression, of which any part of the text may match."""
    unless: str | None = None
    """A regular expression that neither the path nor the description may match."""
    for_product: str | None = None
    for_bands: tuple[str, ...] = ()
    start: date = date.min
    end: date = date.max

    # What they are.
    product: str | None = None
    satellite: str | None = None
    day: date | None = None
    band: str | None = None
    bands: tuple[str | None, ...] = ()
    """One for each band of the file, in order. None leaves a band unread."""
    ignore: bool = False

    # What their numbers mean.
    scale: float | None = None
    offset: float | None = None
    nodata: float | Literal["none"] | None = None
    valid: tuple[float, float] | None = None
    units: str | None = None
    mask: QualityMask | None = None

    # For the providers' rules alone.
    is_built_in: bool = False
    is_fallback: bool = False
    """Its product counts only if no other rule gives one."""
    is_guess: bool = False
    """Its offset, or else its product, is only the likeliest."""
    is_derived: bool = False
    """The band that the text names is not what the file holds, but what that was made from."""
    note: str = ""
    """How a view's README explains its offset."""
    example: str = ""

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """Make a rule from its keys, as rules.toml and benchmark.yaml spell them."""
        keys = with_tuples(table)
        for key, name in (("from", "start"), ("to", "end"), ("date", "day")):
            if key in keys:
                keys[name] = date.fromisoformat(keys.pop(key))
        if "mask" in keys:
            keys["mask"] = QualityMask(**with_tuples(keys["mask"]))
        return cls(**keys)

    @cached_property
    def pattern(self) -> re.Pattern[str] | None:
        """What a text must match. None if the rule asks nothing of it."""
        if self.match is not None:
            return _compile_match(self.match)
        return None if self.regex is None else re.compile(self.regex)

    @property
    def is_limited(self) -> bool:
        """Whether it is only for certain products, bands or days."""
        has_period = (self.start, self.end) != (date.min, date.max)
        return bool(self.for_product or self.for_bands or has_period)

    @property
    def names_something(self) -> bool:
        """Whether it says what a band is, and not only what its numbers mean."""
        return bool(self.product or self.satellite or self.day or self.band or self.bands)

    @cached_property
    def without_names(self) -> "Rule":
        """The same rule, with only what it captures and what it says of the numbers."""
        return replace(self, product=None, satellite=None, day=None, band=None, bands=())

    def capture(self, text: str) -> Captured | None:
        """Match a name or a description. None if it does not fit."""
        found = self.pattern.search(text) if self.pattern else None
        if found is None:
            return None
        return {name: part for name, part in found.groupdict().items() if part}


def _compile_match(match: str) -> re.Pattern[str]:
    """Turn a rule's `match` into an expression that fits the end of a path."""
    parts = []
    for part in re.split(r"(\{\w+\}|\*)", without_raster_ending(match)):
        name = part.strip("{}")
        if part == "*":
            parts.append("[^/]*?")
        elif part == f"{{{name}}}" and name in PLACEHOLDERS:
            parts.append(f"(?P<{name}>{PLACEHOLDERS[name]})")
        else:
            parts.append(re.escape(part))
    return re.compile(f"(?:^|/){''.join(parts)}$", re.IGNORECASE)


def day_in(captured: Captured) -> date | None:
    """Put a day together from what a rule captured. A year or a month stands for its first day."""
    with suppress(ValueError):
        if "date" in captured:
            digits = re.sub(r"\D", "", captured["date"])
            if len(digits) == 7:
                return _day_of_year(int(digits[:4]), int(digits[4:]))
            return date(int(digits[:4]), int(digits[4:6]), int(digits[6:]))
        if "year" in captured:
            year = int(captured["year"])
            if "doy" in captured:
                return _day_of_year(year, int(captured["doy"]))
            month = captured.get("month", "1")
            number = int(month) if month.isdecimal() else _MONTHS.index(month[:3].lower()) + 1
            return date(year, number, int(captured.get("day", 1)))
    return None


def _day_of_year(year: int, number: int) -> date:
    if not 1 <= number <= 365 + calendar.isleap(year):
        raise ValueError(f"{year} has no day {number}.")
    return date(year, 1, 1) + timedelta(number - 1)


def rule_tables_in(folder: Path) -> list[dict[str, Any]]:
    """Read the rules that a built view carries, as they were written."""
    path = folder / RULES_FILE
    if not path.is_file():
        return []
    try:
        tables = list(json.loads(path.read_bytes())["rules"])
        for table in tables:
            Rule.from_table(table).capture("")
    except (ValueError, KeyError, TypeError, AttributeError, re.error) as error:
        raise InputError(f"{path} is damaged ({error}). Build the view again.") from None
    return tables


PROVIDER_RULES = tuple(
    Rule.from_table(table | {"is_built_in": True}) for table in tomllib.loads(RULES_TOML)["rules"]
)
