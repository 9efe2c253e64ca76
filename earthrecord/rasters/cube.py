"""One collection of a view, as a lazy xarray cube."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import rioxarray  # noqa: F401  (adds `.rio`)
import xarray
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds

from earthrecord.data.folder import view_dir
from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, Scene, find_layers, open_raster, read_layers
from earthrecord.rasters.products import PRODUCTS, Pixels
from earthrecord.support.checks import unknown
from earthrecord.support.files import StrPath

_CHUNK_PIXELS = 4_000_000
_MOST_SCENES_IN_A_CHUNK = 64


@dataclass(frozen=True)
class _Grid:
    crs: Any
    transform: Any
    width: int
    height: int


def open_view(
    view: StrPath,
    collection: str | None = None,
    *,
    data_dir: StrPath = "data",
    bands: Sequence[str] | None = None,
    raw: bool = False,
    masked: bool = True,
) -> xarray.Dataset:
    """A variable for each band, over `time`, `y` and `x`, with a `satellite` for each time.

    Pixels are read on use. Files on another grid than the finest come by nearest neighbour.

    Args:
        view: A name under `data_dir`/views, or any folder of rasters.
        collection: Such as `landsat-c2-l2`. Not needed if the view has only one.
        raw: The stored numbers. Otherwise physical values, with NaN for fill and flags.
        masked: NaN also for cloud, shadow and snow, where the view has the quality band.
    """
    is_named = Path(data_dir, "views", view).is_dir() or not Path(view).is_dir()
    folder = (view_dir(data_dir, str(view)) if is_named else Path(view)).resolve()
    layers = _of_collection(find_layers(folder), collection, folder)
    by_band: dict[str, dict[Scene, Layer]] = defaultdict(dict)
    for layer in layers:  # of B04_10m and B04_20m, the first
        by_band[layer.band].setdefault(layer.scene, layer)
    for band in set(bands or ()) - by_band.keys():
        raise unknown("band", band, by_band)
    chosen = {band: by_band[band] for band in bands or by_band}
    scenes = sorted({scene for each in chosen.values() for scene in each})
    grid = _common_grid(folder, [layer for each in chosen.values() for layer in each.values()])
    product = PRODUCTS.get(layers[0].collection)
    variables = {}
    for band, own in chosen.items():
        first = next(iter(own.values()))
        is_raw = raw or bool(product and not first.coding)
        quality = product.mask.band_for(band) if product and product.mask and masked else None
        masks = by_band.get(quality or "", {}) if not is_raw else {}
        with open_raster(folder / first.path) as raster:
            dtype, nodata = raster.dtypes[0], raster.nodata
        fill = nodata if nodata is not None else first.coding.fill if first.coding else 0
        reader = _Reader(
            folder, grid, [(own.get(s), masks.get(s)) for s in scenes], is_raw, dtype, fill
        )
        facts = {"nodata": fill} if is_raw else {"masked_by": quality if masks else "fill only"}
        facts |= {"units": first.coding.quantity} if first.coding and not is_raw else {}
        variables[band] = (("time", "y", "x"), reader.lazily(), facts)
    coordinates = {
        "time": np.array([scene[0] for scene in scenes], "datetime64[ns]"),
        "satellite": ("time", [scene[2] for scene in scenes]),
        "y": grid.transform.f + grid.transform.e * (np.arange(grid.height) + 0.5),
        "x": grid.transform.c + grid.transform.a * (np.arange(grid.width) + 0.5),
    }
    cube = xarray.Dataset(variables, coordinates, {"collection": layers[0].collection})
    located: xarray.Dataset = cube.rio.write_crs(grid.crs).rio.write_transform(grid.transform)
    return located


def _of_collection(layers: list[Layer], collection: str | None, folder: Path) -> list[Layer]:
    names = sorted({layer.collection for layer in layers})
    if not names:
        raise InputError(f"{folder} holds no raster whose product and date can be told.")
    if collection is None and len(names) > 1:
        raise InputError(f"Name one of the view's collections: {', '.join(names)}.")
    if collection not in (None, *names):
        raise unknown("collection", str(collection), names)
    return [layer for layer in layers if collection in (None, layer.collection)]


def _common_grid(folder: Path, layers: Iterable[Layer]) -> _Grid:
    """The finest, widened to hold the others. One file speaks for its band, satellite and tile."""
    grids, boxes = Counter[_Grid](), set()
    for layer in {(each.band, each.satellite, each.tile): each for each in layers}.values():
        with open_raster(folder / layer.path) as raster:
            grids[_Grid(raster.crs, raster.transform, raster.width, raster.height)] += 1
            boxes.add((raster.crs, raster.bounds))
    best = min(grids, key=lambda grid: (round(abs(grid.transform.a), 6), -grids[grid]))
    edges = np.array(
        [b if crs == best.crs else transform_bounds(crs, best.crs, *b) for crs, b in boxes]
    )
    t = best.transform
    columns, rows = (
        ((edges[:, [0, 2]] - t.c) / t.a).round(3),
        ((edges[:, [1, 3]] - t.f) / t.e).round(3),
    )
    left, top = math.floor(columns.min()), math.floor(rows.min())
    moved = type(t)(t.a, t.b, t.c + left * t.a, t.d, t.e, t.f + top * t.e)
    return _Grid(best.crs, moved, math.ceil(columns.max()) - left, math.ceil(rows.max()) - top)


@dataclass(frozen=True)
class _Reader:
    folder: Path
    grid: _Grid
    scenes: list[tuple[Layer | None, Layer | None]]
    """The band and its quality band, at each time."""
    is_raw: bool
    stored_type: str
    fill: float

    def lazily(self) -> Any:
        shape = (len(self.scenes), self.grid.height, self.grid.width)
        step = min(_MOST_SCENES_IN_A_CHUNK, max(1, _CHUNK_PIXELS // (shape[1] * shape[2])))
        times = dask.array.arange(shape[0], chunks=step)
        meta = np.empty((0, 0, 0), self.stored_type if self.is_raw else "float32")
        return times.map_blocks(
            self._read, chunks=(times.chunks[0], *shape[1:]), new_axis=(1, 2), meta=meta
        )

    def _read(self, times: Pixels) -> Pixels:
        shape = (len(times), self.grid.height, self.grid.width)
        block = np.full(
            shape, *((self.fill, self.stored_type) if self.is_raw else (np.nan, "float32"))
        )
        layers, qualities = (
            {self.scenes[t][i]: row for row, t in enumerate(times)} for i in (0, 1)
        )
        for layer, values in read_layers(self.folder, filter(None, layers), self._values):
            block[layers[layer]] = values
        for layer, is_clear in read_layers(self.folder, filter(None, qualities), self._is_clear):
            block[qualities[layer]][~is_clear] = np.nan
        return block

    def _values(self, layer: Layer, raster: Any) -> Pixels:
        stored = self._on_grid(raster, layer.index, self.fill)
        return stored if self.is_raw else layer.physical(raster, stored)

    def _is_clear(self, quality: Layer, raster: Any) -> Pixels:
        mask = PRODUCTS[quality.collection].mask
        assert mask
        return mask.is_clear(self._on_grid(raster, quality.index, None))

    def _on_grid(self, raster: Any, index: int, fill: float | None) -> Pixels:
        if _Grid(raster.crs, raster.transform, raster.width, raster.height) == self.grid:
            return np.asarray(raster.read(index))
        nodata = {} if fill is None else {"nodata": fill}
        with WarpedVRT(raster, **vars(self.grid), **nodata) as warped:
            return np.asarray(warped.read(index))
