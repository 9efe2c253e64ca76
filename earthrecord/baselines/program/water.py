"""Questions on open water."""

from datetime import MAXYEAR

import numpy as np

from earthrecord.rasters.products import LANDSAT

from .analysts import Analyst
from .answer import Answer, CannotAnswer
from .record import Record
from .series import BySatellite, Yearly, composite, grouped

_LEAST_SHARE_MAPPED = 0.9
_WATER_METHOD = "Mapped water as the clear pixels that are brighter in green than in near infrared."


def water_area(record: Record, analyst: Analyst, *, months: range, year: int) -> Answer:
    """Measure the open water of one year."""
    share = _water_shares(record, analyst, range(year, year + 1), months)[year]
    return Answer({"area_ha": round(record.area_ha(share), 1)}, _WATER_METHOD)


def water_area_km2(record: Record, analyst: Analyst, *, months: range, year: int) -> Answer:
    """Measure the open water of one year, in square kilometres."""
    share = _water_shares(record, analyst, range(year, year + 1), months)[year]
    return Answer({"area_km2": round(record.area_ha(share) / 100, 4)}, _WATER_METHOD)


def water_fall_year(
    record: Record, analyst: Analyst, *, months: range, percent: float, year: int
) -> Answer:
    """Find the first year with less than `percent` of the water that `year` had."""
    shares = _water_shares(record, analyst, range(year, MAXYEAR), months)
    below = [y for y in shares if y > year and shares[y] < percent / 100 * shares[year]]
    if not below:
        raise CannotAnswer(f"No year that was seen has less than {percent:g}% of {year}'s water.")
    fall = min(below)
    if fall - 1 not in shares:
        raise CannotAnswer(f"The water had fallen by {fall}, but the year before was not seen.")
    return Answer(
        {"year": fall},
        f"{_WATER_METHOD} It covers {record.area_ha(shares[year]):.1f} ha in {year} and "
        f"{record.area_ha(shares[fall]):.1f} ha in {fall}.",
    )


def _water_shares(record: Record, analyst: Analyst, years: range, months: range) -> Yearly:
    """Measure each year's share of water. The first of `years` must have been seen."""
    scenes = analyst.choose(record.scenes(years, months, LANDSAT))
    by_satellite: BySatellite = {}
    for (satellite, year), own in grouped(scenes, lambda s: (s.satellite, s.day.year)).items():
        ndwi = composite(record.normalized_difference(scene, "green", "nir") for scene in own)
        seen = np.isfinite(ndwi)
        if seen.mean() >= _LEAST_SHARE_MAPPED:
            by_satellite.setdefault(satellite, {})[year] = float(np.mean(ndwi[seen] > 0))
    shares = analyst.merge(by_satellite)
    if years.start not in shares:
        raise CannotAnswer(f"The study area was not seen clearly in {years.start}.")
    return shares
