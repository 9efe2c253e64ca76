"""The collections that a STAC catalogue can supply, and which of their assets are fetched."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from earthrecord.rasters.products import LANDSAT, SENTINEL


@dataclass(frozen=True)
class Collection:
    """What is taken from one collection."""

    product: str
    """Names its folder in a view."""
    assets: Mapping[str, float]
    """The side of each one's pixels in metres, by the Planetary Computer's key."""
    other_keys: Mapping[str, str] = field(default_factory=dict)
    """Earth Search's key of an asset, where that differs."""
    quality_bands: tuple[str, ...] = ()
    """How the names end of the files without which cloud would pass for ground."""
    scene_pattern: str = "(.*)"
    """Its groups are what a scene's id shares with the names of all the scene's files."""
    is_static: bool = False
    """Whether it is one map for all years."""

    def scene_of(self, path: str) -> tuple[str, ...]:
        """Tell which scene a file, or an item's id, belongs to."""
        name = PurePosixPath(path).name
        found = re.match(self.scene_pattern, name)
        return found.groups() if found else (name,)

    def is_quality_band(self, path: str) -> bool:
        """Say whether a file tells which pixels of its scene are clear."""
        endings = tuple(band.lower() for band in self.quality_bands)
        return PurePosixPath(path).stem.lower().endswith(endings)


def _modis(product: str, assets: Mapping[str, float], *quality_bands: str) -> Collection:
    product_day_and_tile = r"(\w+)\.(A\d{7})\.(h\d\dv\d\d)"
    return Collection(
        product, assets, quality_bands=quality_bands, scene_pattern=product_day_and_tile
    )


def _vegetation(product: str, prefix: str, side_m: float) -> Collection:
    bands = ("NDVI", "EVI", "pixel_reliability", "composite_day_of_the_year")
    assets = {f"{prefix}_16_days_{band}": side_m for band in bands}
    return _modis(product, assets, "pixel_reliability")


_LANDSAT = Collection(
    LANDSAT,
    dict.fromkeys(
        ("blue", "green", "red", "nir08", "swir16", "swir22", "lwir", "lwir11", "qa_pixel"), 30
    ),
    quality_bands=("QA_PIXEL",),
    scene_pattern=r"(L\w{3})_\w{4}_(\d{6})_(\d{8})",  # satellite, path and row, day
)
_SENTINEL = Collection(
    SENTINEL,
    {"B02": 10, "B03": 10, "B04": 10, "B08": 10, "B11": 20, "B12": 20, "SCL": 20},
    other_keys={
        "B02": "blue",
        "B03": "green",
        "B04": "red",
        "B08": "nir",  # "nir08" is B8A
        "B11": "swir16",
        "B12": "swir22",
        "SCL": "scl",
    },
    quality_bands=("SCL",),
    scene_pattern=r"(.*)_",  # each datastrip by itself, since each has its own SCL
)
_TEMPERATURE = dict.fromkeys(("LST_Day_1km", "LST_Night_1km", "QC_Day", "QC_Night"), 927)
# Cloud is a code of the snow band itself, which therefore needs no quality band.
_SNOW = dict.fromkeys(("NDSI_Snow_Cover", "NDSI_Snow_Cover_Basic_QA"), 463)

COLLECTIONS = {
    LANDSAT: _LANDSAT,
    SENTINEL: _SENTINEL,
    "sentinel-2-c1-l2a": _SENTINEL,
    "modis-13Q1-061": _vegetation("modis-13Q1-061", "250m", 232),
    "modis-13A1-061": _vegetation("modis-13A1-061", "500m", 463),
    "modis-11A2-061": _modis("modis-11A2-061", _TEMPERATURE, "QC_Day", "QC_Night"),
    "modis-10A1-061": _modis("modis-10A1-061", _SNOW),
    "esa-worldcover": Collection("esa-worldcover", {"map": 10}, is_static=True),
    "cop-dem-glo-30": Collection("cop-dem-glo-30", {"data": 30}, is_static=True),
}
"""By the catalogue's name for each."""

PUBLIC_BUCKETS = {"copernicus-dem-30m": "https://copernicus-dem-30m.s3.eu-central-1.amazonaws.com"}
"""The web address of each bucket that Earth Search names by s3://, though anyone may read it."""
