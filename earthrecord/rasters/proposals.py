"""For rasters that no rule fits: the names that were seen, and a rule to paste."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence

from earthrecord.rasters.files import without_raster_ending
from earthrecord.rasters.identify import Clues, identify
from earthrecord.rasters.rules import Rule, day_in
from earthrecord.rasters.survey import Unplaced
from earthrecord.support.formatting import format_list, pluralize

_MOST_KINDS = 4
_YEAR = r"(?:19[7-9]|20[0-9])\d"
# The likeliest first. Each is tried on a name, and kept if it gives a real day.
_DATE_FORMS = (
    (rf"{_YEAR}([-_.]?)\d\d\1\d\d", "{date}"),
    (rf"{_YEAR}[-_.]?\d{{3}}", "{date}"),
    (rf"{_YEAR}([-_.]?)\d\d", r"{year}\1{month}"),
    (_YEAR, "{year}"),
)
_DAY_AND_MONTH_BEFORE_THE_YEAR = re.compile(rf"(?<!\d)\d\d?([-_.]?)\d\d?\1{_YEAR}(?!\d)")


def explain_unplaced(unplaced: Sequence[Unplaced]) -> str:
    """Say what was seen of some rasters, and propose a rule for each kind of name."""
    kinds: dict[str, list[Unplaced]] = defaultdict(list)
    for each in unplaced:
        kinds[re.sub(r"\d+", "0", os.path.basename(each.path))].append(each)
    seen, rules, needs_table = [], [], False
    for alike in sorted(kinds.values(), key=len, reverse=True)[:_MOST_KINDS]:
        seen.append(f"  {_describe(alike)}")
        if alike[0].problem:
            continue
        if rule := _propose(alike):
            rules.append(f"      - {rule}")
        else:
            needs_table = True
    if not seen:
        return ""
    lines = ["These were seen:", *seen]
    if len(kinds) > _MOST_KINDS:
        lines.append(f"  and {pluralize(len(kinds) - _MOST_KINDS, 'other kind')} of name")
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


def _propose(alike: list[Unplaced]) -> str | None:
    """Write a rule that would place these files. None if nothing in them looks like a date."""
    first = alike[0]
    name = without_raster_ending(os.path.basename(first.path))
    if first.bands_in_file > 1 and len(first.descriptions) == first.bands_in_file:
        if first.is_a_dated_stack:
            return _written(name, f"band: {_band_name(name)}")
        if _has_dated_bands(first):
            match = _with_date(first.descriptions[:20])
            return match and _written(match, f"band: {_band_name(name)}")

    if len(first.descriptions) < first.bands_in_file:  # the others are placed
        unknown = re.sub(r"\d{2,}", "*", first.descriptions[0])
        return _written(unknown, "ignore: true") if unknown else None

    names = [without_raster_ending(os.path.basename(each.path)) for each in alike[:50]]
    match = _with_date(names)
    if match is None:  # then perhaps in the folder's name
        tails = ["/".join(without_raster_ending(each.path).split("/")[-2:]) for each in alike[:50]]
        match = _with_date(tails)
    if match is None:
        return None
    if first.bands_in_file == 1:
        return _written(match, f"band: {_band_name(first.descriptions[0] or match)}")
    if first.bands_in_file > 20:  # these are dates, and not bands
        return None
    bands = [text or f"band{number}" for number, text in enumerate(first.descriptions, start=1)]
    product = "" if not identify(Clues(first.path)).collection else "product: other, "
    return _written(match, f"{product}bands: {json.dumps(bands, ensure_ascii=False)}")


def _has_dated_bands(raster: Unplaced) -> bool:
    return all(re.search(_YEAR, text) for text in raster.descriptions)


def _with_date(texts: list[str]) -> str | None:
    """Make a `match` that fits all the texts, and finds a day in each."""
    first = texts[0]
    candidates = []
    for form, placeholders in _DATE_FORMS:
        for found in re.finditer(rf"(?<!\d){form}(?!\d)", first):
            candidates.append((found, found.expand(placeholders)))
    # A name such as 03-04-2015 is proposed in one order, unless its series rules that out.
    for found in _DAY_AND_MONTH_BEFORE_THE_YEAR.finditer(first):
        for order in (r"{month}\1{day}\1{year}", r"{day}\1{month}\1{year}"):
            candidates.insert(0, (found, found.expand(order)))

    for found, placeholders in candidates:
        before, after = first[: found.start()], first[found.end() :]
        for digits in (r"\g<0>", "*"):
            match = re.sub(r"\d+", digits, before) + placeholders + re.sub(r"\d+", digits, after)
            rule = Rule(match=match)
            if all(day_in(rule.capture(text) or {}) for text in texts):
                return match
    return None


def _band_name(text: str) -> str:
    words = re.findall(r"[^\W\d_][^\W_]*", re.sub(r"\{\w+\}", " ", text.rpartition("/")[2]))
    return json.dumps("_".join(words) or "value", ensure_ascii=False)


def _written(match: str, facts: str) -> str:
    return f"{{match: {json.dumps(match, ensure_ascii=False)}, {facts}}}"
