"""Copying a raster so that only its pixels differ."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

from earthrecord.authoring.pairs.band_statistics import restate_statistics
from earthrecord.errors import InputError
from earthrecord.rasters.files import check_image_size, is_geotiff, open_record_file
from earthrecord.rasters.gdal import record_settings, writing_settings
from earthrecord.rasters.products import Pixels

Change = Callable[[Pixels, float | None], Pixels]
"""Takes a band's stored numbers and its nodata value, and returns the new numbers."""

_COG_PREDICTORS = {"2": "STANDARD", "3": "FLOATING_POINT"}
_RAW_DRIVERS = ("ENVI", "EHdr")
"""Their data file holds nothing but the pixels."""


def check_can_be_rewritten(source: Path) -> None:
    """Raise InputError unless a changed copy of the raster would look like the original."""
    with open_record_file(source, located=False) as raster:
        name = raster.format
    if name not in ("GTiff", *_RAW_DRIVERS):
        raise InputError(
            f"{source.name} would have to be changed, and its format ({name}) cannot be altered "
            "in place. Give the site `convert: true`, and all of its versions will hold GeoTIFFs."
        )


def rewrite_pixels(source: Path, target: Path, changes: Mapping[int, Change]) -> None:
    """Write `source` to the new file `target`, with the numbered bands changed.

    Grid, tags, compression, tiling, overview levels and modification time are kept. Statistics
    among the tags are computed again.
    """
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        scratch = Path(folder, source.name)
        shutil.copyfile(source, scratch)
        if is_geotiff(source.name):
            _rewrite_geotiff(scratch, target, changes)
        else:
            _rewrite_raw(source, scratch, changes)
            scratch.rename(target)
    shutil.copystat(source, target)


def _rewrite_geotiff(scratch: Path, target: Path, changes: Mapping[int, Change]) -> None:
    with writing_settings():
        with rasterio.open(scratch, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
            check_image_size(scratch.name, raster.shape, raster.dtypes[0])
            layout = _layout(raster)
            for index, change in changes.items():
                pixels = change(raster.read(index), raster.nodata)
                raster.write(pixels, index)
                if statistics := restate_statistics(raster.tags(index), pixels, raster.nodata):
                    raster.update_tags(index, **statistics)
            # Stale overviews would still show the original values.
            if levels := raster.overviews(1):
                raster.build_overviews(levels, Resampling.nearest)
        # An update in place leaves the old bytes in the file, and breaks a COG's order.
        rasterio.shutil.copy(scratch, target, **layout)


def _rewrite_raw(source: Path, scratch: Path, changes: Mapping[int, Change]) -> None:
    for header in (source.with_suffix(".hdr"), source.with_name(f"{source.name}.hdr")):
        if header.exists():
            shutil.copyfile(header, scratch.with_name(header.name))
    with record_settings(), rasterio.open(scratch, "r+") as raster:
        check_image_size(scratch.name, raster.shape, raster.dtypes[0])
        for index, change in changes.items():
            raster.write(change(raster.read(index), raster.nodata), index)


def _layout(raster: Any) -> dict[str, Any]:
    """Work out GDAL's creation options for a file that is laid out like `raster`."""
    structure = raster.tags(ns="IMAGE_STRUCTURE")
    block_rows, block_columns = raster.block_shapes[0]
    compress = structure.get("COMPRESSION", "NONE")
    predictor = structure.get("PREDICTOR")
    if structure.get("LAYOUT") == "COG":
        return {
            "driver": "COG",
            "blocksize": block_rows,
            "compress": compress,
            "predictor": _COG_PREDICTORS.get(predictor, "NO"),
            "overviews": "FORCE_USE_EXISTING" if raster.overviews(1) else "NONE",
        }
    options = {
        "driver": "GTiff",
        "compress": compress,
        "blockysize": block_rows,
        "bigtiff": "IF_SAFER",
        "interleave": structure.get("INTERLEAVE", "BAND"),
    }
    if raster.profile["tiled"]:
        options["tiled"] = True
        options["blockxsize"] = block_columns
    if predictor:
        options["predictor"] = predictor
    if raster.overviews(1):
        options["copy_src_overviews"] = True
    return options
