"""Choosing the months that a site's questions are about."""

import numpy as np

from earthrecord.drafting.arrays import LEAST_SHARE_SEEN, Flags
from earthrecord.drafting.months import WHOLE_YEAR, Months
from earthrecord.drafting.record import Record

_POINTS_LOOKED_AT = 1000
_LEAST_SHARE_OF_THE_BEST_MONTH = 0.1
_FIRST_MONTHS = (6, 9, 3, 12, 7, 10, 4, 1, 8, 11, 5, 2)
"""Of equally good seasons, those of the meteorologists come first."""


def choose_seasons(record: Record) -> list[Months]:
    """Choose seasons of up to three months that do not overlap, the best seen first.

    Where clouds or gaps leave few years of any of them, half a year is added. The whole year
    comes last, if every month has scenes.
    """
    if record.is_yearly:
        return [WHOLE_YEAR]
    is_seen = _seen_by_month(record)
    by_month = is_seen.mean(axis=(0, 2))
    has_scenes = by_month >= _LEAST_SHARE_OF_THE_BEST_MONTH * by_month.max()

    def years_seen(months: Months) -> int:
        in_order = is_seen.reshape(-1, is_seen.shape[-1])
        starts = range(months.first - 1, len(in_order), 12)
        shares = [in_order[start : start + months.count].any(axis=0).mean() for start in starts]
        return sum(share >= LEAST_SHARE_SEEN for share in shares)

    def ranked(lengths: tuple[int, ...]) -> list[Months]:
        every = [Months(first, count) for count in lengths for first in _FIRST_MONTHS]
        # A question must not name a month from which the record has next to nothing.
        whole = [each for each in every if has_scenes[np.array(each.numbers) - 1].all()]
        return sorted(whole, key=lambda each: (-each.count, -round(10 * counts[each] / most)))

    counts = {Months(f, n): years_seen(Months(f, n)) for f in range(1, 13) for n in (1, 2, 3, 6)}
    most = max(1, *(count for months, count in counts.items() if months.count <= 3))
    seasons: list[Months] = []
    for months in ranked((3, 2, 1)):
        taken = {number for season in seasons for number in season.numbers}
        if counts[months] >= most / 2 and taken.isdisjoint(months.numbers):
            seasons.append(months)
    longer = [months for months in ranked((6,))[:1] if counts[months] > 1.1 * most]
    if has_scenes.all():
        longer.append(WHOLE_YEAR)
    return seasons + longer


def _seen_by_month(record: Record) -> Flags:
    """Flag, by year, month and a sample of the points, what any satellite saw."""
    points = record.area.points[:: 1 + len(record.area.points) // _POINTS_LOOKED_AT]
    is_seen = np.zeros((len(record.years), 12, len(points)), bool)
    for satellite in record.satellites:
        values = next(iter(satellite.bands.values())).values[:, points]
        for day, image in zip(satellite.days, values, strict=True):
            is_seen[day.year - record.years.start, day.month - 1] |= ~np.isnan(image)
    return is_seen
