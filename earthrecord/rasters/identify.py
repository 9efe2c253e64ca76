"""Applying the rules to one band: what it is, and what they say of its numbers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from earthrecord.rasters.files import without_raster_ending
from earthrecord.rasters.products import (
    INDICES,
    OTHER,
    PRODUCTS,
    QualityMask,
    product_named,
    satellite_named,
)
from earthrecord.rasters.rules import PROVIDER_RULES, Captured, Rule, day_in


class Clues(NamedTuple):
    """All that can tell what one band of a file is."""

    path: str
    description: str = ""
    """Of the band, or the name of a cube's variable."""
    number: int = 1
    """Of the band in its file, from 1."""
    bands_in_file: int = 1
    day: date | None = None
    """From a cube's time axis, or from layers.csv."""
    row: Mapping[str, Any] | None = None
    """The cells of its row in layers.csv."""
    has_siblings: bool = False
    """Whether it is one of several variables of a cube."""


@dataclass(frozen=True)
class Stated:
    """What the rules say of a band's numbers. None where they say nothing."""

    scale: float | None = None
    offset: float | None = None
    nodata: float | Literal["none"] | None = None
    valid: tuple[float, float] | None = None
    units: str | None = None
    masks: tuple[QualityMask, ...] = ()
    offset_rule: Rule | None = None
    """The provider's rule that gave the offset. None if a rule of the site's did."""


class Identity(NamedTuple):
    """What one band is. A field is empty where nothing says."""

    collection: str = ""
    satellite: str = ""
    day: date | None = None
    band: str | None = None
    """Empty for a band that is known, and is not read."""
    tile: str = ""
    piece: str = ""
    resolution_m: int = 0
    stated: Stated = Stated()
    is_guess: bool = False
    """Whether the product is only the likeliest."""
    has_rough_day: bool = False
    """Whether only a year or a month is known, for which its first day stands."""
    is_ignored: bool = False
    site_rules: tuple[Rule, ...] = ()
    """Those of the site's rules that applied to it."""


_Source = Literal["site", "table", "description", "name", "folder"]


class _Finding(NamedTuple):
    """A rule whose pattern fits, with what it captured, and the kind of text that it fitted."""

    rule: Rule
    captured: Captured
    source: _Source


def identify(clues: Clues, site_rules: Sequence[Rule] = ()) -> Identity:
    """Work out what a band is. layers.csv counts first, then the site's rules, then the others."""
    # A rule for certain days, bands or products must not help to decide which these are.
    circular = [rule for rule in site_rules if rule.is_limited and rule.names_something]
    if circular:
        muted = [rule.without_names if rule in circular else rule for rule in site_rules]
        first = _identify(clues, muted)
        site_rules = [
            rule
            for rule in site_rules
            if rule not in circular
            or (_is_for_product(rule, first.collection) and _is_for_layer(rule, first))
        ]
    return _identify(clues, site_rules)


