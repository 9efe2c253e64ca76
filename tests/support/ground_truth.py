"""The true answers to drafted questions on the simulated sites.

They come from the simulated ground and the question's words. No pixel of a raster is read, and no
code of the drafter's is used.
"""

import calendar
import re
from datetime import date, datetime, timedelta
from statistics import linear_regression

import numpy as np
from rasterio.transform import xy
from rasterio.warp import transform

from earthrecord.sample.sites import YEARS, Forest, Lake, Plain, Steppe
from earthrecord.sample.views import write_landsat_view, write_region_view
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, score_run
from support.drafted_wordings import read_wording

SITES = {site.name: site for site in (Steppe, Lake, Forest, Plain)}
NO_CHANGE = "no_significant_change"

_DAYS_A_MONTH = 6
_COMPOSITE_DAYS = 16
_QUARTERS = [(1, 2, 3), (4, 5, 6), (7, 8, 9), (10, 11, 12)]


class NoTrueAnswer(Exception):
    """The question takes for granted what is not so, or reaches beyond the simulated years."""


class Ground:
    """One simulated site. An image is a flat array over the pixels of its study area."""

    def __init__(self, name, seed, view):
        """Simulate the site, and write its rasters into `view` unless they are there."""
        self.site = SITES[name](seed)
        self.view = view
        if not view.exists():
            write = write_region_view if name == Plain.name else write_landsat_view
            write(view, self.site, seed)
        grid = self.site.grid
        centres = xy(grid.transform, *np.nonzero(self.site.core))
        self.lons, self.lats = np.array(transform(grid.crs, "EPSG:4326", *centres))
        self.pixel_km2 = abs(grid.transform.determinant) / 1e6
        self._months = {}
        self._months_seen = {(day.year, day.month) for day in _days_seen(view)}

    @property
    def site_entry(self):
        """Its entry for the `sites` of a YAML file."""
        return {"folder": str(self.view)}

    def pixels(self, plots):
        """Select the one plot of a list, or the whole study area if it is empty."""
        if not plots:
            return np.ones(len(self.lons), bool)
        ((west, east, south, north),) = plots
        inside = (west <= self.lons) & (self.lons <= east)
        return inside & (south <= self.lats) & (self.lats <= north)

    def month(self, index, year, month):
        """Compute an index on each of `_sampled_days` of a month."""
        if year not in YEARS:
            raise NoTrueAnswer(f"{year} is not simulated")
        key = index, year, month
        if key not in self._months:
            images = [self._index(index, day) for day in _sampled_days(year, month)]
            self._months[key] = np.array(images, "float32")
        return self._months[key]

    def season(self, index, year, months):
        """Average an index over the season that ends in `year`."""
        images = [self.month(index, *each).mean(axis=0) for each in _season(year, months)]
        return np.mean(images, axis=0, dtype=float)

    def water_km2(self, year, pixels):
        if year not in YEARS:
            raise NoTrueAnswer(f"{year} is not simulated")
        if isinstance(self.site, Plain):
            return 0.0
        return np.count_nonzero(self.site.water(year)[self.site.core] & pixels) * self.pixel_km2

    def has_scene(self, years, months):
        """Say whether the view has a scene with any of its days in these seasons."""
        return any(each in self._months_seen for year in years for each in _season(year, months))

    def _index(self, index, day):
        if isinstance(self.site, Plain):
            if index == "NDVI":
                return self.site.ndvi(day)[self.site.core]
        elif index in ("NDVI", "NDMI"):
            _, red, nir, swir1 = self.site.reflectance(day)[:, self.site.core]
            other = red if index == "NDVI" else swir1
            return (nir - other) / (nir + other)
        raise NoTrueAnswer(f"this site has no {index}")


def why_false(question, ground):
    """Say why a drafted question's reference is not true of the ground. None if it is true."""
    asked = read_wording(question)
    windows = _needed_windows(question.template, asked)
    is_unseen = not all(ground.has_scene(*window) for window in windows)
    if is_unanswerable(question):
        return None if is_unseen else "the view has a scene in every window that it needs"
    if is_unseen:
        return "the view has no scene in a window that it needs"
    try:
        truth = true_answer(question, ground)
    except NoTrueAnswer as reason:
        return str(reason)
    score = score_run(question.spec.reference_line(), truth)
    wrong = []
    for field in question.spec.fields:
        if field.reference is None:
            if truth.get(field.name) is not None:
                wrong.append(field.name)
        elif field.kind != "ci" and score["field_scores"][field.name] != 1:
            wrong.append(field.name)
    if wrong or not score["right"]:
        return f"wrong in {', '.join(wrong) or 'its conclusion'}: the truth is {_rounded(truth)}"
    return None


def true_answer(question, ground):
    """Answer a drafted question from the ground. Return the value of each field."""
    return _ANSWERS[question.template](read_wording(question), ground)


