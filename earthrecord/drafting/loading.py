"""Reading a site's pixels, once, into a `Record`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.sources import Source
from earthrecord.drafting.arrays import Integers
from earthrecord.drafting.assembling import Sampled, assemble
from earthrecord.drafting.choosing_layers import SatelliteLayers, choose_layers
from earthrecord.drafting.plots import whole_area
from earthrecord.drafting.points import Points, choose_points
from earthrecord.drafting.record import Record
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.rasters.files import Grid, open_record_file
from earthrecord.rasters.gdal import record_settings
from earthrecord.rasters.grids import common_grid, widened_to_hold
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.products import product_named
from earthrecord.support.machine import usable_cores

_VALUES_READ = 30_000_000
"""Of all scenes and bands together. The search takes time in proportion to it."""
_FEWEST_POINTS, _MOST_POINTS = 4_000, 25_000
_PIXELS_AT_ONCE = 16_000_000
_MOST_THREADS = 8
_FILES_IN_A_BATCH = 32
_BAR_FROM_FILES = 2000
_LEAST_SHARE_OBSERVED = 0.9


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
    most = min(max(_VALUES_READ // values_per_point, _FEWEST_POINTS), _MOST_POINTS)
    grids = {each: common_grid(each.folder, each.measurements()) for each in chosen}
    points = choose_points(outline, widened_to_hold(grids[main], grids.values()), most)

    days = [scene.day for each in chosen for scene in each.scenes]
    years = range(min(days).year, max(days).year + 1)
    files = sum(len({(layer.path, layer.variable) for layer in each.layers()}) for each in chosen)
    shown = progress if files >= _BAR_FROM_FILES else Progress(quiet=True)
    assembled = []
    with shown.bar(f"Reading {name}", files, unit="files") as bar, ThreadPoolExecutor(1) as pool:
        for each in chosen:
            sampled: dict[Layer, Sampled] = {}
            for of_file in _read_files(each.folder, each.layers(), points):
                sampled |= of_file
                bar.advance()
            # While the next satellite is read.
            assembled.append(pool.submit(assemble, each, sampled, len(points.rows), years))
    satellites = [future.result() for future in assembled]

    is_observed = np.zeros(len(points.rows), bool)
    for band in (band for satellite in satellites for band in satellite.bands.values()):
        is_observed |= ~np.isnan(band.values).all(axis=0)
    if not is_observed.any():
        raise InputError("No scene has a clear pixel in the study area.")
    area = whole_area(points, is_observed)
    shape = outline.shape()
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
    days = {
        layer.day
        for source in sources
        for layer in (*source.survey.layers, *source.survey.unread)
        if layer.scene not in read and not product_named(layer.collection).is_static
    }
    # An image of New Year's Day may stand for its whole year.
    years = {day.year for day in days if (day.month, day.day) == (1, 1)}
    return days | {date(year, month, 1) for year in years for month in range(1, 13)}


def _read_files(
    folder: Path, layers: list[Layer], points: Points
) -> Iterator[dict[Layer, Sampled]]:
    """Read the layers at the points, on several threads, and yield them file by file."""
    by_file = defaultdict(list)
    for layer in layers:
        by_file[layer.path, layer.variable].append(layer)
    positions: dict[Grid, _Position | None] = {}

    def read(batch: list[list[Layer]]) -> list[dict[Layer, Sampled]]:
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
) -> dict[Layer, Sampled]:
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
                sampled[layer] = Sampled(image[position.rows, position.columns], position.points)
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
