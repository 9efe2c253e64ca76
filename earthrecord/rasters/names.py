"""Product, satellite, day and band, from the names that providers give."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from earthrecord.rasters.products import LANDSAT, OLD_LANDSAT, PRODUCTS, SENTINEL

_LANDSAT = re.compile(r"L[TEC]0(\d)_L2S[PR]_(\d{6})_(\d{8})")
_OLD_LANDSAT = re.compile(r"(?<![A-Z])L[TEC](\d)(\d{6})(\d{7})[A-Z]{3}\d\d")
_MODIS = re.compile(r"(M[OY]D)(13Q1|13A1|11A2|10A1)|VNP13A1|VNP21A2|MCD12Q1")
_SENTINEL_BAND = re.compile(r"(?:^|_)(B0\d|B1[12]|B8A|SCL)(?:_[126]0m)?(?:_[a-z]+)?$")
_TM_BANDS = ("blue", "green", "red", "nir08", "swir16", "lwir", "swir22")
_OLI_BANDS = ("coastal", "blue", "green", "red", "nir08", "swir16", "swir22")


class Label(NamedTuple):
    """Empty where the name does not say."""

    collection: str = ""
    satellite: str = ""
    day: date | None = None
    tile: str = ""
    band: str = ""


def recognise(name: str) -> Label:
    """`name` is a file's without its ending, a band's description, or both with a space between."""
    if found := _LANDSAT.search(name):
        band = re.search(r"_SR_B([1-7])(?!\d)|_(ST_B(?:6|10))|_(QA_PIXEL|QA_RADSAT)", name)
        common = _OLI_BANDS if found[1] in "89" else _TM_BANDS
        key = (
            "" if not band else common[int(band[1]) - 1] if band[1] else (band[3] or "lwir").lower()
        )
        return Label(LANDSAT, f"Landsat {found[1]}", _day(found[3], "%Y%m%d"), found[2], key)
    if found := _OLD_LANDSAT.search(name):
        day = _day(found[3], "%Y%j")
        return Label(OLD_LANDSAT, f"Landsat {found[1]}", day, found[2], band_in(name, OLD_LANDSAT))
    if found := _MODIS.search(name):
        collection = f"modis-{found[2]}-061" if found[2] else found[0]
        satellite = {"MOD": "Terra", "MYD": "Aqua", "VNP": "Suomi NPP"}.get(found[0][:3], "")
        period, tile = re.search(r"(?:\.A|doy)(\d{7})", name), re.search(r"h\d\dv\d\d", name)
        day = _day(period[1], "%Y%j") if period else _plain_day(name)
        return Label(collection, satellite, day, tile[0] if tile else "", band_in(name, collection))
    if found := re.search(r"ESA_WorldCover_10m_(\d{4})(?:_v\d+_([NS]\d+[EW]\d+))?", name):
        return Label("esa-worldcover", "", _day(found[1], "%Y"), found[2] or "", "map")
    if found := re.search(r"Copernicus_DSM_(?:COG_)?10_(\w+?)_DEM", name):
        return Label("cop-dem-glo-30", "", date(2015, 1, 1), found[1], "elevation")
    band = next(filter(None, map(_SENTINEL_BAND.search, name.split(" "))), None)
    unit, tile = re.search(r"S2([A-D])_", name), re.search(r"T(\d\d[A-Z]{3})_", name)
    if band or (unit and tile):
        satellite = f"Sentinel-2{unit[1] if unit else ''}"
        return Label(
            SENTINEL, satellite, _plain_day(name), tile[1] if tile else "", band[1] if band else ""
        )
    return Label(day=_plain_day(name))


def band_in(name: str, collection: str) -> str:
    """The longest of the product's bands that stands in the name as whole words."""
    words = f"_{re.sub(r'[^a-z0-9]+', '_', name.lower())}_"
    known = PRODUCTS[collection].codings if collection in PRODUCTS else ()
    return max((band for band in known if f"_{band.lower()}_" in words), key=len, default="")


def _plain_day(name: str) -> date | None:
    found = re.search(r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?!\d)", name)
    return _day("".join(found.groups()), "%Y%m%d") if found else None


def _day(text: str, form: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(text, form).date()
    return None


def satellite_named(typed: str) -> str:
    """In our spelling, or else an alteration of Terra would pass over the bands of `terra`."""
    return _SATELLITES.get(_letters(typed), typed)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


_SATELLITES = {
    _letters(name): name
    for name in ("Terra", "Aqua", "Suomi NPP", *(f"Landsat {number}" for number in range(1, 10)))
}
