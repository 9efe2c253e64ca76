"""What is really on the ground in the MODIS region. References are read from here."""

from datetime import date

import numpy as np

from earthrecord.sample.chance import Floats, Mask, generator, smooth_noise
from earthrecord.sample.grids import box, modis_grid
from earthrecord.sample.ground import SUMMER_MONTHS, YEARS, summer_days

_SIDE_PX = 44
_HALF_WIDTH_DEG = 0.04
_HALF_HEIGHT_DEG = 0.03
_GREENING_PER_DECADE = (0.02, 0.03, 0.04, 0.07)
_NORMAL_RAIN_MM_PER_DAY = 2.0


class Plain:
    """Farmland in four districts that green at different rates, with one summer of drought."""

    name, lon, lat = "plain", 20.5, 47.0

    def __init__(self, seed: int) -> None:
        rng = generator(seed, f"ground/{self.name}")
        self.grid = modis_grid(lon=self.lon, lat=self.lat, side_px=_SIDE_PX)
        west, east = self.lon - _HALF_WIDTH_DEG, self.lon + _HALF_WIDTH_DEG
        south, north = self.lat - _HALF_HEIGHT_DEG, self.lat + _HALF_HEIGHT_DEG
        self.core_area = box(west=west, south=south, east=east, north=north)
        self.core = self.grid.mask(self.core_area)
        self.districts = {
            "northwest": box(west=west, south=self.lat, east=self.lon, north=north),
            "northeast": box(west=self.lon, south=self.lat, east=east, north=north),
            "southwest": box(west=west, south=south, east=self.lon, north=self.lat),
            "southeast": box(west=self.lon, south=south, east=east, north=self.lat),
        }

        self._greening = np.full(self.core.shape, np.median(_GREENING_PER_DECADE))
        rates = rng.permutation(_GREENING_PER_DECADE)
        for district, rate in zip(self.districts.values(), rates, strict=True):
            self._greening[self.grid.mask(district)] = rate
        self._amplitude = 0.38 + 0.04 * smooth_noise(rng, _SIDE_PX, 1)
        self._peak_day = rng.uniform(194, 202)
        self._wetness = {year: rng.uniform(-1, 1) for year in YEARS}
        self._wetness[int(rng.integers(2009, 2015))] = rng.uniform(-9, -8)
        self._showers = {
            (year, month): rng.uniform(0.85, 1.15) for year in YEARS for month in SUMMER_MONTHS
        }

    def ndvi(self, day: date) -> Floats:
        season = np.exp(-0.5 * ((day.timetuple().tm_yday - self._peak_day) / 60) ** 2)
        greening = self._greening * (day.year - 2014) / 10
        growth = self._amplitude + greening + 0.015 * self._wetness[day.year]
        return np.asarray(0.22 + season * growth, dtype=np.float64)

    def summer_ndvi(self, year: int, pixels: Mask | None = None) -> float:
        within = self.core if pixels is None else pixels
        return float(np.mean([self.ndvi(day)[within] for day in summer_days(year)]))

    def rain_mm_per_day(self, year: int, month: int) -> float:
        wetness = 1 + 0.07 * self._wetness[year]
        return _NORMAL_RAIN_MM_PER_DAY * wetness * self._showers[year, month]
