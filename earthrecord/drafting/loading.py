"""Reading a site's pixels, once, into a `Record`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.sources import Source
from earthrecord.drafting.arrays import Flags, Floats, Integers
from earthrecord.drafting.choosing_layers import SatelliteLayers, choose_layers
from earthrecord.drafting.plots import whole_area
from earthrecord.drafting.points import Points, choose_points, shape_of
from earthrecord.drafting.record import Record
from earthrecord.drafting.satellites import Band, Satellite
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.rasters.files import Grid, open_record_file
from earthrecord.rasters.gdal import record_settings
from earthrecord.rasters.grids import common_grid
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.products import Coding, Pixels, QualityMask, product_named
from earthrecord.support.machine import usable_cores

_VALUES_IN_MEMORY = 60_000_000
_FEWEST_POINTS, _MOST_POINTS = 4_000, 25_000
_PIXELS_AT_ONCE = 16_000_000
_MOST_THREADS = 8
_FILES_IN_A_BATCH = 32
_BAR_FROM_FILES = 2000
_LEAST_CLEAR_FOR_STRICT = 0.5
_LEAST_SHARE_OBSERVED = 0.9
_DARKEST_REFLECTANCE = -0.09


class _Sampled(NamedTuple):
    """A layer's stored numbers at those points that lie in its file."""

    stored: Pixels
    points: Integers


class _Position(NamedTuple):
    """Which points lie in a grid, and where in the window around them."""

    points: Integers
    rows: Integers
    columns: Integers
    window: tuple[slice, slice]


