"""The dated bands in a folder of rasters. A file whose name says what it is stays unopened."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import rasterio
from rasterio.errors import RasterioError

from earthrecord.errors import InputError
from earthrecord.rasters.gdal import reading_settings
from earthrecord.rasters.names import (
    band_in,
    parse_name,
    parse_path,
    satellite_named,
)
from earthrecord.rasters.products import PRODUCTS, SENTINEL, Coding, Pixels
from earthrecord.support.formatting import format_size
from earthrecord.support.sheets import Row, read_sheet
from earthrecord.views.checksums import is_clutter, scan

LAYERS_FILE = "layers.csv"
LARGEST_IMAGE_BYTES = 500_000_000
"""The most that one band may decode to. A band of a whole Sentinel-2 tile has 241 MB."""

Result = TypeVar("Result")

# Sentinel-2 stores reflectance with an offset from this processing baseline, and day, on.
_OFFSET_FROM_BASELINE = 400
_OFFSET_FROM_DAY = date(2022, 1, 25)


class Scene(NamedTuple):
    """One acquisition, which all of its bands share. Scenes sort by day."""

    day: date
    collection: str
    satellite: str
    tile: str


@dataclass(frozen=True, slots=True)
class Layer:
    """One band of one scene, and where it is stored."""

    path: str
    index: int
    """The band's number in its file, from 1."""
    collection: str
    satellite: str
    day: date
    tile: str
    band: str
    is_stacked: bool = False
    """Whether its file holds other layers too."""

    @property
    def scene(self) -> Scene:
        return Scene(self.day, self.collection, self.satellite, self.tile)

    @property
    def coding(self) -> Coding | None:
        """How it stores its values. None for a band of codes, or of an unknown product."""
        product = PRODUCTS.get(self.collection)
        coding = product.codings.get(self.band) if product else None
        if coding and self.collection == SENTINEL and self._has_sentinel_offset():
            return replace(coding, offset=-0.1)
        return coding

    def _has_sentinel_offset(self) -> bool:
        if baseline := re.search(r"_N(\d{4})_", self.path):
            return int(baseline[1]) >= _OFFSET_FROM_BASELINE
        return self.day >= _OFFSET_FROM_DAY

    def physical(self, raster: Any, stored: Pixels) -> Pixels:
        """Convert stored numbers to physical values, with NaN where there is none.

        An unknown product is converted by its file's own scale and offset.
        """
        if coding := self.coding:
            return coding.for_type(stored.dtype).physical(stored, raster.nodata)
        values = stored * float(raster.scales[self.index - 1]) + raster.offsets[self.index - 1]
        return np.where(stored == raster.nodata, np.nan, values)


def is_raster(path: str) -> bool:
    return path.lower().endswith((".tif", ".tiff")) and not is_clutter(path)


def sort_layers(layers: Iterable[Layer]) -> list[Layer]:
    """Sort layers by day, and those of one day always in the same way."""
    return sorted(layers, key=lambda layer: (layer.scene, layer.path, layer.index))


@contextmanager
def open_raster(path: Path, *, header_only: bool = False) -> Iterator[Any]:
    """Open a raster. Raise InputError if it is unreadable, or too large to read whole.

    Args:
        header_only: No pixels will be read, so any size is fine.
    """
    try:
        with reading_settings(), rasterio.open(path) as raster:
            if not header_only:
                check_image_size(path, raster.shape, raster.dtypes[0])
            yield raster
    except RasterioError as error:
        raise InputError(f"Cannot read {path} as a GeoTIFF: {error.__cause__ or error}") from None


def check_image_size(thing: object, shape: tuple[int, ...], dtype: Any) -> None:
    """Raise InputError, naming `thing`, if an image would take too much memory."""
    size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if size_bytes > LARGEST_IMAGE_BYTES:
        raise InputError(
            f"{thing} decodes to {format_size(size_bytes)}, and {format_size(LARGEST_IMAGE_BYTES)} "
            "is the most. Clip it or cut it into tiles."
        )


