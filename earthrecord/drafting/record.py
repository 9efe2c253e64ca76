"""A site's record in memory: its satellites, its ground, and what else its view holds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np

from earthrecord.authoring.outlines.area import Area
from earthrecord.drafting.arrays import Flags
from earthrecord.drafting.months import WHOLE_YEAR, Months
from earthrecord.drafting.plots import Plot
from earthrecord.drafting.satellites import Quantity, Satellite
from earthrecord.support.formatting import pluralize

_MOST_SEEN_OF_THE_UNSEEN = 0.05
_LONGEST_COMPOSITE = timedelta(31)
_SAME_SIZE = 1.2


@dataclass(frozen=True, eq=False)
class Record:
    """All that the methods may read of one site."""

    satellites: list[Satellite]
    outline: Area
    area: Plot
    """The pixels of the study area that were ever seen."""
    has_unseen_ground: bool
    unread_days: Collection[date] | None
    """Of the view's scenes that no method reads. None if it has rasters of unknown date."""

    @property
    def years(self) -> range:
        return self.satellites[0].record_years

    @property
    def is_yearly(self) -> bool:
        """Whether it has one image a year, whose date then says nothing of the season."""
        return len({(day.month, day.day) for each in self.satellites for day in each.days}) == 1

    @property
    def on_own_grid(self) -> list[Satellite]:
        """The satellites whose pixels are the size of the plots' pixels."""
        pixel_m = self.area.site.pixel_m
        return [s for s in self.satellites if 1 / _SAME_SIZE < s.pixel_m / pixel_m < _SAME_SIZE]

    @cached_property
    def is_often_water(self) -> Flags:
        """For each point, whether its NDVI is below zero in a tenth of the scenes that saw it."""
        below, seen = np.zeros((2, len(self.area.site.rows)))
        for satellite in self.on_own_grid:
            if satellite.has("NDVI"):
                images = satellite.looks(Quantity("NDVI", WHOLE_YEAR)).images
                below += (images < 0).sum(axis=0)
                seen += (~np.isnan(images)).sum(axis=0)
        return np.asarray(below > 0.1 * seen)

    def forget(self) -> None:
        """Free what its satellites have computed."""
        for satellite in self.satellites:
            satellite.forget()

    def without(self, scenes: Collection[tuple[date, str]]) -> Self:
        """Leave out some scenes, each given by its day and its satellite."""
        satellites = [
            each.without([day for day, name in scenes if name == each.name])
            for each in self.satellites
        ]
        return replace(self, satellites=satellites)

    def with_satellite(self, new: Satellite) -> Self:
        """Replace the satellite of the same name."""
        satellites = [new if each.name == new.name else each for each in self.satellites]
        return replace(self, satellites=satellites)

    def has_no_look(self, plot: Plot, months: Months, years: range) -> bool:
        """Say whether it is certain that nothing in the view saw a plot in these months."""

        def touches(first: date, period: timedelta) -> bool:
            days = (first, first + period / 2, first + period)
            return any(months.year_of(day) in years for day in days)

        if self.unread_days is None:
            return False
        if any(touches(day, _LONGEST_COMPOSITE) for day in self.unread_days):
            return False
        is_seen = np.zeros(len(plot.points), bool)
        for satellite in self.satellites:
            period = timedelta(satellite.period_days)
            rows = [row for row, day in enumerate(satellite.days) if touches(day, period)]
            for band in satellite.bands.values():
                is_seen |= ~np.isnan(band.values[rows][:, plot.points]).all(axis=0)
        return bool(is_seen.mean() < _MOST_SEEN_OF_THE_UNSEEN)

    def describe(self) -> str:
        """Say in a sentence or two what was read."""
        listed = [
            f"{each.label} ({each.days[0].year} to {each.days[-1].year}, "
            f"{pluralize(len(each.days), 'scene')})"
            for each in self.satellites
        ]
        site = self.area.site
        pixels = f"{pluralize(len(self.area.points), 'pixel')} of {site.pixel_m:.0f} m"
        if site.stride > 1:
            pixels += f", which are one in {site.stride**2} of the study area's"
        return f"{', '.join(listed)}. Read at {pixels}."
