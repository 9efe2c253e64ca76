"""Copies of a folder's rasters as GeoTIFFs, cut to a site's area if it asks for that."""

import csv
import os
import re
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rasterio
from rasterio.enums import MaskFlags

from earthrecord.authoring.assemble import fingerprint
from earthrecord.authoring.extent import check_longitudes
from earthrecord.authoring.outlines.area import AREA_FILE, Area
from earthrecord.authoring.sources import Source
from earthrecord.errors import InputError
from earthrecord.rasters.files import (
    Raster,
    is_geotiff,
    open_record_file,
    sidecars_of,
    store_of,
    without_raster_ending,
)
from earthrecord.rasters.gdal import writing_settings
from earthrecord.rasters.grids import window_over
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.layers_table import LAYERS_FILE
from earthrecord.rasters.survey import Survey
from earthrecord.support.files import remove_tree, whole_folder
from earthrecord.support.machine import usable_cores

_PIXELS_AT_ONCE = 8_000_000


def cut_folder(source: Source, area: Area | None, cache: Path) -> Path:
    """Write the folder's rasters as GeoTIFFs, with their numbers as they are, and return where.

    Other files are copied. The result is kept in `cache` until the files or the area change.

    Args:
        area: Only the box around it is kept, and a raster that misses it is left out.
    """
    folder, paths, survey = source.folder, source.paths, source.survey
    states = (((folder / path).stat(), path) for path in paths)
    facts = [(path, state.st_size, state.st_ino, state.st_ctime_ns) for state, path in states]
    in_cubes = [layer for layer in survey.layers if layer.variable]
    result = cache / fingerprint((facts, survey.images, area and area.bounds, _rows(in_cubes)))[:16]
    if not result.exists():
        remove_tree(cache)
        with whole_folder(result) as draft:
            _Cutter(folder, area, draft).cut(paths, survey)
    return result


class _Cutter:
    def __init__(self, folder: Path, area: Area | None, target: Path) -> None:
        self._folder = folder
        self._area = area
        self._target = target

    def cut(self, paths: list[str], survey: Survey) -> None:
        variables: dict[tuple[str, str], list[Layer]] = defaultdict(list)
        for layer in survey.layers:
            if layer.variable:
                variables[layer.path, layer.variable].append(layer)
        jobs = [
            (path, variable, _path_of_variable(path, variable) if variable else _as_geotiff(path))
            for path, variable, format_name in survey.images
            if self._area or format_name != "GTiff"
        ]
        replaced = {path for path, _, _ in jobs}
        with ThreadPoolExecutor(usable_cores()) as pool:
            written = list(pool.map(lambda job: self._cut_raster(*job), jobs))
        if jobs and not any(written):
            raise InputError(
                f"The outline misses every raster of {self._folder}. Give the site the `area` "
                "that belongs to them."
            )
        self._write_tables_of_dates(variables)

        all_paths = set(paths)
        replaced |= {file for raster in replaced for file in sidecars_of(raster, all_paths)}
        if self._area:
            replaced.add(AREA_FILE)
        for path in paths:
            if path not in replaced and store_of(path) not in replaced:
                shutil.copyfile(self._folder / path, self._new_file(path))

    def _new_file(self, path: str) -> Path:
        file = self._target / path
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.touch(exist_ok=False)
        except FileExistsError:
            raise InputError(f"Two files would become {path}. `exclude` one of them.") from None
        return file

    def _cut_raster(self, path: str, variable: str, target: str) -> bool:
        """Write one raster, and say whether it had any part in the area."""
        with open_record_file(self._folder / path, variable) as raster:
            grid = raster.grid
            window: tuple[slice, slice] | None = slice(0, grid.height), slice(0, grid.width)
            if self._area:
                if not grid.crs:
                    raise InputError(f"{path} does not say where it lies, so it cannot be clipped.")
                check_longitudes(path, grid, self._area)
                window = window_over(self._area.bounds, grid)
            if window:
                _write_window(raster, *window, variable, self._new_file(target))
        return window is not None

    def _write_tables_of_dates(self, variables: dict[tuple[str, str], list[Layer]]) -> None:
        """List the dates of each variable, since a GeoTIFF has no time axis."""
        by_folder: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        for (path, variable), layers in variables.items():
            target = _path_of_variable(path, variable)
            if (self._target / target).exists():
                by_folder[os.path.dirname(target)] += _rows(layers)
        for folder, rows in by_folder.items():
            table = self._new_file(f"{folder}/{LAYERS_FILE}")
            with table.open("w", encoding="utf-8", newline="") as file:
                header = ("file", "band", "date", "product", "satellite", "layer")
                csv.writer(file).writerows([header, *rows])


def _rows(layers: list[Layer]) -> list[tuple[object, ...]]:
    return [
        (
            os.path.basename(_as_geotiff(layer.path)),
            layer.index,
            layer.day,
            "" if layer.is_guess else layer.collection,
            layer.satellite,
            layer.band,
        )
        for layer in layers
    ]


def _as_geotiff(path: str) -> str:
    return path if is_geotiff(path) else f"{without_raster_ending(path)}.tif"


def _path_of_variable(path: str, variable: str) -> str:
    """Keep the cube's own name, which rules may match, and make a folder of the variable's."""
    folder, name = os.path.split(_as_geotiff(path))
    return os.path.join(folder, re.sub(r"\W+", "_", variable).strip("_"), name)


def _write_window(raster: Raster, rows: slice, columns: slice, variable: str, target: Path) -> None:
    grid, storages = raster.grid, raster.storages
    missing_value = storages[0].missing_value
    nodata = missing_value if storages[0].nodata is None else storages[0].nodata
    height, width = rows.stop - rows.start, columns.stop - columns.start
    with (
        writing_settings(),
        rasterio.open(
            target,
            "w",
            driver="GTiff",
            compress="deflate",
            interleave="band",
            bigtiff="IF_SAFER",
            dtype=storages[0].dtype,
            nodata=nodata,
            width=width,
            height=height,
            count=raster.count,
            crs=grid.crs,
            transform=grid.part(columns.start, rows.start, width, height).transform,
        ) as copy,
    ):
        copy.scales = [storage.scale for storage in storages]
        copy.offsets = [storage.offset for storage in storages]
        if MaskFlags.per_dataset in raster.dataset.mask_flag_enums[0]:
            window = ((rows.start, rows.stop), (columns.start, columns.stop))
            copy.write_mask(raster.dataset.read_masks(1, window=window))
        copy.units = [storage.units for storage in storages]
        name = variable.rpartition("/")[2]
        copy.descriptions = [name or text for text in raster.dataset.descriptions]
        step = max(1, _PIXELS_AT_ONCE // (height * width))
        for start in range(0, raster.count, step):
            indexes = list(copy.indexes[start : start + step])
            pixels = raster.read_part(indexes, rows, columns)
            if missing_value is not None and nodata is not None:  # a GeoTIFF has only one
                pixels[pixels == missing_value] = nodata
            copy.write(pixels, indexes)