def read_layers(
    folder: Path, layers: Iterable[Layer], read: Callable[[Layer, Any], Result]
) -> Iterator[tuple[Layer, Result]]:
    """Call `read` with each layer and its open file, and yield the layer with the result.

    They come file by file. Each is opened once, since a stack of many bands is slow to open.
    """
    by_path = defaultdict(list)
    for layer in layers:
        by_path[layer.path].append(layer)
    for path, in_file in by_path.items():
        with open_raster(folder / path) as raster:
            found = [(layer, read(layer, raster)) for layer in in_file]
        yield from found


def find_layers(folder: Path, paths: Iterable[str] | None = None) -> list[Layer]:
    """List the layers of the rasters in `folder`, or of `paths` in it, in order of day.

    A raster whose product and date cannot be told has no layers.
    """
    if paths is None:
        paths = scan(folder)

    @cache
    def table_in(parent: str) -> list[Row]:
        table = folder / parent / LAYERS_FILE
        return read_sheet(table, ["date"]).rows if table.is_file() else []

    layers = []
    for path in filter(is_raster, paths):
        name = parse_path(path)
        if name.collection and name.day and name.band:
            layers.append(
                Layer(path, 1, name.collection, name.satellite, name.day, name.tile, name.band)
            )
        else:
            layers += _described_layers(folder, path, table_in(os.path.dirname(path)))
    return sort_layers(layers)


def _described_layers(folder: Path, path: str, table: list[Row]) -> Iterator[Layer]:
    """Identify a file's bands by their descriptions, the rows of layers.csv and its name."""
    with open_raster(folder / path, header_only=True) as raster:
        descriptions = raster.descriptions
    rows = _rows_by_band(folder / path, descriptions, table)
    stem = os.path.splitext(os.path.basename(path))[0]
    is_stacked = len(descriptions) > 1
    for index, description in enumerate(descriptions, start=1):
        row = rows.get(index)
        cells = row.cells if row else {}
        clues = [cells.get("product"), description, cells.get("layer"), stem]
        words = " ".join(clue for clue in clues if clue)
        name = parse_name(words)

        collection = name.collection or cells.get("product")
        if row and not collection:
            collection = "other"
        if not collection:
            continue
        band = name.band or band_in(words, collection)
        if not band and collection not in PRODUCTS:
            band = cells.get("layer") or stem
        if not band:
            continue
        day = _date(row) if row else name.day
        if day:
            satellite = satellite_named(cells.get("satellite", "")) or name.satellite
            yield Layer(path, index, collection, satellite, day, name.tile, band, is_stacked)


def _rows_by_band(
    path: Path, descriptions: Sequence[str | None], table: list[Row]
) -> dict[int, Row]:
    """Pick the rows of layers.csv that describe the raster at `path`, by band number."""
    bands = len(descriptions)
    rows = [row for row in table if row.cells.get("file") in (path.name, None, "")]
    names_the_file = any(row.cells.get("file") for row in rows)
    if len(rows) != bands and not names_the_file:
        if rows and bands > 1 and not any(descriptions):
            raise InputError(
                f"{path} has {bands:,} bands, but {LAYERS_FILE} has "
                f"{len(rows):,} rows. Name each row's stack in a column `file`."
            )
        return {}  # the table is about another file in the folder
    by_band: dict[int, Row] = {}
    for number, row in enumerate(rows, start=1):
        band = _band_number(row, number, bands)
        if band in by_band:
            raise InputError(f"{row.place}: band {band} of {path.name} is listed twice.")
        by_band[band] = row
    return by_band


def _band_number(row: Row, default: int, count: int) -> int:
    given = (row.cells.get("band") or str(default)).removesuffix(".0")
    if not (given.isdecimal() and 1 <= int(given) <= count):
        raise InputError(f"{row.place}: `band` must be a number from 1 to {count}, not {given!r}.")
    return int(given)


def _date(row: Row) -> date:
    try:
        return date.fromisoformat(row.cells["date"][:10].replace("/", "-"))
    except ValueError:
        raise InputError(
            f"{row.place}: write the date as YYYY-MM-DD, not as {row.cells['date']!r}."
        ) from None
