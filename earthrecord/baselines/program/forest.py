"""Questions on forest loss: when, how much, why, and whether it grew back."""

from datetime import MAXYEAR
from statistics import fmean

import numpy as np

from earthrecord.rasters.products import LANDSAT, Pixels

from .analysts import Analyst
from .answer import Answer, CannotAnswer
from .record import Observation, Record
from .series import Yearly, composite, covering, grouped, ndvi_by_satellite

_FOREST_NDVI = 0.7
# Several times any offset between satellites, so their scenes can be pooled as they are.
_LOSS_NDVI_DROP = 0.25
_LOOK_BACK_YEARS = 2
_LEAST_PATCH_HA = 1.0
_CHAR_NIR = 0.15
_LOSS_METHOD = (
    f"Mapped loss as pixels whose yearly NDVI fell by over {_LOSS_NDVI_DROP} from above "
    f"{_FOREST_NDVI}."
)


def loss_years(
    record: Record, analyst: Analyst, *, months: range, years: range, hectares: float
) -> Answer:
    """Find the years in which at least `hectares` of forest were lost."""
    lost_ha = covering(_lost_ha(record, analyst, years, months), years)
    found = [year for year, area_ha in lost_ha.items() if area_ha >= hectares]
    return Answer({"loss": "yes" if found else "no", "years": found}, _LOSS_METHOD)


def loss_by_period(
    record: Record, analyst: Analyst, *, months: range, early: range, late: range
) -> Answer:
    """Add up the forest lost in each of two periods."""
    span = range(min(early.start, late.start), max(early.stop, late.stop))
    lost_ha = _lost_ha(record, analyst, span, months)
    earlier_ha = sum(covering(lost_ha, early).values())
    later_ha = sum(covering(lost_ha, late).values())
    return Answer(
        {"earlier_loss_ha": round(earlier_ha, 1), "later_loss_ha": round(later_ha, 1)}, _LOSS_METHOD
    )


def loss_cause(record: Record, analyst: Analyst, *, months: range, year: int) -> Answer:
    """Tell flooding, fire and clearing apart by the colour of the patch lost in `year`."""
    years = range(year - _LOOK_BACK_YEARS, year + 1)
    scenes = analyst.choose(record.scenes(years, months, LANDSAT))
    patch = _lost_patch(record, scenes, year)
    after = [scene for scene in scenes if scene.day.year == year]

    def typical(band: str) -> float:
        images = [record.reflectance(scene, band)[patch] for scene in after]
        return float(np.nanmedian(composite(images)))

    green, nir, swir1 = typical("green"), typical("nir"), typical("swir1")
    if green > nir:
        cause = "flooding"
    elif nir < _CHAR_NIR and swir1 > nir:
        cause = "fire"
    else:
        cause = "clearing"
    return Answer(
        {"cause": cause},
        f"{_LOSS_METHOD} The patch then reflects {green:.2f} in green, {nir:.2f} in near infrared "
        f"and {swir1:.2f} in shortwave infrared. Water is darker in near infrared than in green, "
        "char is dark in both, and bare soil is bright.",
    )


def recovery_time(
    record: Record, analyst: Analyst, *, months: range, year: int, percent: float, count: int
) -> Answer:
    """Count the years until a lost patch regains `percent` of its NDVI in the `count` before."""
    years = range(year - max(count, _LOOK_BACK_YEARS), MAXYEAR)
    scenes = analyst.choose(record.scenes(years, months, LANDSAT))
    series = analyst.merge(ndvi_by_satellite(record, scenes, _lost_patch(record, scenes, year)))
    goal = percent / 100 * fmean(covering(series, range(year - count, year)).values())
    later = sorted(y for y in series if y > year)
    if not later:
        raise CannotAnswer(f"The record has no clear year after {year}.")
    recovered = next((y - year for y in later if series[y] >= goal), "not_recovered")
    return Answer(
        {"years_to_recover": recovered},
        f"{_LOSS_METHOD} Followed the patch's mean NDVI against a goal of {goal:.3f}.",
    )


def _losses(record: Record, scenes: list[Observation]) -> dict[int, Pixels]:
    """Select the pixels lost in each year that was seen, against the last clear sight of each."""
    losses = {}
    last_seen = None
    for year, of_year in sorted(grouped(scenes, lambda scene: scene.day.year).items()):
        ndvi = composite(map(record.ndvi, of_year))
        seen = np.isfinite(ndvi)
        if last_seen is not None and seen.any():
            losses[year] = (last_seen > _FOREST_NDVI) & (last_seen - ndvi > _LOSS_NDVI_DROP)
        last_seen = ndvi if last_seen is None else np.where(seen, ndvi, last_seen)
    return losses


def _lost_ha(record: Record, analyst: Analyst, years: range, months: range) -> Yearly:
    with_look_back = range(years.start - _LOOK_BACK_YEARS, years.stop)
    scenes = analyst.choose(record.scenes(with_look_back, months, LANDSAT))
    return {year: record.area_ha(lost.mean()) for year, lost in _losses(record, scenes).items()}


def _lost_patch(record: Record, scenes: list[Observation], year: int) -> Pixels:
    patch = _losses(record, [scene for scene in scenes if scene.day.year <= year]).get(year)
    if patch is None or record.area_ha(patch.mean()) < _LEAST_PATCH_HA:
        raise CannotAnswer(f"The record shows no forest loss in {year}.")
    return patch
