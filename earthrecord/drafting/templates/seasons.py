"""The course of the year: the month of its peak, and how its green-up moved."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.ndimage import convolve1d
from scipy.signal import savgol_coeffs

from earthrecord.drafting.arrays import Floats, Integers
from earthrecord.drafting.case import Case
from earthrecord.drafting.draws import Draws
from earthrecord.drafting.evidence import Answer
from earthrecord.drafting.months import MONTH_OF_DAY, WHOLE_YEAR
from earthrecord.drafting.reading import Reading
from earthrecord.drafting.template import Field, Method, Template

_YEAR_DAYS = 365
_DAYS = np.arange(_YEAR_DAYS)
_MONTH_OF_DAY = MONTH_OF_DAY[:_YEAR_DAYS]
_LONGEST_GAP_DAYS = 48
_LEAST_AMPLITUDE = 0.1
_LEAST_LEAD = 0.005
_LEAST_LEAD_OVER_FAR_MONTHS = 0.02
_ANGLES = np.outer(_DAYS, (1, 2, 3)) * 2 * np.pi / _YEAR_DAYS
_WAVES = np.column_stack([np.ones(_YEAR_DAYS), np.sin(_ANGLES), np.cos(_ANGLES)])
_SMOOTHING = savgol_coeffs(75, 2)


def _means_in_bins(days: Integers, values: Floats, bins: int) -> Floats:
    """Join the means of equal parts of the year by straight lines, round the new year too."""
    bin_of = days * bins // _YEAR_DAYS
    counts = np.bincount(bin_of)
    middles, means = (
        np.bincount(bin_of, each)[counts > 0] / counts[counts > 0] for each in (days, values)
    )
    return np.interp(_DAYS, middles, means, period=_YEAR_DAYS)


def straight_lines(days: Integers, values: Floats) -> Floats:
    return _means_in_bins(days, values, 12)


def savitzky_golay(days: Integers, values: Floats) -> Floats:
    return np.asarray(convolve1d(_means_in_bins(days, values, 24), _SMOOTHING, mode="wrap"))


def harmonics(days: Integers, values: Floats) -> Floats:
    return np.asarray(_WAVES @ np.linalg.lstsq(_WAVES[days], values, rcond=None)[0])


def calendar_months(days: Integers, values: Floats) -> Floats:
    """Give each day the plain mean of its month. NaN for a month with no scene."""
    months = _MONTH_OF_DAY[days]
    counts = np.bincount(months, minlength=13)
    means = np.bincount(months, values, minlength=13) / np.where(counts, counts, np.nan)
    return np.asarray(means[_MONTH_OF_DAY])


_CURVES = {
    "straight lines": straight_lines,
    "Savitzky-Golay": savitzky_golay,
    "harmonics": harmonics,
}
_FITS = {**_CURVES, "calendar months": calendar_months}


def _curve(reading: Reading, years: range, fit: str) -> Floats | None:
    """Fit the mean course of some years, day by day. None if a part of the year was not seen."""
    _, days, values = reading.scenes(years)
    days = np.minimum(days, _YEAR_DAYS) - 1
    seen = np.unique(days)
    if not len(seen) or np.diff(seen, append=seen[0] + _YEAR_DAYS).max() > _LONGEST_GAP_DAYS:
        return None
    curve = _FITS[fit](days, values)
    return None if np.isnan(curve).any() else curve


def _families(
    answer: Callable[[list[Floats]], Answer], fits: Iterable[str]
) -> dict[str, list[Method]]:
    def curve_of_the_year(reading: Reading, case: Case, *, fit: str) -> Answer | None:
        curves = [_curve(reading, period, fit) for period in case.periods]
        fitted = [curve for curve in curves if curve is not None]
        return answer(fitted) if len(fitted) == len(curves) else None

    return {fit: [partial(curve_of_the_year, fit=fit)] for fit in fits}


def _draw_peak(draws: Draws) -> Case | None:
    index = draws.index(("NDVI", "NDVI", "EVI"))
    if not index or not (years := draws.period(index, 3, 10)):
        return None
    return Case(index, draws.plot(), WHOLE_YEAR, years)


def _peak_month(curves: list[Floats]) -> Answer:
    monthly = np.bincount(_MONTH_OF_DAY, curves[0])[1:] / np.bincount(_MONTH_OF_DAY)[1:]
    peak = int(monthly.argmax())
    leads = monthly[peak] - np.roll(monthly, -peak)
    is_clear = (
        leads.max() >= _LEAST_AMPLITUDE
        and leads[1:].min() >= _LEAST_LEAD
        and leads[2:-1].min() >= _LEAST_LEAD_OVER_FAR_MONTHS
    )
    return {"month": peak + 1 if is_clear else None}


def _draw_shift(draws: Draws) -> Case | None:
    index = draws.index(("NDVI", "NDVI", "EVI"))
    if not index or not (periods := draws.two_periods(index, (2, 3, 4, 5))):
        return None
    earlier, later = periods
    return Case(index, draws.plot(), WHOLE_YEAR, later, earlier)


def _green_up(curve: Floats) -> float:
    """Find the day on which a curve rises through half its amplitude. NaN unless just once."""
    above = curve - (curve.min() + curve.max()) / 2
    following = np.roll(above, -1)
    days = np.flatnonzero((above < 0) & (following >= 0))
    if np.ptp(curve) < _LEAST_AMPLITUDE or len(days) != 1:
        return np.nan
    return float(days[0] + above[days[0]] / (above[days[0]] - following[days[0]]))


def _shift(curves: list[Floats]) -> Answer:
    before, after = map(_green_up, curves)
    shift_days = (after - before + _YEAR_DAYS / 2) % _YEAR_DAYS - _YEAR_DAYS / 2
    # A much larger one is another season, and its sign is a matter of where the year is cut.
    return {"shift_days": shift_days if abs(shift_days) <= 90 else None}


_season_template = partial(Template, task="Season", least_share_of_years=1, uses_scenes=True)

TEMPLATES = (
    _season_template(
        name="peak_month",
        wording="Averaged over {years}, in which month is the {index} of {area} highest?",
        fields=(Field("month", "month", "1 to 12", runner_up="adjacent"),),
        draw=_draw_peak,
        families=_families(_peak_month, _FITS),
    ),
    _season_template(
        name="greenup_shift",
        wording="By how many days did the green-up of {area} in {years} differ from that in "
        "{earlier}? Green-up is the day on which a period's mean seasonal curve of {index} rises "
        "through half of its amplitude.",
        fields=(
            Field("shift_days", "num", "Positive if later", tolerance=4, decimals=1, no_change=0),
        ),
        draw=_draw_shift,
        families=_families(_shift, _CURVES),
        is_signed=True,
    ),
)
