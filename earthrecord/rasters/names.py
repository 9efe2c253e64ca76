"""Product, satellite, day and band, from the names that providers give."""

import os
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from earthrecord.rasters.products import LANDSAT, OLD_LANDSAT, PRODUCTS, SENTINEL

_LANDSAT = re.compile(r"L[TEC]0(\d)_L2S[PR]_(\d{6})_(\d{8})")
_OLD_LANDSAT = re.compile(r"(?<![A-Z])L[TEC](\d)(\d{6})(\d{7})[A-Z]{3}\d\d")
_MODIS = re.compile(r"(M[OY]D)(13Q1|13A1|11A2|10A1)|VNP13A1|VNP21A2|MCD12Q1")
_LANDSAT_BAND = re.compile(r"_SR_B([1-7])(?!\d)|_(ST_B(?:6|10))|_(QA_PIXEL|QA_RADSAT)")
_MODIS_SATELLITES = {"MOD": "Terra", "MYD": "Aqua", "VNP": "Suomi NPP"}
_WORLDCOVER = re.compile(r"ESA_WorldCover_10m_(\d{4})(?:_v\d+_([NS]\d+[EW]\d+))?")
_ELEVATION = re.compile(r"Copernicus_DSM_(?:COG_)?10_(\w+?)_DEM")
_SENTINEL_BAND = re.compile(r"(?:^|_)(B0\d|B1[12]|B8A|SCL)(?:_[126]0m)?(?:_[a-z]+)?$")
_TM_BANDS = ("blue", "green", "red", "nir08", "swir16", "lwir", "swir22")
_OLI_BANDS = ("coastal", "blue", "green", "red", "nir08", "swir16", "swir22")


class ParsedName(NamedTuple):
    """What a name says about its raster. A field is empty where the name does not say."""

    collection: str = ""
    satellite: str = ""
    day: date | None = None
    tile: str = ""
    band: str = ""


def parse_path(path: str) -> ParsedName:
    """Parse the name of the file at `path`."""
    return parse_name(os.path.splitext(os.path.basename(path))[0])


def parse_name(name: str) -> ParsedName:
    """Parse a file's name without its ending, a band's description, or both with a space."""
    if found := _LANDSAT.search(name):
        mission, tile, day = found.groups()
        band = _landsat_band(name, mission)
        return ParsedName(LANDSAT, f"Landsat {mission}", _day(day, "%Y%m%d"), tile, band)
    if found := _OLD_LANDSAT.search(name):
        mission, tile, day = found.groups()
        band = band_in(name, OLD_LANDSAT)
        return ParsedName(OLD_LANDSAT, f"Landsat {mission}", _day(day, "%Y%j"), tile, band)
    if found := _MODIS.search(name):
        return _parse_modis(name, found)
    if found := _WORLDCOVER.search(name):
        return ParsedName("esa-worldcover", "", _day(found[1], "%Y"), found[2] or "", "map")
    if found := _ELEVATION.search(name):
        return ParsedName("cop-dem-glo-30", "", date(2015, 1, 1), found[1], "elevation")
    return _parse_sentinel(name) or ParsedName(day=_plain_day(name))


def _landsat_band(name: str, mission: str) -> str:
    found = _LANDSAT_BAND.search(name)
    if not found:
        return ""
    number, thermal, quality = found.groups()
    if thermal:
        return "lwir"
    if quality:
        return quality.lower()
    bands = _OLI_BANDS if mission in ("8", "9") else _TM_BANDS
    return bands[int(number) - 1]


def _parse_modis(name: str, product: re.Match[str]) -> ParsedName:
    collection = f"modis-{product[2]}-061" if product[2] else product[0]
    satellite = _MODIS_SATELLITES.get(product[0][:3], "")
    period = _search(r"(?:\.A|doy)(\d{7})", name)
    day = _day(period, "%Y%j") if period else _plain_day(name)
    tile = _search(r"(h\d\dv\d\d)", name)
    return ParsedName(collection, satellite, day, tile, band_in(name, collection))


def _parse_sentinel(name: str) -> ParsedName | None:
    band = ""
    for word in name.split(" "):
        if found := _SENTINEL_BAND.search(word):
            band = found[1]
            break
    unit = _search(r"S2([A-D])_", name)
    tile = _search(r"T(\d\d[A-Z]{3})_", name)
    if band or (unit and tile):
        return ParsedName(SENTINEL, f"Sentinel-2{unit}", _plain_day(name), tile, band)
    return None


def _search(pattern: str, name: str) -> str:
    """Find the text of the pattern's first group. Empty if the pattern does not match."""
    found = re.search(pattern, name)
    return found[1] if found else ""


def band_in(name: str, collection: str) -> str:
    """Find the longest of the collection's bands that stands in the name as whole words."""
    if collection not in PRODUCTS:
        return ""
    words = f"_{re.sub(r'[^a-z0-9]+', '_', name.lower())}_"
    bands = [band for band in PRODUCTS[collection].codings if f"_{band.lower()}_" in words]
    return max(bands, key=len, default="")


def _plain_day(name: str) -> date | None:
    found = re.search(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?!\d)", name)
    return _day("".join(found.groups()), "%Y%m%d") if found else None


def _day(text: str, form: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(text, form).date()
    return None


def satellite_named(typed: str) -> str:
    """Put a satellite's name in our spelling, so that an alteration of Terra finds `terra` too."""
    return _SATELLITES.get(_letters(typed), typed)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


_SATELLITES = {
    _letters(name): name
    for name in ("Terra", "Aqua", "Suomi NPP", *(f"Landsat {number}" for number in range(1, 10)))
}
