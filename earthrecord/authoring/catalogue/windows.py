"""The part of a raster that covers an area: on its own grid, with its values untouched."""

from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from earthrecord.authoring.outlines.area import Area
from earthrecord.rasters.files import Grid
from earthrecord.rasters.grids import window_over


def write_clip(url: str, area: Area, target: Path, *, is_offset_removed: bool) -> None:
    """Copy the part of a remote raster that covers the area.

    A raster that misses the area leaves an empty file, so that it is not asked for again.

    Args:
        is_offset_removed: The numbers carry no offset, so the copy's header must state none.
    """
    with rasterio.open(f"/vsicurl/{url}") as source:
        window = _window_over(area, source)
        if window is None:
            target.touch()
            return
        pixels = source.read(window=window)
        with rasterio.open(
            target,
            "w",
            driver="COG",
            compress="deflate",
            predictor="YES",
            resampling="nearest",
            dtype=pixels.dtype,
            nodata=source.nodata,
            width=window.width,
            height=window.height,
            count=source.count,
            crs=source.crs,
            transform=source.window_transform(window),
        ) as clip:
            clip.write(pixels)
            clip.scales = source.scales
            if not is_offset_removed:
                clip.offsets = source.offsets
            clip.update_tags(**source.tags())


def can_clip(path: Path, area: Area) -> bool:
    """Say whether a local file is a raster whose pixels over the area can be read."""
    try:
        with rasterio.open(path) as source:
            window = _window_over(area, source)
            if window is not None:
                source.read(window=window)
    except RasterioError:
        return False
    return True


def _window_over(area: Area, raster: Any) -> Window | None:
    """Find the whole pixels that cover the area's box. None if it lies outside the raster."""
    if not raster.crs:
        raise RasterioError("The raster does not say where it lies.")
    window = window_over(
        area.bounds, Grid(raster.crs, raster.transform, raster.width, raster.height)
    )
    return Window.from_slices(*window) if window else None
