"""A reading: one defensible way to turn a record into the series and images that methods use."""

import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from earthrecord.drafting.arrays import Flags, Floats, Integers, mean_of_seen
from earthrecord.drafting.case import Case
from earthrecord.drafting.plots import Plot
from earthrecord.drafting.satellites import Preparation, Quantity, Satellite

_LEAST_SHARED_YEARS = 3
_YEARS_AROUND = 4
_SHARE_OF_SCENES_IN_A_TRIAL = 0.8
_CHANCES = 1009
_HALVES = 6

_Result = TypeVar("_Result")


class Source(NamedTuple):
    """Whose word a reading takes, where several satellites saw the same."""

    name: str
    first: Sequence[Satellite]
    """Each of these counts alone, wherever those before it saw nothing."""
    others: Sequence[Satellite]
    """The mean of these fills the rest."""
    is_levelled: bool
    """Whether their offsets are taken out. A satellite whose offset is unknown is then not used."""
    as_it_is: Satellite | None = None
    """One that is used all the same, with no offset."""


class Scenes(NamedTuple):
    """Single scenes, in no order."""

    years: Integers
    """The year that each counts for."""
    days: Integers
    """The day of the year, from 1."""
    means: Floats

    def minus(self, other: "Scenes") -> "Scenes":
        """Subtract another plot's means, on the days on which both plots were seen."""
        dates, other_dates = (1000 * each.years + each.days for each in (self, other))
        _, rows, other_rows = np.intersect1d(dates, other_dates, return_indices=True)
        return Scenes(self.years[rows], self.days[rows], self.means[rows] - other.means[other_rows])


class Noise(NamedTuple):
    """Makes a reading a trial of what else the satellites might have measured."""

    seed: int
    errors: Mapping[Satellite, Floats]
    """The standard error of each year's mean."""


