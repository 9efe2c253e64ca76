"""Opening rasters: which files are rasters, and how one stores its bands."""

import math
import os
from collections.abc import Collection, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError

from earthrecord.errors import InputError
from earthrecord.rasters.gdal import reading_settings, record_settings
from earthrecord.rasters.netcdf import coordinate_grid, days_of_bands, last_dimension_in_zarr
from earthrecord.rasters.products import Pixels
from earthrecord.support.formatting import format_size

LARGEST_IMAGE_BYTES = 500_000_000
"""The most that one band may decode to. A band of a whole Sentinel-2 tile has 241 MB."""

GEOTIFF_ENDINGS = (".tif", ".tiff")
ZARR_ENDING = ".zarr"
# GDAL's prefix for one variable of each kind of cube.
_CUBE_PREFIXES = {".nc": "NETCDF", ".nc4": "NETCDF", ZARR_ENDING: "ZARR", ".h5": "HDF5"}
_OTHER_ENDINGS = (
    *(".jp2", ".j2k", ".img", ".bsq", ".bil", ".bip", ".envi", ".asc", ".grd", ".rst", ".sdat"),
    *(".ers", ".pix", ".ntf", ".hgt", ".grib", ".grib2", ".grb", ".gtiff", ".hdf"),
)
_RASTER_ENDINGS = (*GEOTIFF_ENDINGS, *_CUBE_PREFIXES, *_OTHER_ENDINGS)
_RAW_ENDINGS = (".dat", ".bin", ".raw")
"""Of a raster only where a header lies beside it, as in ENVI."""
_SIDECAR_ENDINGS = (
    *(".aux.xml", ".aux", ".ovr", ".rrd", ".msk", ".sta", ".stx", ".hdr", ".prj", ".xml", ".enp"),
    *(".tfw", ".tifw", ".j2w", ".blw", ".gri", ".rdc", ".sgrd"),
)


