"""Open-Canopy's layout: a mosaic for each year, from which the listed tiles are cut."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from pyarrow import parquet
from rasterio import features, windows
from rasterio.io import MemoryFile

from earthrecord.errors import InputError, MissingDataError
from earthrecord.verifier.making.geojson import read_features
from earthrecord.verifier.making.samples import Dataset, Sample, find

_SPLITS = {"train": "train", "val": "validation", "test": "test"}
_HIGH_VEGETATION = 5

Bounds = tuple[float, float, float, float]


def open_canopy(folder: Path) -> Dataset:
    """Read Open-Canopy's list of tiles. Each is cut out only when its sample is written."""
    import shapely

    path, samples = find(folder, "geometries.geojson"), []
    polygons = parquet.read_table(find(folder, "forest_mask.parquet"), columns=["geometry"])
    forests = shapely.STRtree(shapely.from_wkb(polygons["geometry"].to_numpy()))
    for properties, bounds, lon_lat in read_features(path, ("split", "lidar_year")):
        if properties["split"] not in _SPLITS:  # the buffer between the splits
            continue
        year = str(properties["lidar_year"]).removesuffix(".0")
        if bounds is None or not year.isdecimal():
            raise InputError(f"{path} has a tile without a place or a year.")
        mosaics = path.parent / year
        if not mosaics.is_dir():
            mosaics = find(folder, f"{year}/spot.vrt").parent
        samples.append(
            Sample(
                f"{year}_{bounds[0]:.0f}_{bounds[1]:.0f}",
                {"image.tif": partial(_image, mosaics, bounds)},
                partial(_label, mosaics, bounds, forests),
                split=_SPLITS[properties["split"]],
                stratum=year,
                lon_lat=lon_lat,
            )
        )
    return Dataset(
        samples, "image.tif has SPOT's RGB and near infrared, at 1.5 m.", select="spread"
    )


def _image(mosaics: Path, bounds: Bounds) -> bytes:
    with _open(mosaics / "spot.vrt") as spot:
        window = _window(spot, bounds)
        return _geotiff(spot.read(window=window), spot.crs, spot.window_transform(window))


def _label(mosaics: Path, bounds: Bounds, forests: Any) -> bytes:
    """Make a GeoTIFF of two bands: height in decimetres, and whether the pixel is scored.

    A pixel is scored if it is high vegetation, or lies in a forest.
    """
    import shapely

    with _open(mosaics / "spot.vrt") as spot:
        window, crs = _window(spot, bounds), spot.crs
        transform, exact = spot.window_transform(window), spot.window_bounds(window)
    shape = (window.height, window.width)
    with _open(mosaics / "lidar.vrt") as file:
        heights = file.read(1, window=_window(file, exact), out_shape=shape)
        nodata = file.nodata
    with _open(mosaics / "lidar_classification.vrt") as file:
        classes = file.read(1, window=_window(file, exact), out_shape=shape)

    is_scored = classes == _HIGH_VEGETATION
    near = shapely.clip_by_rect(forests.geometries[forests.query(shapely.box(*exact))], *exact)
    near = near[~shapely.is_empty(near)]
    if len(near):
        is_scored |= features.rasterize(near, shape, transform=transform, dtype="uint8") > 0
    if nodata:
        is_scored &= heights != nodata
    return _geotiff(np.stack([heights, is_scored.astype(heights.dtype)]), crs, transform)


def _open(path: Path) -> Any:
    if not path.is_file():
        raise MissingDataError(f"{path} is missing.")
    return rasterio.open(path)


def _window(file: Any, bounds: Bounds) -> Any:
    """Find the whole pixels that are closest to the bounds."""
    row, column = map(int, file.index(bounds[0], bounds[3], op=np.round))
    bottom, right = map(int, file.index(bounds[2], bounds[1], op=np.round))
    if min(column, row) < 0 or right > file.width or bottom > file.height:
        raise InputError(
            f"{file.name} does not cover the tile at {bounds[0]:.0f}, {bounds[1]:.0f}."
        )
    return windows.Window(column, row, right - column, bottom - row)


def _geotiff(bands: Any, crs: Any, transform: Any) -> bytes:
    count, height, width = bands.shape
    with MemoryFile() as memory:
        with memory.open(
            "GTiff",
            width,
            height,
            count,
            crs,
            transform,
            bands.dtype,
            compress="deflate",
            photometric="minisblack",
        ) as file:
            file.write(bands)
        return bytes(memory.read())
