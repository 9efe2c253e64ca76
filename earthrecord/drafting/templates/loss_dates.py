"""An abrupt fall in a plot's mean: the year in which it shows, and the year of its recovery."""

import numpy as np
import ruptures
from scipy.ndimage import median_filter

from earthrecord.drafting.arrays import Floats, mean_of_seen, robust_deviation
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.plots import Plot
from earthrecord.drafting.reading import Reading
from earthrecord.drafting.template import Field, Template
from earthrecord.drafting.templates.fields import index_field

YEARS_BEFORE = 3
NOT_RECOVERED = "not_recovered"

_LEAST_DROP = 0.05
_LEAST_DEVIATIONS = 4
_LEAST_LEAD = 1.25
_PLOTS_TRIED = 12
_PERIODS_TRIED = 20


def with_years_around(years: range, after: int = 1) -> range:
    """Widen a period by the years that a fall is measured against, and those that confirm it."""
    return range(years.start - YEARS_BEFORE, years.stop + after)


def _drops(means: Floats) -> Floats:
    """Measure how far each year, from the fourth on, lies below the three before it."""
    return (means[:-3] + means[1:-2] + means[2:-1]) / 3 - means[3:]


def _least_abrupt_drop(means: Floats) -> float:
    """Find the least fall that stands out from how the series moves from year to year."""
    steps = np.diff(means[~np.isnan(means)])
    # Haze gives a few large steps among many small ones, which their median does not show.
    usual_step = np.sort(np.abs(steps))[:-1].sum() / max(1, len(steps) - 1)
    deviation = max(robust_deviation(steps) / np.sqrt(2), usual_step)
    return float(max(_LEAST_DROP, _LEAST_DEVIATIONS * deviation))


def draw_fall(draws: Draws, *, is_abrupt: bool = True) -> tuple[str, Plot, int] | None:
    """Look at a few plots for a year in which an index falls. Give the index, plot and year.

    Args:
        is_abrupt: Whether the fall must stand out in the plot's mean. Otherwise it must last.
    """
    index = draws.index(("NDVI", "NDMI", "NBR"))
    if not index or len(draws.years(index)) < 2 * YEARS_BEFORE:
        return None
    for _ in range(_PLOTS_TRIED):
        plot = draws.plot()
        means = draws.means(index, plot)
        if not ((drops := _drops(means)) >= _LEAST_DROP).any():
            continue
        if is_abrupt:
            falls = np.flatnonzero(drops >= _least_abrupt_drop(means))
        else:
            next_drops = drops[:-1] - np.diff(means[YEARS_BEFORE:])
            falls = np.flatnonzero(np.minimum(drops[:-1], next_drops) >= _LEAST_DROP)
        # The years after a fall lie below the three before them too.
        first_years = [place for place in falls if place - 1 not in falls]
        if first_years:
            return index, plot, draws.record_years[YEARS_BEFORE + draws.choice(first_years)]
    return None


def draw_period_around(draws: Draws, index: str, year: int) -> range | None:
    """Draw a period in which a year is as likely to stand at any place as at any other."""
    for _ in range(_PERIODS_TRIED):
        length = draws.choice(range(5, 16))
        start = year - draws.choice(range(length))
        period = range(start, start + length)
        if draws.was_seen(index, with_years_around(period)):
            return period
    return None


def _draw_date(draws: Draws) -> Case | None:
    fall = draw_fall(draws)
    if fall is None:
        return None
    index, plot, year = fall
    period = draw_period_around(draws, index, year)
    return Case(index, plot, draws.months, period) if period else None


def _series(reading: Reading, case: Case) -> Floats | None:
    means = reading.means(with_years_around(case.years))
    return None if np.isnan(means).any() else means


def _dated(reading: Reading, case: Case, place: int | None) -> Answer:
    """Answer with the year at a place in the period, if its fall is abrupt."""
    if place is None or not 0 <= place < len(case.years):
        return {"year": None}
    means = reading.means(with_years_around(case.years))
    drop = _drops(means)[place]
    # Less than that since the year before, and it is the rest of an earlier fall.
    is_new = means[place + YEARS_BEFORE - 1] - means[place + YEARS_BEFORE] >= drop / 2
    # One low year is an anomaly, or haze that the mask missed.
    is_lasting = means[place + YEARS_BEFORE + 1] - means[place + YEARS_BEFORE] <= drop / 2
    if not (is_new and is_lasting) or drop < _least_abrupt_drop(
        reading.means(reading.record_years)
    ):
        return {"year": None}
    return {"year": case.years[place], "drop": drop}


def largest_drop(reading: Reading, case: Case) -> Answer | None:
    """Find the year furthest below the three before it, if no other fall comes near that."""
    if (means := _series(reading, case)) is None:
        return None
    drops = _drops(means)[:-1]
    place = int(drops.argmax())
    others = np.delete(drops, range(max(0, place - 1), min(len(drops), place + YEARS_BEFORE)))
    return _dated(
        reading, case, place if drops[place] >= _LEAST_LEAD * others.max(initial=0) else None
    )