def is_unanswerable(question):
    return all(field.reference == INSUFFICIENT_EVIDENCE for field in question.spec.fields)


def claims_change(question):
    """Say whether a reference asserts that the land changed.

    The lowest and the highest year are weather, which every site has.
    """
    if is_unanswerable(question):
        return False
    fields = {field.name: field for field in question.spec.fields}
    match question.template:
        case "trend" | "difference":
            return fields["direction"].reference != NO_CHANGE
        case "loss_detected":
            return fields["detected"].reference == "yes"
        case "loss_year" | "recovery" | "water_fall_year" | "fastest_zone":
            return True
        case "water_change" | "greenup_shift" | "loss_area" | "greened_share" | "browned_share":
            (amount,) = fields.values()
            return abs(amount.reference) > (amount.abs_tol or 0)
        case "contrast" | "water_area" | "lowest_year" | "highest_year" | "peak_month":
            return False
    raise ValueError(f"Unknown template {question.template!r}.")


def _needed_windows(template, asked):
    """List the years and months, of each of which an answer needs at least one scene."""
    match template:
        case "difference":
            return [(asked.years, asked.months), (asked.earlier, asked.months)]
        case "water_change":
            return [(asked.years, asked.months), (asked.earlier, asked.earlier_months)]
        case "water_fall_year":
            return [([asked.first], asked.months)]
        case "recovery":
            after = range(asked.first + 1, asked.last + 1)
            return [(years, asked.months) for years in (_before(asked.first), [asked.first], after)]
        case "peak_month":
            return [(asked.years, months) for months in _QUARTERS]
        case "greenup_shift":
            periods = (asked.years, asked.earlier)
            return [(years, months) for years in periods for months in _QUARTERS]
    return [(asked.years, asked.months)]


def _days_seen(view):
    """List the days of the view's scenes, and all days of its composites, from the files' names."""
    days = set()
    for path in view.rglob("*"):
        if scene := re.match(r"L\w\d\d_L2SP_\d{6}_(\d{8})", path.name):
            days.add(date.fromisoformat(scene[1]))
        elif composite := re.match(r"M[OY]D13Q1\.A(\d{7})", path.name):
            start = datetime.strptime(composite[1], "%Y%j").date()
            days.update(start + timedelta(step) for step in range(_COMPOSITE_DAYS))
    return days


def _sampled_days(year, month):
    _, length = calendar.monthrange(year, month)
    steps = range(_DAYS_A_MONTH)
    return [date(year, month, 1 + int((step + 0.5) * length / _DAYS_A_MONTH)) for step in steps]


def _season(year, months):
    """List the year and the month of each month of the season that ends in `year`."""
    return [(year - 1 if month > months[-1] else year, month) for month in months]


def _before(year):
    return range(year - 3, year)


def _rounded(answer):
    return {name: round(v, 4) if isinstance(v, float) else v for name, v in answer.items()}


def _images(asked, ground, years, pixels=None):
    """Stack the seasons of some years, within the area that is asked about."""
    if pixels is None:
        pixels = ground.pixels(asked.plots)
    return np.array([ground.season(asked.index, year, asked.months)[pixels] for year in years])


def _mean(asked, ground, years, pixels=None):
    return float(_images(asked, ground, years, pixels).mean())


def _rate(asked, ground, pixels=None):
    means = _images(asked, ground, asked.years, pixels).mean(axis=1)
    return 10 * linear_regression(asked.years, means.tolist()).slope


def _direction(change, threshold):
    if abs(change) < threshold:
        return NO_CHANGE
    return "increase" if change > 0 else "decrease"


def _trend(asked, ground):
    rate = _rate(asked, ground)
    return {"direction": _direction(rate, asked.threshold), "rate": rate}


def _difference(asked, ground):
    difference = _mean(asked, ground, asked.years) - _mean(asked, ground, asked.earlier)
    return {"difference": difference, "direction": _direction(difference, asked.threshold)}


def _contrast(asked, ground):
    a, b = (_mean(asked, ground, asked.years, ground.pixels([plot])) for plot in asked.plots)
    return {"difference": a - b}


def _water_km2(asked, ground, years):
    return float(np.mean([ground.water_km2(year, ground.pixels(asked.plots)) for year in years]))


def _water_area(asked, ground):
    return {"area_km2": _water_km2(asked, ground, asked.years)}


def _water_change(asked, ground):
    later, earlier = (_water_km2(asked, ground, years) for years in (asked.years, asked.earlier))
    return {"difference": later - earlier}


def _water_fall_year(asked, ground):
    limit_km2 = asked.percent / 100 * _water_km2(asked, ground, [asked.first])
    for year in range(asked.first + 1, YEARS.stop):
        if _water_km2(asked, ground, [year]) < limit_km2:
            return {"year": year}
    raise NoTrueAnswer("the water never falls that far")


