"""Reading layers: file by file, and with the quality bands that go with them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earthrecord.rasters.files import Grid, open_record_file
from earthrecord.rasters.layers import Layer, Scene
from earthrecord.rasters.products import Pixels, QualityMask

_PIXELS_AT_ONCE = 8_000_000
_LARGE_IMAGE_PIXELS = 16_000_000


class Image(NamedTuple):
    """The stored numbers of a layer."""

    layer: Layer
    stored: Pixels
    grid: Grid | None
    """None unless it was asked for."""

    def physical(self) -> Pixels:
        """Convert it to physical values, with NaN where there is none. Codes stay as they are."""
        if coding := self.layer.coding:
            return coding.physical(self.stored)
        nodata = self.layer.storage.nodata
        is_missing = self.stored == (math.nan if nodata is None else nodata)
        return np.where(is_missing, np.nan, self.stored)


class Quality(NamedTuple):
    """The quality band of a layer, and how to read it."""

    layer: Layer
    mask: QualityMask


class QualityIndex:
    """Finds the quality band of each layer, among the layers that it was made from."""

    def __init__(self, layers: Iterable[Layer]) -> None:
        self._finest: dict[tuple[Scene, str, str], Layer] = {}
        for layer in sorted(layers, key=lambda layer: layer.resolution_m):
            if layer.coding is None:
                self._finest.setdefault((layer.scene, layer.tile, layer.band), layer)

    def of(self, layer: Layer) -> Quality | None:
        if not self._finest or layer.coding is None:
            return None
        for mask in layer.masks:
            if quality := self._finest.get((layer.scene, layer.tile, mask.band)):
                return Quality(quality, mask)
        return None


def read_images(
    folder: Path, layers: Iterable[Layer], *, side_px: int | None = None, located: bool = False
) -> Iterator[Image]:
    """Read layers. They come file by file, since a stack of many bands is slow to open.

    Args:
        side_px: Thin a larger image to about this size.
        located: Read each one's grid too.
    """
    by_file: dict[tuple[str, str], list[Layer]] = defaultdict(list)
    for layer in layers:
        by_file[layer.path, layer.variable].append(layer)
    for (path, variable), in_file in by_file.items():
        start = 0
        while start < len(in_file):
            # Opened for each batch, so that GDAL's settings never last beyond a `yield`.
            with open_record_file(folder / path, variable, located=located) as raster:
                shape = _thinned_shape(raster.dataset.shape, side_px)
                # Overviews save time on a large image, but may hold averages of codes and flags.
                is_large = math.prod(raster.dataset.shape) > _LARGE_IMAGE_PIXELS
                from_overviews = is_large and all(layer.coding for layer in in_file)
                read_shape = shape if from_overviews else raster.dataset.shape
                step = max(1, _PIXELS_AT_ONCE // math.prod(read_shape))
                batch = [layer.as_stored_in(raster) for layer in in_file[start : start + step]]
                bands = raster.read([layer.index for layer in batch], read_shape)
                grid = thinned_grid(raster.grid, side_px) if located else None
            for layer, stored in zip(batch, bands, strict=True):
                yield Image(layer, stretched(stored, shape), grid)
            start += step


def _thinned_shape(shape: tuple[int, int], side_px: int | None) -> tuple[int, int]:
    height, width = shape
    shrink = max(1, max(height, width) // side_px) if side_px else 1
    return max(1, height // shrink), max(1, width // shrink)


def thinned_grid(grid: Grid, side_px: int | None) -> Grid:
    """Make the grid of an image that was thinned to about `side_px`."""
    height, width = _thinned_shape((grid.height, grid.width), side_px)
    if (height, width) == (grid.height, grid.width):
        return grid
    return grid.with_pixels_scaled(grid.width / width, grid.height / height)


class Thumbnail(NamedTuple):
    """A small image of a layer, with which of its pixels the quality band calls clear."""

    image: Image
    is_clear: Pixels

    def values(self) -> Pixels:
        """Give its physical values, with NaN wherever a pixel is not usable."""
        return np.where(self.is_clear, self.image.physical(), np.nan)


def read_thumbnails(
    folder: Path,
    layers: list[Layer],
    qualities: QualityIndex,
    side_px: int,
    *,
    located: bool = False,
) -> Iterator[Thumbnail]:
    """Read small images of the layers, in their order. A tile's bands all cover the same ground."""
    at_once = max(1, _PIXELS_AT_ONCE // side_px**2)
    for start in range(0, len(layers), at_once):
        batch = layers[start : start + at_once]
        of_layers = [qualities.of(layer) for layer in batch]
        # A quality band needs no grid. Unless the grid costs time, a file is opened once for both.
        of_quality = list(dict.fromkeys(each.layer for each in of_layers if each))
        if located:
            read = [
                *read_images(folder, of_quality, side_px=side_px),
                *read_images(folder, batch, side_px=side_px, located=True),
            ]
        else:
            read = list(read_images(folder, dict.fromkeys(batch + of_quality), side_px=side_px))
        images = {image.layer: image for image in read}
        for layer, quality in zip(batch, of_layers, strict=True):
            shape = images[layer].stored.shape
            is_clear = np.ones(shape, bool)
            if quality:
                is_clear = stretched(quality.mask.is_clear(images[quality.layer].stored), shape)
            yield Thumbnail(images[layer], is_clear)


def stretched(image: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Bring an image to another shape over the same ground, by nearest neighbour."""
    if image.shape == shape:
        return image
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(image.shape, shape, strict=True)
    )
    return np.asarray(image[np.ix_(rows, columns)])
