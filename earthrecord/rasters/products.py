"""The satellite products: how they store their values, and which pixels to trust."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]

LANDSAT = "landsat-c2-l2"
OLD_LANDSAT = "landsat-scenes"
SENTINEL = "sentinel-2-l2a"


@dataclass(frozen=True)
class Coding:
    """How a band stores a quantity: value = stored number x `gain` + `offset`.

    Stored numbers outside `lowest` to `highest` are fill, saturation or flags.
    """

    quantity: str
    gain: float
    offset: float
    lowest: float
    highest: float
    fill: int

    def for_type(self, dtype: Any) -> "Coding":
        """Adapt the coding to a file's data type. A file of floats has been converted already."""
        if np.dtype(dtype).kind != "f":
            return self
        lowest = self.lowest * self.gain + self.offset
        highest = self.highest * self.gain + self.offset
        return replace(self, gain=1, offset=0, lowest=lowest, highest=highest)

    def is_valid(self, stored: Pixels, nodata: float | None) -> Pixels:
        """Say for each pixel whether its stored number is a measurement."""
        return np.asarray((stored >= self.lowest) & (stored <= self.highest) & (stored != nodata))

    def physical(self, stored: Pixels, nodata: float | None) -> Pixels:
        """Convert stored numbers to physical values, with NaN where there is none."""
        values = stored.astype(float) * self.gain + self.offset
        return np.where(self.is_valid(stored, nodata), values, np.nan)


@dataclass(frozen=True)
class QualityMask:
    """How a product's quality bands tell clear pixels from cloud, shadow and snow."""

    bands: Mapping[str, str]
    """The quality band of each band; that of "" serves all others."""
    is_clear: Callable[[Pixels], Pixels]
    rule: str
    """The meaning of the codes, for the view's README."""

    def band_for(self, band: str) -> str | None:
        """Name the quality band that applies to `band`, if any."""
        return self.bands.get(band) or self.bands.get("")


@dataclass(frozen=True)
class Product:
    """One collection's bands, and what a view's README says about it."""

    title: str
    codings: Mapping[str, Coding | None]
    """By band. None for a band of codes."""
    credit: str
    mask: QualityMask | None = None
    note: str = ""


_LANDSAT_REFLECTANCE = Coding("reflectance", 2.75e-5, -0.2, 7273, 43636, 0)
_SENTINEL_REFLECTANCE = Coding("reflectance", 1e-4, 0, 1, 65534, 0)
_MODIS_INDEX = Coding("index", 1e-4, 0, -2000, 10000, -3000)
_WIDE_INDEX = Coding("index", 1e-4, 0, -10000, 10000, -15000)
_MODIS_REFLECTANCE = Coding("reflectance", 1e-4, 0, 0, 10000, -1000)
_KELVIN = Coding("K", 0.02, 0, 7500, 65535, 0)
_USGS = "Landsat data courtesy of the U.S. Geological Survey."
_NASA = "Data of NASA's LP DAAC and NSIDC DAAC."
_TERRA_AND_AQUA = "MOD is Terra and MYD is Aqua. AYYYYDDD is the year and the period's first day."

