"""The four simulated sites, as they truly are. The references are computed from these.

Landsat observes the steppe, the lake and the forest, and MODIS the plain.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from earthrecord.sample.grids import LANDSAT_PIXEL_M, box, landsat_grid, modis_grid
from earthrecord.sample.randomness import Floats, PixelMask, seeded_generator, smooth_noise

YEARS = range(1984, 2027)
RECORD_END = date(2026, 9, 30)
SUMMER_MONTHS = (6, 7, 8)

_LANDSAT_SIDE_PX = 56
_MARGIN_PX = 4
_PIXEL_HA = LANDSAT_PIXEL_M**2 / 10_000

_PLAIN_SIDE_PX = 44
_HALF_WIDTH_DEG = 0.04
_HALF_HEIGHT_DEG = 0.03
_GREENING_PER_DECADE = (0.02, 0.03, 0.04, 0.07)
_NORMAL_RAIN_MM_PER_DAY = 2.0


def spectrum(green: float, red: float, nir: float, swir1: float) -> Floats:
    """Stack one value for each band, shaped to multiply with the bands of an image."""
    return np.array([green, red, nir, swir1]).reshape(-1, 1, 1)


_CANOPY = spectrum(0.045, 0.022, 0.33, 0.14)
_GRASS = spectrum(0.07, 0.045, 0.38, 0.19)
_SOIL = spectrum(0.13, 0.17, 0.24, 0.33)
_CHAR = spectrum(0.04, 0.055, 0.08, 0.15)
_LAKE_BED = spectrum(0.19, 0.22, 0.26, 0.29)
_WATER = spectrum(0.065, 0.04, 0.018, 0.01)


def summer_days(year: int) -> list[date]:
    """List days spread evenly over June to August, at which the truth is averaged."""
    return [date(year, SUMMER_MONTHS[0], 4) + timedelta(weeks=week) for week in range(13)]


def _mix(under: Floats, over: Floats, share_over: Floats | PixelMask | float) -> Floats:
    return np.asarray(under + (over - under) * np.clip(share_over, 0.0, 1.0), dtype=np.float64)


class LandsatSite(ABC):
    """A Landsat site: where it is, and its surface reflectance on any day."""

    name: str
    lon: float
    lat: float
    path_row: str
    years_without_scenes: tuple[int, ...] = ()
    scenes_per_summer = 2

    def __init__(self, seed: int) -> None:
        self.grid = landsat_grid(lon=self.lon, lat=self.lat, side_px=_LANDSAT_SIDE_PX)
        self.core_area = self.grid.inner_area(_MARGIN_PX)
        self.core = self.grid.mask(self.core_area)
        self._rng = seeded_generator(seed, f"ground/{self.name}")
        self._texture = smooth_noise(self._rng, _LANDSAT_SIDE_PX, 1.5)
        self._brightness = 1 + 0.05 * smooth_noise(self._rng, _LANDSAT_SIDE_PX, 0.6)
        self._wetness = {year: self._rng.uniform(-1, 1) for year in YEARS}

    @abstractmethod
    def reflectance(self, day: date) -> Floats:
        """Compute the green, red, near infrared and shortwave infrared images of a day."""

    def water(self, year: int) -> PixelMask:
        """Select the pixels that are open water in a year."""
        return np.zeros_like(self.core)

    def area_ha(self, pixels: PixelMask) -> float:
        """Measure the part of `pixels` that lies in the study area."""
        return float(np.count_nonzero(pixels & self.core) * _PIXEL_HA)

    def summer_ndvi(self, year: int, pixels: PixelMask | None = None) -> float:
        """Average the NDVI of a summer over the study area, or over `pixels` in it."""
        within = self.core if pixels is None else self.core & pixels
        _, red, nir, _ = np.stack([self.reflectance(day) for day in summer_days(year)], axis=1)
        return float(((nir - red) / (nir + red))[:, within].mean())

    def _grassland(self, day: date, cover: float) -> Floats:
        days_from_peak = day.timetuple().tm_yday - 200
        season = np.exp(-((days_from_peak / 110) ** 4))
        local = cover + 0.06 * self._texture + 0.025 * self._wetness[day.year]
        return _mix(_SOIL, _GRASS, local * season)

    def _distance_px(self, row: float, column: float) -> Floats:
        """Map the distance from a point, roughened so that it gives a shore or a burn's edge."""
        rows, columns = np.indices(self.core.shape)
        roughness = 1.8 * smooth_noise(self._rng, _LANDSAT_SIDE_PX, 3)
        return np.asarray(np.hypot(rows - row, columns - column) + roughness, dtype=np.float64)


class Steppe(LandsatSite):
    """Grassland in which nothing changes but the weather."""

    name = "steppe"
    lon, lat = 106.4, 46.3
    path_row = "131028"
    scenes_per_summer = 3

    def reflectance(self, day: date) -> Floats:
        return self._grassland(day, cover=0.5) * self._brightness


