"""ERA5-Land monthly precipitation of the simulated region."""

from pathlib import Path

import numpy as np

from earthrecord.sample.cog import CogWriter
from earthrecord.sample.grids import era5_grid
from earthrecord.sample.randomness import seeded_generator
from earthrecord.sample.sites import RECORD_END, SUMMER_MONTHS, Plain

COLLECTION = "era5-land-monthly"

_FIRST_YEAR = 1991
_SIDE_CELLS = 3


def write_era5(view: Path, plain: Plain, seed: int) -> None:
    """Write the precipitation of each summer month into the view."""
    rng = seeded_generator(seed, f"era5/{plain.name}")
    grid = era5_grid(lon=plain.lon, lat=plain.lat, side_px=_SIDE_CELLS)
    files = CogWriter(grid, "float32", np.nan)
    for year in range(_FIRST_YEAR, RECORD_END.year + 1):
        for month in SUMMER_MONTHS:
            error = rng.normal(1, 0.02, size=(_SIDE_CELLS, _SIDE_CELLS))
            m_per_day = plain.rain_mm_per_day(year, month) / 1000 * error
            files.write(view / COLLECTION / f"total_precipitation_{year}-{month:02}.tif", m_per_day)