class Grid(NamedTuple):
    """Where the pixels of a raster lie."""

    crs: Any
    transform: Any
    width: int
    height: int

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Its least x and y, then its greatest."""
        corners = [(column, row) for column in (0, self.width) for row in (0, self.height)]
        xs, ys = zip(*(_apply_affine(self.transform, *each) for each in corners), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def column_and_row(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Find where points lie among its pixels."""
        return _apply_affine(~self.transform, x, y)

    def centres(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        """Find the x and y of some pixels' centres."""
        return _apply_affine(self.transform, columns + 0.5, rows + 0.5)

    def part(self, left: int, top: int, width: int, height: int) -> "Grid":
        """Make the grid of a window, which may reach beyond this one."""
        a, b, _, d, e, _ = self.transform[:6]
        x, y = _apply_affine(self.transform, left, top)
        return Grid(self.crs, rasterio.Affine(a, b, x, d, e, y), width, height)

    def with_pixels_scaled(self, across: float, down: float) -> "Grid":
        """Make a grid with the same corner and larger pixels. A negative factor turns it over."""
        a, b, x, d, e, y = self.transform[:6]
        transform = rasterio.Affine(a * across, b * down, x, d * across, e * down, y)
        return Grid(self.crs, transform, round(self.width / across), round(self.height / abs(down)))


def _apply_affine(transform: Any, x: Any, y: Any) -> tuple[Any, Any]:
    # Written out, since the operator for it differs between versions of the affine package.
    a, b, c, d, e, f = transform[:6]
    return a * x + b * y + c, d * x + e * y + f


class Storage(NamedTuple):
    """What a file says about the numbers in one of its bands."""

    dtype: str
    nodata: float | None
    scale: float
    offset: float
    units: str
    missing_value: float | None
    """A second nodata, which a cube may have."""


class Raster:
    """An open raster, or one variable of a cube, with north at the top."""

    def __init__(self, dataset: Any, path: Path, variable: str) -> None:
        self.dataset = dataset
        self.count: int = dataset.count
        self._path = path
        self._variable = variable
        self._has_coordinates = bool(variable) and dataset.driver in ("netCDF", "Zarr")

    @property
    def format(self) -> str:
        """GDAL's name for its format, whatever its ending, with any compression that is lossy."""
        structure = self.dataset.tags(ns="IMAGE_STRUCTURE")
        compression = structure.get("COMPRESSION", "")
        is_lossy = (
            "JPEG" in compression or compression in ("WEBP", "JXL") or "MAX_Z_ERROR" in structure
        )
        driver: str = self.dataset.driver
        return f"{driver} with {compression}" if driver == "GTiff" and is_lossy else driver

    @cached_property
    def storages(self) -> list[Storage]:
        """One for each band."""
        dataset = self.dataset
        # Always the same NaN, so that two storages with it are equal.
        nodatas = [math.nan if value != value else value for value in dataset.nodatavals]
        units = [text or "" for text in dataset.units]
        facts = zip(dataset.dtypes, nodatas, dataset.scales, dataset.offsets, units, strict=True)
        missing_value = None
        if self._has_coordinates and self.count:
            with suppress(KeyError, ValueError):
                missing_value = float((dataset.tags() | dataset.tags(1))["missing_value"])
        if missing_value is not None and math.isnan(missing_value):
            missing_value = None
        return [Storage(*of_band, missing_value) for of_band in facts]

    @property
    def days(self) -> list[Any]:
        """The day of each band on a cube's time axis, or else None for each."""
        if not self._has_coordinates:
            return [None] * self.count
        return days_of_bands(self.dataset, partial(_address, self._path))

    @cached_property
    def _stored_grid(self) -> Grid:
        dataset = self.dataset
        crs, transform = dataset.crs, dataset.transform
        if self._has_coordinates:
            last = last_dimension_in_zarr(self._path / self._variable.lstrip("/"))
            crs, transform = coordinate_grid(dataset, partial(_address, self._path), last)
        return Grid(crs, transform, dataset.width, dataset.height)

    @property
    def _is_upside_down(self) -> bool:
        return bool(self._has_coordinates and self._stored_grid.transform.e > 0)

    @property
    def grid(self) -> Grid:
        grid = self._stored_grid
        if not self._is_upside_down:
            return grid
        return grid.part(0, grid.height, grid.width, grid.height).with_pixels_scaled(1, -1)

    def read(self, indexes: Sequence[int], shape: tuple[int, int] | None = None) -> Pixels:
        """Read the numbered bands, thinned to `shape` if that is given, from any overviews."""
        self._check_size(self.dataset.shape)
        out_shape = None if shape is None else (len(indexes), *shape)
        bands = np.asarray(self.dataset.read(list(indexes), out_shape=out_shape))
        return bands[:, ::-1] if self._is_upside_down else bands

    def read_part(self, indexes: Sequence[int], rows: slice, columns: slice) -> Pixels:
        """Read some rows and columns of the numbered bands."""
        if self._is_upside_down:
            rows = slice(self.dataset.height - rows.stop, self.dataset.height - rows.start)
        self._check_size((rows.stop - rows.start, columns.stop - columns.start))
        window = ((rows.start, rows.stop), (columns.start, columns.stop))
        bands = np.asarray(self.dataset.read(list(indexes), window=window))
        return bands[:, ::-1] if self._is_upside_down else bands

    def hidden_numbers(self, index: int) -> Pixels:
        """Read the stored numbers that a mask or an alpha band of the file's own hides."""
        if MaskFlags.per_dataset not in self.dataset.mask_flag_enums[index - 1]:
            return np.empty(0)
        self._check_size(self.dataset.shape)
        return np.asarray(self.dataset.read(index)[self.dataset.read_masks(index) == 0])

    def _check_size(self, wanted: tuple[int, int]) -> None:
        """Refuse to decode too much at once: GDAL reads whole blocks, however little is wanted."""
        for shape in (wanted, self.dataset.block_shapes[0]):
            check_image_size(self._path, shape, self.storages[0].dtype)


@contextmanager
def open_record_file(path: Path, variable: str = "", *, located: bool = True) -> Iterator[Raster]:
    """Open a raster of a record, or a variable of a cube. Raise InputError if it is unreadable.

    Args:
        located: Whether its grid is needed. Recognising a projection is most of the time that
            a small GeoTIFF takes.
    """
    options = {}
    if not located and _ending(path.name) in GEOTIFF_ENDINGS:
        options["GEOREF_SOURCES"] = "NONE"
    try:
        with record_settings(), rasterio.open(_address(path, variable), **options) as dataset:
            yield Raster(dataset, path, variable)
    except RasterioError as error:
        raise InputError(f"Cannot read {path}: {error.__cause__ or error}") from None


@contextmanager
def open_raster(path: Path) -> Iterator[Any]:
    """Open a lone GeoTIFF. Raise InputError if it is unreadable, or too large to read whole."""
    try:
        with reading_settings(), rasterio.open(path) as dataset:
            check_image_size(path, dataset.shape, dataset.dtypes[0])
            yield dataset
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


def variables_of(path: Path) -> list[str]:
    """List the variables of a cube. Any other raster has one, whose name is empty."""
    if _ending(path.name) not in _CUBE_PREFIXES:
        return [""]
    with open_record_file(path) as raster:
        listed = raster.dataset.tags(ns="SUBDATASETS")
        addresses = [address for key, address in listed.items() if key.endswith("_NAME")]
        if addresses or not raster.count:
            return [address.rpartition('":')[2] for address in addresses]
        return [raster.dataset.tags(1).get("NETCDF_VARNAME", "")]


def _address(path: Path, variable: str) -> str | Path:
    if not variable:
        return path
    prefix = _CUBE_PREFIXES[_ending(path.name)]
    if prefix == "ZARR":
        variable = f"/{variable.lstrip('/')}"
    return f'{prefix}:"{path}":{variable}'


def rasters_among(paths: Collection[str]) -> list[str]:
    """Pick out the rasters. A Zarr store, which is a folder, stands for all of its files."""
    with_header = {path[:-4] for path in paths if _ending(path) == ".hdr"}
    rasters = {}
    for path in paths:
        if store := store_of(path):
            rasters[store] = True
        elif os.path.basename(path).startswith("._"):  # macOS leaves one beside each file
            continue
        elif _ending(path) in _RASTER_ENDINGS or (
            _ending(path) in ("", *_RAW_ENDINGS) and {path, os.path.splitext(path)[0]} & with_header
        ):
            rasters[path] = True
    return list(rasters)


def sidecars_of(raster: str, paths: Container[str]) -> list[str]:
    """Find the files that GDAL reads together with a raster, such as its header."""
    names = (raster, os.path.splitext(raster)[0])
    beside = (name + ending for name in names for ending in _SIDECAR_ENDINGS)
    return [path for path in dict.fromkeys(beside) if path in paths]


def store_of(path: str) -> str:
    """Name the Zarr store that holds a file. Empty if none does."""
    store, found, _ = path.partition(f"{ZARR_ENDING}/")
    return store + ZARR_ENDING if found else ""


def is_geotiff(path: str) -> bool:
    return _ending(path) in GEOTIFF_ENDINGS


def without_raster_ending(path: str) -> str:
    """Take the ending off a raster's name. Other dots stay: providers' names have many."""
    if _ending(path) in (*_RASTER_ENDINGS, *_RAW_ENDINGS):
        return os.path.splitext(path)[0]
    return path


def _ending(path: str) -> str:
    return os.path.splitext(path)[1].lower()