def load_record(name: str, sources: Sequence[Source], outline: Area, progress: Progress) -> Record:
    """Read a site. Raise InputError if it holds nothing on which a reference could rest."""
    chosen = choose_layers(sources)
    main = _main_satellite(chosen)
    values_per_point = sum(len(each.scenes) * len(each.bands) for each in chosen)
    most = min(max(_VALUES_IN_MEMORY // values_per_point, _FEWEST_POINTS), _MOST_POINTS)
    points = choose_points(outline, common_grid(main.folder, main.measurements()), most)

    days = [scene.day for each in chosen for scene in each.scenes]
    years = range(min(days).year, max(days).year + 1)
    files = sum(len({(layer.path, layer.variable) for layer in each.layers()}) for each in chosen)
    shown = progress if files >= _BAR_FROM_FILES else Progress(quiet=True)
    satellites = []
    with shown.bar(f"Reading {name}", files, unit="files") as bar:
        for each in chosen:
            sampled: dict[Layer, _Sampled] = {}
            for of_file in _read_files(each.folder, each.layers(), points):
                sampled |= of_file
                bar.advance()
            satellites.append(_assemble(each, sampled, len(points.rows), years))

    is_observed = np.zeros(len(points.rows), bool)
    for band in satellites[chosen.index(main)].bands.values():
        is_observed |= ~np.isnan(band.values).all(axis=0)
    if not is_observed.any():
        raise InputError("No scene has a clear pixel in the study area.")
    area = whole_area(points, is_observed)
    shape = shape_of(outline)
    outline_km2 = outline.box_km2 * shape.area / shape.envelope.area
    has_unseen_ground = area.km2 < _LEAST_SHARE_OBSERVED * outline_km2
    return Record(satellites, outline, area, has_unseen_ground, _unread_days(sources, chosen))


def _main_satellite(chosen: list[SatelliteLayers]) -> SatelliteLayers:
    """Choose whose pixels the points are: the finest kind that has a long record."""
    years_by_size: dict[int, set[int]] = defaultdict(set)
    for each in chosen:
        years_by_size[round(each.pixel_m)] |= {scene.day.year for scene in each.scenes}
    longest = max(map(len, years_by_size.values()))
    size = min(size for size, years in years_by_size.items() if 2 * len(years) >= longest)
    return max((e for e in chosen if round(e.pixel_m) == size), key=lambda e: len(e.scenes))


def _unread_days(sources: Sequence[Source], chosen: list[SatelliteLayers]) -> set[date] | None:
    if any(source.survey.unplaced for source in sources):
        return None
    read = {scene for each in chosen for scene in each.scenes}
    return {
        layer.day
        for source in sources
        for layer in (*source.survey.layers, *source.survey.unread)
        if layer.scene not in read and not product_named(layer.collection).is_static
    }


def _read_files(
    folder: Path, layers: list[Layer], points: Points
) -> Iterator[dict[Layer, _Sampled]]:
    """Read the layers at the points, on several threads, and yield them file by file."""
    by_file = defaultdict(list)
    for layer in layers:
        by_file[layer.path, layer.variable].append(layer)
    positions: dict[Grid, _Position | None] = {}

    def read(batch: list[list[Layer]]) -> list[dict[Layer, _Sampled]]:
        with record_settings():
            return [_read_file(folder, in_file, points, positions) for in_file in batch]

    files = list(by_file.values())
    threads = min(usable_cores(), _MOST_THREADS)
    size = min(_FILES_IN_A_BATCH, math.ceil(len(files) / threads))
    pool = ThreadPoolExecutor(threads)
    try:
        for batch in pool.map(read, [files[at : at + size] for at in range(0, len(files), size)]):
            yield from batch
    finally:
        pool.shutdown(cancel_futures=True)


def _read_file(
    folder: Path, layers: list[Layer], points: Points, positions: dict[Grid, _Position | None]
) -> dict[Layer, _Sampled]:
    sampled = {}
    with open_record_file(folder / layers[0].path, layers[0].variable) as raster:
        grid = raster.grid
        if not grid.crs:
            raise InputError(f"{layers[0].path} does not say where it lies.")
        if grid not in positions:
            positions[grid] = _position(points, grid)
        position = positions[grid]
        if position is None:
            return {}
        rows, columns = position.window
        step = max(
            1, _PIXELS_AT_ONCE // ((rows.stop - rows.start) * (columns.stop - columns.start))
        )
        for start in range(0, len(layers), step):
            batch = layers[start : start + step]
            images = raster.read_part([layer.index for layer in batch], rows, columns)
            for layer, image in zip(batch, images, strict=True):
                sampled[layer] = _Sampled(image[position.rows, position.columns], position.points)
    return sampled


def _position(points: Points, grid: Grid) -> _Position | None:
    rows, columns = points.position_in(grid)
    inside = np.flatnonzero(
        (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    )
    if not len(inside):
        return None
    rows, columns = rows[inside].astype("int32"), columns[inside].astype("int32")
    top, left = int(rows.min()), int(columns.min())
    window = slice(top, int(rows.max()) + 1), slice(left, int(columns.max()) + 1)
    return _Position(inside.astype("int32"), rows - top, columns - left, window)


def _assemble(
    chosen: SatelliteLayers, sampled: dict[Layer, _Sampled], point_count: int, years: range
) -> Satellite:
    """Convert and mask what was read. Each tile fills what those before it did not see."""
    shape = (len(chosen.scenes), point_count)
    values = {role: np.full(shape, np.nan, "float32") for role in chosen.bands}
    is_doubtful = np.zeros(shape, bool)
    has_quality = False
    for row, by_role in enumerate(chosen.scenes.values()):
        is_covered, is_seen = np.zeros((2, point_count), bool)
        masks: dict[Layer, tuple[Flags, Flags]] = {}
        for role, tiles in by_role.items():
            for layer in filter(sampled.__contains__, tiles):
                assert layer.coding
                seen = np.full(point_count, np.nan, "float32")
                seen[sampled[layer].points] = _physical(layer.coding, sampled[layer].stored)
                is_covered |= ~np.isnan(seen)
                if quality := chosen.qualities.of(layer):
                    has_quality = True
                    if quality.layer not in masks:
                        masks[quality.layer] = _clear_and_doubtful(
                            quality.mask, sampled.get(quality.layer), point_count
                        )
                    is_clear, is_in_doubt = masks[quality.layer]
                    seen[~is_clear] = np.nan
                    is_doubtful[row] |= is_in_doubt
                np.copyto(values[role][row], seen, where=np.isnan(values[role][row]))
                is_seen |= ~np.isnan(seen)
        # Masks miss thin cloud and shadow most often in the gaps of a cloudy scene.
        if is_seen.sum() < _LEAST_CLEAR_FOR_STRICT * is_covered.sum():
            is_doubtful[row] = True

    bands = {}
    for role, name in chosen.bands.items():
        codings = Counter(layer.coding for layer in chosen.measurements() if layer.band == name)
        coding = codings.most_common(1)[0][0]
        assert coding
        low, high = (end * coding.gain + coding.offset for end in (coding.lowest, coding.highest))
        bands[role] = Band(name, values[role], (low, high))
    return Satellite(
        chosen.name,
        chosen.pixel_m,
        product_named(chosen.collection).period_days,
        [scene.day for scene in chosen.scenes],
        bands,
        is_doubtful if has_quality else None,
        years,
    )


def _physical(coding: Coding, stored: Pixels) -> Floats:
    """Convert stored numbers. Reflectance just below zero is kept, since dark water has it."""
    values = coding.physical(stored)
    if coding.quantity == "reflectance":
        unmasked = stored * coding.gain + coding.offset
        is_dark = (unmasked < 0) & (unmasked > _DARKEST_REFLECTANCE) & (stored > 0)
        values[is_dark] = unmasked[is_dark]
    return values


def _clear_and_doubtful(
    mask: QualityMask, quality: _Sampled | None, point_count: int
) -> tuple[Flags, Flags]:
    is_clear, is_doubtful = np.zeros((2, point_count), bool)
    if quality:
        is_clear[quality.points] = mask.is_clear(quality.stored)
        is_doubtful[quality.points] = np.isin(quality.stored, mask.doubtful)
    return is_clear, is_doubtful
