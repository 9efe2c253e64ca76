"""Telling when two cases of one template ask nearly the same thing."""

import numpy as np

from earthrecord.drafting.case import Case
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.plots import Plot


def is_near_duplicate(case: Case, answer: Answer, other: Case, other_answer: Answer) -> bool:
    """Say whether two cases are about the same event, or about much the same ground and time.

    The index does not tell them apart, since one change of the ground moves every index.
    """
    if case.other_plot:
        is_same_ground = set(case.plots) == set(other.plots)
    else:
        shared, smaller, larger = _points_in_common(case.plot, other.plot)
        year = case.year_of_the_event(answer)
        if year is not None and year == other.year_of_the_event(other_answer):
            return shared > smaller / 2
        is_same_ground = shared > larger / 3
    if not is_same_ground or set(case.months.numbers).isdisjoint(other.months.numbers):
        return False
    years, other_years = ({y for period in each.periods for y in period} for each in (case, other))
    return len(years & other_years) >= len(years | other_years) / 2


def _points_in_common(first: Plot, second: Plot) -> tuple[int, int, int]:
    """Count the points that two plots share, those of the smaller, and those of the larger."""
    smaller, larger = sorted((first.points, second.points), key=len)
    return int(np.isin(smaller, larger).sum()), len(smaller), len(larger)
