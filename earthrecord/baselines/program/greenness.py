"""Questions on NDVI: trends, comparisons, districts, the worst year and the season."""

import calendar
from statistics import fmean

import numpy as np

from earthrecord.rasters.products import LANDSAT

from .analysts import Analyst
from .answer import Answer, CannotAnswer
from .record import MODIS, Record
from .series import Yearly, composite, covering, grouped, ndvi_by_satellite, rate_per_decade

_YEARLY_NDVI = "Scaled and masked the scenes and took the study area's mean NDVI for each year."


def ndvi_trend(
    record: Record, analyst: Analyst, *, months: range, years: range, threshold: float
) -> Answer:
    """Fit a line to the yearly mean NDVI."""
    series = covering(_yearly_ndvi(record, analyst, years, months), years)
    rate, half_width = rate_per_decade(series)
    return Answer(
        {
            "direction": _direction(rate, threshold),
            "rate": round(rate, 4),
            "rate_interval": [round(rate - half_width, 4), round(rate + half_width, 4)],
        },
        f"{_YEARLY_NDVI} Fitted a least-squares line to {len(series)} years.",
    )


def ndvi_difference(
    record: Record, analyst: Analyst, *, months: range, late: range, early: range, threshold: float
) -> Answer:
    """Subtract the early period's mean NDVI from the late one's."""
    before, after = _period_means(record, analyst, months, early, late)
    return Answer(
        {
            "direction": _direction(after - before, threshold),
            "difference": round(after - before, 4),
        },
        f"{_YEARLY_NDVI} The periods average {before:.3f} and {after:.3f}.",
    )


def ndvi_ratio(
    record: Record, analyst: Analyst, *, months: range, late: range, early: range
) -> Answer:
    """Divide the late period's mean NDVI by the early one's."""
    before, after = _period_means(record, analyst, months, early, late)
    if before <= 0:
        raise CannotAnswer(f"A ratio to an NDVI of {before:.3f} has no meaning.")
    return Answer(
        {"ratio": round(after / before, 4)},
        f"{_YEARLY_NDVI} The periods average {before:.3f} and {after:.3f}.",
    )


def fastest_district(record: Record, analyst: Analyst, *, months: range, years: range) -> Answer:
    """Find the district whose NDVI rises fastest."""
    scenes = analyst.choose(record.scenes(years, months, MODIS, LANDSAT))
    rates: dict[str, float] = {}
    for name, pixels in record.districts(scenes[0]).items():
        series = analyst.merge(ndvi_by_satellite(record, scenes, pixels))
        rates[name], _ = rate_per_decade(covering(series, years))
    if not rates:
        raise CannotAnswer("No district lies in the study area.")
    fastest = max(rates, key=rates.__getitem__)
    listed = ", ".join(f"{name} {rate:+.3f}" for name, rate in rates.items())
    return Answer(
        {"district": fastest, "rate": round(rates[fastest], 4)},
        f"Fitted a line to each district's yearly mean NDVI. Per decade: {listed}.",
    )


def worst_year(
    record: Record, analyst: Analyst, *, months: range, years: range, normal: range
) -> Answer:
    """Find the year of the lowest NDVI, and compare its rain with the `normal` years'."""

    def rain_m(year: int) -> float:
        return sum(
            record.rain_m_per_day(year, month) * calendar.monthrange(year, month)[1]
            for month in months
        )

    series = covering(_yearly_ndvi(record, analyst, years, months), years)
    lowest = min(series, key=series.__getitem__)
    normal_m = fmean(map(rain_m, normal))
    if normal_m <= 0:
        raise CannotAnswer("No rain falls in these months, so there is no percentage of normal.")
    return Answer(
        {"year": lowest, "precipitation_percent": round(100 * rain_m(lowest) / normal_m, 1)},
        f"{_YEARLY_NDVI} The lowest is {series[lowest]:.3f}. Summed ERA5-Land's precipitation.",
    )


def lowest_year(record: Record, analyst: Analyst, *, months: range, years: range) -> Answer:
    """Find the year of the lowest NDVI, and how far it lies from the mean of all years."""
    series = covering(_yearly_ndvi(record, analyst, years, months), years)
    lowest = min(series, key=series.__getitem__)
    mean = fmean(series.values())
    return Answer(
        {"year": lowest, "anomaly": round(series[lowest] - mean, 4)},
        f"{_YEARLY_NDVI} The lowest is {series[lowest]:.3f}, and their mean is {mean:.3f}.",
    )


def peak_month(record: Record, analyst: Analyst, *, years: range) -> Answer:
    """Find the month whose mean NDVI is highest."""
    scenes = analyst.choose(record.scenes(years, range(1, 13), MODIS, LANDSAT))
    covering({scene.day.year: 0.0 for scene in scenes}, years)  # raises if too few were seen
    means = {}
    for month, of_month in grouped(scenes, lambda scene: scene.day.month).items():
        image = composite(map(record.ndvi, of_month))
        if np.isfinite(image).any():
            means[month] = float(np.nanmean(image))
    if len(means) < 9:
        raise CannotAnswer(f"Only {len(means)} months of the year were seen clearly.")
    peak = max(means, key=means.__getitem__)
    return Answer(
        {"month": peak}, f"Averaged the masked NDVI by month. The highest is {means[peak]:.3f}."
    )


def _yearly_ndvi(record: Record, analyst: Analyst, years: range, months: range) -> Yearly:
    scenes = analyst.choose(record.scenes(years, months, MODIS, LANDSAT))
    return analyst.merge(ndvi_by_satellite(record, scenes))


def _period_means(
    record: Record, analyst: Analyst, months: range, early: range, late: range
) -> tuple[float, float]:
    # The years between the periods are read too: a break in a satellite may lie there.
    span = range(min(early.start, late.start), max(early.stop, late.stop))
    series = _yearly_ndvi(record, analyst, span, months)
    return fmean(covering(series, early).values()), fmean(covering(series, late).values())


def _direction(change: float, threshold: float) -> str:
    if abs(change) < threshold:
        return "no_significant_change"
    return "increase" if change > 0 else "decrease"
