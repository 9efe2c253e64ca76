"""From the stored numbers of a satellite's files to its masked, physical values."""

from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from earthrecord.drafting.arrays import Flags, Floats, Integers
from earthrecord.drafting.choosing_layers import SatelliteLayers
from earthrecord.drafting.satellites import MONTH_DAYS, Band, Satellite
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.products import Coding, Pixels, QualityMask, product_named

_LEAST_CLEAR_FOR_STRICT = 0.5
_LEAST_SNOW_OF_A_SCENE = 0.1
_DARKEST_REFLECTANCE = -0.09


class Sampled(NamedTuple):
    """A layer's stored numbers at those points that lie in its file."""

    stored: Pixels
    points: Integers


class _Flagged(NamedTuple):
    """What a quality band says of each point."""

    is_clear: Flags
    is_doubtful: Flags
    is_snow: Flags


class _Scene(NamedTuple):
    images: dict[str, Floats]
    """By colour or index."""
    is_doubtful: Flags
    has_quality_band: bool
    has_snow: bool


def assemble(
    chosen: SatelliteLayers, sampled: Mapping[Layer, Sampled], point_count: int, years: range
) -> Satellite:
    """Make a satellite of what was read of its layers."""
    shape = (len(chosen.scenes), point_count)
    values = {role: np.full(shape, np.nan, "float32") for role in chosen.bands}
    is_doubtful = np.zeros(shape, bool)
    has_quality_band = False
    period_days = _period_days(chosen)
    snow_months = set()
    for row, (key, tiles_by_role) in enumerate(chosen.scenes.items()):
        scene = _joined_scene(tiles_by_role, chosen, sampled, point_count)
        for role, image in scene.images.items():
            values[role][row] = image
        is_doubtful[row] = scene.is_doubtful
        has_quality_band |= scene.has_quality_band
        if scene.has_snow:
            snow_months |= {key.day.month, (key.day + timedelta(period_days // 2)).month}
    return Satellite(
        name=chosen.name,
        pixel_m=chosen.pixel_m,
        period_days=period_days,
        days=[scene.day for scene in chosen.scenes],
        bands={
            role: Band(name, values[role], _limits(chosen, name))
            for role, name in chosen.bands.items()
        },
        is_doubtful=is_doubtful if has_quality_band else None,
        snow_months=frozenset(snow_months),
        record_years=years,
    )


def _joined_scene(
    tiles_by_role: Mapping[str, list[Layer]],
    chosen: SatelliteLayers,
    sampled: Mapping[Layer, Sampled],
    point_count: int,
) -> _Scene:
    """Convert and mask a scene. Each tile fills what those before it did not see."""
    images = {role: np.full(point_count, np.nan, "float32") for role in tiles_by_role}
    is_covered, is_seen, is_doubtful, is_snow = np.zeros((4, point_count), bool)
    flagged: dict[Layer, _Flagged] = {}
    for role, tiles in tiles_by_role.items():
        for layer in tiles:
            if layer not in sampled or layer.coding is None:
                continue
            tile = np.full(point_count, np.nan, "float32")
            tile[sampled[layer].points] = _physical(layer.coding, sampled[layer].stored)
            has_value = ~np.isnan(tile)
            is_covered |= has_value
            if quality := chosen.qualities.of(layer):
                if quality.layer not in flagged:
                    flagged[quality.layer] = _flags(
                        quality.mask, sampled.get(quality.layer), point_count
                    )
                flags = flagged[quality.layer]
                is_doubtful |= flags.is_doubtful
                is_snow |= flags.is_snow & has_value
                has_value &= flags.is_clear
            np.copyto(images[role], tile, where=has_value & np.isnan(images[role]))
            is_seen |= has_value
    # Masks miss thin cloud and shadow most often in the gaps of a cloudy scene.
    if is_seen.sum() < _LEAST_CLEAR_FOR_STRICT * is_covered.sum():
        is_doubtful[:] = True
    has_snow = bool(is_snow.sum() > _LEAST_SNOW_OF_A_SCENE * is_covered.sum())
    return _Scene(images, is_doubtful, bool(flagged), has_snow)


def _flags(mask: QualityMask, quality: Sampled | None, point_count: int) -> _Flagged:
    flags = _Flagged(*np.zeros((3, point_count), bool))
    if quality:
        flags.is_clear[quality.points] = mask.is_clear(quality.stored)
        flags.is_doubtful[quality.points] = np.isin(quality.stored, mask.doubtful)
        flags.is_snow[quality.points] = mask.is_snow(quality.stored)
    return flags


def _limits(chosen: SatelliteLayers, band: str) -> tuple[float, float]:
    """Find the least and the greatest value that most of a band's files can hold."""
    codings = Counter(layer.coding for layer in chosen.measurements() if layer.band == band)
    coding = codings.most_common(1)[0][0]
    assert coding
    return coding.lowest * coding.gain + coding.offset, coding.highest * coding.gain + coding.offset


def _period_days(chosen: SatelliteLayers) -> int:
    """Tell how long a time each image stands for. Images dated by the month alone are monthly."""
    if chosen.is_yearly:
        return 0
    if all(scene.day.day == 1 for scene in chosen.scenes):
        return MONTH_DAYS
    return product_named(chosen.collection).period_days


def _physical(coding: Coding, stored: Pixels) -> Floats:
    """Convert stored numbers. Reflectance just below zero is kept, since dark water has it."""
    values = coding.physical(stored)
    if coding.quantity == "reflectance":
        unmasked = stored * coding.gain + coding.offset
        is_dark = (unmasked < 0) & (unmasked > _DARKEST_REFLECTANCE) & (stored > 0)
        values[is_dark] = unmasked[is_dark]
    return values
