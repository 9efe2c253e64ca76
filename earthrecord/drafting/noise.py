"""How far a satellite's yearly means may be off, by the dates that it happened to see."""

from collections.abc import Sequence

import numpy as np

from earthrecord.drafting.arrays import Floats
from earthrecord.drafting.case import Case
from earthrecord.drafting.reading import Scenes
from earthrecord.drafting.satellites import Quantity, Satellite

_LEAST_SHARED_YEARS = 5
_SHARE_OF_THE_ERROR_ALONE = 0.5
"""Of a lone satellite, a question asks what its scenes show. An analyst who leaves a fifth of them
out strays from their mean by half of its standard error."""


def yearly_errors(satellites: Sequence[Satellite], case: Case) -> dict[Satellite, Floats]:
    """Estimate the standard error of each year's mean, or of its difference between two plots."""
    quantity = Quantity(case.index, case.months)
    series = {}
    for satellite in satellites:
        series[satellite] = satellite.means(quantity, case.plot)
        if case.other_plot:
            series[satellite] = series[satellite] - satellite.means(quantity, case.other_plot)
    errors = {}
    for satellite, own in series.items():
        gaps = [own - other for each, other in series.items() if each is not satellite]
        shared = max((gap[~np.isnan(gap)] for gap in gaps), key=len, default=own[:0])
        if len(shared) >= _LEAST_SHARED_YEARS:
            # From one year to the next, so that a drift is not taken for noise. The difference of
            # two differences has four errors in it.
            variance = np.mean(np.diff(shared) ** 2) / 4
            # A year that it saw alone also has the error of its offset, which the cover changes.
            is_alone = np.isnan(gaps).all(axis=0)
            errors[satellite] = np.sqrt(
                np.where(is_alone, max(variance, shared.var() - variance), variance)
            )
        elif satellite.period_days:  # composites leave no part of the season out
            errors[satellite] = np.zeros(len(own))
        else:
            errors[satellite] = _SHARE_OF_THE_ERROR_ALONE * _from_scenes(satellite, quantity, case)
    return errors


def _from_scenes(satellite: Satellite, quantity: Quantity, case: Case) -> Floats:
    """Estimate the errors from how the scenes of one year differ. 0 if no year has two."""
    by_plot = (satellite.scene_means(quantity, plot) for plot in case.plots)
    first, *others = (Scenes(each.years, each.days_of_year, each.images) for each in by_plot)
    years, _, values = first.minus(others[0]) if others else first
    places = years - satellite.record_years.start
    counts = np.bincount(places, minlength=len(satellite.record_years))
    freedom = max(1, len(places) - int(np.count_nonzero(counts)))
    means = np.bincount(places, values, len(counts)) / np.maximum(counts, 1)
    variance = np.sum((values - means[places]) ** 2) / freedom
    return np.asarray(np.sqrt(variance / np.maximum(counts, 1)))
