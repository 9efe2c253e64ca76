"""A simulated Landsat site of real size, with enough on its ground for a hundred questions."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import rasterio
from scipy.ndimage import binary_dilation, gaussian_filter, zoom

FIRST_YEAR, LAST_YEAR = 1985, 2024
DROUGHT_YEARS = (1996, 2007, 2018)


def spectrum(green, red, nir, swir1, swir2):
    return np.array([green, red, nir, swir1, swir2], "float32").reshape(-1, 1, 1)


SOIL = spectrum(0.13, 0.17, 0.24, 0.33, 0.27)
LEAVES = spectrum(0.05, 0.025, 0.36, 0.15, 0.06)
WATER = spectrum(0.065, 0.04, 0.018, 0.01, 0.006)
CLOUD = spectrum(0.49, 0.49, 0.57, 0.35, 0.25)
CHAR = spectrum(0.04, 0.055, 0.08, 0.15, 0.17)


@dataclass(frozen=True)
class Mission:
    prefix: str
    first_day: date
    last_day: date
    phase_days: int
    band_numbers: tuple
    gains: np.ndarray
    noise_reflectance: float
    qa: tuple
    """The codes of cloud, its edge, shadow, water and clear land."""


_TM_BANDS, _OLI_BANDS = (2, 3, 4, 5, 7), (3, 4, 5, 6, 7)
_TM_QA, _OLI_QA = (5896, 5442, 7440, 5504, 5440), (22280, 21762, 23888, 21952, 21824)
_TM_GAINS, _ETM_GAINS = spectrum(1.06, 1.06, 0.96, 1.02, 1.02), spectrum(1.03, 1.03, 0.98, 1, 1)
_OLI_GAINS = spectrum(1, 1, 1, 1, 1)
_START, _END = date(FIRST_YEAR, 1, 1), date(LAST_YEAR, 12, 31)
MISSIONS = (
    Mission("LT05", _START, date(2011, 11, 18), 0, _TM_BANDS, _TM_GAINS, 0.004, _TM_QA),
    Mission("LE07", date(1999, 5, 28), date(2022, 4, 6), 8, _TM_BANDS, _ETM_GAINS, 0.003, _TM_QA),
    Mission("LC08", date(2013, 3, 18), _END, 0, _OLI_BANDS, _OLI_GAINS, 0.002, _OLI_QA),
    Mission("LC09", date(2021, 10, 31), _END, 8, _OLI_BANDS, _OLI_GAINS, 0.002, _OLI_QA),
)


def blobs(rng, side_px, across):
    """Draw a smooth field of mean 0 and deviation 1, with about so many blobs `across` it."""
    coarse = gaussian_filter(rng.normal(size=(4 * across, 4 * across)), 1.5).astype("float32")
    field = zoom(coarse, side_px / len(coarse), order=1)
    return (field - field.mean()) / field.std()


class Ground:
    """Sixteen regions that green or brown, ten losses of which half grow back, and a lake."""

    def __init__(self, side_px, seed):
        rng = np.random.default_rng(seed)
        self.side_px = side_px
        south, east = np.indices((side_px, side_px), "float32") / side_px
        region = (4 * south).astype(int) * 4 + (4 * east).astype(int)
        rates = rng.permutation([0, 0, 0, 0, 0, *np.linspace(-0.05, 0.07, 11)])
        self._cover_per_decade = rates.astype("float32")[region]
        self._cover = 0.55 + 0.05 * blobs(rng, side_px, 12)
        self._brightness = 1 + 0.05 * blobs(rng, side_px, side_px // 8)
        self._wetness = {year: rng.uniform(-1, 1) for year in range(FIRST_YEAR, LAST_YEAR + 1)}
        self._wetness |= {year: -4.0 - rank for rank, year in enumerate(DROUGHT_YEARS)}

        rough = 0.008 * blobs(rng, side_px, 16)
        self._shore = np.hypot(south - 0.75, east - 0.25) + rough
        self._loss_year = np.full(region.shape, 9999, "float32")
        self._is_burn = np.zeros(region.shape, bool)
        regions_on_land = [number for number in range(16) if number not in (8, 9, 12, 13)]
        places = rng.permutation(regions_on_land)
        for rank, year in enumerate(range(1991, 2021, 3)):
            row, column = divmod(places[rank], 4)
            reach = np.maximum(abs(south - (row + 0.5) / 4), abs(east - (column + 0.5) / 4))
            patch = reach + rough < rng.uniform(0.08, 0.12)
            self._loss_year[patch] = year
            self._is_burn[patch] = rank % 2 == 0
            self._cover[patch] = 0.9
            self._cover_per_decade[patch] = 0

    def water(self, year):
        radius = np.interp(year, [1988, 2005, 2006, LAST_YEAR], [0.2, 0.165, 0.125, 0.07])
        return self._shore < radius

    def reflectance(self, day):
        peak_day = 195 - 0.5 * (day.year - 2005)
        season = 0.3 + 0.7 * np.exp(-0.5 * ((day.timetuple().tm_yday - peak_day) / 65) ** 2)
        cover = self._cover + self._cover_per_decade * ((day.year - 2005) / 10)
        cover += 0.015 * self._wetness[day.year]
        age = day.year - self._loss_year
        regrown = np.where(self._is_burn, 1 - np.exp(-((np.maximum(age, 0) / 6) ** 2)), 0)
        cover *= np.where(age >= 0, 0.15 + 0.85 * regrown, 1)
        bare = np.where(self._is_burn & (age >= 0) & (age < 2), CHAR, SOIL)
        land = bare + (LEAVES - bare) * (cover * float(season))
        return np.where(self.water(day.year), WATER, land) * self._brightness


def passes(count, seed):
    """Draw `count` of the missions' passes, as pairs of a mission and a day."""
    every = [
        (mission, day)
        for day in (_START + timedelta(days) for days in range((_END - _START).days))
        for mission in MISSIONS
        if mission.first_day <= day <= mission.last_day
        and day.toordinal() % 16 == mission.phase_days
    ]
    kept = np.random.default_rng(seed).choice(len(every), count, replace=False)
    return [every[index] for index in sorted(kept)]