def _identify(clues: Clues, site_rules: Sequence[Rule]) -> Identity:
    row = clues.row or {}
    findings = list(_findings(clues, site_rules))
    collection, is_guess = _collection(clues, findings)
    findings = [each for each in findings if _is_for_product(each.rule, collection)]

    satellites = (f.rule.satellite or f.captured.get("satellite") for f in findings)
    satellite = satellite_named(
        row.get("satellite") or _first(satellites) or product_named(collection).satellite
    )
    day, has_rough_day = (clues.day, False) if clues.day else _day(findings)
    band = _band(clues, findings, collection, satellite)
    layer = Identity(collection, satellite, day, band)
    findings = [each for each in findings if _is_for_layer(each.rule, layer)]

    def captured(name: str) -> str:
        return _first(each.captured.get(name) for each in findings) or ""

    # Every rule's piece counts: an area of an order can be cut into pieces again.
    pieces = sorted({each.captured.get("piece", "") for each in findings})
    return layer._replace(
        tile=captured("tile"),
        piece="".join(pieces),
        resolution_m=int(captured("resolution") or 0),
        stated=_stated(findings, collection),
        is_guess=is_guess,
        has_rough_day=has_rough_day,
        is_ignored=any(each.rule.ignore for each in findings),
        site_rules=tuple(each.rule for each in findings if not each.rule.is_built_in),
    )


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _findings(clues: Clues, site_rules: Sequence[Rule]) -> Iterator[_Finding]:
    """Find the rules that fit, the weightiest first."""
    path = without_raster_ending(clues.path)
    for rule in site_rules:
        if rule.pattern is None:
            yield _Finding(rule, {}, "site")
            continue
        captured = _first(rule.capture(text) for text in (clues.description, path) if text)
        if captured is not None:
            yield _Finding(rule, captured, "site")
            if rule.product:  # such as MOD13Q1, which names the satellite too
                yield from _providers_findings(rule.product, "site", "")

    *folders, name = path.split("/")
    texts: list[tuple[str, _Source]] = [
        (str((clues.row or {}).get("product") or ""), "table"),
        *((rule.product or "", "site") for rule in site_rules if rule.pattern is None),
        (clues.description, "description"),
        (str((clues.row or {}).get("layer") or ""), "table"),
        (name, "name"),
        *((folder, "folder") for folder in reversed(_with_dates_joined(folders))),
    ]
    for text, source in texts:
        if text:
            yield from _providers_findings(text, source, f"{path}/{clues.description}")
    for rule in _UNCONDITIONAL_RULES:
        yield _Finding(rule, {}, "name")


def _with_dates_joined(folders: list[str]) -> list[str]:
    """Make one name, such as 2015-03-12, of folders for the year, the month and the day."""
    joined = re.sub(
        r"(?<![^/])\d{4}(/\d\d){1,2}(?![^/])",
        lambda found: found[0].replace("/", "-"),
        "/".join(folders),
    )
    return joined.split("/")


_UNCONDITIONAL_RULES = [rule for rule in PROVIDER_RULES if rule.pattern is None]


def _providers_findings(text: str, source: _Source, context: str) -> Iterator[_Finding]:
    for rule, captured in _fitting_rules(text):
        if not (rule.unless and re.search(rule.unless, context)):
            yield _Finding(rule, captured, source)


@lru_cache(maxsize=4096)  # folders, and the name of a stack, come up again and again
def _fitting_rules(text: str) -> list[tuple[Rule, Captured]]:
    tried = ((rule, rule.capture(text)) for rule in PROVIDER_RULES)
    return [(rule, captured) for rule, captured in tried if captured is not None]


def _day(findings: list[_Finding]) -> tuple[date | None, bool]:
    """Find the band's day, and say whether it only stands for a year or a month."""
    dates = []
    for rule, captured, _ in findings:
        if day := rule.day or day_in(captured):
            is_exact = rule.day or {"date", "day", "doy"} & captured.keys()
            dates.append((day, rule.is_built_in and not is_exact))
    if not dates:
        return None, False
    first_day, is_rough = dates[0]
    if is_rough:  # a folder may know the day of a file whose name has only the year
        for day, is_also_rough in dates:
            if not is_also_rough and day.year == first_day.year and day >= first_day:
                return day, False
    return first_day, is_rough


def _collection(clues: Clues, findings: list[_Finding]) -> tuple[str, bool]:
    """Name the band's collection, and say whether that is a guess."""
    listed: str = (clues.row or {}).get("product") or ""
    if known := _known_collection(listed):
        return known, False
    for rule, _, _ in findings:
        if rule.product and not rule.is_built_in:
            return _known_collection(rule.product) or rule.product, False
    naming = [each for each in findings if each.rule.product and each.source != "site"]
    for rule, captured, _ in naming:
        if rule.product and not rule.is_fallback:
            return rule.product.format_map(captured), False

    # A site's rule that names a band, but no product, is about a band of the user's own.
    own_band = _site_band(clues, findings)
    if own_band and not listed:
        return INDICES if PRODUCTS[INDICES].band_named(own_band, "") else OTHER, False
    for rule, _, source in naming:
        # With layers.csv, a plain name is the band's name, and the values stay as they are stored.
        is_plain = rule.product and rule.product.endswith(INDICES)
        if rule.product and source != "folder" and not (is_plain and clues.row):
            return rule.product, rule.is_guess
    if listed:
        return listed, False
    is_dated = any(rule.day or day_in(part) for rule, part, _ in findings if not rule.is_built_in)
    return OTHER if clues.day or is_dated else "", False


