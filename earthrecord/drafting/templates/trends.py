"""Trends: of a plot's mean, of its quarters, and of its single pixels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special, stats

from earthrecord.drafting.arrays import Floats, mean_of_seen, slopes_per_decade
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.plots import QUARTERS, Plot
from earthrecord.drafting.reading import Reading
from earthrecord.drafting.template import Field, Template
from earthrecord.drafting.templates.fields import DIRECTION, NO_CHANGE, direction_of, index_field

_LEAST_YEARS = 10
_MOST_P = 0.01
_LEAST_TOTAL_CHANGE = 0.04
"""Over the whole period. A run of wet years, or a satellite's ageing, makes a smaller one."""
_LEAST_LEAD_PER_DECADE = 0.01
_LEAST_YEARS_OF_A_PIXEL = 0.7
_LEAST_T_OF_A_PIXEL = 3
_LEAST_PIXELS_FOR_A_SHARE = 50

_RATE = index_field("rate", "{index} per decade")


def _draw_trend(draws: Draws) -> Case | None:
    index = draws.index()
    if not index or not (years := draws.period(index, _LEAST_YEARS)):
        return None
    return Case(
        index, draws.plot(), draws.months, years, threshold=draws.choice((0.01, 0.02, 0.03))
    )


def _direction(rate: float, case: Case, p_value: Callable[[], float]) -> str | None:
    """Name the direction by the question's threshold. A change that may be chance has none."""
    direction = direction_of(rate, case.threshold)
    if direction == NO_CHANGE:
        return direction
    is_large = abs(rate) * (len(case.years) - 1) / 10 >= _LEAST_TOTAL_CHANGE
    return direction if is_large and p_value() < _MOST_P else None


def _seen(values: Floats) -> tuple[Floats, Floats]:
    """Give the decades since the first year, and the values, of the years that were seen."""
    places = np.flatnonzero(~np.isnan(values))
    return places / 10, values[places]


def _p_of_a_slope(means: Floats) -> float:
    decades, values = _seen(means)
    decades, values = decades - decades.mean(), values - values.mean()
    r = decades @ values / np.sqrt((decades @ decades) * (values @ values))
    freedom = len(values) - 2
    return float(2 * special.stdtr(freedom, -abs(r) * np.sqrt(freedom / max(1 - r * r, 1e-12))))


def _theil_sen_rate(means: Floats) -> float:
    decades, values = _seen(means)
    earlier, later = np.triu_indices(len(values), 1)
    return float(np.median((values[later] - values[earlier]) / (decades[later] - decades[earlier])))


def _pixel_rates(images: Floats) -> Floats:
    has_enough = np.isnan(images).mean(axis=0) <= 1 - _LEAST_YEARS_OF_A_PIXEL
    return np.where(has_enough, slopes_per_decade(images), np.nan)


def line_through_the_means(reading: Reading, case: Case) -> Answer:
    means = reading.means(case.years)
    rate = float(slopes_per_decade(means))
    return {"direction": _direction(rate, case, lambda: _p_of_a_slope(means)), "rate": rate}


def theil_sen_and_mann_kendall(reading: Reading, case: Case) -> Answer:
    """Vote on the direction alone, since the question asks for the least-squares rate."""
    means = reading.means(case.years)
    rate = _theil_sen_rate(means)
    return {"direction": _direction(rate, case, lambda: stats.kendalltau(*_seen(means)).pvalue)}


def _rate_through_scenes(reading: Reading, years: range, plot: Plot) -> float:
    scenes = reading.scenes(years, plot)
    if len(np.unique(scenes.years)) < _LEAST_YEARS_OF_A_PIXEL * len(years):
        return np.nan
    times = scenes.years - scenes.years.mean()
    return float(10 * (times * scenes.means).sum() / (times * times).sum())


def line_through_the_scenes(reading: Reading, case: Case) -> Answer | None:
    rate = _rate_through_scenes(reading, case.years, case.plot)
    if np.isnan(rate):
        return None
    # The scenes of a year share its weather, so their number says nothing about chance.
    direction = _direction(rate, case, lambda: _p_of_a_slope(reading.means(case.years)))
    return {"direction": direction, "rate": rate}


def mean_of_the_pixels_lines(reading: Reading, case: Case) -> Answer:
    rate = float(mean_of_seen(_pixel_rates(reading.images(case.years))))
    direction = _direction(rate, case, lambda: _p_of_a_slope(reading.means(case.years)))
    return {"direction": direction, "rate": rate}


TREND = Template(
    name="trend",
    task="Trend",
    wording="Did the mean {months} {index} of {area} change from {years}, and at what "
    "least-squares rate? Count a rate below {threshold} per decade as no significant change.",
    fields=(DIRECTION, _RATE),
    draw=_draw_trend,
    families={
        "composites": [line_through_the_means, mean_of_the_pixels_lines],
        "scenes": [line_through_the_scenes],
        "ranks": [theil_sen_and_mann_kendall],
    },
    margins={"threshold": (0.5, 1.5)},
    can_be_altered=True,
)


