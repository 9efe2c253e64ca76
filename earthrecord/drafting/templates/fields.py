"""The fields that several templates share."""

import math

from earthrecord.drafting.case import Case
from earthrecord.drafting.template import Field

NO_CHANGE = "no_significant_change"
LEAST_PIXELS_OF_AN_AREA = 100

DIRECTION = Field(
    "direction", "choice", options=("increase", "decrease", NO_CHANGE), no_change=NO_CHANGE
)


def direction_of(change: float, threshold: float) -> str | None:
    if math.isnan(change):
        return None
    if abs(change) < threshold:
        return NO_CHANGE
    return "increase" if change > 0 else "decrease"


def index_field(name: str, desc: str, depends_on: str | None = None) -> Field:
    """Make a field for a change of an index. Sound satellites differ by a tenth in their gain."""
    return Field(
        name, "num", desc, tolerance=0.005, least_spread=0.1, depends_on=depends_on, no_change=0
    )


def area_field(name: str, desc: str) -> Field:
    """Make a field for an area in square kilometres."""
    return Field(name, "num", desc, tolerance=_edge_km2, no_change=0)


def _edge_km2(case: Case, area_km2: float) -> float:
    """Estimate the ground that mixed pixels leave open: a quarter of those around a square."""
    return math.sqrt(abs(area_km2) * case.plot.pixel_km2)


def if_large_enough(area_km2: float, case: Case) -> float | None:
    """Pass an area on, unless it has so few pixels that its edge would decide it."""
    return area_km2 if abs(area_km2) >= LEAST_PIXELS_OF_AN_AREA * case.plot.pixel_km2 else None