@lru_cache(maxsize=256)
def _known_collection(typed: str) -> str:
    """Find the collection that a user means by `modis-13Q1-061`, `MOD13Q1` or a scene's id."""
    for name in PRODUCTS:
        if name.casefold() == typed.casefold():
            return name
    for rule, captured in _fitting_rules(typed):
        if rule.product and not rule.is_fallback:
            return rule.product.format_map(captured)
    return ""


def _is_for_product(rule: Rule, collection: str) -> bool:
    wanted = rule.for_product
    return not wanted or fnmatchcase(collection, wanted) or collection == _known_collection(wanted)


def _is_for_layer(rule: Rule, layer: Identity) -> bool:
    if rule.for_bands:
        product = product_named(layer.collection)
        names = (product.band_named(name, layer.satellite) or name for name in rule.for_bands)
        if (layer.band or "").casefold() not in map(str.casefold, names):
            return False
    if layer.day is None:
        return (rule.start, rule.end) == (date.min, date.max)
    return rule.start <= layer.day <= rule.end


def _site_band(clues: Clues, findings: list[_Finding]) -> str | None:
    """Find the band's name as a rule of the site's gives it. Empty if that leaves it unread."""
    for rule, captured, _ in findings:
        if rule.is_built_in:
            continue
        if len(rule.bands) == clues.bands_in_file:
            return rule.bands[clues.number - 1] or ""
        if name := rule.band or captured.get("band"):
            return name
    return None


def _band(clues: Clues, findings: list[_Finding], collection: str, satellite: str) -> str | None:
    product = product_named(collection)
    listed = (clues.row or {}).get("layer")
    if listed and (band := product.band_in(listed, satellite)):
        return band
    own = _site_band(clues, findings)
    if own is not None:
        return own and (product.band_named(own, satellite) or own)

    name = without_raster_ending(clues.path).rpartition("/")[2]
    # A file's name gives the band only if the file holds one band, on one date or on many.
    has_own_day = clues.day or any(
        each.source == "description" and day_in(each.captured) for each in findings
    )
    name_counts = not clues.has_siblings and (clues.bands_in_file == 1 or has_own_day)
    if collection not in PRODUCTS:
        return listed or _own_products_band(clues, findings, collection, name)

    if any(each.rule.is_derived and each.source != "folder" for each in findings):
        return listed or None
    for text in (clues.description, name if name_counts else ""):
        band = product.band_in(text, satellite) if text else None
        if band is not None:
            return band
    for rule, _, _ in findings:
        if len(rule.bands) == clues.bands_in_file:
            return rule.bands[clues.number - 1]
        if rule.band and clues.bands_in_file == 1:
            return rule.band
    return listed or None


def _own_products_band(
    clues: Clues, findings: list[_Finding], collection: str, name: str
) -> str | None:
    """Name a band of an unknown product: by its description, unless that is its date."""
    describes_a_day = any(f.source == "description" and day_in(f.captured) for f in findings)
    if clues.row and clues.bands_in_file == 1:  # such as rain_2002, one of a series
        return re.sub(r"[-_. ]?\d{4}[-_.\d]*", "", name).strip("-_. ") or "value"
    if clues.row and not clues.row.get("is_for_whole_file"):
        return name
    if clues.description and not describes_a_day:
        return clues.description
    if clues.bands_in_file == 1 or describes_a_day or (clues.day and not clues.row):
        return collection
    return None


def _stated(findings: list[_Finding], collection: str) -> Stated:
    rules = [
        rule
        for rule, _, _ in findings
        if not rule.is_built_in or rule.product in (None, collection)
    ]
    with_offset = next((rule for rule in rules if rule.offset is not None), None)
    return Stated(
        scale=_first(rule.scale for rule in rules),
        offset=with_offset.offset if with_offset else None,
        nodata=_first(rule.nodata for rule in rules),
        valid=_first(rule.valid for rule in rules),
        units=_first(rule.units for rule in rules),
        masks=tuple(rule.mask for rule in rules if rule.mask),
        offset_rule=with_offset if with_offset and with_offset.is_built_in else None,
    )
