"""The study area and its plots: the ground that a question can be about.

A question gives a plot by its longitudes and latitudes, so the view need not tell anything of it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from earthrecord.drafting.arrays import Flags, Floats, Integers
from earthrecord.drafting.points import Points

LEAST_PIXELS = 9
QUARTERS = ("northwest", "northeast", "southwest", "southeast")

_DIVISIONS = (2, 3, 4, 6, 8, 12, 16)
_LEAST_SAMPLED_POINTS = 120
_METRES_PER_DEGREE = 111_200


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float


@dataclass(frozen=True, eq=False)
class Plot:
    """The pixels of the study area whose centres lie in a box."""

    site: Points
    points: Integers
    """Their numbers among the site's points."""
    box: Box
    is_whole: bool = False
    """Whether it is the whole study area."""

    @cached_property
    def km2(self) -> float:
        return float(self.site.cell_km2[self.points].sum())

    @property
    def pixel_km2(self) -> float:
        return (self.site.pixel_m / 1000) ** 2

    @property
    def middle(self) -> tuple[float, float]:
        """The longitude and the latitude at which its quarters meet."""
        longitudes, latitudes = self._cuts(2)
        return longitudes[1], latitudes[1]

    @cached_property
    def quarters(self) -> dict[str, "Plot"]:
        """Its quarters by name. Empty if one of them would have too few pixels."""
        southwest, northwest, southeast, northeast = self._divided(2)
        plots = (northwest, northeast, southwest, southeast)
        if not all(plot._is_large_enough for plot in plots):
            return {}
        return dict(zip(QUARTERS, plots, strict=True))

    def divisions(self) -> list[list["Plot"]]:
        """Divide it ever more finely, and list the plots of each division that are large enough."""
        levels = ([plot for plot in self._divided(n) if plot._is_large_enough] for n in _DIVISIONS)
        return [plots for plots in levels if plots]

    def degrees(self, value: float) -> str:
        """Write a longitude or a latitude of its box, with every digit that it has."""
        return f"{value:.{_decimals(self.site)}f}"

    def definition(self, name: str) -> str:
        """Write the sentence that tells an agent where it lies."""
        west, south, east, north = map(self.degrees, self.box)
        return (
            f"{name} is the pixels of the study area whose centres lie at longitude {west} to "
            f"{east} and latitude {south} to {north}."
        )

    @property
    def _is_large_enough(self) -> bool:
        return len(self.points) >= (
            LEAST_PIXELS if self.site.stride == 1 else _LEAST_SAMPLED_POINTS
        )

    def _cuts(self, count: int) -> tuple[list[float], list[float]]:
        west, south, east, north = self.box
        decimals = _decimals(self.site)
        return (
            _cuts_between(west, east, count, self.site.longitudes, decimals),
            _cuts_between(south, north, count, self.site.latitudes, decimals),
        )

    def _divided(self, count: int) -> list["Plot"]:
        x, y = self.site.longitudes[self.points], self.site.latitudes[self.points]
        plots = []
        for (west, east), (south, north) in product(*map(pairwise, self._cuts(count))):
            is_inside = (x > west) & (x < east) & (y > south) & (y < north)
            plots.append(Plot(self.site, self.points[is_inside], Box(west, south, east, north)))
        return plots


def whole_area(site: Points, is_observed: Flags) -> Plot:
    """Make the plot of all the study area's pixels that a satellite ever saw."""
    x, y = site.longitudes[is_observed], site.latitudes[is_observed]
    margin_y = site.pixel_m * (site.stride - 0.5) / _METRES_PER_DEGREE
    margin_x = margin_y / math.cos(math.radians(y.mean()))
    unit = 10 ** _decimals(site)
    west, south = (
        math.floor(unit * low) / unit for low in (x.min() - margin_x, y.min() - margin_y)
    )
    east, north = (math.ceil(unit * top) / unit for top in (x.max() + margin_x, y.max() + margin_y))
    return Plot(site, np.flatnonzero(is_observed), Box(west, south, east, north), is_whole=True)


def _decimals(site: Points) -> int:
    """Choose how many decimals place a line to within half a pixel."""
    return max(2, math.ceil(-math.log10(site.pixel_m / 2 / _METRES_PER_DEGREE)))


def _cuts_between(
    low: float, high: float, count: int, centres: Floats, decimals: int
) -> list[float]:
    last_digit = 10.0**-decimals
    cuts = []
    for cut in np.linspace(low, high, count + 1)[1:-1].round(decimals):
        # On a grid in degrees, a whole row of centres could lie on the line.
        if (np.abs(centres - cut) < last_digit / 1000).sum() > 1:
            cut += last_digit
        cuts.append(round(float(cut), decimals))
    return [low, *cuts, high]
