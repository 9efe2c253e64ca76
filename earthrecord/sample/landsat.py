"""Landsat Collection 2 Level-2 scenes of a simulated site."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earthrecord.sample.cog import CogWriter
from earthrecord.sample.randomness import Floats, PixelMask, patches, seeded_generator, smooth_noise
from earthrecord.sample.sites import RECORD_END, SUMMER_MONTHS, YEARS, LandsatSite, spectrum

COLLECTION = "landsat-c2-l2"

_GAIN, _OFFSET = 2.75e-5, -0.2
_SR_FILL, _QA_FILL = 0, 1
_REPEAT_DAYS = 16
_SLC_FAILED = date(2003, 5, 31)
_COLLECTION_2_PROCESSED = date(2020, 9, 10)
_CLOUD = spectrum(0.49, 0.49, 0.57, 0.35)
_LIGHT_IN_SHADOW = spectrum(0.7, 0.7, 0.5, 0.5)


@dataclass(frozen=True)
class _QaValues:
    clear: int
    water: int
    shadow: int
    dilated_cloud: int
    cloud: int


@dataclass(frozen=True)
class _Sensor:
    band_numbers: tuple[int, ...]
    qa: _QaValues
    gains: Floats
    """What it reads over what is there. The older sensors see a lower NDVI than OLI."""
    noise_reflectance: float


_TM_QA = _QaValues(clear=5440, water=5504, shadow=7440, dilated_cloud=5442, cloud=5896)
_OLI_QA = _QaValues(clear=21824, water=21952, shadow=23888, dilated_cloud=21762, cloud=22280)
_TM = _Sensor((2, 3, 4, 5), _TM_QA, spectrum(1.09, 1.09, 0.95, 1.02), 0.003)
_ETM = _Sensor((2, 3, 4, 5), _TM_QA, spectrum(1.04, 1.04, 0.975, 1.01), 0.0025)
_OLI = _Sensor((3, 4, 5, 6), _OLI_QA, spectrum(1, 1, 1, 1), 0.001)


@dataclass(frozen=True)
class _Mission:
    prefix: str
    sensor: _Sensor
    first_day: date
    last_day: date
    phase_days: int


_MISSIONS = (
    _Mission("LT05", _TM, date(1984, 3, 16), date(2011, 11, 18), phase_days=0),
    _Mission("LE07", _ETM, date(1999, 5, 28), date(2024, 1, 19), phase_days=8),
    _Mission("LC08", _OLI, date(2013, 3, 18), RECORD_END, phase_days=0),
    _Mission("LC09", _OLI, date(2021, 10, 31), RECORD_END, phase_days=8),
)


def write_landsat(view: Path, site: LandsatSite, seed: int) -> None:
    """Write the scenes of all four missions into the view."""
    rng = seeded_generator(seed, f"landsat/{site.name}")
    reflectance_files = CogWriter(site.grid, "uint16", _SR_FILL)
    qa_files = CogWriter(site.grid, "uint16", _QA_FILL)
    for mission in _MISSIONS:
        for day, cloud_share in _kept_passes(mission, site, rng):
            bands, qa = _observe(mission, site, day, cloud_share, rng)
            processed = max(day + timedelta(days=9), _COLLECTION_2_PROCESSED)
            scene = f"{mission.prefix}_L2SP_{site.path_row}_{day:%Y%m%d}_{processed:%Y%m%d}_02_T1"
            folder = view / COLLECTION / str(day.year)
            for number, band in zip(mission.sensor.band_numbers, bands, strict=True):
                reflectance_files.write(folder / f"{scene}_SR_B{number}.TIF", band)
            qa_files.write(folder / f"{scene}_QA_PIXEL.TIF", qa)


def _kept_passes(
    mission: _Mission, site: LandsatSite, rng: np.random.Generator
) -> Iterator[tuple[date, float]]:
    """Draw a few passes of each summer with their cloud cover. The first is always clear."""
    phase_days = mission.phase_days + 7 * int(site.path_row[:3])
    for year in YEARS:
        summer = (date(year, SUMMER_MONTHS[0], 1) + timedelta(days) for days in range(92))
        passes = [
            day
            for day in summer
            if mission.first_day <= day <= mission.last_day
            and (day.toordinal() - phase_days) % _REPEAT_DAYS == 0
        ]
        if year in site.years_without_scenes:
            continue
        for rank, index in enumerate(rng.permutation(len(passes))[: site.scenes_per_summer]):
            is_cloudy = rank > 0 and rng.random() < 0.7
            cloud_share = rng.beta(0.9, 2.2) if is_cloudy else 0.0
            yield passes[index], cloud_share


def _observe(
    mission: _Mission, site: LandsatSite, day: date, cloud_share: float, rng: np.random.Generator
) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """Simulate a scene. Return the stored numbers of the reflectance bands and of QA_PIXEL."""
    sensor, side_px = mission.sensor, site.grid.side_px
    cloud = patches(rng, side_px, 4, cloud_share)
    cloud_edge = _dilate(_dilate(cloud)) & ~cloud
    shadow = np.roll(cloud, (-5, -6), axis=(0, 1)) & ~cloud & ~cloud_edge
    opacity = cloud * np.clip(0.85 + 0.1 * smooth_noise(rng, side_px, 2), 0, 1) + cloud_edge * 0.15

    seen = site.reflectance(day) * np.where(shadow, _LIGHT_IN_SHADOW, 1)
    seen += (_CLOUD - seen) * opacity
    atmosphere = rng.normal(1, 0.006, size=sensor.gains.shape)
    seen = seen * sensor.gains * atmosphere + rng.normal(0, sensor.noise_reflectance, seen.shape)
    bands = np.rint((seen - _OFFSET) / _GAIN).astype(np.uint16)

    qa = np.select(
        [cloud, cloud_edge, shadow, site.water(day.year)],
        [sensor.qa.cloud, sensor.qa.dilated_cloud, sensor.qa.shadow, sensor.qa.water],
        sensor.qa.clear,
    ).astype(np.uint16)
    if sensor is _ETM and day >= _SLC_FAILED:
        gaps = _scan_gaps(side_px, rng)
        bands[:, gaps] = _SR_FILL
        qa[gaps] = _QA_FILL
    return bands, qa


def _dilate(pixels: PixelMask) -> PixelMask:
    edged = np.pad(pixels, 1)
    return pixels | edged[:-2, 1:-1] | edged[2:, 1:-1] | edged[1:-1, :-2] | edged[1:-1, 2:]


def _scan_gaps(side_px: int, rng: np.random.Generator) -> PixelMask:
    """Draw slanted wedges, one to each pair of 16-line scans, over about 22% of the pixels."""
    rows, columns = np.indices((side_px, side_px))
    along_track_px = rows - 0.17 * columns + rng.uniform(0, 32)
    return np.asarray(along_track_px % 32 < 6.5 + columns / side_px)
