"""The axes of a cube in NetCDF or Zarr, which both follow the CF conventions."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import RasterioError

from earthrecord.errors import InputError
from earthrecord.rasters.products import Pixels

NO_IMAGE = "its last two dimensions are not coordinates named y and x, or lat and lon"

_AXIS_NAMES = (
    ("x", "y"),
    ("lon", "lat"),
    ("longitude", "latitude"),
    ("xdim", "ydim"),
    ("easting", "northing"),
    ("X", "Y"),
    ("Lon", "Lat"),
    ("Longitude", "Latitude"),
)
_METRES_IN = {"m": 1, "metre": 1, "meter": 1, "km": 1000, "kilometre": 1000, "kilometer": 1000}
_SECONDS_IN = {
    "day": 86_400,
    "hour": 3600,
    "minute": 60,
    "second": 1,
    "millisecond": 1e-3,
    "microsecond": 1e-6,
    "nanosecond": 1e-9,
}
_TIME_UNITS = re.compile(r"(\w+?)s? since (\d+)-(\d+)-(\d+)(?:[ T](\d+):(\d+)(?::(\d+))?)?")
# From this year on, counting days in each calendar gives the dates that it gives in Python's.
_FIRST_YEARS = {"proleptic_gregorian": 1, "standard": 1583, "gregorian": 1583, "julian": 1901}


def coordinate_grid(
    dataset: Any, address_of: Callable[[str], str | Path], last_dimension: str | None
) -> tuple[Any, Any]:
    """Work out a variable's CRS and transform from the coordinates of its cube.

    GDAL's own transform is missing for many cubes that xarray wrote, and upside down for some.

    Args:
        last_dimension: Its name, if that is known.
    """
    for x_name, y_name in _AXIS_NAMES:
        with suppress(RasterioError):
            with rasterio.open(address_of(x_name)) as x, rasterio.open(address_of(y_name)) as y:
                xs, ys = x.read(1).ravel().astype(float), y.read(1).ravel().astype(float)
                units = (x.units[0] or "").lower()
            if (len(ys), len(xs)) != dataset.shape or last_dimension not in (None, x_name):
                continue
            if len(xs) == len(ys) and not last_dimension and not _has_x_across(dataset, xs, ys):
                raise InputError(
                    "it is square, and nothing shows that its last dimension is x. Save it after "
                    "`.transpose(..., y, x).rio.write_coordinate_system()`"
                )
            crs = dataset.crs
            if not crs and (x_name.lower().startswith("lon") or units.startswith("degrees_e")):
                crs = rasterio.CRS.from_epsg(4326)
            if crs and crs.is_geographic:
                if xs.min() > 180:  # counted from 0 to 360
                    xs -= 360
            elif crs:
                xs, ys = (axis * _in_units_of(crs, units) for axis in (xs, ys))
            x_step, y_step = _step(xs), _step(ys)
            west, top = float(xs[0]) - x_step / 2, float(ys[0]) - y_step / 2
            return crs, rasterio.Affine(x_step, 0, west, 0, y_step, top)
    raise InputError(NO_IMAGE)


def last_dimension_in_zarr(array: Path) -> str | None:
    """Read the name of the last dimension of an array in a Zarr store. None if it has none."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((array / ".zattrs").read_bytes())["_ARRAY_DIMENSIONS"][-1])
    return None


def _has_x_across(dataset: Any, xs: Pixels, ys: Pixels) -> bool:
    """Say whether GDAL, which knows the order of the dimensions, found `xs` along the rows."""
    transform = dataset.transform
    middle = transform.c + transform.a * dataset.width / 2
    return not transform.is_identity and abs(middle - xs.mean()) <= abs(middle - ys.mean())


def _in_units_of(crs: Any, units: str) -> float:
    """Find the factor that turns a cube's coordinates into the units of its projection."""
    own_units, metres = crs.linear_units_factor
    if units in ("", own_units.lower()):
        return 1
    if units.removesuffix("s") not in _METRES_IN:
        raise InputError(f"its coordinates are in {units!r}")
    return float(_METRES_IN[units.removesuffix("s")] / metres)


def _step(coordinates: Pixels) -> float:
    steps = np.diff(coordinates)
    if not steps.size or not np.allclose(steps, steps.mean(), rtol=0.05, atol=0):
        raise InputError("its coordinates are not evenly spaced")
    return float(steps.mean())


def days_of_bands(dataset: Any, address_of: Callable[[str], str | Path]) -> list[Any]:
    """Read the day of each band from a variable's time axis. None for each, if it has none."""
    shared = dataset.tags()

    @cache
    def calendar_of(axis: str) -> str:
        if dataset.driver != "Zarr":
            return str(shared.get(f"{axis}#calendar", "standard"))
        with rasterio.open(address_of(axis)) as times:
            return str(times.tags().get("calendar", "standard"))

    days: list[date | None] = []
    for index in dataset.indexes:
        day = None
        tags = dataset.tags(index)
        for key, value in tags.items():
            axis = re.fullmatch(r"NETCDF_DIM_(.+)|DIM_(.+)_VALUE", key)
            if not axis:
                continue
            name = axis[1] or axis[2]
            units = shared.get(f"{name}#units") or tags.get(f"DIM_{name}_UNIT", "")
            if " since " in units:
                day = _day_on_axis(value, units, calendar_of(name))
            elif name.lower() == "year" and re.fullmatch(r"[12]\d{3}", value):
                day = date(int(value), 1, 1)
        days.append(day)
    return days


def _day_on_axis(value: str, units: str, calendar_name: str) -> date:
    found = _TIME_UNITS.match(units)
    if found and found[1].lower() in _SECONDS_IN:
        with suppress(ValueError, OverflowError):
            year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[1:])
            if year >= _FIRST_YEARS.get(calendar_name.lower(), 10_000):
                since = timedelta(seconds=float(value) * _SECONDS_IN[found[1].lower()])
                return (datetime(year, month, day, hour, minute, second) + since).date()
    raise InputError(f"its times are in {units!r} of the calendar {calendar_name!r}")