class Lake(LandsatSite):
    """A lake that dwindles, with one sharp fall."""

    name = "lake"
    lon, lat = 67.6, 48.8
    path_row = "156026"
    years_without_scenes = (1992, 1993, 1994)

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._shore_px = self._distance_px(_LANDSAT_SIDE_PX / 2, _LANDSAT_SIDE_PX / 2)
        self._full_share = self._rng.uniform(0.33, 0.42)
        fall_year = int(self._rng.integers(2003, 2011))
        remaining = np.interp(
            YEARS, [1988, fall_year - 1, fall_year, YEARS[-1]], [1.0, 0.62, 0.40, 0.15]
        )
        self._radius_px = {
            year: np.quantile(
                self._shore_px, self._full_share * (share + 0.02 * self._wetness[year])
            )
            for year, share in zip(YEARS, remaining, strict=True)
        }

    def water(self, year: int) -> PixelMask:
        return np.asarray(self._shore_px < self._radius_px[year])

    def reflectance(self, day: date) -> Floats:
        once_flooded = max(self._radius_px.values()) + 1 - self._shore_px
        land = _mix(self._grassland(day, cover=0.35), _LAKE_BED, once_flooded)
        flooded = 0.5 + 2 * (self._radius_px[day.year] - self._shore_px)
        return _mix(land, _WATER, flooded) * self._brightness


@dataclass(frozen=True)
class Loss:
    """Forest lost before the summer of `year`."""

    year: int
    cause: str
    pixels: PixelMask


class Forest(LandsatSite):
    """Evergreen forest with one burn, which grows back, and three clearings, which do not."""

    name = "forest"
    lon, lat = -62.3, -10.2
    path_row = "231067"

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._regrowth_years = self._rng.uniform(3.5, 5.0)
        self.burn = Loss(
            int(self._rng.integers(2003, 2008)),
            "fire",
            (self._distance_px(18, 20) < 13) & (np.arange(_LANDSAT_SIDE_PX)[:, None] < 36),
        )
        self.losses = [self.burn]
        for west_px, first_year in [(6, 2009), (21, 2015), (36, 2020)]:
            field = np.zeros_like(self.core)
            height_px, width_px = self._rng.integers(10, 15, size=2)
            field[51 - height_px : 51, west_px : west_px + width_px] = True
            self.losses.append(Loss(first_year + int(self._rng.integers(3)), "clearing", field))

    def reflectance(self, day: date) -> Floats:
        surface = _mix(_SOIL, _CANOPY, 0.97 + 0.012 * self._texture)
        for loss in self.losses:
            if day.year < loss.year:
                continue
            if loss.cause == "fire":
                regrown = 1 - np.exp(-(day.year - loss.year) / self._regrowth_years)
                after = _mix(_CHAR, surface, 0.04 + 0.85 * regrown**2 + 0.1 * regrown)
            else:
                after = self._grassland(day, cover=0.25)
            surface = np.where(loss.pixels, after, surface)
        return surface * self._brightness


class Plain:
    """Farmland in four districts that green at different rates, with one summer of drought."""

    name = "plain"
    lon, lat = 20.5, 47.0

    def __init__(self, seed: int) -> None:
        rng = seeded_generator(seed, f"ground/{self.name}")
        self.grid = modis_grid(lon=self.lon, lat=self.lat, side_px=_PLAIN_SIDE_PX)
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
        self._amplitude = 0.38 + 0.04 * smooth_noise(rng, _PLAIN_SIDE_PX, 1)
        self._peak_day = rng.uniform(194, 202)
        self._wetness = {year: rng.uniform(-1, 1) for year in YEARS}
        self._wetness[int(rng.integers(2009, 2015))] = rng.uniform(-9, -8)
        self._showers = {
            (year, month): rng.uniform(0.85, 1.15) for year in YEARS for month in SUMMER_MONTHS
        }

    def ndvi(self, day: date) -> Floats:
        """Compute the NDVI image of a day."""
        season = np.exp(-0.5 * ((day.timetuple().tm_yday - self._peak_day) / 60) ** 2)
        greening = self._greening * (day.year - 2014) / 10
        growth = self._amplitude + greening + 0.015 * self._wetness[day.year]
        return np.asarray(0.22 + season * growth, dtype=np.float64)

    def summer_ndvi(self, year: int, pixels: PixelMask | None = None) -> float:
        """Average the NDVI of a summer over the study area, or over `pixels`."""
        within = self.core if pixels is None else pixels
        return float(np.mean([self.ndvi(day)[within] for day in summer_days(year)]))

    def rain_mm_per_day(self, year: int, month: int) -> float:
        """Compute the mean rain of a summer month."""
        wetness = 1 + 0.07 * self._wetness[year]
        return _NORMAL_RAIN_MM_PER_DAY * wetness * self._showers[year, month]


SampleSite = LandsatSite | Plain
