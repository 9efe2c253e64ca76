"""The seeded choices from which a template draws its cases."""

import random
from collections.abc import Callable, Sequence
from itertools import compress
from typing import TypeVar

import numpy as np

from earthrecord.drafting.arrays import Floats, mean_of_seen
from earthrecord.drafting.indices import VEGETATION_INDICES
from earthrecord.drafting.months import Months
from earthrecord.drafting.plots import Plot
from earthrecord.drafting.record import Record
from earthrecord.drafting.satellites import Quantity

_TRIES = 20

_Item = TypeVar("_Item")


class Draws:
    """Draws indices, plots and years of one record, for one season: `months`.

    Args:
        wants_unseen: Draw periods that nothing saw, for unanswerable questions.
        alterable_years: Draw only NDVI in these years, for questions with pairs.
    """

    def __init__(
        self,
        record: Record,
        plots: list[list[Plot]],
        months: Months,
        seed: str,
        *,
        wants_unseen: bool = False,
        alterable_years: range | None = None,
    ) -> None:
        self.months = months
        self._alterable_years = alterable_years
        self._wants_unseen = wants_unseen
        self._record = record
        self._plots = plots
        self._means: dict[tuple[str, Plot], Floats] = {}
        # Of the generator's methods, only random() is promised to repeat across Python versions.
        self._random = random.Random(seed).random

    def choice(self, items: Sequence[_Item]) -> _Item:
        return items[int(self._random() * len(items))]

    def has(self, index: str) -> bool:
        """Say whether the record gives an index, on the pixels of the plots."""
        return any(satellite.has(index) for satellite in self._record.on_own_grid)

    def index(self, among: Sequence[str] = ("NDVI", "NDVI", *VEGETATION_INDICES)) -> str | None:
        """Draw one of some indices that the record gives. By default, most often NDVI."""
        if self._alterable_years:
            among = [index for index in among if index == "NDVI"]
        given = [index for index in among if self.has(index)]
        return self.choice(given) if given else None

    def plot(self) -> Plot:
        """Draw the study area or a plot of it. Each size is as likely as any other."""
        return self.choice(self.choice([[self._record.area], *self._plots]))

    def two_plots(self) -> tuple[Plot, Plot] | None:
        """Draw two plots of the same size. None if the study area is too small to divide."""
        divisions = [plots for plots in self._plots if len(plots) > 1]
        if not divisions:
            return None
        plots = self.choice(divisions)
        first = self.choice(plots)
        return first, self.choice([plot for plot in plots if plot is not first])

    def years(self, index: str) -> range:
        """Give the years from the first to the last in which the study area was seen."""
        if self._alterable_years:
            return self._alterable_years
        seen = self._years_seen(index)
        return range(min(seen), max(seen) + 1) if seen else range(0)

    def was_seen(self, index: str, years: range) -> bool:
        """Say whether the study area was seen in every one of some years."""
        return self._years_seen(index).issuperset(years)

    def _years_seen(self, index: str) -> set[int]:
        is_seen = ~np.isnan(self.means(index, self._record.area))
        return set(compress(self._record.years, is_seen))

    def period(self, index: str, least: int, most: int = 100) -> range | None:
        """Draw a period of `least` to `most` years, most of them seen. None if it finds none."""
        periods = self._suitable(index, lambda: [self._any_period(index, least, most)])
        return periods[0] if periods else None

    def two_periods(self, index: str, lengths: Sequence[int]) -> list[range] | None:
        """Draw an earlier and a later period, both of one of the lengths."""

        def draw() -> list[range]:
            length = self.choice(lengths)
            span = self._any_period(index, 2 * length, 100)
            return [span[:length], span[-length:]]

        return self._suitable(index, draw)

    def _any_period(self, index: str, least: int, most: int) -> range:
        years = self.years(index)
        if len(years) < least:
            return range(0)
        length = self.choice(range(least, min(most, len(years)) + 1))
        start = self.choice(range(years.start, years.stop - length + 1))
        return range(start, start + length)

    def _suitable(self, index: str, draw: Callable[[], list[range]]) -> list[range] | None:
        """Draw until most of each period was seen, or else until none of one was, if so wanted."""
        seen = self._years_seen(index)

        def is_well_seen(years: range) -> bool:
            has_both_ends = years[0] in seen and years[-1] in seen
            return has_both_ends and len(seen.intersection(years)) / len(years) >= 0.8

        for _ in range(_TRIES):
            periods = draw()
            if not all(periods):
                continue
            if self._wants_unseen:
                if any(map(seen.isdisjoint, periods)):
                    return periods
            elif all(map(is_well_seen, periods)):
                return periods
        return None

    def means(self, index: str, plot: Plot) -> Floats:
        """Give a rough mean of a plot for each of `record_years`, to find what to ask about."""
        if (index, plot) not in self._means:
            quantity = Quantity(index, self.months)
            series = [
                each.means(quantity, plot) for each in self._record.satellites if each.has(index)
            ]
            self._means[index, plot] = mean_of_seen(np.array(series))
        return self._means[index, plot]

    @property
    def record_years(self) -> range:
        return self._record.years
