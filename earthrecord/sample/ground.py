"""What is really on the ground at the three Landsat sites. References are read from here."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from earthrecord.sample.chance import Floats, Mask, generator, smooth_noise
from earthrecord.sample.grids import LANDSAT_PIXEL_M, landsat_grid

YEARS = range(1984, 2027)
RECORD_END = date(2026, 9, 30)
SUMMER_MONTHS = (6, 7, 8)

_SIDE_PX = 56
_MARGIN_PX = 4
_PIXEL_HA = LANDSAT_PIXEL_M**2 / 10_000


def spectrum(green: float, red: float, nir: float, swir1: float) -> Floats:
    return np.array([green, red, nir, swir1]).reshape(-1, 1, 1)


_CANOPY = spectrum(0.045, 0.022, 0.33, 0.14)
_GRASS = spectrum(0.07, 0.045, 0.38, 0.19)
_SOIL = spectrum(0.13, 0.17, 0.24, 0.33)
_CHAR = spectrum(0.04, 0.055, 0.08, 0.15)
_LAKE_BED = spectrum(0.19, 0.22, 0.26, 0.29)
_WATER = spectrum(0.065, 0.04, 0.018, 0.01)


def summer_days(year: int) -> list[date]:
    """Days spread evenly over June to August, at which the truth is averaged."""
    return [date(year, SUMMER_MONTHS[0], 4) + timedelta(weeks=week) for week in range(13)]


def _mix(under: Floats, over: Floats, share_over: Floats | Mask | float) -> Floats:
    return np.asarray(under + (over - under) * np.clip(share_over, 0.0, 1.0), dtype=np.float64)


class Ground(ABC):
    """A Landsat site: where it is, and its surface reflectance on any day."""

    name: str
    lon: float
    lat: float
    path_row: str
    years_without_scenes: tuple[int, ...] = ()
    scenes_per_summer = 2

    def __init__(self, seed: int) -> None:
        self.grid = landsat_grid(lon=self.lon, lat=self.lat, side_px=_SIDE_PX)
        self.core_area = self.grid.inner_area(_MARGIN_PX)
        self.core = self.grid.mask(self.core_area)
        self._rng = generator(seed, f"ground/{self.name}")
        self._texture = smooth_noise(self._rng, _SIDE_PX, 1.5)
        self._brightness = 1 + 0.05 * smooth_noise(self._rng, _SIDE_PX, 0.6)
        self._wetness = {year: self._rng.uniform(-1, 1) for year in YEARS}

    @abstractmethod
    def reflectance(self, day: date) -> Floats:
        """One layer for each of `BANDS`."""

    def water(self, year: int) -> Mask:
        return np.zeros_like(self.core)

    def area_ha(self, pixels: Mask) -> float:
        return float(np.count_nonzero(pixels & self.core) * _PIXEL_HA)

    def summer_ndvi(self, year: int, pixels: Mask | None = None) -> float:
        within = self.core if pixels is None else self.core & pixels
        _, red, nir, _ = np.stack([self.reflectance(day) for day in summer_days(year)], axis=1)
        return float(((nir - red) / (nir + red))[:, within].mean())

    def _grassland(self, day: date, cover: float) -> Floats:
        days_from_peak = day.timetuple().tm_yday - 200
        season = np.exp(-((days_from_peak / 110) ** 4))
        local = cover + 0.06 * self._texture + 0.025 * self._wetness[day.year]
        return _mix(_SOIL, _GRASS, local * season)

    def _distance_px(self, row: float, column: float) -> Floats:
        """Distance from a point, roughened so that its contours look like a shore or a burn."""
        rows, columns = np.indices(self.core.shape)
        roughness = 1.8 * smooth_noise(self._rng, _SIDE_PX, 3)
        return np.asarray(np.hypot(rows - row, columns - column) + roughness, dtype=np.float64)


class Steppe(Ground):
    """Grassland in which nothing changes but the weather."""

    name, lon, lat, path_row = "steppe", 106.4, 46.3, "131028"
    scenes_per_summer = 3

    def reflectance(self, day: date) -> Floats:
        return self._grassland(day, cover=0.5) * self._brightness


class Lake(Ground):
    """A lake that dwindles, with one sharp fall."""

    name, lon, lat, path_row = "lake", 67.6, 48.8, "156026"
    years_without_scenes = (1992, 1993, 1994)

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._shore_px = self._distance_px(_SIDE_PX / 2, _SIDE_PX / 2)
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

    def water(self, year: int) -> Mask:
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
    pixels: Mask


class Forest(Ground):
    """Evergreen forest with one burn, which grows back, and three clearings, which do not."""

    name, lon, lat, path_row = "forest", -62.3, -10.2, "231067"

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._regrowth_years = self._rng.uniform(3.5, 5.0)
        self.burn = Loss(
            int(self._rng.integers(2003, 2008)),
            "fire",
            (self._distance_px(18, 20) < 13) & (np.arange(_SIDE_PX)[:, None] < 36),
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