def observe(ground, mission, day, rng):
    """Simulate a scene. Return the stored numbers of its bands and of QA_PIXEL."""
    side_px = ground.side_px
    field = blobs(rng, side_px, 10)
    cloud_share = rng.beta(0.9, 2.2) if rng.random() < 0.6 else 0.0
    cloud = field > np.quantile(field, 1 - cloud_share)
    edge = binary_dilation(cloud, iterations=2) & ~cloud
    shadow = np.roll(cloud, (-9, -12), axis=(0, 1)) & ~cloud & ~edge

    seen = ground.reflectance(day) * np.where(shadow, np.float32(0.6), np.float32(1))
    seen += (CLOUD - seen) * (cloud * np.float32(0.85) + edge * np.float32(0.15))
    seen *= mission.gains * rng.normal(1, 0.01, mission.gains.shape).astype("float32")
    seen += rng.standard_normal(seen.shape, "float32") * mission.noise_reflectance
    bands = ((seen + 0.2) / 2.75e-5).astype("uint16")
    *flagged, clear = mission.qa
    qa = np.select([cloud, edge, shadow, ground.water(day.year)], flagged, clear).astype("uint16")
    if mission.prefix == "LE07" and day >= date(2003, 5, 31):
        rows, columns = np.indices(qa.shape)
        gaps = (rows - 0.17 * columns + rng.uniform(0, 32)) % 32 < 7
        bands[:, gaps], qa[gaps] = 0, 1
    return bands, qa


def write_large_site(folder, *, scenes=1000, side_px=667, seed=0):
    """Write five bands and QA_PIXEL of each scene, as Landsat Collection 2 names them."""
    ground = Ground(side_px, seed)
    layout = {
        "crs": "EPSG:32633",
        "transform": rasterio.Affine(30, 0, 400_005, 0, -30, 5_000_025),
        "dtype": "uint16",
        "tiled": True,
        "compress": "deflate",
        "predictor": 2,
        "zlevel": 1,
    }

    def write(path, pixels, nodata):
        with rasterio.open(path, "w", "GTiff", *pixels.shape, 1, nodata=nodata, **layout) as file:
            file.write(pixels, 1)

    def write_scene(mission_and_day):
        mission, day = mission_and_day
        rng = np.random.default_rng([seed, day.toordinal()])
        bands, qa = observe(ground, mission, day, rng)
        scene = f"{mission.prefix}_L2SP_191028_{day:%Y%m%d}_20250110_02_T1"
        of_year = folder / str(day.year)
        of_year.mkdir(parents=True, exist_ok=True)
        for number, band in zip(mission.band_numbers, bands, strict=True):
            write(of_year / f"{scene}_SR_B{number}.TIF", band, 0)
        write(of_year / f"{scene}_QA_PIXEL.TIF", qa, 1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_scene, passes(scenes, seed)))
