"""One collection of a view, as a lazy xarray cube."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import dask.array
import numpy as np
import rioxarray  # noqa: F401  (adds `.rio`)
import xarray
from rasterio import Affine
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds

from earthrecord.data.folder import view_dir
from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, Scene, find_layers, open_raster, read_layers
from earthrecord.rasters.products import PRODUCTS, Pixels, quality_mask
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath

_CHUNK_PIXELS = 4_000_000
_MOST_SCENES_IN_A_CHUNK = 64


@dataclass(frozen=True)
class _Grid:
    crs: Any
    transform: Any
    width: int
    height: int

    @classmethod
    def of(cls, raster: Any) -> Self:
        return cls(raster.crs, raster.transform, raster.width, raster.height)


def open_view(
    view: StrPath,
    collection: str | None = None,
    *,
    data_dir: StrPath = "data",
    bands: Sequence[str] | None = None,
    raw: bool = False,
    masked: bool = True,
) -> xarray.Dataset:
    """Open one collection of a view as a dataset with a variable for each band.

    The dimensions are `time`, `y` and `x`, and each time has a `satellite`. Pixels are read on
    use. Files on another grid than the finest are resampled to it by nearest neighbour.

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
    bands = list(bands or by_band)
    for band in bands:
        if band not in by_band:
            raise unknown_name_error("band", band, by_band)
    chosen = [layer for band in bands for layer in by_band[band].values()]
    scenes = sorted({layer.scene for layer in chosen})
    grid = _common_grid(folder, chosen)
    mask = quality_mask(layers[0].collection) if masked else None
    variables = {}
    for band in bands:
        quality_band = mask.band_for(band) if mask else None
        qualities = by_band.get(quality_band or "", {})
        variables[band] = _variable(folder, grid, scenes, by_band[band], qualities, raw=raw)
    coordinates = {
        "time": np.array([scene.day for scene in scenes], "datetime64[ns]"),
        "satellite": ("time", [scene.satellite for scene in scenes]),
        "y": grid.transform.f + grid.transform.e * (np.arange(grid.height) + 0.5),
        "x": grid.transform.c + grid.transform.a * (np.arange(grid.width) + 0.5),
    }
    cube = xarray.Dataset(variables, coordinates, {"collection": layers[0].collection})
    located: xarray.Dataset = cube.rio.write_crs(grid.crs).rio.write_transform(grid.transform)
    return located


def _variable(
    folder: Path,
    grid: _Grid,
    scenes: list[Scene],
    layers: dict[Scene, Layer],
    qualities: dict[Scene, Layer],
    *,
    raw: bool,
) -> xarray.Variable:
    """Make the lazy variable of one band, masked by `qualities` unless it stays as stored."""
    first = next(iter(layers.values()))
    holds_codes = first.collection in PRODUCTS and not first.coding
    is_raw = raw or holds_codes
    with open_raster(folder / first.path) as raster:
        stored_type, fill = raster.dtypes[0], raster.nodata
    if fill is None:
        fill = first.coding.fill if first.coding else 0
    if is_raw:
        qualities = {}
        attributes = {"nodata": fill}
    else:
        attributes = {"masked_by": "fill only"}
        if qualities:
            attributes["masked_by"] = next(iter(qualities.values())).band
        if first.coding:
            attributes["units"] = first.coding.quantity
    reader = _BandReader(
        folder=folder,
        grid=grid,
        layers=[layers.get(scene) for scene in scenes],
        qualities=[qualities.get(scene) for scene in scenes],
        is_raw=is_raw,
        stored_type=stored_type,
        fill=fill,
    )
    return xarray.Variable(("time", "y", "x"), reader.lazy_array(), attributes)


def _of_collection(layers: list[Layer], collection: str | None, folder: Path) -> list[Layer]:
    names = sorted({layer.collection for layer in layers})
    if not names:
        raise InputError(f"{folder} holds no raster whose product and date can be told.")
    if collection is None and len(names) > 1:
        raise InputError(f"Name one of the view's collections: {', '.join(names)}.")
    if collection not in (None, *names):
        raise unknown_name_error("collection", str(collection), names)
    return [layer for layer in layers if collection in (None, layer.collection)]


