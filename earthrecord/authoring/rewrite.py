"""Copying a GeoTIFF so that only its pixels differ."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

from earthrecord.rasters.gdal import writing_settings
from earthrecord.rasters.layers import check_image_size
from earthrecord.rasters.products import Pixels

Change = Callable[[Pixels, float | None], Pixels]
"""Takes a band's stored numbers and its nodata value, and returns the new numbers."""

_COG_PREDICTORS = {"2": "STANDARD", "3": "FLOATING_POINT"}


def rewrite_pixels(source: Path, target: Path, changes: Mapping[int, Change]) -> None:
    """Write `source` to the new file `target`, with the numbered bands changed.

    Grid, tags, compression, tiling, overview levels and modification time are kept.
    """
    scratch = target.with_name(f"{target.name}.scratch.tif")
    shutil.copyfile(source, scratch)
    try:
        with writing_settings():
            with rasterio.open(scratch, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
                check_image_size(source, raster.shape, raster.dtypes[0])
                layout = _layout(raster)
                for index, change in changes.items():
                    raster.write(change(raster.read(index), raster.nodata), index)
                # Stale overviews would still show the original values.
                if levels := raster.overviews(1):
                    raster.build_overviews(levels, Resampling.nearest)
            # An update in place leaves the old bytes in the file, and breaks a COG's order.
            rasterio.shutil.copy(scratch, target, **layout)
    finally:
        scratch.unlink()
    shutil.copystat(source, target)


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
