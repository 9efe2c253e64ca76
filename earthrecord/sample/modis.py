"""MODIS 16-day NDVI composites of the simulated region."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earthrecord.sample.cog import CogWriter
from earthrecord.sample.grids import modis_tile
from earthrecord.sample.randomness import patches, seeded_generator
from earthrecord.sample.sites import RECORD_END, YEARS, Plain

COLLECTION = "modis-13Q1-061"

_GAIN = 1e-4
_NDVI_FILL, _RELIABILITY_FILL = -3000, -1
_GOOD, _MARGINAL, _SNOW, _CLOUDY = range(4)
_PERIOD_DAYS = 16
_KEEP_EVERY = 2
_COLLECTION_61_PRODUCED = date(2020, 2, 10)


@dataclass(frozen=True)
class _Platform:
    product: str
    first_period: date
    first_day_of_year: int
    ndvi_offset: float


_PLATFORMS = (
    _Platform("MOD13Q1", date(2000, 2, 18), first_day_of_year=1, ndvi_offset=0.0),
    _Platform("MYD13Q1", date(2002, 7, 4), first_day_of_year=9, ndvi_offset=0.005),
)


def write_modis(view: Path, plain: Plain, seed: int) -> None:
    """Write the composites of Terra and Aqua into the view."""
    rng = seeded_generator(seed, f"modis/{plain.name}")
    ndvi_files = CogWriter(plain.grid, "int16", _NDVI_FILL)
    reliability_files = CogWriter(plain.grid, "int8", _RELIABILITY_FILL)
    tile = modis_tile(plain.grid)
    for platform in _PLATFORMS:
        for start in _kept_periods(platform):
            ndvi, reliability = _observe(platform, plain, start, rng)
            produced = max(start + timedelta(days=_PERIOD_DAYS + 1), _COLLECTION_61_PRODUCED)
            granule = f"{platform.product}.A{start:%Y%j}.{tile}.061.{produced:%Y%j}031500"
            folder = view / COLLECTION / str(start.year)
            ndvi_files.write(folder / f"{granule}_250m_16_days_NDVI.tif", ndvi)
            reliability_files.write(
                folder / f"{granule}_250m_16_days_pixel_reliability.tif", reliability
            )


def _kept_periods(platform: _Platform) -> list[date]:
    """List the first days of the composites that the thinned record keeps."""
    starts = (
        date(year, 1, 1) + timedelta(day_of_year - 1)
        for year in YEARS
        for day_of_year in range(platform.first_day_of_year, 366, _PERIOD_DAYS * _KEEP_EVERY)
    )
    last_start = RECORD_END - timedelta(_PERIOD_DAYS - 1)
    return [start for start in starts if platform.first_period <= start <= last_start]


def _observe(
    platform: _Platform, plain: Plain, start: date, rng: np.random.Generator
) -> tuple[NDArray[np.int16], NDArray[np.int8]]:
    """Simulate a composite. Return the stored numbers of NDVI and of pixel_reliability."""
    side_px = plain.grid.side_px
    middle = start + timedelta(_PERIOD_DAYS // 2)
    winter = middle.month in (12, 1, 2)
    cloudy = patches(rng, side_px, 3, rng.beta(0.5, 2 if winter else 6))
    snow = patches(rng, side_px, 5, rng.random() if winter else 0)
    marginal = patches(rng, side_px, 2, rng.uniform(0.05, 0.3))
    reliability = np.select([cloudy, snow, marginal], [_CLOUDY, _SNOW, _MARGINAL], _GOOD)

    ndvi = plain.ndvi(middle) + platform.ndvi_offset + rng.normal(0, 0.004)
    ndvi = np.select([cloudy, snow], [0.3 * ndvi, 0 * ndvi], ndvi)
    ndvi += rng.normal(0, np.where(reliability == _GOOD, 0.012, 0.03))
    stored = np.rint(ndvi / _GAIN).astype(np.int16)
    never_seen = cloudy & (rng.random(cloudy.shape) < 0.05)
    stored[never_seen] = _NDVI_FILL
    reliability[never_seen] = _RELIABILITY_FILL
    return stored, reliability.astype(np.int8)