def _common_grid(folder: Path, layers: Iterable[Layer]) -> _Grid:
    """Take the finest grid, or the commonest of those, and widen it to hold the others."""
    # One file stands for all of its band, satellite and tile.
    examples = {(layer.band, layer.satellite, layer.tile): layer for layer in layers}
    grids = Counter[_Grid]()
    boxes = set()
    for layer in examples.values():
        with open_raster(folder / layer.path) as raster:
            grids[_Grid.of(raster)] += 1
            boxes.add((raster.crs, raster.bounds))
    finest = min(grids, key=lambda grid: (round(abs(grid.transform.a), 6), -grids[grid]))

    xs, ys = [], []
    for crs, bounds in boxes:
        if crs != finest.crs:
            bounds = transform_bounds(crs, finest.crs, *bounds)
        west, south, east, north = bounds
        xs += [west, east]
        ys += [south, north]
    old = finest.transform
    columns = ((np.array(xs) - old.c) / old.a).round(3)
    rows = ((np.array(ys) - old.f) / old.e).round(3)
    left, top = math.floor(columns.min()), math.floor(rows.min())
    widened = Affine(old.a, old.b, old.c + left * old.a, old.d, old.e, old.f + top * old.e)
    return _Grid(finest.crs, widened, math.ceil(columns.max()) - left, math.ceil(rows.max()) - top)


@dataclass(frozen=True)
class _BandReader:
    """Reads one band onto the common grid, a few scenes at a time."""

    folder: Path
    grid: _Grid
    layers: list[Layer | None]
    """The band at each time, or None where the scene lacks it."""
    qualities: list[Layer | None]
    """Its quality band at each time."""
    is_raw: bool
    stored_type: str
    fill: float

    def lazy_array(self) -> Any:
        height, width = self.grid.height, self.grid.width
        step = min(_MOST_SCENES_IN_A_CHUNK, max(1, _CHUNK_PIXELS // (height * width)))
        times = dask.array.arange(len(self.layers), chunks=step)
        meta = np.empty((0, 0, 0), self.stored_type if self.is_raw else "float32")
        return times.map_blocks(
            self._read, chunks=(times.chunks[0], height, width), new_axis=(1, 2), meta=meta
        )

    def _read(self, times: Pixels) -> Pixels:
        shape = (len(times), self.grid.height, self.grid.width)
        if self.is_raw:
            block = np.full(shape, self.fill, self.stored_type)
        else:
            block = np.full(shape, np.nan, "float32")
        positions = _positions(self.layers, times)
        for layer, values in read_layers(self.folder, positions, self._values):
            block[positions[layer]] = values
        positions = _positions(self.qualities, times)
        for layer, is_clear in read_layers(self.folder, positions, self._is_clear):
            block[positions[layer]][~is_clear] = np.nan
        return block

    def _values(self, layer: Layer, raster: Any) -> Pixels:
        stored = self._on_grid(raster, layer.index, self.fill)
        return stored if self.is_raw else layer.physical(raster, stored)

    def _is_clear(self, quality: Layer, raster: Any) -> Pixels:
        mask = quality_mask(quality.collection)
        assert mask
        return mask.is_clear(self._on_grid(raster, quality.index, None))

    def _on_grid(self, raster: Any, index: int, fill: float | None) -> Pixels:
        if _Grid.of(raster) == self.grid:
            return np.asarray(raster.read(index))
        nodata = {} if fill is None else {"nodata": fill}
        with WarpedVRT(raster, **vars(self.grid), **nodata) as warped:
            return np.asarray(warped.read(index))


def _positions(layers: list[Layer | None], times: Pixels) -> dict[Layer, int]:
    """Map the layers at `times` to their positions in the block of those times."""
    positions = {}
    for position, time in enumerate(times):
        if layer := layers[time]:
            positions[layer] = position
    return positions
