"""Open water: how much there was, how that changed, and when it fell."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from skimage.filters import threshold_isodata, threshold_otsu

from earthrecord.drafting.arrays import Flags, Floats, shares_of
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.reading import Reading
from earthrecord.drafting.template import Field, Method, Template
from earthrecord.drafting.templates.fields import (
    LEAST_PIXELS_OF_AN_AREA,
    area_field,
    if_large_enough,
)

_INDEX = "NDWI"
_MOST_NIR_OF_WATER = 0.12
_LEAST_EXPLAINED_BY_TWO_PEAKS = 0.8
_HISTOGRAM_RULES: dict[str, Callable[..., float]] = {
    "Otsu": threshold_otsu,
    "two means": threshold_isodata,
}


class WaterMaps(NamedTuple):
    """Each has a row for each year, and a column for each pixel."""

    is_water: Flags | Floats
    """Or the share of the scenes in which it is."""
    is_unseen: Flags


Mapper = Callable[[Reading, range], WaterMaps | None]


def above_zero(reading: Reading, years: range, *, index: str) -> WaterMaps:
    images = reading.images(years, index)
    return WaterMaps(images > 0, np.isnan(images))


def between_two_peaks(reading: Reading, years: range, *, index: str, rule: str) -> WaterMaps | None:
    """Split the histogram of all the years, if it has a peak for water and one for land."""
    images = reading.images(years, index)
    values = images.ravel()[:: 1 + images.size // 10_000]
    values = values[~np.isnan(values)]
    if not (values > 0).any() or not (values < 0).any():
        return None
    threshold = _HISTOGRAM_RULES[rule](values, nbins=128)
    land, water = values[values <= threshold], values[values > threshold]
    within = (land.var() * land.size + water.var() * water.size) / values.size
    has_two_peaks = 1 - within / values.var() >= _LEAST_EXPLAINED_BY_TWO_PEAKS
    if not (has_two_peaks and np.median(land) < 0 < np.median(water)):
        return None
    return WaterMaps(images > threshold, np.isnan(images))


def dark_in_near_infrared(reading: Reading, years: range) -> WaterMaps:
    """Salt, snow and cloud can pass for water by an index. They are bright, and water is not."""
    nir, ndwi = reading.images(years, "nir"), reading.images(years, "NDWI")
    return WaterMaps((nir < _MOST_NIR_OF_WATER) & (ndwi > -0.05), np.isnan(ndwi))


def mean_of_the_scenes(reading: Reading, years: range) -> WaterMaps:
    """Map each scene by itself. This differs where the water comes and goes within a season."""
    shares = reading.images(years, "wet")
    return WaterMaps(np.fmax(shares, 0), np.isnan(shares))


_MAPPERS: dict[str, dict[str, Mapper]] = {
    "fixed threshold": {
        f"{index} above zero": partial(above_zero, index=index)
        for index in ("NDWI", "MNDWI", "AWEI")
    },
    "histogram": {
        f"{index} split by {rule}": partial(between_two_peaks, index=index, rule=rule)
        for index, rule in (("NDWI", "Otsu"), ("MNDWI", "two means"))
    },
    "darkness": {"dark in near infrared": dark_in_near_infrared},
    "scenes": {"mean of the scenes": mean_of_the_scenes},
}
"""The ways to map water, by family and by name."""
_MAPPER_NAMED = {name: mapper for family in _MAPPERS.values() for name, mapper in family.items()}


def _water_km2(reading: Reading, years: range, by: str) -> Floats:
    """Measure each year's water. NaN if so much was hidden that it could change the figure."""
    maps = _MAPPER_NAMED[by](reading, years) if years else None
    if maps is None:
        return np.full(len(years), np.nan)
    most_unseen = np.maximum(0.05 * shares_of(maps.is_water > 0), 0.005)
    areas_km2 = maps.is_water @ reading.column_km2
    return np.where(shares_of(maps.is_unseen) <= most_unseen, areas_km2, np.nan)


