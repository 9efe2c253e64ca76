"""What one satellite saw of a site's points, and the yearly images and means that follow."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from earthrecord.authoring.pairs.alterations import Alteration, factor_on
from earthrecord.drafting.arrays import (
    Flags,
    Floats,
    Integers,
    area_means,
    mean_of_seen,
    median_of_seen,
)
from earthrecord.drafting.indices import bands_for, compute_index
from earthrecord.drafting.months import Months
from earthrecord.drafting.plots import Plot

Composite = Literal["mean", "median", "adjusted"]
COMPOSITES: tuple[Composite, ...] = ("mean", "median", "adjusted")

MONTH_DAYS = 30

_LEAST_SHARE_OF_COMPOSITES = 0.8
_SLACK = timedelta(10)

_Result = TypeVar("_Result")


class Preparation(NamedTuple):
    """How the scenes of a season become one image."""

    composite: Composite = "mean"
    """`adjusted` is the mean after taking out what is usual for each scene's month."""
    is_strict: bool = False
    """Leaves out doubtful pixels and mostly cloudy scenes. A ready composite then counts for its
    first day, and otherwise for its middle."""


PLAIN = Preparation()


@dataclass(frozen=True)
class Quantity:
    """An index in some months, prepared in one way."""

    index: str
    months: Months
    preparation: Preparation = PLAIN


class Band(NamedTuple):
    """One band of all of a satellite's scenes."""

    name: str
    """As the product calls it."""
    values: Floats
    """A row for each scene and a column for each point, with NaN wherever it is not clear."""
    limits: tuple[float, float]
    """The least and the greatest value that the product can store."""


class Looks(NamedTuple):
    """The scenes of some months, in order of time."""

    rows: Integers
    """Their places among all of the satellite's scenes."""
    days_of_year: Integers
    months: Integers
    years: Integers
    """The year that each counts for."""
    images: Floats

    def where(self, is_kept: Flags) -> "Looks":
        return Looks._make(each[is_kept] for each in self)


