"""Copying a GeoTIFF so that only its pixels differ."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.io import MemoryFile

_COG_PREDICTORS = {"2": "STANDARD", "3": "FLOATING_POINT"}


def rewrite_pixels(
    source: Path, target: Path, change: Callable[[NDArray[Any]], NDArray[Any]]
) -> None:
    """Write `source` to the new file `target` with its first band passed through `change`.

    Grid, tags, compression, tiling, overview levels and modification time are kept.
    """
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), MemoryFile() as scratch:
        scratch.write(source.read_bytes())
        with rasterio.open(scratch.name, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
            structure = raster.tags(ns="IMAGE_STRUCTURE")
            block_px = raster.block_shapes[0][0]
            raster.write(change(raster.read(1)), 1)
            # Stale overviews would still show the original values.
            if levels := raster.overviews(1):
                raster.build_overviews(levels, Resampling.nearest)
        if structure.get("LAYOUT") == "COG":
            # An update in place breaks the cloud-optimized order of the file: lay it out again.
            rasterio.shutil.copy(
                scratch.name,
                target,
                driver="COG",
                blocksize=block_px,
                compress=structure.get("COMPRESSION", "NONE"),
                predictor=_COG_PREDICTORS.get(structure.get("PREDICTOR"), "NO"),
                overviews="FORCE_USE_EXISTING" if levels else "NONE",
            )
        else:
            target.write_bytes(scratch.getbuffer())
    shutil.copystat(source, target)
