"""The one difference between the baselines: what they do when several satellites see a site."""

from abc import ABC, abstractmethod
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from .record import Observation
from .series import BySatellite, Yearly, grouped, jump_at

_PREFERENCE = ("Terra", "Aqua", "Landsat 8", "Landsat 9", "Landsat 5", "Landsat 7", "Landsat 4")
_LEAST_YEARS_EACH_SIDE = 3
_LEAST_BREAK = 0.025
_LEAST_BREAK_T = 5.0


class Analyst(ABC):
    """A way to choose among satellites and join them. Its notes go into the answer."""

    confidence: int
    caveats: str

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, sentence: str) -> None:
        """Add a sentence to the summary of the method, unless it is there already."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    @abstractmethod
    def choose(self, scenes: list[Observation]) -> list[Observation]:
        """Choose the scenes to read."""

    @abstractmethod
    def merge(self, by_satellite: BySatellite) -> Yearly:
        """Join the satellites' series, of NDVI or of a share of the study area, into one."""


class Naive(Analyst):
    """Takes one satellite a year at its word."""

    confidence = 80
    caveats = "Satellites were not checked against each other."

    def choose(self, scenes: list[Observation]) -> list[Observation]:
        chosen = []
        for of_year in grouped(scenes, lambda scene: scene.day.year).values():
            satellite = min((scene.satellite for scene in of_year), key=_preference)
            chosen += [scene for scene in of_year if scene.satellite == satellite]
        self.note(f"Used one satellite a year, as it is: {_satellites(chosen)}.")
        return chosen

    def merge(self, by_satellite: BySatellite) -> Yearly:
        return {year: value for series in by_satellite.values() for year, value in series.items()}


def _preference(satellite: str) -> tuple[int, str]:
    rank = _PREFERENCE.index(satellite) if satellite in _PREFERENCE else len(_PREFERENCE)
    return rank, satellite


class _Break(NamedTuple):
    t_statistic: float
    year: int
    size: float


class Careful(Analyst):
    """Drops a satellite from where it parts from another, and levels the rest by their overlap."""

    confidence = 90
    caveats = (
        "A fault that all satellites share, or in years that only one saw, would go unnoticed."
    )

    def choose(self, scenes: list[Observation]) -> list[Observation]:
        self.note(f"Read every satellite: {_satellites(scenes)}.")
        return scenes

    def merge(self, by_satellite: BySatellite) -> Yearly:
        trusted = dict(by_satellite)
        for pair in combinations(sorted(trusted), 2):
            self._drop_broken(trusted, *pair)
        return self._levelled(trusted)

    def _drop_broken(self, trusted: BySatellite, one: str, other: str) -> None:
        """Cut short the series of one of two satellites, if their difference has a break."""
        shared = sorted(trusted[one].keys() & trusted[other].keys())
        if len(shared) < 2 * _LEAST_YEARS_EACH_SIDE:
            return
        found = _strongest_break({y: trusted[one][y] - trusted[other][y] for y in shared})
        if abs(found.size) < _LEAST_BREAK or found.t_statistic < _LEAST_BREAK_T:
            self.note(f"{one} and {other} show no break against each other.")
            return
        # Their difference cannot say which one broke: blame the one that leaves its own course.
        witness, broken = sorted(
            (one, other), key=lambda name: abs(jump_at(trusted[name], found.year))
        )
        trusted[broken] = {y: value for y, value in trusted[broken].items() if y < found.year}
        shift = found.size if broken == one else -found.size
        self.note(
            f"{broken} shifts by {shift:+.3f} against {witness} from {found.year}. That is the "
            f"instrument and not the land, so {broken} was dropped from {found.year} on."
        )

    def _levelled(self, waiting: BySatellite) -> Yearly:
        """Start from the longest series, and add the others by their offsets in shared years."""
        readings: dict[int, list[float]] = {}

        def overlap_and_length(name: str) -> tuple[int, int]:
            return len(waiting[name].keys() & readings), len(waiting[name])

        while waiting:
            name = max(waiting, key=overlap_and_length)
            series = waiting.pop(name)
            gaps = [value - fmean(readings[y]) for y, value in series.items() if y in readings]
            offset = fmean(gaps) if gaps else 0.0
            if gaps:
                self.note(f"Removed {name}'s offset of {offset:+.3f}, found in shared years.")
            elif readings:
                self.note(f"{name} shares no year with the others, so its offset is unknown.")
            for year, value in series.items():
                readings.setdefault(year, []).append(value - offset)
        return {year: fmean(values) for year, values in readings.items()}


def _strongest_break(differences: Yearly) -> _Break:
    """Find the split into an earlier and a later level that has the largest t statistic."""
    years, values = list(differences), list(differences.values())
    candidates = []
    for split in range(_LEAST_YEARS_EACH_SIDE, len(years) - _LEAST_YEARS_EACH_SIDE + 1):
        before, after = values[:split], values[split:]
        squares = sum((value - fmean(side)) ** 2 for side in (before, after) for value in side)
        error = (squares / (len(values) - 2) * (1 / len(before) + 1 / len(after))) ** 0.5
        size = fmean(after) - fmean(before)
        candidates.append(_Break(abs(size) / max(error, 1e-9), years[split], size))
    return max(candidates)


def _satellites(scenes: list[Observation]) -> str:
    return ", ".join(sorted({scene.satellite for scene in scenes}))
