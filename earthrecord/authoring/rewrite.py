"""Copying a GeoTIFF so that only its pixels differ."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

from earthrecord.rasters.layers import check_image_size
from earthrecord.rasters.products import Pixels

Change = Callable[[Pixels, float | None], Pixels]
"""Takes a band's stored numbers and its nodata value."""

_COG_PREDICTORS = {"2": "STANDARD", "3": "FLOATING_POINT"}


def rewrite_pixels(source: Path, target: Path, changes: Mapping[int, Change]) -> None:
    """Write `source` to the new file `target`, with the numbered bands changed.

    Grid, tags, compression, tiling, overview levels and modification time are kept.
    """
    scratch = target.with_name(f"{target.name}.scratch.tif")
    shutil.copyfile(source, scratch)
    try:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_PAM_ENABLED="NO"):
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
    structure, (rows, columns) = raster.tags(ns="IMAGE_STRUCTURE"), raster.block_shapes[0]
    compress, predictor = structure.get("COMPRESSION", "NONE"), structure.get("PREDICTOR")
    if structure.get("LAYOUT") == "COG":
        return {
            "driver": "COG",
            "blocksize": rows,
            "compress": compress,
            "predictor": _COG_PREDICTORS.get(predictor, "NO"),
            "overviews": "FORCE_USE_EXISTING" if raster.overviews(1) else "NONE",
        }
    return {
        "driver": "GTiff",
        "compress": compress,
        "blockysize": rows,
        "bigtiff": "IF_SAFER",
        **({"tiled": True, "blockxsize": columns} if raster.profile["tiled"] else {}),
        **({"predictor": predictor} if predictor else {}),
        **({"copy_src_overviews": True} if raster.overviews(1) else {}),
        "interleave": structure.get("INTERLEAVE", "BAND"),
    }