def largest_step_between_levels(reading: Reading, case: Case) -> Answer | None:
    """Split the series into three levels, and take the larger step down."""
    if (means := _series(reading, case)) is None:
        return None
    ends = ruptures.KernelCPD("linear", min_size=2).fit(means).predict(n_bkps=2)
    levels = [part.mean() for part in np.split(means, ends[:-1])]
    return _dated(reading, case, int(ends[int(np.diff(levels).argmin())]) - YEARS_BEFORE)


def first_lasting_crossing(reading: Reading, case: Case) -> Answer | None:
    """Find the first year from which it stays down for two years, by most of the largest fall."""
    if (means := _series(reading, case)) is None:
        return None
    drops = _drops(means)[:-1]
    next_drops = drops + means[YEARS_BEFORE:-1] - means[YEARS_BEFORE + 1 :]
    places = np.flatnonzero((drops >= 0.7 * drops.max()) & (next_drops >= 0.4 * drops.max()))
    return _dated(reading, case, int(places[0]) if len(places) else None)


def peak_of_the_pixels_falls(reading: Reading, case: Case) -> Answer | None:
    """Find the year in which the pixels that fall steeply from the year before lose the most."""
    if _series(reading, case) is None:
        return None
    images = reading.images(with_years_around(case.years))
    falls = images[YEARS_BEFORE - 1 : -2] - images[YEARS_BEFORE:-1]
    steep = mean_of_seen(np.where(falls < _LEAST_DROP, 0, falls), axis=1)
    return _dated(reading, case, int(np.nan_to_num(steep).argmax()))


LOSS_YEAR = Template(
    name="loss_year",
    task="Date",
    wording="In which year from {years} does the largest abrupt fall in the mean {months} {index} "
    "of {area} first show, and how far does that year lie below the mean of the three years "
    "before?",
    fields=(
        Field("year", "year", runner_up="adjacent"),
        index_field("drop", "In {index}, as a positive number", depends_on="year"),
    ),
    draw=_draw_date,
    families={
        "drop": [largest_drop],
        "split": [largest_step_between_levels],
        "crossing": [first_lasting_crossing],
        "pixels": [peak_of_the_pixels_falls],
    },
    least_share_of_years=1,
    can_be_unanswerable=False,
)


def _draw_recovery(draws: Draws) -> Case | None:
    fall = draw_fall(draws)
    if fall is None:
        return None
    index, plot, year = fall
    stop = min(year + draws.choice(range(8, 21)), draws.years(index).stop)
    if stop - year < 6:
        return None
    return Case(
        index, plot, draws.months, range(year, stop), percent=draws.choice((50, 60, 70, 80))
    )


def _regained(reading: Reading, case: Case) -> Floats | None:
    """Measure the percentage of the fall that each year has regained, from the fall's own on."""
    means = reading.means(with_years_around(case.years, after=0))
    if np.isnan(means).any():
        return None
    drop = _drops(means)[0]
    since = means[YEARS_BEFORE:] - means[YEARS_BEFORE]
    least = _least_abrupt_drop(reading.means(reading.record_years))
    is_abrupt = min(drop, means[YEARS_BEFORE - 1] - means[YEARS_BEFORE]) >= least
    # One dry year is no loss to recover from.
    is_lasting = since[1] < 0.5 * drop
    # If it falls further, one analyst measures the fall to this year, and another to the trough.
    is_lasting &= since.min() > -0.15 * drop
    return np.asarray(100 * since / drop if is_abrupt and is_lasting else since * np.nan)


def _first_year_above(regained: Floats, case: Case) -> Answer:
    if np.isnan(regained).any():
        return {"year": None}
    places = np.flatnonzero(regained >= case.percent)
    return {"year": str(case.years[places[0]]) if len(places) else NOT_RECOVERED}


def as_measured(reading: Reading, case: Case) -> Answer | None:
    regained = _regained(reading, case)
    return None if regained is None else _first_year_above(regained, case)


def median_of_three_years(reading: Reading, case: Case) -> Answer | None:
    regained = _regained(reading, case)
    if regained is None:
        return None
    return _first_year_above(median_filter(regained, 3, mode="nearest"), case)


def rising_curve(reading: Reading, case: Case) -> Answer | None:
    """Take the middle between the lowest and the highest curve that never falls."""
    regained = _regained(reading, case)
    if regained is None:
        return None
    lowest = np.minimum.accumulate(regained[::-1])[::-1]
    return _first_year_above((lowest + np.maximum.accumulate(regained)) / 2, case)


RECOVERY = Template(
    name="recovery",
    task="Recovery",
    wording="The mean {months} {index} of {area} fell abruptly in {first}. Measure that fall from "
    "the mean of the three years before. In which year up to {last} had it first regained "
    "{percent}% of the fall, if it did?",
    # A choice, since the scorer's `recovered` rule would credit an empty answer.
    fields=(
        Field(
            "year",
            "choice",
            options=lambda case: [*map(str, case.years[1:]), NOT_RECOVERED],
            no_change=NOT_RECOVERED,
        ),
    ),
    draw=_draw_recovery,
    families={
        "measured": [as_measured],
        "median": [median_of_three_years],
        "curve": [rising_curve],
    },
    # Satellites differ by some percent in how they see ground that is half regrown.
    margins={"percent": (0.92, 1.08)},
    least_share_of_years=1,
    can_be_unanswerable=False,
)

TEMPLATES = (LOSS_YEAR, RECOVERY)