_VEGETATION = Product(
    "MODIS vegetation indices, 16-day composites",
    {
        **dict.fromkeys(("NDVI", "EVI"), _MODIS_INDEX),
        **{f"{name}_reflectance": _MODIS_REFLECTANCE for name in ("blue", "red", "NIR", "MIR")},
        **dict.fromkeys(("pixel_reliability", "VI_Quality", "composite_day_of_the_year")),
    },
    _NASA,
    QualityMask(
        {"": "pixel_reliability"},
        lambda qa: np.isin(qa, (0, 1)),
        "pixel_reliability: 0 good, 1 marginal, 2 snow or ice, 3 cloudy.",
    ),
    _TERRA_AND_AQUA,
)
_TEMPERATURE = Product(
    "Land surface temperature, 8-day means",
    {"LST_Day": _KELVIN, "LST_Night": _KELVIN, "QC_Day": None, "QC_Night": None},
    _NASA,
    QualityMask(
        {"LST_Day": "QC_Day", "LST_Night": "QC_Night"},
        lambda qa: qa.astype(int) & 0b11 <= 1,
        "QC bits 0-1: 0 good, 1 doubtful, 2 cloud, 3 not produced. 0 is not nodata.",
    ),
    _TERRA_AND_AQUA,
)
PRODUCTS = {
    LANDSAT: Product(
        "Landsat Collection 2 Level-2",
        {
            **dict.fromkeys(
                ("coastal", "blue", "green", "red", "nir08", "swir16", "swir22"),
                _LANDSAT_REFLECTANCE,
            ),
            "lwir": Coding("K", 0.00341802, 149.0, 1, 65535, 0),
            **dict.fromkeys(("qa_pixel", "qa_radsat")),
        },
        _USGS,
        QualityMask(
            {"": "qa_pixel"},
            lambda qa: qa.astype(int) & 0b111111 == 0,
            "QA_PIXEL bits: 0 fill, 1 dilated cloud, 2 cirrus, 3 cloud, 4 shadow, 5 snow, 6 clear "
            "(also on shadow and snow), 7 water.",
        ),
        "Names give the satellite, path and row, and the day of acquisition. Blue, green, red, "
        "nir08, swir16 and swir22 are SR_B1, 2, 3, 4, 5 and 7 on LT04, LT05 and LE07, and SR_B2 to "
        "7 on LC08 and LC09. Convert before forming any index.",
    ),
    OLD_LANDSAT: Product(
        "Indices from Landsat scenes",
        dict.fromkeys(("NDVI", "EVI", "NDMI", "NBR"), _WIDE_INDEX),
        _USGS,
        note="Characters 10 to 16 of a name are the year and the day of the year. The scale is the "
        "usual one for an index in integers; no provider defines it.",
    ),
    SENTINEL: Product(
        "Sentinel-2 Level-2A",
        {f"B{n:02}": _SENTINEL_REFLECTANCE for n in (*range(1, 10), 11, 12)}
        | {"B8A": _SENTINEL_REFLECTANCE, "SCL": None},
        "Contains modified Copernicus Sentinel data.",
        QualityMask(
            {"": "SCL"},
            lambda qa: np.isin(qa, (2, 4, 5, 6, 7)),
            "SCL: 0 no data, 1 defective, 2 dark, 3 cloud shadow, 4 vegetation, 5 bare, 6 water, "
            "7 unclassified, 8 and 9 cloud, 10 cirrus, 11 snow.",
        ),
        "B02 is blue, B03 green, B04 red, B08 and B8A near infrared. Subtract 1000 first from "
        "processing baseline 04.00 on: N0400 or more in the name, or else from 2022-01-25.",
    ),
    "modis-13Q1-061": _VEGETATION,
    "modis-13A1-061": _VEGETATION,
    "modis-11A2-061": _TEMPERATURE,
    "modis-10A1-061": Product(
        "MODIS snow cover, daily",
        {"NDSI_Snow_Cover": Coding("NDSI", 0.01, 0, 0, 100, 255), "NDSI_Snow_Cover_Basic_QA": None},
        _NASA,
        note=f"{_TERRA_AND_AQUA} An NDSI under 0.1 is stored as 0. Codes: 200 missing, 201 no "
        "decision, 211 night, 237 inland water, 239 ocean, 250 cloud, 254 saturated.",
    ),
    "VNP13A1": Product(
        "VIIRS vegetation indices",
        {**dict.fromkeys(("NDVI", "EVI", "EVI2"), _WIDE_INDEX), "pixel_reliability": None},
        _NASA,
        QualityMask(
            {"": "pixel_reliability"},
            lambda qa: np.isin(qa, range(4)),
            "pixel_reliability: 0 excellent to 3 marginal, 4 to 6 poor, 7 shadow, 8 snow, 9 cloud.",
        ),
    ),
    "VNP21A2": replace(_TEMPERATURE, note=""),
    "MCD12Q1": Product("MODIS land cover, yearly, in the IGBP classes", {"LC_Type1": None}, _NASA),
    "esa-worldcover": Product(
        "ESA WorldCover",
        {"map": None},
        "© ESA WorldCover project / Contains modified Copernicus Sentinel data (2020, 2021) "
        "processed by ESA WorldCover consortium.",
        note="10 trees, 20 shrubs, 30 grass, 40 crops, 50 built-up, 60 bare, 70 snow and ice, "
        "80 water, 90 wetland, 95 mangroves, 100 moss and lichen.",
    ),
    "cop-dem-glo-30": Product(
        "Copernicus DEM GLO-30, a surface model",
        {"elevation": Coding("m", 1, 0, -500, 9000, -32767)},
        "Produced using Copernicus WorldDEM-30 © DLR e.V. 2010-2014 and © Airbus Defence and Space "
        "GmbH 2014-2018 provided under COPERNICUS by the European Union and ESA; all rights "
        "reserved.",
    ),
}


def quality_mask(collection: str) -> QualityMask | None:
    """Look up a collection's mask. None if it has none, or the collection is unknown."""
    product = PRODUCTS.get(collection)
    return product.mask if product else None
