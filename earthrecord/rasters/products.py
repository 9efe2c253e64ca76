"""The satellite products: how they store their values, and which pixels to trust.

The facts are in products.toml.
"""

import math
import re
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthrecord.rasters.data_files import PRODUCTS_TOML

Pixels = NDArray[Any]

LANDSAT = "landsat-c2-l2"
SENTINEL = "sentinel-2-l2a"
INDICES = "indices"
OTHER = "other"
"""The collection of dated rasters whose product nothing names."""


@dataclass(frozen=True)
class Quantity:
    """What the values of a physical quantity can be."""

    possible: Sequence[float] = (-math.inf, math.inf)
    outliers: float = 1
    """The share of pixels that may lie outside `possible` in a product that is read rightly."""
    reaches: float = 0
    """The size that some pixel of any record has."""
    has_zeros: bool = False
    """Whether many pixels can be exactly 0."""


@dataclass(frozen=True)
class Coding:
    """How a band stores a quantity: value = stored number x `gain` + `offset`.

    Stored numbers outside `lowest` to `highest` are fill, saturation or flags.
    """

    quantity: str = ""
    """Empty if nothing says what the band measures."""
    gain: float = 1
    offset: float = 0
    lowest: float = -math.inf
    highest: float = math.inf
    fill: float | None = None
    """What the product stores where it has no value."""
    nodata: float | None = None
    """What this file stores there."""
    more_nodata: tuple[float, ...] = ()
    flags: tuple[int, ...] = ()
    units: str = ""
    """As a rule or the file gives them, for a band whose quantity is not known."""
    is_guess: bool = False
    """Whether the gain is only the usual one, which no provider has defined."""

    def is_valid(self, stored: Pixels) -> Pixels:
        """Say for each pixel whether its stored number is a measurement."""
        valid = (stored >= self.lowest) & (stored <= self.highest)
        for nodata in (self.nodata, *self.more_nodata):
            if nodata is not None:
                valid &= stored != nodata
        return np.asarray(valid)

    def physical(self, stored: Pixels) -> Pixels:
        """Convert stored numbers to physical values, with NaN where there is none."""
        values = np.multiply(stored, self.gain, dtype=float)
        values += self.offset
        values[~self.is_valid(stored)] = np.nan
        return np.asarray(values)


@dataclass(frozen=True)
class QualityMask:
    """How a quality band tells clear pixels from cloud, shadow and snow."""

    band: str
    clear: tuple[int, ...] = ()
    """The codes of clear pixels, if the band holds codes."""
    bits: tuple[int, ...] = ()
    """The bits that no clear pixel has, if the band holds bits."""
    doubtful: tuple[int, ...] = ()
    """Those of the clear codes that a strict analyst leaves out."""
    snow: tuple[int, ...] = ()
    """The codes of snow, or its bits. Empty if they are not known."""
    for_bands: tuple[str, ...] = ()
    """The bands that it applies to. By default, all."""
    meaning: str = ""
    """What the codes mean, for a view's README."""

    def is_clear(self, codes: Pixels) -> Pixels:
        """Say for each pixel of the quality band whether it is clear."""
        if self.clear:
            return np.isin(codes, self.clear)
        if codes.dtype.kind == "f":
            codes = np.where((codes >= 0) & (codes < 2**32), codes, -1)  # NaN is not clear
        unwanted = sum(1 << bit for bit in self.bits)
        return np.asarray(codes.astype(np.int64) & unwanted == 0)

    def is_snow(self, codes: Pixels) -> Pixels:
        """Say for each pixel of the quality band whether it is flagged as snow."""
        if self.clear:
            return np.isin(codes, self.snow)
        return ~QualityMask(self.band, bits=self.snow).is_clear(codes)


