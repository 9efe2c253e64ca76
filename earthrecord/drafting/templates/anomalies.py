"""The lowest and the highest year of a period."""

from functools import partial

import numpy as np

from earthrecord.drafting.arrays import Floats, mean_of_seen, median_of_seen
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.reading import Reading
from earthrecord.drafting.template import Field, Template
from earthrecord.drafting.templates.fields import index_field

_LEAST_ANOMALY = 0.03
_LEAST_LEAD = 0.01


def _draw(draws: Draws) -> Case | None:
    index = draws.index()
    if not index or not (years := draws.period(index, 5, 25)):
        return None
    return Case(index, draws.plot(), draws.months, years)


def _extreme(anomalies: Floats, case: Case, sign: int) -> Answer:
    """Name the year that lies furthest to one side, if it stands out."""
    if np.isnan(anomalies).any():
        return {"year": None}
    second, first = np.argsort(sign * anomalies)[-2:]
    lead = sign * (anomalies[first] - anomalies[second])
    if sign * anomalies[first] < _LEAST_ANOMALY or lead < _LEAST_LEAD:
        return {"year": None}
    return {"year": case.years[first], "anomaly": anomalies[first]}


def _departures(reading: Reading, case: Case) -> Floats:
    images = reading.images(case.years)
    return images - mean_of_seen(images)


def means_of_the_years(reading: Reading, case: Case, *, sign: int) -> Answer:
    means = reading.means(case.years)
    return _extreme(means - means.mean(), case, sign)


def pixels_against_their_own_means(reading: Reading, case: Case, *, sign: int) -> Answer:
    return _extreme(mean_of_seen(_departures(reading, case), axis=1), case, sign)


def means_of_the_scenes(reading: Reading, case: Case, *, sign: int) -> Answer | None:
    scenes = reading.scenes(case.years)
    places = scenes.years - case.years.start
    counts = np.bincount(places, minlength=len(case.years))
    if not counts.all():
        return None
    means = np.bincount(places, scenes.means) / counts
    return _extreme(means - means.mean(), case, sign)


def middle_pixel(reading: Reading, case: Case, *, sign: int) -> Answer:
    """Vote on the year alone, since the question asks for the anomaly of the mean."""
    return {"year": _extreme(median_of_seen(_departures(reading, case).T), case, sign)["year"]}


def _template(word: str, sign: int) -> Template:
    return Template(
        name=f"{word}_year",
        task="Anomaly and climate",
        wording="In which year from {years} was the mean {months} {index} of {area} "
        f"{word}, and how far did it lie from the mean of all those years?",
        fields=(
            Field("year", "year", runner_up="any"),
            index_field("anomaly", "That year's mean minus the mean of all", depends_on="year"),
        ),
        draw=_draw,
        families={
            "composites": [
                partial(means_of_the_years, sign=sign),
                partial(pixels_against_their_own_means, sign=sign),
            ],
            "scenes": [partial(means_of_the_scenes, sign=sign)],
            "medians": [partial(middle_pixel, sign=sign)],
        },
        least_share_of_years=1,
    )


TEMPLATES = (_template("lowest", -1), _template("highest", 1))
