"""A layer: one band of one scene, with where it is stored and what its numbers mean."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from earthrecord.errors import InputError
from earthrecord.rasters.files import Raster, Storage
from earthrecord.rasters.identify import Stated
from earthrecord.rasters.products import Coding, QualityMask, product_named


class Scene(NamedTuple):
    """What one satellite saw of a site on one day, in all its bands and tiles. Sorts by day."""

    day: date
    collection: str
    satellite: str


@dataclass(frozen=True, slots=True)
class Layer:
    """One band of one tile of a scene."""

    path: str
    variable: str
    """Its variable, if the file is a cube."""
    index: int
    """The band's number in its file or variable, from 1."""
    collection: str
    satellite: str
    day: date
    band: str
    """Empty for a band that belongs to the scene, and is not read."""
    tile: str
    """Tells it from the other parts of the same scene and band."""
    resolution_m: int
    """Given only where a product has the same band in several resolutions."""
    bands_in_file: int
    is_stacked: bool
    """Whether its file holds other scenes too."""
    stated: Stated = field(compare=False)
    storage: Storage = field(compare=False)
    is_guess: bool = field(compare=False)
    """Whether its product is only the likeliest."""

    @property
    def scene(self) -> Scene:
        return Scene(self.day, self.collection, self.satellite)

    @property
    def masks_of_its_product(self) -> list[QualityMask]:
        """The masks for any band of its product, the best first."""
        return [*self.stated.masks, *product_named(self.collection).masks]

    @property
    def masks(self) -> list[QualityMask]:
        """The masks that can apply to it, the best first."""
        masks = self.masks_of_its_product
        return [mask for mask in masks if self.band in (mask.for_bands or [self.band])]

    @property
    def coding(self) -> Coding | None:
        """How it stores its values. None for a band of codes."""
        return _coding(self.collection, self.band, self.stated, self.storage)

    @property
    def fill(self) -> float:
        """A stored number that reads as no observation."""
        coding = self.coding
        if coding is None:  # a nodata of 0 could be a quality band's best code
            usual = product_named(self.collection).code_fills.get(self.band)
            choices = [usual, self.storage.nodata, -1]
        else:
            nan = math.nan if self.storage.dtype.startswith("float") else None
            choices = [coding.nodata, coding.fill, nan, 0]
        return next(choice for choice in choices if choice is not None)

    def as_stored_in(self, raster: Raster) -> "Layer":
        """Take the storage from the open file, since a survey may have judged it by its name."""
        if raster.count != self.bands_in_file:
            raise InputError(
                f"{self.path} has {raster.count} bands, and the files named like it have "
                f"{self.bands_in_file}. Move it away, or build a benchmark with a rule for it."
            )
        storage = raster.storages[self.index - 1]
        return self if storage == self.storage else replace(self, storage=storage)


def sort_layers(layers: Iterable[Layer]) -> list[Layer]:
    """Sort layers by day, and those of one day always in the same way."""
    return sorted(layers, key=lambda each: (each.scene, each.tile, each.path, each.index))


def stored_number(number: float, dtype: Any) -> float:
    """Fit a fill value into a data type. In an unsigned type, a negative one sets all bits."""
    if np.dtype(dtype).kind == "f":
        return number
    limits = np.iinfo(dtype)
    return int(number) if limits.min <= number <= limits.max else int(limits.max)


@lru_cache(maxsize=1024)
def _coding(collection: str, band: str, stated: Stated, storage: Storage) -> Coding | None:
    """Combine what the rules, the file and the product say, in that order of weight."""
    product = product_named(collection)
    if band in product.code_fills or any(mask.band == band for mask in stated.masks):
        return None
    usual = product.codings.get(band, Coding())
    if stated.offset_rule and usual.quantity == "reflectance":
        usual = replace(usual, offset=stated.offset or 0)
    gain, offset, is_usual = _conversion(usual, stated, storage)
    if stated.offset is not None and not stated.offset_rule:
        offset = stated.offset

    if stated.valid:
        lowest, highest = stated.valid
    elif gain == usual.gain:
        lowest, highest = usual.lowest, usual.highest
    else:
        limits = (limit * usual.gain + usual.offset for limit in (usual.lowest, usual.highest))
        lowest, highest = sorted((limit - offset) / gain for limit in limits)

    nodatas = []
    if stated.nodata != "none":
        given = (stated.nodata, storage.nodata, storage.missing_value)
        nodatas = list(dict.fromkeys(number for number in given if number is not None))
    return replace(
        usual,
        units="" if usual.quantity else stated.units or storage.units,
        gain=gain,
        offset=offset,
        lowest=lowest,
        highest=highest,
        nodata=nodatas[0] if nodatas else None,
        more_nodata=tuple(nodatas[1:]),
        is_guess=usual.is_guess and is_usual,
    )


def _conversion(usual: Coding, stated: Stated, storage: Storage) -> tuple[float, float, bool]:
    """Choose the gain and the offset, and say whether the product alone gave them."""
    if stated.scale is not None:
        if math.isclose(stated.scale, usual.gain):
            return usual.gain, usual.offset, False
        return stated.scale, 0, False
    is_packed = (storage.scale, storage.offset) != (1, 0)
    # NASA's own files give the divisor, where GDAL expects the factor.
    agrees = any(math.isclose(storage.scale, g, rel_tol=1e-5) for g in (usual.gain, 1 / usual.gain))
    if is_packed and storage.scale and not (agrees and usual.quantity):
        return storage.scale, storage.offset, False
    if storage.dtype.startswith("float"):  # converted already
        return 1, 0, False
    if storage.offset and not math.isclose(storage.offset, usual.offset, rel_tol=1e-5):
        return usual.gain, storage.offset, False
    return usual.gain, usual.offset, not is_packed
