"""The dated bands in a folder of rasters. Files that providers named are not opened."""

import math
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from earthrecord.errors import InputError
from earthrecord.rasters.names import Label, band_in, recognise, satellite_named
from earthrecord.rasters.products import PRODUCTS, SENTINEL, Coding, Pixels
from earthrecord.support.formatting import format_size
from earthrecord.support.sheets import Row, read_sheet
from earthrecord.views.checksums import is_clutter, scan

LAYERS_FILE = "layers.csv"
LARGEST_IMAGE_BYTES = 500_000_000
"""Of one band. That of a whole Sentinel-2 tile has 241 MB."""

Result = TypeVar("Result")

Scene = tuple[date, str, str, str]
"""Day, collection, satellite and tile."""

_OFFSET_FROM = date(2022, 1, 25)

# For good, since catching warnings is not safe among threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True, slots=True)
class Layer:
    path: str
    index: int
    """The band's number in its file, from 1."""
    collection: str
    satellite: str
    day: date
    tile: str
    band: str
    is_stacked: bool = False

    @property
    def scene(self) -> Scene:
        return self.day, self.collection, self.satellite, self.tile

    @property
    def coding(self) -> Coding | None:
        product = PRODUCTS.get(self.collection)
        coding = product.codings.get(self.band) if product else None
        if coding and self.collection == SENTINEL:
            baseline = re.search(r"_N(\d{4})_", self.path)
            is_shifted = int(baseline[1]) >= 400 if baseline else self.day >= _OFFSET_FROM
            return replace(coding, offset=-0.1 * is_shifted)
        return coding

    def physical(self, raster: Any, stored: Pixels) -> Pixels:
        """NaN where there is no value. Of an unknown product, by the file's own scale."""
        if coding := self.coding:
            return coding.for_type(stored.dtype).physical(stored, raster.nodata)
        values = stored * float(raster.scales[self.index - 1]) + raster.offsets[self.index - 1]
        return np.where(stored == raster.nodata, np.nan, values)


def is_raster(path: str) -> bool:
    return path.lower().endswith((".tif", ".tiff")) and not is_clutter(path)


def label_of(path: str) -> Label:
    return recognise(os.path.splitext(os.path.basename(path))[0])


@contextmanager
def open_raster(path: Path, *, header_only: bool = False) -> Iterator[Any]:
    try:
        # Or GDAL lists the folder for every file, which makes large sites quadratic.
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), rasterio.open(path) as raster:
            if not header_only:
                check_image_size(path, raster.shape, raster.dtypes[0])
            yield raster
    except RasterioError as error:
        raise InputError(f"Cannot read {path} as a GeoTIFF: {error.__cause__ or error}") from None


def check_image_size(thing: object, shape: tuple[int, ...], dtype: Any) -> None:
    if (size_bytes := math.prod(shape) * np.dtype(dtype).itemsize) > LARGEST_IMAGE_BYTES:
        raise InputError(
            f"{thing} decodes to {format_size(size_bytes)}, and {format_size(LARGEST_IMAGE_BYTES)} "
            "is the most. Clip it or cut it into tiles."
        )


def read_layers(
    folder: Path, layers: Iterable[Layer], read: Callable[[Layer, Any], Result]
) -> Iterator[tuple[Layer, Result]]:
    """File by file. Each is opened once, since a stack of many bands is slow to open."""
    by_path = defaultdict(list)
    for layer in layers:
        by_path[layer.path].append(layer)
    for path, in_file in by_path.items():
        with open_raster(folder / path) as raster:
            found = [(layer, read(layer, raster)) for layer in in_file]
        yield from found


def find_layers(folder: Path, paths: Iterable[str] | None = None) -> list[Layer]:
    """In order of day. A raster that cannot be placed has none."""
    tables = cache(lambda parent: _table(folder / parent / LAYERS_FILE))
    layers = []
    for path in filter(is_raster, scan(folder) if paths is None else paths):
        label = label_of(path)
        if label.collection and label.day and label.band:
            layers.append(
                Layer(path, 1, label.collection, label.satellite, label.day, label.tile, label.band)
            )
        else:
            layers += _stack(folder, path, tables(os.path.dirname(path)))
    return sorted(layers, key=lambda layer: (layer.scene, layer.path, layer.index))


def _table(path: Path) -> list[Row]:
    return read_sheet(path, ["date"]).rows if path.is_file() else []


def _stack(folder: Path, path: str, table: list[Row]) -> Iterator[Layer]:
    name = os.path.basename(path)
    with open_raster(folder / path, header_only=True) as raster:
        descriptions = raster.descriptions
    rows = [row for row in table if row.cells.get("file") in (name, None, "")]
    if len(descriptions) != len(rows) and not any(row.cells.get("file") for row in rows):
        if rows and len(descriptions) > 1 and not any(descriptions):
            raise InputError(
                f"{folder / path} has {len(descriptions):,} bands, but {LAYERS_FILE} has "
                f"{len(rows):,} rows. Name each row's stack in a column `file`."
            )
        rows = []
    by_index: dict[int, Row] = {}
    for number, listed in enumerate(rows, start=1):
        if (
            by_index.setdefault(index := _index(listed, number, len(descriptions)), listed)
            is not listed
        ):
            raise InputError(f"{listed.place}: band {index} of {name} is listed twice.")
    stem = os.path.splitext(name)[0]
    for index, description in enumerate(descriptions, start=1):
        row = by_index.get(index)
        cells = row.cells if row else {}
        words = " ".join(
            filter(None, [cells.get("product"), description, cells.get("layer"), stem])
        )
        label = recognise(words)
        collection = label.collection or cells.get("product") or ("other" if row else "")
        band = label.band or band_in(words, collection)
        band = band or ("" if collection in PRODUCTS else cells.get("layer") or stem)
        if collection and band and (day := _date(row) if row else label.day):
            satellite = satellite_named(cells.get("satellite", "")) or label.satellite
            yield Layer(
                path, index, collection, satellite, day, label.tile, band, len(descriptions) > 1
            )


def _index(row: Row, number: int, count: int) -> int:
    given = (row.cells.get("band") or str(number)).removesuffix(".0")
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
