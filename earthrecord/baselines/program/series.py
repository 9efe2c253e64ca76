"""From scenes to one figure a year, and statistics on such figures."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import combinations
from statistics import fmean, linear_regression, median
from typing import TypeVar

import numpy as np

from earthrecord.rasters.products import Pixels

from .answer import CannotAnswer
from .record import MODIS, Observation, Record

Yearly = dict[int, float]
BySatellite = dict[str, Yearly]
_Key = TypeVar("_Key", bound=Hashable)

_LEAST_SHARE_SEEN = 0.3
_LEAST_SHARE_OF_YEARS = 0.75


def grouped(
    scenes: Iterable[Observation], key: Callable[[Observation], _Key]
) -> dict[_Key, list[Observation]]:
    """Group scenes by a key, in the order in which the keys first occur."""
    groups = defaultdict(list)
    for scene in scenes:
        groups[key(scene)].append(scene)
    return dict(groups)


def composite(images: Iterable[Pixels]) -> Pixels:
    """Average each pixel over the images that saw it."""
    stack = np.array(list(images))
    count = np.isfinite(stack).sum(axis=0)
    return np.asarray(np.nansum(stack, axis=0) / np.where(count > 0, count, np.nan))


def ndvi_by_satellite(
    record: Record, scenes: list[Observation], within: Pixels | slice = slice(None)
) -> BySatellite:
    """Compute each satellite's yearly mean NDVI.

    A scene counts by how far its pixels depart from their usual values, so that the mean does not
    depend on which pixels, or which composites of the season, were under cloud.
    """

    def season(scene: Observation) -> int:
        return scene.day.timetuple().tm_yday if scene.collection == MODIS else 0

    result: BySatellite = {}
    for satellite, own in grouped(scenes, lambda scene: scene.satellite).items():
        levels, departures = [], defaultdict(list)
        for alike in grouped(own, season).values():
            images = [record.ndvi(scene)[within] for scene in alike]
            usual = composite(images)
            if np.isfinite(usual).any():
                levels.append(np.nanmean(usual))
            for scene, image in zip(alike, images, strict=True):
                if np.isfinite(image).mean() >= _LEAST_SHARE_SEEN:
                    departures[scene.day.year].append(np.nanmean(image - usual))
        if departures:
            result[satellite] = {y: fmean(levels) + fmean(each) for y, each in departures.items()}
    return result


def covering(series: Yearly, years: range) -> Yearly:
    """Take the part of a series within `years`. Raise CannotAnswer if it lacks too many of them."""
    part = {year: series[year] for year in years if year in series}
    if not part or len(part) < _LEAST_SHARE_OF_YEARS * len(years):
        raise CannotAnswer(
            f"Only {len(part)} years from {years.start} to {years.stop - 1} were seen clearly."
        )
    return part


def rate_per_decade(series: Yearly) -> tuple[float, float]:
    """Fit a line. Return its rate, and half the width of the rate's 95% interval."""
    if len(series) < 5:
        raise CannotAnswer(f"{len(series)} years are too few for a trend.")
    slope, intercept = linear_regression(list(series), list(series.values()))
    freedom, middle = len(series) - 2, fmean(series)
    variance = sum((v - intercept - slope * year) ** 2 for year, v in series.items()) / freedom
    error = (variance / sum((year - middle) ** 2 for year in series)) ** 0.5
    student_t = 1.96 + 2.4 / freedom + 3.5 / freedom**2  # Within 1% from three degrees of freedom.
    return 10 * slope, 10 * student_t * error


def jump_at(series: Yearly, first_year: int) -> float:
    """Measure how far a series leaves its own trend at a year.

    Medians keep one drought from deciding.
    """
    before = [(year, value) for year, value in series.items() if year < first_year]
    after = [(year, value) for year, value in series.items() if year >= first_year]
    slopes = []
    for side in (before, after):
        for (year_a, value_a), (year_b, value_b) in combinations(side, 2):
            slopes.append((value_b - value_a) / (year_b - year_a))
    slope = median(slopes)
    level_before = median(value - slope * year for year, value in before)
    level_after = median(value - slope * year for year, value in after)
    return level_after - level_before
