"""The pixels of a site that a draft reads: all of a small site, and a sample of a large one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from rasterio.warp import transform

from earthrecord.authoring.outlines.area import Area
from earthrecord.drafting.arrays import Floats, Integers
from earthrecord.errors import InputError
from earthrecord.rasters.files import Grid
from earthrecord.rasters.grids import window_over

DEGREES = "EPSG:4326"
_EQUAL_AREA = "EPSG:6933"


@dataclass(frozen=True, eq=False)
class Points:
    """The centres of one pixel in each cell of a lattice, where that lies in the study area."""

    grid: Grid
    """Of the pixels in the box around the study area."""
    stride: int
    """The side of a cell, in pixels. At 1, every pixel is read."""
    rows: Integers
    columns: Integers
    longitudes: Floats
    latitudes: Floats
    cell_km2: Floats
    """The true area of the ground that each point stands for."""

    @property
    def pixel_m(self) -> float:
        return 1000 * math.sqrt(self.cell_km2.mean()) / self.stride

    def position_in(self, grid: Grid) -> tuple[Integers, Integers]:
        """Find each point's row and column in a grid. They may lie outside it."""
        x, y = self.grid.centres(self.rows, self.columns)
        if grid.crs != self.grid.crs:
            x, y = reproject_points(self.grid.crs, grid.crs, x, y)
        columns, rows = np.nan_to_num(grid.column_and_row(x, y), nan=-1, posinf=-1, neginf=-1)
        return np.floor(rows).astype(int), np.floor(columns).astype(int)


def choose_points(area: Area, grid: Grid, most: int) -> Points:
    """Choose up to about `most` pixels of a grid, spread evenly over the study area."""
    window = window_over(area.bounds, grid)
    if window is None:
        raise InputError("The rasters lie outside the study area.")
    rows, columns = window
    grid = grid.part(
        columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
    )
    outline = area.shape()
    pixels = grid.width * grid.height * max(0.1, outline.area / outline.envelope.area)
    stride = max(1, math.ceil(math.sqrt(pixels / most)))

    # A random pixel of each cell: a fixed one could fall in step with fields or scan lines.
    generator = np.random.default_rng(0)
    corners = np.mgrid[0 : grid.height : stride, 0 : grid.width : stride].reshape(2, -1)
    row_of, column_of = corners + generator.integers(stride, size=corners.shape)
    longitudes, latitudes = reproject_points(grid.crs, DEGREES, *grid.centres(row_of, column_of))
    is_kept = (row_of < grid.height) & (column_of < grid.width)
    is_kept &= shapely.contains_xy(outline, longitudes, latitudes)
    if not is_kept.any():
        raise InputError("No pixel has its centre in the study area.")
    row_of, column_of = row_of[is_kept], column_of[is_kept]
    cell_km2 = _pixels_km2(grid, row_of, column_of) * stride**2
    return Points(
        grid, stride, row_of, column_of, longitudes[is_kept], latitudes[is_kept], cell_km2
    )


def pixel_side_m(grid: Grid) -> float:
    """Measure the side of a square as large as the pixel in the middle of a grid."""
    middle = np.array([grid.height // 2]), np.array([grid.width // 2])
    return 1000 * math.sqrt(_pixels_km2(grid, *middle)[0])


def reproject_points(crs: Any, to_crs: Any, x: Any, y: Any) -> tuple[Floats, Floats]:
    new_x, new_y = transform(crs, to_crs, x, y)
    return np.array(new_x), np.array(new_y)


def _pixels_km2(grid: Grid, rows: Integers, columns: Integers) -> Floats:
    """Measure pixels on the ground. In degrees or in Mercator, that differs much from the grid."""
    (x, y), (x_right, y_right), (x_below, y_below) = (
        reproject_points(grid.crs, _EQUAL_AREA, *grid.centres(rows + down, columns + across))
        for down, across in ((-0.4, -0.4), (-0.4, 0.1), (0.1, -0.4))
    )
    quarter_m2 = np.abs((x_right - x) * (y_below - y) - (x_below - x) * (y_right - y))
    return np.asarray(4 * quarter_m2 / 1e6)
