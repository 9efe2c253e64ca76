"""Lasting falls of single pixels: whether there were any, and on how much ground.

The questions name an index and a threshold, and never forest: pixels cannot tell what was lost.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from earthrecord.drafting.arrays import Flags, Floats, mean_of_seen, shares_seen
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.reading import Reading
from earthrecord.drafting.template import Field, Method, Template
from earthrecord.drafting.templates.fields import area_field, if_large_enough
from earthrecord.drafting.templates.loss_dates import (
    YEARS_BEFORE,
    draw_fall,
    draw_period_around,
    with_years_around,
)

_LEAST_SHARE_SEEN = 0.8
_THRESHOLDS = (0.1, 0.15, 0.2, 0.25)
_LEAST_USUAL_STEPS = 4
_MOST_SHARE_RESTLESS = 0.25
_LEAST_LEAD = 1.25
_LASTING = (
    " A pixel has a lasting fall if, two years running, it lies at least {threshold} below its "
    "level of the three years before those two."
)


def _filled_from_before(images: Floats) -> Floats:
    filled = images.copy()
    for place in range(1, len(filled)):
        np.copyto(filled[place], filled[place - 1], where=np.isnan(filled[place]))
    return filled


def _filled_from_after(images: Floats) -> Floats:
    return _filled_from_before(images[::-1])[::-1]


def _five_years(images: Floats) -> list[Floats]:
    """For each year of the period, give the three images before it, its own and the next."""
    count = len(images) - YEARS_BEFORE - 1
    return [images[shift : shift + count] for shift in range(YEARS_BEFORE + 2)]


def below_the_mean(images: Floats, threshold: float) -> Flags:
    """A gap is filled from the next year, which dates a fall as early as it can be."""
    first, second, third, own, following = _five_years(
        _filled_from_before(_filled_from_after(images))
    )
    return np.asarray((first + second + third) / 3 - np.maximum(own, following) >= threshold)


def below_the_median(images: Floats, threshold: float) -> Flags:
    """A gap is filled from the year before, which dates a fall as late as it can be."""
    first, second, third, own, following = _five_years(
        _filled_from_after(_filled_from_before(images))
    )
    level = np.clip(third, np.minimum(first, second), np.maximum(first, second))
    return np.asarray(level - np.maximum(own, following) >= threshold)


def step_between_two_years(images: Floats, threshold: float) -> Flags:
    """Only a fall that begins in that very year counts, and not the rest of an earlier one."""
    first, second, third, own, following = _five_years(
        _filled_from_before(_filled_from_after(images))
    )
    step = (first + second + third) / 3 - (own + following) / 2
    is_sudden = third - np.maximum(own, following) >= threshold / 2
    return np.asarray((step >= threshold) & is_sudden)


Finder = Callable[[Floats, float], Flags]
_FINDERS: dict[str, Finder] = {
    "mean": below_the_mean,
    "median": below_the_median,
    "step": step_between_two_years,
}


def _usual_steps(reading: Reading) -> Floats:
    """Measure how far each pixel moves from one year to the next, over the whole record."""
    steps = np.abs(np.diff(reading.images(reading.record_years), axis=0))
    # Without the largest step, which is the fall's own.
    steps[np.fmax(steps, 0).argmax(axis=0), np.arange(steps.shape[1])] = np.nan
    return mean_of_seen(steps)


def _may_be_chance(has_fallen: Flags, reading: Reading, case: Case) -> bool:
    """Say whether many of the fallen pixels often move by much of the threshold, as under haze."""
    if not has_fallen.any():
        return False
    is_restless = reading.once(_usual_steps)[has_fallen] > case.threshold / _LEAST_USUAL_STEPS
    return bool(is_restless.mean() > _MOST_SHARE_RESTLESS)


def _families(answer: Callable[[Flags, Reading, Case], Answer]) -> dict[str, list[Method]]:
    """Make a method of each finder. `answer` gets, by year, the pixels on which a fall begins."""

    def pixels_with_a_lasting_fall(reading: Reading, case: Case, *, by: str) -> Answer | None:
        from_the_year_before = range(case.years.start - 1, case.years.stop)
        images = reading.images(with_years_around(from_the_year_before))
        if shares_seen(images[1:]).min() < _LEAST_SHARE_SEEN:
            return None
        is_down = _FINDERS[by](images, case.threshold)
        begins = is_down[1:] & ~is_down[:-1]
        found = answer(begins, reading, case)
        # One analyst counts the rest of a fall from before the period, and another does not.
        carried_over = (is_down[0] & is_down[1]).mean()
        if carried_over > max(0.01, 0.05 * begins.any(axis=0).mean()):
            return dict.fromkeys(found)
        return found

    return {name: [partial(pixels_with_a_lasting_fall, by=name)] for name in _FINDERS}


def _draw_loss(draws: Draws) -> Case | None:
    fall = draw_fall(draws, is_abrupt=False)
    if fall is None:
        return None
    index, plot, year = fall
    period = draw_period_around(draws, index, year)
    if period is None:
        return None
    return Case(index, plot, draws.months, period, threshold=draws.choice(_THRESHOLDS))


def _area(begins: Flags, reading: Reading, case: Case) -> Answer:
    has_fallen = np.asarray(begins.any(axis=0))
    area_km2 = reading.km2(has_fallen)
    # A plot that fell as a whole could be answered from its outline.
    if area_km2 >= 0.9 * case.plot.km2 or _may_be_chance(has_fallen, reading, case):
        return {"area_km2": None}
    return {"area_km2": if_large_enough(area_km2, case)}


def _draw_detection(draws: Draws) -> Case | None:
    case = _draw_loss(draws) if draws.choice((True, True, False)) else None
    percent = draws.choice((5, 10, 20))
    if case:
        return replace(case, percent=percent)
    index = draws.index(("NDVI", "NDMI", "NBR"))
    if not index or not (years := draws.period(index, 9, 19)):
        return None
    threshold = draws.choice(_THRESHOLDS)
    period = years[YEARS_BEFORE:-1]
    return Case(index, draws.plot(), draws.months, period, threshold=threshold, percent=percent)


def _detection(begins: Flags, reading: Reading, case: Case) -> Answer:
    percents = 100 * (begins @ reading.column_km2) / case.plot.km2
    second, first = percents.argsort()[-2:]
    if percents[first] < case.percent:
        return {"detected": "no", "year": None}
    has_a_rival = percents[first] < _LEAST_LEAD * percents[second]
    if has_a_rival or _may_be_chance(np.asarray(begins.any(axis=0)), reading, case):
        return {"detected": None, "year": None}
    return {"detected": "yes", "year": case.years[first]}


TEMPLATES = (
    Template(
        name="loss_area",
        task="Quantify",
        wording="On how many square kilometres of {area} did a lasting fall of {months} {index} "
        "begin from {years}?" + _LASTING,
        fields=(area_field("area_km2", "In square kilometres, with each pixel counted once"),),
        draw=_draw_loss,
        families=_families(_area),
        margins={"threshold": (0.85, 1.15)},
        least_share_of_years=1,
        is_by_pixel=True,
    ),
    Template(
        name="loss_detected",
        task="Detect",
        wording="In any one year from {years}, did a lasting fall of {months} {index} begin on at "
        "least {percent}% of {area}, and if so, in which year on the most ground?" + _LASTING,
        fields=(
            Field("detected", "choice", options=("yes", "no"), no_change="no"),
            Field("year", "year", runner_up="adjacent", may_not_apply=True),
        ),
        draw=_draw_detection,
        families=_families(_detection),
        margins={"threshold": (0.75, 1.25), "percent": (0.5, 1.5)},
        least_share_of_years=1,
        is_by_pixel=True,
    ),
)
