"""Open water: how much there was, how that changed, and when it fell."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from skimage.filters import threshold_isodata, threshold_otsu

from earthrecord.drafting.arrays import Flags, Floats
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
    return WaterMaps(np.nan_to_num(shares).clip(0, 1), np.isnan(shares))


_MAPPERS: dict[str, list[Mapper]] = {
    "fixed threshold": [partial(above_zero, index=index) for index in ("NDWI", "MNDWI", "AWEI")],
    "histogram": [
        partial(between_two_peaks, index="NDWI", rule="Otsu"),
        partial(between_two_peaks, index="MNDWI", rule="two means"),
    ],
    "darkness": [dark_in_near_infrared],
    "scenes": [mean_of_the_scenes],
}


def _water_km2(reading: Reading, years: range, mapper: Mapper) -> Floats:
    """Measure each year's water. NaN if so much was hidden that it could change the figure."""
    areas = np.full(len(years), np.nan)
    maps = mapper(reading, years) if years else None
    if maps is None:
        return areas
    for place, (is_water, is_unseen) in enumerate(zip(*maps, strict=True)):
        most_unseen = max(0.05 * np.count_nonzero(is_water), 0.005 * len(is_water))
        if np.count_nonzero(is_unseen) <= most_unseen:
            areas[place] = reading.km2(is_water)
    return areas


def _families(
    answer: Callable[[Reading, Case, Mapper], Answer | None],
) -> dict[str, list[Method]]:
    """Make a method of each way to map water, named after it."""

    def method_of(mapper: Mapper) -> Method:
        function = mapper.func if isinstance(mapper, partial) else mapper

        def method(reading: Reading, case: Case, **_settings: str) -> Answer | None:
            return answer(reading, case, mapper)

        method.__name__ = function.__name__
        return partial(method, **mapper.keywords) if isinstance(mapper, partial) else method

    return {family: list(map(method_of, mappers)) for family, mappers in _MAPPERS.items()}


def _draw_year(draws: Draws) -> Case | None:
    if not draws.has(_INDEX) or not (year := draws.period(_INDEX, 1, 1)):
        return None
    plot = draws.plot()
    if plot.km2 < 2 * LEAST_PIXELS_OF_AN_AREA * plot.pixel_km2:
        return None
    return Case(_INDEX, plot, draws.months, year)


def _area(reading: Reading, case: Case, mapper: Mapper) -> Answer | None:
    (area_km2,) = _water_km2(reading, case.years, mapper)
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


def _change(reading: Reading, case: Case, mapper: Mapper) -> Answer | None:
    before, after = (_water_km2(reading, period, mapper)[0] for period in case.periods)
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


def _fall_year(reading: Reading, case: Case, mapper: Mapper) -> Answer | None:
    areas_km2 = _water_km2(reading, case.years, mapper)
    if np.isnan(areas_km2[0]):
        return None
    if if_large_enough(areas_km2[0], case):
        for year, area_km2 in zip(case.years, areas_km2, strict=True):
            if np.isnan(area_km2):  # it may have been this year
                return None
            if area_km2 < case.percent / 100 * areas_km2[0]:
                # By the question's words, a low year before the one that it names would count.
                before = _water_km2(
                    reading, range(reading.record_years.start, case.years.start), mapper
                )
                return {
                    "year": None if (before < case.percent / 100 * areas_km2[0]).any() else year
                }
    return {"year": None}


_water_template = partial(
    Template,
    is_by_pixel=True,
    levels_satellites=False,
    charted=partial(_water_km2, mapper=partial(above_zero, index=_INDEX)),
    charted_label="km² with NDWI above 0, {months}",
)

TEMPLATES = (
    _water_template(
        name="water_area",
        task="Quantify",
        wording="How many square kilometres of open water did {area} hold in {when}?",
        fields=(area_field("area_km2", "Open water, in square kilometres"),),
        draw=_draw_year,
        families=_families(_area),
    ),
    _water_template(
        name="water_change",
        task="Compare",
        wording="How does the open water of {area} in {when} differ from that in {when_earlier}?",
        fields=(area_field("difference", "Later area minus earlier area, in square kilometres"),),
        draw=_draw_two_years,
        families=_families(_change),
        is_signed=True,
    ),
    _water_template(
        name="water_fall_year",
        task="Date",
        wording="In which year did the {months} open water of {area} first cover less than "
        "{percent}% of its {first} area?",
        fields=(Field("year", "year"),),
        draw=_draw_fall,
        families=_families(_fall_year),
        margins={"percent": (0.9, 1.1)},
        can_be_unanswerable=False,
    ),
)
