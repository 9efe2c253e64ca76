"""The providers' pixel grids, and areas on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.features import geometry_mask
from rasterio.transform import xy
from rasterio.warp import transform, transform_geom

from earthrecord.authoring.outlines.area import utm_zone
from earthrecord.sample.randomness import PixelMask

Geometry = dict[str, Any]
"""A GeoJSON polygon in longitude and latitude."""

LANDSAT_PIXEL_M = 30
_LANDSAT_EDGE_M = 15
_MODIS_TILE_M = 1111950.519667
_MODIS_PIXEL_M = _MODIS_TILE_M / 4800
_ERA5_CELL_DEG = 0.1
_LON_LAT = "EPSG:4326"
_SINUSOIDAL = "+proj=sinu +R=6371007.181 +units=m +no_defs"


@dataclass(frozen=True)
class Grid:
    """A square window of a provider's grid."""

    crs: CRS
    transform: Affine
    side_px: int

    def mask(self, area: Geometry) -> PixelMask:
        """Select the pixels whose centres lie in `area`."""
        projected = transform_geom(_LON_LAT, self.crs, area)
        shape = (self.side_px, self.side_px)
        return np.asarray(geometry_mask([projected], shape, self.transform, invert=True))

    def inner_area(self, margin_px: int) -> Geometry:
        """Outline the window without a margin on each side."""
        near, far = margin_px, self.side_px - margin_px
        xs, ys = xy(self.transform, [far, far, near, near], [near, far, far, near], offset="ul")
        return _polygon(*transform(self.crs, _LON_LAT, xs, ys))


def box(*, west: float, south: float, east: float, north: float) -> Geometry:
    return _polygon([west, east, east, west], [south, south, north, north])


def landsat_grid(*, lon: float, lat: float, side_px: int) -> Grid:
    """Make a window of Landsat's UTM grid around a point."""
    # Landsat keeps the northern code south of the equator too, with negative northings.
    crs = CRS.from_epsg(32600 + utm_zone(lon))
    return _window(crs, lon, lat, side_px, LANDSAT_PIXEL_M, _LANDSAT_EDGE_M)


def modis_grid(*, lon: float, lat: float, side_px: int) -> Grid:
    """Make a window of the 250 m sinusoidal grid around a point."""
    return _window(CRS.from_proj4(_SINUSOIDAL), lon, lat, side_px, _MODIS_PIXEL_M, 0)


def era5_grid(*, lon: float, lat: float, side_px: int) -> Grid:
    """Make a window of ERA5-Land's 0.1 degree grid around a point."""
    crs = CRS.from_string(_LON_LAT)
    return _window(crs, lon, lat, side_px, _ERA5_CELL_DEG, _ERA5_CELL_DEG / 2)


def modis_tile(grid: Grid) -> str:
    """Name the tile that holds the window's first pixel, such as h19v04."""
    x_m, y_m = xy(grid.transform, 0, 0)
    return f"h{int(x_m / _MODIS_TILE_M + 18):02}v{int(9 - y_m / _MODIS_TILE_M):02}"


def _window(crs: CRS, lon: float, lat: float, side_px: int, pixel: float, edge: float) -> Grid:
    """Make the window around a point, with pixel edges at `edge` past multiples of `pixel`."""
    (x,), (y,) = transform(_LON_LAT, crs, [lon], [lat])
    west = round((x - edge) / pixel - side_px / 2) * pixel + edge
    north = round((y - edge) / pixel + side_px / 2) * pixel + edge
    return Grid(crs, Affine(pixel, 0, west, 0, -pixel, north), side_px)


def _polygon(lons: list[float], lats: list[float]) -> Geometry:
    ring = [[round(lon, 6), round(lat, 6)] for lon, lat in zip(lons, lats, strict=True)]
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
