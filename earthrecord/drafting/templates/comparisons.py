"""Comparisons of an index: between two periods, and between two plots."""

import numpy as np

from earthrecord.drafting.arrays import LEAST_SHARE_SEEN, mean_of_seen
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.reading import Reading
from earthrecord.drafting.template import Template
from earthrecord.drafting.templates.fields import DIRECTION, direction_of, index_field

_LEAST_CONTRAST = 0.03


def _draw_periods(draws: Draws) -> Case | None:
    index = draws.index()
    if not index or not (periods := draws.two_periods(index, (1, 2, 3, 3, 4, 5, 5))):
        return None
    earlier, later = periods
    threshold = draws.choice((0.03, 0.05))
    return Case(index, draws.plot(), draws.months, later, earlier, threshold=threshold)


def _change(difference: float, case: Case) -> Answer:
    return {"difference": difference, "direction": direction_of(difference, case.threshold)}


def difference_of_the_means(reading: Reading, case: Case) -> Answer:
    before, after = (mean_of_seen(reading.means(period)) for period in case.periods)
    return _change(float(after - before), case)


def difference_of_the_medians(reading: Reading, case: Case) -> Answer:
    """Vote on the direction alone, since the question asks for the difference of the means."""
    before, after = (np.nanmedian(reading.means(period)) for period in case.periods)
    return {"direction": direction_of(float(after - before), case.threshold)}


def mean_of_the_pixels_differences(reading: Reading, case: Case) -> Answer | None:
    before, after = (mean_of_seen(reading.images(period)) for period in case.periods)
    if np.isnan(after - before).mean() > 1 - LEAST_SHARE_SEEN:
        return None
    return _change(float(mean_of_seen(after - before)), case)


def difference_of_the_scenes(reading: Reading, case: Case) -> Answer | None:
    """Let each scene weigh the same, and not each year."""
    before, after = (reading.scenes(period).means for period in case.periods)
    if not (len(before) and len(after)):
        return None
    return _change(float(after.mean() - before.mean()), case)


DIFFERENCE = Template(
    name="difference",
    task="Compare",
    wording="How does the mean {months} {index} of {area} in {years} differ from that in "
    "{earlier}? Count a difference below {threshold} as no significant change.",
    fields=(index_field("difference", "Later mean minus earlier mean"), DIRECTION),
    draw=_draw_periods,
    families={
        "composites": [difference_of_the_means, mean_of_the_pixels_differences],
        "scenes": [difference_of_the_scenes],
        "medians": [difference_of_the_medians],
    },
    margins={"threshold": (0.5, 1.5)},
    is_signed=True,
    can_be_altered=True,
)


def _draw_plots(draws: Draws) -> Case | None:
    index, plots = draws.index(), draws.two_plots()
    if not (index and plots) or not (years := draws.period(index, 1, 5)):
        return None
    return Case(index, plots[0], draws.months, years, other_plot=plots[1])


def _contrast(difference: float) -> Answer:
    return {"difference": difference if abs(difference) >= _LEAST_CONTRAST else None}


def year_by_year(reading: Reading, case: Case) -> Answer:
    first, second = (reading.means(case.years, plot) for plot in case.plots)
    return _contrast(float(mean_of_seen(first - second)))


def pixels_over_the_period(reading: Reading, case: Case) -> Answer:
    images = (mean_of_seen(reading.images(case.years, plot=plot)) for plot in case.plots)
    first, second = map(mean_of_seen, images)
    return _contrast(float(first - second))


def scene_by_scene(reading: Reading, case: Case) -> Answer | None:
    """Compare the plots only on the days on which both were seen."""
    first, second = (reading.scenes(case.years, plot) for plot in case.plots)
    differences = first.minus(second).means
    return _contrast(float(differences.mean())) if len(differences) else None


CONTRAST = Template(
    name="contrast",
    task="Compare",
    wording="How does the mean {months} {index} of plot A in {years} differ from that of plot B?",
    fields=(index_field("difference", "Plot A's mean minus plot B's"),),
    draw=_draw_plots,
    families={"composites": [year_by_year, pixels_over_the_period], "scenes": [scene_by_scene]},
    is_signed=True,
    # A coarse pixel at the edge of a plot is partly of other ground.
    is_by_pixel=True,
)

TEMPLATES = (DIFFERENCE, CONTRAST)