@dataclass(frozen=True, eq=False)
class Reading:
    """What a method reads: the case's index, in the case's months, on the case's plot.

    In all that it gives, NaN stands for what was not seen.
    """

    case: Case
    source: Source
    preparation: Preparation
    trusted_until: Mapping[Satellite, int]
    """For a faulty satellite, the first year that is left out."""
    noise: Noise | None = None
    _computed: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, function: Callable[..., _Result], *arguments: Hashable) -> _Result:
        """Call `function(reading, *arguments)`, or give what the same call returned before."""
        key = function, arguments
        if key not in self._computed:
            self._computed[key] = function(self, *arguments)
        return cast(_Result, self._computed[key])

    def means(self, years: range, plot: Plot | None = None) -> Floats:
        """Give the mean of the plot, or of another one, for each of the years."""
        series, _ = self.once(Reading._join, plot or self.case.plot)
        start, stop = (year - self.record_years.start for year in (years.start, years.stop))
        if start >= 0 and stop <= len(series):
            return series[start:stop].copy()
        places = np.arange(start, stop)
        return np.where(
            (places >= 0) & (places < len(series)), series.take(places, mode="clip"), np.nan
        )

    def images(self, years: range, index: str = "", plot: Plot | None = None) -> Floats:
        """Give an array with a row for each of the years, and a column for each pixel.

        Args:
            index: Another index than the case's, or a colour. Its satellites are not levelled.
        """
        index = index or self.case.index
        return self.once(Reading._joined_images, years, index, plot or self.case.plot)

    def scenes(self, years: range, plot: Plot | None = None) -> Scenes:
        """Give the mean of the plot, or of another one, in each scene of the years that saw it."""
        whole = plot or self.case.plot
        plot = self._sampled(whole)
        offsets = self._offsets_on(whole)
        found = []
        is_year_free = np.ones(len(self.record_years), bool)
        for satellite, offset in offsets.items():
            looks = satellite.scene_means(self._quantity, plot)
            places = looks.years - self.record_years.start
            stop = min(years.stop, self.trusted_until.get(satellite, years.stop))
            is_used = (looks.years >= years.start) & (looks.years < stop) & is_year_free[places]
            if satellite in self.source.first:
                is_year_free[places[is_used]] = False
            if self.noise and not satellite.period_days:  # nobody leaves composites out
                # By the scene's date, so that two plots lose the same scenes.
                chances = self.once(Reading._chances, satellite)
                chance = chances[(366 * looks.years + looks.days_of_year) % _CHANCES]
                is_used &= chance < _SHARE_OF_SCENES_IN_A_TRIAL
            own = looks.years, looks.days_of_year, looks.images - offset
            found.append([each[is_used] for each in own])
        return Scenes(*map(np.concatenate, zip(*found, strict=True)))

    def uses(self, satellite: Satellite) -> bool:
        return satellite in self._offsets_on(self.case.plot)

    def km2(self, pixels: Flags | Floats) -> float:
        """Measure the ground of some pixels, given as one flag for each column of `images`."""
        return float(pixels @ self.column_km2)

    @cached_property
    def column_km2(self) -> Floats:
        """The ground that each column of `images` stands for."""
        plot = self._sampled(self.case.plot)
        cell_km2 = plot.site.cell_km2[plot.points]
        return np.asarray(cell_km2 * self.case.plot.km2 / cell_km2.sum())

    @cached_property
    def _satellites(self) -> list[Satellite]:
        return [*self.source.first, *self.source.others]

    @cached_property
    def record_years(self) -> range:
        """The years from the first scene of the record to its last."""
        return self._satellites[0].record_years

    @cached_property
    def _quantity(self) -> Quantity:
        return Quantity(self.case.index, self.case.months, self.preparation)

    def _sampled(self, plot: Plot) -> Plot:
        """In a trial, take half of a sample: that strays from it as far as it does from all."""
        if self.noise and plot.site.stride > 1:
            return _half_of(plot, self.noise.seed % _HALVES)
        return plot

    def _generator(self, satellite: Satellite, plot: Plot) -> np.random.Generator:
        assert self.noise
        return np.random.default_rng(
            [self.noise.seed, zlib.crc32(f"{satellite.name}{plot.box}".encode())]
        )

    def _chances(self, satellite: Satellite) -> Floats:
        return self._generator(satellite, self.case.plot).random(_CHANCES)

    def _deviations(self, satellite: Satellite, plot: Plot) -> Floats:
        """Give what to add to each year of a satellite: NaN once it is faulty, or some noise."""
        added = np.zeros(len(self.record_years))
        if self.noise and plot is not self.case.other_plot:  # the first has their difference's
            errors = self.noise.errors[satellite]
            added += errors * self._generator(satellite, plot).standard_normal(len(added))
        if satellite in self.trusted_until:
            added[self.trusted_until[satellite] - self.record_years.start :] = np.nan
        return added

    def _join(self, plot: Plot) -> tuple[Floats, dict[Satellite, float]]:
        """Join the satellites' means of a plot. Give the series, and each used one's offset."""
        series = {
            each: each.means(self._quantity, self._sampled(plot))
            + self.once(Reading._deviations, each, plot)
            for each in self._satellites
        }
        offsets = self._levelled(series) if self.source.is_levelled else dict.fromkeys(series, 0.0)
        return self._spliced({each: series[each] - offsets[each] for each in offsets}), offsets

    def _offsets_on(self, plot: Plot) -> dict[Satellite, float]:
        return self.once(Reading._join, plot)[1]

    def _levelled(self, series: Mapping[Satellite, Floats]) -> dict[Satellite, float]:
        """Level the satellites to the first, one by one, in the shared years near the case's."""
        start = self.case.span.start - self.record_years.start
        near = slice(max(0, start - _YEARS_AROUND), start + len(self.case.span) + _YEARS_AROUND)
        anchor, *waiting = (each for each in series if each is not self.source.as_it_is)
        offsets = {anchor: 0.0}
        while waiting:
            level = mean_of_seen(np.array([series[each][near] - offsets[each] for each in offsets]))
            gaps = {each: series[each][near] - level for each in waiting}
            shared = {each: gap[~np.isnan(gap)] for each, gap in gaps.items()}
            nearest = max(waiting, key=lambda each: len(shared[each]))
            if len(shared[nearest]) < _LEAST_SHARED_YEARS:
                break
            offsets[nearest] = float(shared[nearest].mean())
            waiting.remove(nearest)
        if self.source.as_it_is:
            offsets = {self.source.as_it_is: 0.0, **offsets}
        return offsets

    def _joined_images(self, years: range, index: str, plot: Plot) -> Floats:
        is_own = index == self.case.index
        offsets = self._offsets_on(plot) if is_own else dict.fromkeys(self._satellites, 0.0)
        places = np.array(years) - self.record_years.start
        points = self._sampled(plot).points
        images = {}
        for satellite, offset in offsets.items():
            is_in_orbit = (
                satellite.days[0].year < years.stop and years.start <= satellite.days[-1].year + 1
            )
            if satellite.has(index) and is_in_orbit:
                deviations = self.once(Reading._deviations, satellite, plot)
                added = deviations.take(places, mode="clip") - offset
                if not is_own:
                    added *= 0  # the noise is the case's index's, but NaN stays NaN
                own = satellite.images(replace(self._quantity, index=index), years, points)
                if added.any():
                    own += added.astype("float32")[:, None]
                images[satellite] = own
        if not images:
            return np.full((len(years), len(points)), np.nan, "float32")
        return self._spliced(images)

    def _spliced(self, values: dict[Satellite, Floats]) -> Floats:
        layers = [values[each] for each in self.source.first if each in values]
        others = [values[each] for each in self.source.others if each in values]
        if others:
            layers.append(others[0] if len(others) == 1 else mean_of_seen(np.array(others)))
        spliced = layers[0]
        for layer in layers[1:]:
            spliced = np.where(np.isnan(spliced), layer, spliced)
        return spliced


@lru_cache(maxsize=1024)
def _half_of(plot: Plot, seed: int) -> Plot:
    is_kept = np.random.default_rng(seed).random(len(plot.site.rows)) < 0.5
    return replace(plot, points=plot.points[is_kept[plot.points]])
