"""For rasters that no rule fits: the names that were seen, and a rule to paste."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from earthrecord.rasters.files import without_raster_ending
from earthrecord.rasters.identify import Clues, identify
from earthrecord.rasters.rules import Rule, day_in
from earthrecord.rasters.survey import Unplaced
from earthrecord.support.formatting import format_list, pluralize

_MOST_KINDS = 6
_MOST_NAMES_TRIED = 200
_YEAR = r"(?:19[5-9]|20[0-3])\d"
# The likeliest first. The first that gives a real day for every name is proposed.
_DATE_FORMS = (
    (rf"{_YEAR}([-_.]?)\d\d\1\d\d", "{date}"),
    (rf"{_YEAR}[-_.]?\d{{3}}", "{date}"),
    (rf"\d\d([-_.]?)\d\d\1{_YEAR}", r"{day}\1{month}\1{year}"),
    (rf"\d\d([-_.]?)\d\d\1{_YEAR}", r"{month}\1{day}\1{year}"),
    (rf"{_YEAR}([-_.]?)\d\d", r"{year}\1{month}"),
    (rf"\d\d([-_.]){_YEAR}", r"{month}\1{year}"),
    (_YEAR, "{year}"),
)
_NUMBERED_WORD = re.compile(r"[^\W_]*\d[^\W_]*")
_TILE_NAME = re.compile(r"(?i)h\d+v\d+|t(ile)?\d+|t?\d\d[a-z]{3}|\d+[nsew]|p\d+r\d+|aid\d+")
_BAND_NUMBER = re.compile(r"(?i)b(and)?\d+a?")


def explain_unplaced(unplaced: Sequence[Unplaced]) -> str:
    """Say what was seen of some rasters, and propose a rule for each kind of name."""
    kinds: dict[str, list[Unplaced]] = defaultdict(list)
    for each in unplaced:
        # A lone digit tells layers apart, as in Greenup_0 and Greenup_1. Others are mostly dates.
        kinds[re.sub(r"(?<=[^\W_])\d+|\d{2,}", "#", each.path)].append(each)
    seen, rules, needs_table = [], [], False
    for alike in sorted(kinds.values(), key=len, reverse=True)[:_MOST_KINDS]:
        seen.append(f"  {_describe(alike)}")
        if alike[0].problem:
            continue
        others = [each.path for kind in kinds.values() if kind is not alike for each in kind[:1]]
        if rule := _propose(alike, others):
            rules.append(f"      - {rule}")
        else:
            needs_table = True
    if not seen:
        return ""
    lines = ["These were seen:", *seen]
    if len(kinds) > _MOST_KINDS:
        lines.append(f"  and {pluralize(len(kinds) - _MOST_KINDS, 'other kind')} of name")
    if any("{day}" in rule for rule in rules):
        lines.append("Check that the day and the month are the right way round.")
    if rules:
        lines.append(
            "To read them, add this to the site in benchmark.yaml, and correct what it guesses. "
            "A rule can also give `product`, `satellite`, `scale`, `offset` and `nodata`."
        )
        lines += ["    rules:", *rules]
    if needs_table:
        lines.append(
            "Where no name holds a date, give a rule with `match`, `band` and `date`, or list the "
            "dates in a file layers.csv."
        )
    return "\n".join(lines)


def _describe(alike: list[Unplaced]) -> str:
    first = alike[0]
    text = format_list(list(dict.fromkeys(each.path for each in alike)), 1)
    if first.problem:
        return f"{text}: {first.problem}"
    if any(first.descriptions):
        names = list(dict.fromkeys(first.descriptions))
        return f"{text}, with the bands {format_list(names, 3 if first.is_a_dated_stack else 8)}"
    if first.bands_in_file > 1:
        return f"{text}, with {pluralize(len(first.descriptions), 'band')} that nothing names"
    return text


def _propose(alike: list[Unplaced], other_paths: list[str]) -> str | None:
    """Write a rule that would place these files, and no others. None if they hold no dates."""
    first = alike[0]
    name = without_raster_ending(os.path.basename(first.path))
    if len(first.descriptions) < first.bands_in_file:  # the others are placed
        unknown = re.sub(r"\d{2,}", "*", first.descriptions[0])
        return _written(unknown, "ignore: true") if unknown else None
    if first.is_a_dated_stack:
        return _written(name, _band_key(name))
    if first.bands_in_file > 1 and all(re.search(_YEAR, text) for text in first.descriptions):
        match = _match_for(first.descriptions[:_MOST_NAMES_TRIED])
        return match and _written(match, "" if "{band}" in match else _band_key(name))
    if first.bands_in_file > 20:  # these are dates, and not bands
        return None

    paths = list(dict.fromkeys(without_raster_ending(each.path) for each in alike))
    others = [without_raster_ending(path) for path in other_paths]
    for depth in range(1, paths[0].count("/") + 2):  # with as few of its folders as will do
        tails = ["/".join(path.split("/")[-depth:]) for path in paths[:_MOST_NAMES_TRIED]]
        match = _match_for(tails)
        if match and all(Rule(match=match).capture(path) is None for path in others):
            return _written(match, _bands_of(first, match))
    return None


def _bands_of(raster: Unplaced, match: str) -> str:
    """Write the keys that name a file's bands."""
    if raster.bands_in_file == 1:
        return "" if "{band}" in match else _band_key(raster.descriptions[0] or match)
    stem = _band_name(match)
    bands = [text or f"{stem}_{number}" for number, text in enumerate(raster.descriptions, start=1)]
    # Had its names been those of the product that the path suggests, they would have been placed.
    product = "product: other, " if identify(Clues(raster.path)).collection else ""
    return f"{product}bands: {json.dumps(bands, ensure_ascii=False)}"