def _families(method: Callable[..., Answer | None]) -> dict[str, list[Method]]:
    """Run a method with each way to map water."""
    return {
        family: [partial(method, by=name) for name in names] for family, names in _MAPPERS.items()
    }


def _draw_year(draws: Draws) -> Case | None:
    if not draws.has(_INDEX) or not (year := draws.period(_INDEX, 1, 1)):
        return None
    plot = draws.plot()
    if plot.km2 < 2 * LEAST_PIXELS_OF_AN_AREA * plot.pixel_km2:
        return None
    return Case(_INDEX, plot, draws.months, year)


def water_area(reading: Reading, case: Case, *, by: str) -> Answer | None:
    (area_km2,) = _water_km2(reading, case.years, by)
    if np.isnan(area_km2):
        return None
    # A plot that is all water could be answered from its outline.
    return {"area_km2": if_large_enough(area_km2, case) if area_km2 < 0.9 * case.plot.km2 else None}


def _draw_two_years(draws: Draws) -> Case | None:
    case = _draw_year(draws)
    if case is None:
        return None
    means = draws.means(_INDEX, case.plot)
    seen = [
        year for year, mean in zip(draws.record_years, means, strict=True) if not np.isnan(mean)
    ]
    earlier = [year for year in seen if year < case.years[0]]
    if not earlier:
        return None
    year = draws.choice(earlier)
    return replace(case, earlier=range(year, year + 1))


def water_change(reading: Reading, case: Case, *, by: str) -> Answer | None:
    before, after = (_water_km2(reading, period, by)[0] for period in case.periods)
    if np.isnan(after - before):
        return None
    return {"difference": if_large_enough(after - before, case)}


def _draw_fall(draws: Draws) -> Case | None:
    case = _draw_year(draws)
    if case is None:
        return None
    # The question names no last year. This one only bounds the search.
    stop = min(case.years.start + draws.choice(range(8, 30)), draws.years(_INDEX).stop)
    return replace(case, years=range(case.years.start, stop), percent=draws.choice((25, 50, 75)))


def first_year_of_less_water(reading: Reading, case: Case, *, by: str) -> Answer | None:
    areas_km2 = reading.once(_water_km2, case.years, by)
    if np.isnan(areas_km2[0]):
        return None
    limit_km2 = case.percent / 100 * areas_km2[0]
    may_be_below = np.flatnonzero(~(areas_km2 >= limit_km2))
    if not (if_large_enough(areas_km2[0], case) and len(may_be_below)):
        return {"year": None}
    first = int(may_be_below[0])
    if np.isnan(areas_km2[first]):  # it may have been this year
        return None
    # By the question's words, a low year before the one that it names would count.
    before = reading.once(_water_km2, range(reading.record_years.start, case.years.start), by)
    return {"year": None if (before < limit_km2).any() else case.years[first]}


_water_template = partial(
    Template,
    is_by_pixel=True,
    levels_satellites=False,
    charted=partial(_water_km2, by="NDWI above zero"),
    charted_label="km² with NDWI above 0, {months}",
)

TEMPLATES = (
    _water_template(
        name="water_area",
        task="Quantify",
        wording="How many square kilometres of open water did {area} hold in {when}?",
        fields=(area_field("area_km2", "Open water, in square kilometres"),),
        draw=_draw_year,
        families=_families(water_area),
    ),
    _water_template(
        name="water_change",
        task="Compare",
        wording="How does the open water of {area} in {when} differ from that in {when_earlier}?",
        fields=(area_field("difference", "Later area minus earlier area, in square kilometres"),),
        draw=_draw_two_years,
        families=_families(water_change),
        is_signed=True,
    ),
    _water_template(
        name="water_fall_year",
        task="Date",
        wording="In which year did the {months} open water of {area} first cover less than "
        "{percent}% of its {first} area?",
        fields=(Field("year", "year"),),
        draw=_draw_fall,
        families=_families(first_year_of_less_water),
        margins={"percent": (0.9, 1.1)},
        can_be_unanswerable=False,
    ),
)