@dataclass(frozen=True, eq=False)
class Product:
    """One collection's bands, and what a view's README says about it."""

    title: str
    credit: str = ""
    note: str = ""
    satellite: str = ""
    """For a file whose name gives none."""
    codings: Mapping[str, Coding] = field(default_factory=dict)
    """Its bands of measurements."""
    code_fills: Mapping[str, int] = field(default_factory=dict)
    """Its bands of codes, each with the code for no data. -1 stands for all bits set."""
    spellings: Sequence[Mapping[str, Any]] = ()
    """Other `names` of its bands, some of which hold only for certain `satellites`."""
    unread: Sequence[str] = ()
    """Bands that it has, and that nothing here reads."""
    masks: Sequence[QualityMask] = ()
    """Of those whose band a scene has, the first is used."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """Which of its bands are `red`, `green`, `blue`, `nir`, `swir1` and `swir2`."""
    period_days: int = 0
    """For a composite, the length of the period that begins on a scene's day."""
    is_static: bool = False
    """Whether it is a map, and not a series of observations."""

    def band_named(self, name: str, satellite: str) -> str | None:
        """Find the band that has this very name, in any spelling."""
        return _band_spellings(self, satellite).get(as_words(name))

    def band_in(self, text: str, satellite: str) -> str | None:
        """Find the band whose name stands in the text as whole words.

        Returns "" for a band that is not read, and None if the text names no band, or several.
        """
        words = as_words(text)
        spellings = _band_spellings(self, satellite)
        found = [name for name in spellings if name in words]
        whole = [name for name in found if not any(name in each != name for each in found)]
        bands = {spellings[name] for name in whole}
        if "" in bands:
            return ""
        return bands.pop() if len(bands) == 1 else None


def as_words(text: str) -> str:
    """Put a text in lower case, with one underscore around each word."""
    return f"_{'_'.join(re.findall('[a-z0-9]+', text.lower()))}_"


@cache
def _band_spellings(product: Product, satellite: str) -> dict[str, str]:
    names = dict.fromkeys(product.unread, "")
    names |= {band: band for band in (*product.codings, *product.code_fills)}
    for spelling in product.spellings:
        if satellite in spelling.get("satellites", [satellite]):
            names |= spelling["names"]
    return {as_words(name): band for name, band in names.items()}


def with_tuples(table: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the lists in a table into tuples, so that what is made of it can be hashed."""
    return {key: tuple(item) if isinstance(item, list) else item for key, item in table.items()}


def _load_product(name: str) -> Product:
    table = _product_table(name)
    bands = table.pop("bands", {})
    if table.pop("has_indices", False):  # users compute these, and keep the scene's name
        bands = _product_table(INDICES)["bands"] | bands
    codings, code_fills = {}, {}
    for band, kind in bands.items():
        if isinstance(kind, str):
            codings[band] = Coding(**with_tuples(_PRODUCT_FACTS["codings"][kind]))
        else:
            code_fills[band] = kind
    masks = [QualityMask(**with_tuples(mask)) for mask in table.pop("masks", [])]
    return Product(**table, codings=codings, code_fills=code_fills, masks=masks)


def _product_table(name: str) -> dict[str, Any]:
    """Look up a product's facts, with those of the product that it is `like`."""
    table = dict(_PRODUCT_FACTS["products"][name])
    if "like" not in table:
        return table
    model = _product_table(table.pop("like"))
    return model | table | {"bands": model["bands"] | table.get("bands", {})}


def satellite_named(typed: str) -> str:
    """Put a satellite's name in our spelling, so that an alteration of Terra finds `terra` too."""
    return _SATELLITES.get(_letters(typed), typed)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


_PRODUCT_FACTS = tomllib.loads(PRODUCTS_TOML)
_SATELLITES: dict[str, str] = {
    _letters(spelling): satellite
    for satellite, spellings in _PRODUCT_FACTS["satellites"].items()
    for spelling in (satellite, *spellings)
}
QUANTITIES = {kind: Quantity(**facts) for kind, facts in _PRODUCT_FACTS["quantities"].items()}
PRODUCTS: dict[str, Product] = {name: _load_product(name) for name in _PRODUCT_FACTS["products"]}
UNKNOWN_PRODUCT = Product("")


def product_named(collection: str) -> Product:
    """Look up a collection's product. One of the user's own has no bands and no masks."""
    return PRODUCTS.get(collection, UNKNOWN_PRODUCT)