def _lasting_falls(asked, ground):
    """Select, for each year, the pixels whose lasting fall begins in it."""

    def has_fallen(year):
        level = _images(asked, ground, _before(year)).mean(axis=0)
        return (level - _images(asked, ground, [year, year + 1]) >= asked.threshold).all(axis=0)

    begun = {}
    for year in asked.years:
        begun[year] = has_fallen(year)
        # A deep fall meets the definition in its second year too, but it does not begin there.
        if _before(year - 1).start in YEARS:
            begun[year] &= ~has_fallen(year - 1)
    return begun


def _loss_area(asked, ground):
    fallen = np.any(list(_lasting_falls(asked, ground).values()), axis=0)
    return {"area_km2": float(fallen.sum() * ground.pixel_km2)}


def _loss_detected(asked, ground):
    percent = {year: 100 * fallen.mean() for year, fallen in _lasting_falls(asked, ground).items()}
    year = max(percent, key=percent.get)
    if percent[year] >= asked.percent:
        return {"detected": "yes", "year": year}
    return {"detected": "no", "year": None}


def _drop(asked, ground, year):
    return _mean(asked, ground, _before(year)) - _mean(asked, ground, [year])


def _loss_year(asked, ground):
    drops = {year: _drop(asked, ground, year) for year in asked.years}
    year = max(drops, key=drops.get)
    if drops[year] <= 0:
        raise NoTrueAnswer("nothing falls in these years")
    if _before(year - 1).start in YEARS and _drop(asked, ground, year - 1) > drops[year]:
        raise NoTrueAnswer("the largest fall first shows before these years")
    return {"year": year, "drop": drops[year]}


def _recovery(asked, ground):
    fall = _drop(asked, ground, asked.first)
    if fall <= 0:
        raise NoTrueAnswer(f"nothing falls in {asked.first}")
    goal = _mean(asked, ground, [asked.first]) + asked.percent / 100 * fall
    for year in range(asked.first + 1, asked.last + 1):
        if _mean(asked, ground, [year]) >= goal:
            return {"year": str(year)}
    return {"year": "not_recovered"}


def _extreme_year(asked, ground, choose):
    means = {year: _mean(asked, ground, [year]) for year in asked.years}
    year = choose(means, key=means.get)
    return {"year": year, "anomaly": means[year] - _mean(asked, ground, asked.years)}


def _seasonal_curve(asked, ground, years):
    """Average an index over some years. Its axes are the month and the sampled day."""
    pixels = ground.pixels(asked.plots)
    curves = [
        [ground.month(asked.index, year, month)[:, pixels].mean(axis=1) for month in range(1, 13)]
        for year in years
    ]
    return np.mean(curves, axis=0, dtype=float)


def _peak_month(asked, ground):
    return {"month": int(_seasonal_curve(asked, ground, asked.years).mean(axis=1).argmax()) + 1}


def _greenup_shift(asked, ground):
    days = [day.timetuple().tm_yday for month in range(1, 13) for day in _sampled_days(2001, month)]

    def greenup_day(years):
        curve = _seasonal_curve(asked, ground, years).ravel()
        half = (curve.min() + curve.max()) / 2
        # Every simulated season is lowest at the new year, so the first crossing is the rise.
        above = int(np.argmax(curve >= half))
        return float(np.interp(half, curve[above - 1 : above + 1], days[above - 1 : above + 1]))

    return {"shift_days": greenup_day(asked.years) - greenup_day(asked.earlier)}


def _share(asked, ground, sign):
    slopes, _ = np.polyfit(asked.years, _images(asked, ground, asked.years), 1)
    return {"percent": float(100 * np.mean(sign * 10 * slopes >= asked.threshold))}


def _fastest_zone(asked, ground):
    north, east = ground.lats > asked.latitude, ground.lons > asked.longitude
    zones = {
        "northwest": north & ~east,
        "northeast": north & east,
        "southwest": ~north & ~east,
        "southeast": ~north & east,
    }
    area = ground.pixels(asked.plots)
    rates = {name: _rate(asked, ground, area & pixels) for name, pixels in zones.items()}
    zone = max(rates, key=rates.get)
    return {"zone": zone, "rate": rates[zone]}


_ANSWERS = {
    "trend": _trend,
    "difference": _difference,
    "contrast": _contrast,
    "water_area": _water_area,
    "water_change": _water_change,
    "water_fall_year": _water_fall_year,
    "loss_area": _loss_area,
    "loss_detected": _loss_detected,
    "loss_year": _loss_year,
    "recovery": _recovery,
    "lowest_year": lambda asked, ground: _extreme_year(asked, ground, min),
    "highest_year": lambda asked, ground: _extreme_year(asked, ground, max),
    "peak_month": _peak_month,
    "greenup_shift": _greenup_shift,
    "greened_share": lambda asked, ground: _share(asked, ground, 1),
    "browned_share": lambda asked, ground: _share(asked, ground, -1),
    "fastest_zone": _fastest_zone,
}