@dataclass(frozen=True, eq=False)
class Satellite:
    """One satellite's scenes. It keeps what it computes, so that all methods share the work."""

    name: str
    """Empty if the files do not say."""
    pixel_m: float
    period_days: int
    """Of a ready composite. 0 for a single pass."""
    days: list[date]
    bands: Mapping[str, Band]
    """By colour or index."""
    is_doubtful: Flags | None
    """Laid out as a band's values. None if there is no quality band."""
    snow_months: frozenset[int]
    """Those in which it flagged much of a scene as snow."""
    record_years: range
    """The years of the whole site, on which every series is laid out."""
    left_out: Sequence[int] = ()
    """The rows of the scenes that a placebo drops."""
    original: "Satellite | None" = None
    """For a placebo's satellite, the one with all scenes, whose work it shares."""
    _indices: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)
    _computed: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def label(self) -> str:
        return self.name or "unnamed satellite"

    def has(self, index: str) -> bool:
        return bool(bands_for(index, self.bands))

    def forget(self) -> None:
        """Free what was computed for a season."""
        self._computed.clear()

    def without(self, days: Collection[date]) -> Self:
        """Leave out the scenes of some days."""
        rows = [row for row, day in enumerate(self.days) if day in days]
        return replace(self, left_out=rows, original=self) if rows else self

    def altered(self, band: str, alteration: Alteration) -> Self:
        """Scale one band, as `build` does."""
        start, last = alteration.period[0], self.days[-1]
        factors = [factor_on(alteration, day, last) if day >= start else 1 for day in self.days]
        original = self.bands[band]
        low, high = original.limits
        scaled = np.clip(original.values * np.array(factors, "float32")[:, None], low, high)
        values = np.where(original.values < low, original.values, scaled)
        return replace(self, bands={**self.bands, band: original._replace(values=values)})

    def looks(self, quantity: Quantity, points: Integers | None = None) -> Looks:
        """Compute the index of each scene in the quantity's months, at some points or at all."""
        is_strict = quantity.preparation.is_strict
        by_first_day = is_strict and self.period_days < MONTH_DAYS
        shift = timedelta(0 if by_first_day else self.period_days // 2)

        def find_scenes() -> Integers:
            found = []
            for row, day in enumerate(self.days):
                counted = day + shift
                year = quantity.months.year_of(counted)
                if year and year in self.record_years and row not in self.left_out:
                    found.append((row, counted.timetuple().tm_yday, counted.month, year))
            return np.array(found, int).reshape(-1, 4).T

        rows, days, months, years = self._once(("scenes", quantity.months, shift), find_scenes)

        def part_of(array: NDArray[Any]) -> NDArray[Any]:
            if points is None:
                return np.asarray(array[rows])
            return np.asarray(array.take(rows[:, None] * array.shape[1] + points))

        images = part_of((self.original or self)._index_of_all_scenes(quantity.index))
        if is_strict and self.is_doubtful is not None:
            images[part_of(self.is_doubtful)] = np.nan
        return Looks(rows, days, months, years, images)

    def images(self, quantity: Quantity, years: range, points: Integers) -> Floats:
        """Give an image of some points for each year, with NaN for what was not seen."""
        own_years, images = self._yearly(quantity)
        wanted = np.full((len(years), len(points)), np.nan, "float32")
        first, stop = np.searchsorted(own_years, (years.start, years.stop))
        wanted[own_years[first:stop] - years.start] = images[first:stop].take(points, axis=1)
        return wanted

    def means(self, quantity: Quantity, plot: Plot) -> Floats:
        """Give a plot's mean for each of the record's years, with NaN if too little was seen."""

        def compute() -> Floats:
            years, images = self._yearly(quantity)
            means = np.full(len(self.record_years), np.nan)
            means[years - self.record_years.start] = area_means(images.take(plot.points, axis=1))
            return means

        return self._once(("means", quantity, plot), compute)

    def scene_means(self, quantity: Quantity, plot: Plot) -> Looks:
        """Give a plot's mean, in place of an image, for each scene that saw enough of it."""
        if self.original:
            looks = self.original.scene_means(quantity, plot)
            return looks.where(~np.isin(looks.rows, self.left_out))
        quantity = replace(quantity, preparation=quantity.preparation._replace(composite="mean"))

        def compute() -> Looks:
            looks = self.looks(quantity, plot.points)
            means = area_means(looks.images)
            return looks._replace(images=means).where(~np.isnan(means))

        return self._once(("scene means", quantity, plot), compute)

    def _index_of_all_scenes(self, index: str) -> Floats:
        if index not in self._indices:
            bands = {name: self.bands[name].values for name in bands_for(index, self.bands)}
            self._indices[index] = compute_index(index, bands)
        return self._indices[index]

    def _yearly(self, quantity: Quantity) -> tuple[Integers, Floats]:
        """Give the years that have a scene, and an image for each."""

        def compute() -> tuple[Integers, Floats]:
            looks = self.looks(quantity)
            years, images = _composites(looks, quantity.preparation.composite)
            is_kept = np.isin(years, self._years_well_covered(looks, quantity.months))
            return years[is_kept], images[is_kept]

        return self._once(("yearly", quantity), compute)

    def _years_well_covered(self, looks: Looks, months: Months) -> Integers:
        """List the years whose scenes stand for all of the months, and not for one end of them."""
        years, counts = np.unique(looks.years, return_counts=True)
        if self.period_days and len(years):
            return years[counts >= _LEAST_SHARE_OF_COMPOSITES * np.median(counts)]
        is_late = (looks.months - months.first) % 12 >= months.count / 2
        if months.count > 3 and is_late.any() and not is_late.all():
            years = np.intersect1d(looks.years[is_late], looks.years[~is_late])
        first, last = self.days[0], self.days[-1]
        if (first.month, first.day) == (last.month, last.day) == (1, 1):  # dated by the year alone
            return years
        # Not a season that is mostly over when the record begins, or mostly to come when it ends.
        middles = [months.middle_in(year) for year in years.tolist()]
        is_within = [first - _SLACK <= day <= last + _SLACK for day in middles]
        return np.compress(is_within, years)

    def _once(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        if key not in self._computed:
            self._computed[key] = compute()
        return cast(_Result, self._computed[key])


def _composites(looks: Looks, composite: Composite) -> tuple[Integers, Floats]:
    years, year_of = np.unique(looks.years, return_inverse=True)
    images = looks.images
    if not len(years):
        return years, images
    if composite == "median":
        return years, _by_group(median_of_seen, images, year_of)
    means = _by_group(mean_of_seen, images, year_of)
    if composite == "adjusted":
        _, month_of = np.unique(looks.months, return_inverse=True)
        # Twice, since the first means of the years still carry the months that they happen to have.
        for _ in range(2):
            usual = _by_group(mean_of_seen, images - means[year_of], month_of)
            usual -= mean_of_seen(usual)
            means = _by_group(mean_of_seen, images - usual[month_of], year_of)
    return years, means


def _by_group(reduce: Callable[[Floats], Floats], images: Floats, group_of: Integers) -> Floats:
    return np.stack([reduce(images[group_of == group]) for group in range(group_of.max() + 1)])
