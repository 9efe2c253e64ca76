"""The panel of a case: every reading of the record, and the votes of the methods on them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from earthrecord.drafting.arrays import Floats
from earthrecord.drafting.case import Case
from earthrecord.drafting.evidence import Vote
from earthrecord.drafting.faults import Break, find_breaks
from earthrecord.drafting.noise import yearly_errors
from earthrecord.drafting.reading import Noise, Reading, Source
from earthrecord.drafting.record import Record
from earthrecord.drafting.satellites import COMPOSITES, PLAIN, Preparation, Quantity, Satellite
from earthrecord.drafting.template import Method, Template

_LEAST_COARSE_PIXELS = 36
"""With fewer, it matters which of them have their centres in a plot."""


class Panel:
    """The readings of one case. A satellite that is shown to be faulty is left out of them."""

    def __init__(self, record: Record, template: Template, case: Case) -> None:
        self.record = record
        self.template = template
        self.case = case
        smallest_km2 = min(plot.km2 for plot in case.plots)
        own_size = record.on_own_grid
        self.satellites = [
            each
            for each in (own_size if template.is_by_pixel else record.satellites)
            if each.has(case.index)
            and (
                each in own_size
                or smallest_km2 >= _LEAST_COARSE_PIXELS * (each.pixel_m / 1000) ** 2
            )
        ]
        self._readings: dict[tuple[str, Preparation], Reading] = {}
        self._quantity = Quantity(case.index, case.months)
        self._series = {each: each.means(self._quantity, case.plot) for each in self.satellites}

    @cached_property
    def breaks(self) -> list[Break]:
        return find_breaks({each.name: series for each, series in self._series.items()})

    @cached_property
    def trusted_until(self) -> dict[Satellite, int]:
        """For each faulty satellite, the year in which its fault begins."""
        onsets = {}
        for satellite in self.satellites:
            own = [each.onset for each in self.breaks if each.faulty == satellite.name]
            if own:
                onsets[satellite] = self.record.years[min(own)]
        return onsets

    @cached_property
    def years_seen(self) -> dict[Satellite, set[int]]:
        """The years of the case's periods in which each satellite saw the plot, and was sound."""
        seen = {}
        for satellite in self.satellites:
            by_period = (self.years_seen_in(period, satellite) for period in self.case.periods)
            if years := set().union(*by_period):
                seen[satellite] = years
        return seen

    def years_seen_in(self, period: range, satellite: Satellite) -> set[int]:
        until = min(period.stop, self.trusted_until.get(satellite, period.stop))
        return self._all_years_seen[satellite].intersection(range(period.start, until))

    @cached_property
    def _all_years_seen(self) -> dict[Satellite, set[int]]:
        years = np.array(self.record.years)
        return {each: set(years[~np.isnan(own)].tolist()) for each, own in self._series.items()}

    @cached_property
    def _main_source(self) -> Source | None:
        return next(self._sources(), None)

    def _sources(self) -> Iterator[Source]:
        """Yield all satellites together, and then each one first, if that covers the periods."""
        present = sorted(self.years_seen, key=lambda each: -len(self.years_seen[each]))
        # One that saw only years in between may still link two others.
        ordered = present + [each for each in self.satellites if each not in present]
        is_levelled = self.template.levels_satellites
        sources = []
        if len(present) > 1:
            sources.append(Source("all satellites", (), ordered, is_levelled))
        for satellite in present:
            others = [each for each in ordered if each is not satellite]
            name = f"{satellite.label} first" if len(present) > 1 else satellite.label
            sources.append(Source(name, (satellite,), others, is_levelled))
        return (source for source in sources if self.covers(self.reading(source)))

    def reading(self, source: Source, preparation: Preparation = PLAIN) -> Reading:
        """Make a reading, or give the one that was made before, with what it has computed."""
        key = source.name, preparation
        if key not in self._readings:
            self._readings[key] = Reading(self.case, source, preparation, self.trusted_until)
        return self._readings[key]

    def covers(self, reading: Reading) -> bool:
        """Say whether a reading has enough years of each period, with the first and the last."""
        return reading.once(_covers, self.template.least_share_of_years)

    def all_readings(self) -> list[Reading]:
        """Make the plainest reading, and then vary its source, or else its mask and composite."""
        composites = COMPOSITES[:1] if self.template.uses_scenes else COMPOSITES
        has_choice = any(s.period_days or s.is_doubtful is not None for s in self.satellites)
        preparations = [
            Preparation(composite, is_strict)
            for is_strict in ((False, True) if has_choice else (False,))
            for composite in composites
        ]
        sources = list(self._sources())
        varied = [self.reading(source, each) for source in sources[:1] for each in preparations]
        # A satellite that cannot be levelled may still have seen what the others missed.
        for satellite in self.years_seen:
            if varied and not varied[0].uses(satellite):
                others = [*sources[0].first, *sources[0].others]
                others.remove(satellite)
                name = f"{satellite.label} first, not levelled"
                sources.append(Source(name, (satellite,), others, True, as_it_is=satellite))
        return varied + [self.reading(source) for source in sources[1:]]

    def main_readings(self) -> list[Reading]:
        """Make the plainest reading, on which trials are run. None if no source covers the case."""
        return [self.reading(self._main_source)] if self._main_source else []

    def noisy_reading(self, seed: int) -> Reading:
        """Make the plainest reading again, with errors as large as the satellites' own."""
        return replace(self.main_readings()[0], noise=Noise(seed, self._errors))

    def votes(self, readings: Iterable[Reading], case: Case | None = None) -> list[Vote]:
        """Run every method on each reading that covers the case.

        Args:
            case: The case with other thresholds.
        """
        votes = []
        for reading in filter(self.covers, readings):
            for family, methods in self.template.families.items():
                for method in methods:
                    answer = method(reading, case or self.case)
                    if answer is not None:
                        vote = Vote(
                            family=family,
                            method=_name_of(method),
                            source=reading.source.name,
                            mask="strict" if reading.preparation.is_strict else "lenient",
                            composite=reading.preparation.composite,
                            answer={name: _plain(value) for name, value in answer.items()},
                        )
                        votes.append(vote)
        return votes

    @cached_property
    def _errors(self) -> dict[Satellite, Floats]:
        return yearly_errors(self.satellites, self.case)


def _covers(reading: Reading, least_share_of_years: float) -> bool:
    for plot in reading.case.plots:
        for period in reading.case.periods:
            is_seen = ~np.isnan(reading.means(period, plot))
            if not (is_seen[0] and is_seen[-1]) or is_seen.mean() < least_share_of_years:
                return False
    return True


def _name_of(method: Method) -> str:
    if isinstance(method, partial):
        settings = ", ".join(map(str, method.keywords.values()))
        return f"{_name_of(method.func)} ({settings})"
    return str(getattr(method, "__name__", "method")).strip("_").replace("_", " ")


def _plain(value: object) -> object:
    """Turn NumPy's numbers into Python's. One that is not finite is no clear answer."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return float(f"{value:.6g}") if np.isfinite(value) else None
    return value
