"""One collection of a view, as a lazy xarray cube."""

import uuid
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import rioxarray  # noqa: F401  (adds `.rio`)
import xarray

from earthrecord.data.folder import view_dir
from earthrecord.errors import InputError
from earthrecord.rasters.checking import check_reading
from earthrecord.rasters.files import Grid, check_image_size
from earthrecord.rasters.folders import read_folder
from earthrecord.rasters.gdal import record_settings
from earthrecord.rasters.grids import common_grid, on_grid
from earthrecord.rasters.layers import Layer, Scene, stored_number
from earthrecord.rasters.products import Pixels
from earthrecord.rasters.proposals import explain_unplaced
from earthrecord.rasters.reading import Image, QualityIndex, read_images
from earthrecord.rasters.survey import Survey
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath

_CHUNK_PIXELS = 4_000_000
_MOST_FILES_IN_A_CHUNK = 64

_Tiles = list[Layer]
"""The layers of one band of one scene."""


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
    use. The tiles that one satellite saw on one day are joined. Files on another grid than the
    finest are resampled to it by nearest neighbour.

    Args:
        view: A name under `data_dir`/views, or any folder of rasters. A folder has not been
            through `build`, so its values are checked here, and what is wrong is a warning.
        collection: Such as `landsat-c2-l2`. Not needed if the view has only one.
        raw: The stored numbers. Otherwise physical values, with NaN for fill and flags.
        masked: NaN also for cloud, shadow and snow, where the view has the quality band.
    """
    is_in_data_dir = not Path(view).is_absolute() and Path(data_dir, "views", view).is_dir()
    is_named = is_in_data_dir or not Path(view).is_dir()
    folder = (view_dir(data_dir, str(view)) if is_named else Path(view)).resolve()
    survey = read_folder(folder)
    layers = _of_collection(survey, collection, folder)
    by_band = _tiles_by_band(layers)
    bands = list(bands or by_band)
    for band in bands:
        if band not in by_band:
            raise unknown_name_error("band", band, by_band)
    if not (is_named or raw):
        wanted = [layer for layer in layers if layer.band in bands or layer.coding is None]
        checked = check_reading(folder, Survey(wanted, half_placed=survey.half_placed))
        for message in (*checked.errors, *checked.guesses):
            warnings.warn(f"{folder}: {message}", stacklevel=2)

    scenes = sorted({scene for band in bands for scene in by_band[band]})
    chosen = [layer for band in bands for tiles in by_band[band].values() for layer in tiles]
    grid = common_grid(folder, chosen)
    check_image_size(f"One image of {folder}", (grid.height, grid.width), "int8")
    qualities = QualityIndex(layers if masked else [])
    variables = {}
    for band in bands:
        times = [by_band[band].get(scene, []) for scene in scenes]
        variables[band] = _variable(folder, grid, times, qualities, raw=raw)
    coordinates = {
        "time": np.array([scene.day for scene in scenes], "datetime64[ns]"),
        "satellite": ("time", [scene.satellite for scene in scenes]),
        "y": grid.transform.f + grid.transform.e * (np.arange(grid.height) + 0.5),
        "x": grid.transform.c + grid.transform.a * (np.arange(grid.width) + 0.5),
    }
    cube = xarray.Dataset(variables, coordinates, {"collection": layers[0].collection})
    if grid.crs:
        cube = cube.rio.write_crs(grid.crs)
    located: xarray.Dataset = cube.rio.write_transform(grid.transform)
    return located


def _of_collection(survey: Survey, collection: str | None, folder: Path) -> list[Layer]:
    names = sorted({layer.collection for layer in survey.layers})
    if not names:
        why = explain_unplaced([*survey.unplaced, *survey.half_placed])
        raise InputError(f"{folder} holds no raster whose product and date can be told. {why}")
    if collection is None and len(names) > 1:
        raise InputError(f"Name one of the view's collections: {', '.join(names)}.")
    if collection not in (None, *names):
        raise unknown_name_error("collection", str(collection), names)
    return [layer for layer in survey.layers if collection in (None, layer.collection)]


def _tiles_by_band(layers: list[Layer]) -> dict[str, dict[Scene, _Tiles]]:
    """Group the layers, with each tile of a band only in its finest resolution."""
    by_band: dict[str, dict[Scene, _Tiles]] = {layer.band: defaultdict(list) for layer in layers}
    for layer in sorted(layers, key=lambda layer: layer.resolution_m):
        tiles = by_band[layer.band][layer.scene]
        if all(layer.tile != other.tile for other in tiles):
            tiles.append(layer)
    return by_band


def _variable(
    folder: Path, grid: Grid, times: list[_Tiles], qualities: QualityIndex, *, raw: bool
) -> xarray.Variable:
    """Make the lazy variable of one band, which is masked unless it stays as stored."""
    layers = [layer for tiles in times for layer in tiles]
    first = layers[0]
    attributes: dict[str, Any]
    if raw or first.coding is None:
        dtype = np.result_type(*{layer.storage.dtype for layer in layers})
        nodata = first.fill if first.storage.nodata is None else first.storage.nodata
        attributes = {"nodata": stored_number(nodata, dtype)}
        reader = _BandReader(folder, grid, times, None, dtype, attributes["nodata"])
    else:
        quality = next(filter(None, map(qualities.of, layers)), None)
        attributes = {"masked_by": quality.layer.band if quality else "fill only"}
        if units := first.coding.quantity or first.coding.units:
            attributes["units"] = units
        reader = _BandReader(folder, grid, times, qualities, np.dtype("float32"), np.nan)
    return xarray.Variable(("time", "y", "x"), reader.lazy_array(), attributes)


@dataclass(frozen=True)
class _BandReader:
    """Reads one band onto the common grid, a few scenes at a time."""

    folder: Path
    grid: Grid
    times: list[_Tiles]
    qualities: QualityIndex | None
    """None for the stored numbers."""
    dtype: np.dtype[Any]
    fill: float

    def lazy_array(self) -> Any:
        height, width = self.grid.height, self.grid.width
        step = max(1, _CHUNK_PIXELS // (height * width))
        if not any(layer.is_stacked for tiles in self.times for layer in tiles):
            step = min(step, _MOST_FILES_IN_A_CHUNK)
        positions = dask.array.arange(len(self.times), chunks=step)
        return positions.map_blocks(
            self._read_block,
            chunks=(positions.chunks[0], height, width),
            new_axis=(1, 2),
            meta=np.empty((0, 0, 0), self.dtype),
            name=f"read-{uuid.uuid4().hex}",  # or dask would pickle every layer to make one
        )

    def _read_block(self, positions: Pixels) -> Pixels:
        with record_settings():
            return self._read(positions)

    def _read(self, positions: Pixels) -> Pixels:
        block = np.full((len(positions), self.grid.height, self.grid.width), self.fill, self.dtype)
        slots = {
            layer: slot for slot, position in enumerate(positions) for layer in self.times[position]
        }
        clear = self._clear_pixels(list(slots))
        written = set()
        for image in read_images(self.folder, slots, located=True):
            assert image.grid
            values = image.stored if self.qualities is None else image.physical()
            values = on_grid(values.astype(self.dtype), image.grid, self.grid, self.fill)
            if image.layer in clear:
                values[~clear[image.layer]] = self.fill
            slot = slots[image.layer]
            if slot in written:  # another tile of the scene, which fills what is still empty
                is_empty = (block[slot] == self.fill) | np.isnan(block[slot])
                block[slot][is_empty] = values[is_empty]
            else:
                block[slot] = values
                written.add(slot)
        return block

    def _clear_pixels(self, layers: list[Layer]) -> dict[Layer, Pixels]:
        """Read, for each layer that has a quality band, which pixels of the grid are clear."""
        found = {layer: self.qualities.of(layer) for layer in layers} if self.qualities else {}
        qualities = {quality.layer: (layer, quality) for layer, quality in found.items() if quality}

        def is_clear(image: Image) -> Pixels:
            assert image.grid
            flags = qualities[image.layer][1].mask.is_clear(image.stored).view("uint8")
            return on_grid(flags, image.grid, self.grid, 0).view(bool)

        images = read_images(self.folder, qualities, located=True)
        return {qualities[image.layer][0]: is_clear(image) for image in images}