def _match_for(texts: list[str]) -> str | None:
    """Make a `match` that finds a day in each of the texts, and tells them all apart."""
    first = texts[0]
    for form, placeholders in _DATE_FORMS:
        for found in re.finditer(rf"(?<!\d){form}(?!\d)", first):
            dated = first[: found.start()] + found.expand(placeholders) + first[found.end() :]
            for match in _loosened(dated, texts):
                captured = [Rule(match=match).capture(text) or {} for text in texts]
                places = {(day_in(each), each.get("band"), each.get("tile")) for each in captured}
                if len(places) == len(texts) and all(day for day, _, _ in places):
                    return match
    return None


def _loosened(match: str, texts: list[str]) -> Iterator[str]:
    """Offer a `match` as it is, and then with the numbers that differ among the texts left open."""
    yield match
    shared = set.intersection(*(set(_NUMBERED_WORD.findall(text)) for text in texts))
    varying = [word for word in _NUMBERED_WORD.findall(match) if word not in shared]
    placeholders = dict.fromkeys(varying, "*")
    # Tiles are joined, so a word is taken for one only if it looks like one.
    for form, placeholder in ((_BAND_NUMBER, "{band}"), (_TILE_NAME, "{tile}")):
        if word := next(filter(form.fullmatch, varying), None):
            placeholders[word] = placeholder
    parts = re.split(f"({_NUMBERED_WORD.pattern})", match)
    loose = "".join(placeholders.get(part, part) for part in parts)
    if loose.count("{tile}") < 2 and loose.count("{band}") < 2:
        yield loose


def _band_name(text: str) -> str:
    words = re.findall(
        r"(?<![^\W_])(?:[^\W\d_][^\W_]*|\d(?![^\W_]))", re.sub(r"\{\w+\}", " ", text)
    )
    return "_".join(words) or "value"


def _band_key(text: str) -> str:
    return f"band: {json.dumps(_band_name(text), ensure_ascii=False)}"


def _written(match: str, facts: str) -> str:
    keys = [f"match: {json.dumps(match, ensure_ascii=False)}", facts]
    return f"{{{', '.join(filter(None, keys))}}}"
