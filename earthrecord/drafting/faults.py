"""Where two satellites part from each other, and which of them is at fault."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from earthrecord.drafting.arrays import Floats, Integers

LEAST_YEARS_EACH_SIDE = 3

_LEAST_SIZE = 0.02
_LEAST_DEVIATIONS = 4
_LEAST_T = 5
_MOST_T_OF_A_WITNESS = 2
_LEAST_LEAD_IN_T_SQUARED = 9


class Break(NamedTuple):
    """A step or a drift in the difference between two satellites."""

    first: str
    second: str
    onset: int
    """The place in the series of the first year that it affects."""
    size: float
    """How far `first` has moved against `second` by their last shared year."""
    deviations: float
    """That size, over the usual scatter of their difference."""
    faulty: str | None
    """None unless the evidence says which of the two it is."""


class _Fit(NamedTuple):
    size: float
    t: float
    scatter: float


def find_breaks(series: Mapping[str, Floats]) -> list[Break]:
    """Compare each two satellites' yearly series, and list the breaks between them."""
    breaks = []
    for first, second in combinations(series, 2):
        gap = series[first] - series[second]
        onsets, shapes = _shapes(gap)
        if not len(onsets):
            continue
        best = _best_fitting(gap, shapes)
        onset, shape = int(onsets[best]), shapes[best]
        fit = _fit(gap, shape)
        deviations = abs(fit.size) / fit.scatter
        if abs(fit.size) >= _LEAST_SIZE and deviations >= _LEAST_DEVIATIONS and fit.t >= _LEAST_T:
            shape = np.where(np.isnan(gap), np.nan, shape)
            faulty = _blame(series, first, second, shape, abs(fit.size))
            breaks.append(Break(first, second, onset, fit.size, deviations, faulty))
    return breaks


def _shapes(gap: Floats) -> tuple[Integers, Floats]:
    """List each step and each ramp from 0 to 1 that has enough shared years on both sides.

    Returns their onsets, and an array with a row for each.
    """
    shared = np.flatnonzero(~np.isnan(gap))
    last_sound = shared[LEAST_YEARS_EACH_SIDE - 1 : -LEAST_YEARS_EACH_SIDE, None]
    years_since = np.maximum(np.arange(len(gap)) - last_sound, 0)
    ramps = years_since / (shared.max(initial=0) - last_sound)
    return np.tile(last_sound[:, 0] + 1, 2), np.concatenate([np.sign(years_since), ramps])


def _best_fitting(gap: Floats, shapes: Floats) -> int:
    """Find the shape that explains most of a gap's variance."""
    is_shared = ~np.isnan(gap)
    centred = shapes[:, is_shared] - shapes[:, is_shared].mean(axis=1, keepdims=True)
    return int(((centred @ gap[is_shared]) ** 2 / (centred**2).sum(axis=1)).argmax())


def _blame(
    series: Mapping[str, Floats], first: str, second: str, shape: Floats, size: float
) -> str | None:
    """Name the satellite that shows the break, if the other clearly does not.

    Each is held against a third satellite, or else against its own trend.
    """
    witness = None
    for name, third in series.items():
        seen = shape[~np.isnan(third)]
        if (
            name not in (first, second)
            and min(sum(seen == 0), sum(seen > 0)) >= LEAST_YEARS_EACH_SIDE
        ):
            witness = third
    if witness is None:
        fits = {name: _fit(series[name], shape, with_trend=True) for name in (first, second)}
    else:
        fits = {name: _fit(series[name] - witness, shape) for name in (first, second)}
    (_, sound), (suspect, shifted) = sorted(fits.items(), key=lambda item: item[1].t)
    is_sound = sound.t < _MOST_T_OF_A_WITNESS and abs(sound.size) < size / 3
    if is_sound and shifted.t**2 - sound.t**2 > _LEAST_LEAD_IN_T_SQUARED:
        return suspect
    return None


def _fit(values: Floats, shape: Floats, *, with_trend: bool = False) -> _Fit:
    """Fit a level and a multiple of the shape by least squares, and a trend if asked."""
    years = np.flatnonzero(~np.isnan(values + shape))
    values, shape = values[years], shape[years]
    values, shape = values - values.mean(), shape - shape.mean()
    if with_trend:
        time = years - years.mean()
        values = values - time * (time @ values) / (time @ time)
        shape = shape - time * (time @ shape) / (time @ time)
    size = (shape @ values) / (shape @ shape)
    residuals = values - size * shape
    freedom = len(years) - (3 if with_trend else 2)
    scatter = max(float(np.sqrt(residuals @ residuals / freedom)), 1e-6)
    return _Fit(float(size), float(abs(size) * np.sqrt(shape @ shape) / scatter), scatter)