def _draw_zones(draws: Draws) -> Case | None:
    case = _draw_trend(draws)
    if case is None or not case.plot.quarters:
        return None
    return replace(case, threshold=0, is_by_quarter=True)


def _leader(reading: Reading, case: Case, rate_of: Callable[[Plot], float]) -> Answer | None:
    """Name the quarter with the highest rate, unless the next one is too close."""
    for plot in case.plot.quarters.values():
        if np.isnan(reading.means(case.years, plot)).mean() > 0.2:
            return None
    rates = {name: rate_of(plot) for name, plot in case.plot.quarters.items()}
    if np.isnan(list(rates.values())).any():
        return None
    second, first = sorted(rates, key=rates.__getitem__)[-2:]
    is_clear = rates[first] - rates[second] >= _LEAST_LEAD_PER_DECADE
    return {"zone": first if is_clear else None, "rate": rates[first]}


def lines_through_the_quarters(reading: Reading, case: Case) -> Answer | None:
    return _leader(reading, case, lambda p: float(slopes_per_decade(reading.means(case.years, p))))


def lines_through_their_scenes(reading: Reading, case: Case) -> Answer | None:
    return _leader(reading, case, partial(_rate_through_scenes, reading, case.years))


def theil_sen_of_the_quarters(reading: Reading, case: Case) -> Answer | None:
    answer = _leader(reading, case, lambda plot: _theil_sen_rate(reading.means(case.years, plot)))
    return answer and {"zone": answer["zone"]}


FASTEST_ZONE = Template(
    name="fastest_zone",
    task="Regional statistics",
    wording="In which quarter of {area} was the least-squares trend of the mean {months} {index} "
    "from {years} highest, and what was its rate? Divide it at longitude {longitude} and latitude "
    "{latitude}.",
    fields=(Field("zone", "choice", options=QUARTERS), _RATE),
    draw=_draw_zones,
    families={
        "composites": [lines_through_the_quarters],
        "scenes": [lines_through_their_scenes],
        "ranks": [theil_sen_of_the_quarters],
    },
)


def _draw_share(draws: Draws) -> Case | None:
    case = _draw_trend(draws)
    if case is None or case.plot.km2 < _LEAST_PIXELS_FOR_A_SHARE * case.plot.pixel_km2:
        return None
    decades = (len(case.years) - 1) / 10
    thresholds = [rate for rate in (0.02, 0.03, 0.05, 0.1) if rate * decades > _LEAST_TOTAL_CHANGE]
    return replace(case, threshold=draws.choice(thresholds))


def _share_beyond(rates: Floats, reading: Reading, case: Case) -> Answer | None:
    is_seen = ~np.isnan(rates)
    if is_seen.mean() < 0.95:
        return None
    percent = 100 * reading.km2(rates >= case.threshold) / reading.km2(is_seen)
    return {"percent": percent if 5 <= percent <= 95 else None}


def lines_of_the_pixels(reading: Reading, case: Case, *, sign: int) -> Answer | None:
    """Count the pixels by their lines. A share is unclear if most of these may be chance."""
    images = reading.images(case.years)
    rates = sign * _pixel_rates(images)
    answer = _share_beyond(rates, reading, case)
    if not (answer and answer["percent"]):
        return answer
    counted = images[:, rates >= case.threshold]
    decades = np.arange(len(case.years)) / 10
    explained = rates[rates >= case.threshold] ** 2 * decades.var()
    residual = mean_of_seen((counted - mean_of_seen(counted)) ** 2) - explained
    is_significant = (len(case.years) - 2) * explained >= _LEAST_T_OF_A_PIXEL**2 * residual
    return answer if is_significant.mean() > 0.5 else {"percent": None}


def last_third_against_first(reading: Reading, case: Case, *, sign: int) -> Answer | None:
    """Estimate each pixel's rate as Bartlett did, from the means of the two ends."""
    images, third = reading.images(case.years), len(case.years) // 3
    change = mean_of_seen(images[-third:]) - mean_of_seen(images[:third])
    return _share_beyond(sign * change * 10 / (len(case.years) - third), reading, case)


def _share_template(name: str, verb: str, sign: int) -> Template:
    return Template(
        name=name,
        task="Regional statistics",
        wording=f"On what percentage of {{area}} did the {{months}} {{index}} {verb} "
        "from {years}, at a least-squares rate of at least {threshold} per decade?",
        fields=(Field("percent", "num", "0 to 100", tolerance=2, decimals=1, no_change=0),),
        draw=_draw_share,
        families={
            "least squares": [partial(lines_of_the_pixels, sign=sign)],
            "two ends": [partial(last_third_against_first, sign=sign)],
        },
        margins={"threshold": (0.9, 1.1)},
        is_by_pixel=True,
    )


TEMPLATES = (
    TREND,
    FASTEST_ZONE,
    _share_template("greened_share", "rise", 1),
    _share_template("browned_share", "fall", -1),
)
