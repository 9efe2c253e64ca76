"""Bringing the files of a collection onto one grid."""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from rasterio.warp import reproject, transform_bounds

from earthrecord.errors import InputError
from earthrecord.rasters.files import Grid, open_record_file
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.products import Pixels


def grid_of(folder: Path, layer: Layer) -> Grid:
    """Read the grid of a layer's file."""
    with open_record_file(folder / layer.path, layer.variable) as raster:
        return raster.grid


def common_grid(folder: Path, layers: Iterable[Layer]) -> Grid:
    """Take the finest grid, or the commonest of those, and widen it to hold the others."""
    # One file stands for all of its band, satellite and place.
    examples = {(layer.band, layer.satellite, layer.tile): layer for layer in layers}
    grids = Counter(grid_of(folder, layer) for layer in examples.values())
    if len(grids) == 1:
        return next(iter(grids))
    if not all(grid.crs for grid in grids):
        raise InputError(
            f"The rasters of {folder} are on different grids, and some do not say where they lie."
        )
    finest = min(grids, key=lambda grid: (round(_pixel_side_m(grid), 3), -grids[grid]))
    return widened_to_hold(finest, grids)


def widened_to_hold(finest: Grid, grids: Iterable[Grid]) -> Grid:
    """Make a grid with the pixels of one, that covers all the others."""
    xs, ys = [], []
    for grid in grids:
        bounds = grid.bounds
        if grid.crs != finest.crs:
            bounds = transform_bounds(grid.crs, finest.crs, *bounds)
        west, south, east, north = bounds
        xs += [west, east]
        ys += [south, north]
    columns, rows = np.round(finest.column_and_row(np.array(xs), np.array(ys)), 3)
    left, top = math.floor(columns.min()), math.floor(rows.min())
    return finest.part(left, top, math.ceil(columns.max()) - left, math.ceil(rows.max()) - top)


def _pixel_side_m(grid: Grid) -> float:
    metres_in_a_unit = 111_200 if grid.crs.is_geographic else 1
    return float(abs(grid.transform.e) * metres_in_a_unit)


def on_grid(pixels: Pixels, own: Grid, wanted: Grid, outside: float) -> Pixels:
    """Resample an image to another grid by nearest neighbour, with `outside` where it has none."""
    if own == wanted:
        return pixels
    if not (own.crs and wanted.crs):
        raise InputError("The rasters are on different grids, and some do not say where they lie.")
    resampled = np.full((wanted.height, wanted.width), outside, pixels.dtype)
    reproject(
        pixels,
        resampled,
        src_transform=own.transform,
        src_crs=own.crs,
        dst_transform=wanted.transform,
        dst_crs=wanted.crs,
        init_dest_nodata=False,
    )
    return resampled


def window_over(
    bounds: tuple[float, float, float, float], grid: Grid
) -> tuple[slice, slice] | None:
    """Find the rows and columns that cover a box in degrees. None if it lies outside the grid."""
    west, south, east, north = transform_bounds("EPSG:4326", grid.crs, *bounds)
    corners = [grid.column_and_row(x, y) for x in (west, east) for y in (south, north)]
    if not np.isfinite(corners).all():  # too far away for the grid's projection
        return None
    left, top = np.clip(np.min(corners, axis=0), 0, (grid.width, grid.height))
    right, bottom = np.clip(np.max(corners, axis=0), 0, (grid.width, grid.height))
    if left == right or top == bottom:
        return None
    return slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))
