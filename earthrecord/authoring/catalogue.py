"""Which files of a STAC catalogue a site needs."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from urllib3 import Retry

from earthrecord.authoring.area import Area
from earthrecord.errors import Fault, InputError
from earthrecord.rasters.products import LANDSAT, SENTINEL
from earthrecord.support.checks import require_extra, unknown_name_error

NOT_IN_THE_CATALOGUE = ("VNP13A1", "VNP21A2", "era5-land-monthly", "MCD12Q1")
"""Of the published collections: VIIRS, ERA5-Land and MODIS land cover."""

RETRY = Retry(
    10, backoff_factor=0.8, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None
)

_StacItem = dict[str, Any]
"""As the catalogue sends it."""
_Acquisition = tuple[str, ...]
"""The parts of an item's id that stay the same when a scene is processed again."""


@dataclass(frozen=True)
class _Collection:
    """Which assets of a collection are fetched."""

    assets: dict[str, float]
    """The side of each one's pixels, in metres."""
    is_static: bool = False
    """Whether it is one map for all years."""


def _vegetation(prefix: str, side_m: float) -> _Collection:
    bands = ("NDVI", "EVI", "pixel_reliability", "composite_day_of_the_year")
    return _Collection({f"{prefix}_16_days_{band}": side_m for band in bands})


_LANDSAT_BANDS = ("blue", "green", "red", "nir08", "swir16", "swir22", "lwir", "lwir11", "qa_pixel")
_COLLECTIONS = {
    LANDSAT: _Collection(dict.fromkeys(_LANDSAT_BANDS, 30)),
    SENTINEL: _Collection(
        dict.fromkeys(("B02", "B03", "B04", "B08"), 10) | dict.fromkeys(("B11", "B12", "SCL"), 20)
    ),
    "modis-13Q1-061": _vegetation("250m", 232),
    "modis-13A1-061": _vegetation("500m", 463),
    "modis-11A2-061": _Collection(
        dict.fromkeys(("LST_Day_1km", "LST_Night_1km", "QC_Day", "QC_Night"), 927)
    ),
    "modis-10A1-061": _Collection(
        dict.fromkeys(("NDSI_Snow_Cover", "NDSI_Snow_Cover_Basic_QA"), 463)
    ),
    "esa-worldcover": _Collection({"map": 10}, is_static=True),
    "cop-dem-glo-30": _Collection({"data": 30}, is_static=True),
}


class Clip(NamedTuple):
    """One raster to clip: its path in the view, its address, and the side of its pixels."""

    path: str
    href: str
    side_m: float


class Listing(NamedTuple):
    """The files that a search found."""

    clips: list[Clip]
    metadata: dict[str, dict[str, Any]]
    """Each scene's properties, by the path of the file that will hold them."""


class _FoundScene(NamedTuple):
    listing: Listing
    processed: str
    """Sorts by the time of processing."""
    cloud_percent: float


def check_collection(name: str) -> None:
    """Raise InputError unless the collection can be fetched from a catalogue."""
    if name.removeprefix("static/") in NOT_IN_THE_CATALOGUE:
        raise InputError(f"The catalogue lacks {name}. The site can add it from a `folder`.")
    if name not in _COLLECTIONS:
        raise unknown_name_error("collection", name, _COLLECTIONS)


def search(url: str, name: str, area: Area, years: list[int], max_cloud: float | None) -> Listing:
    """List a collection's files over an area, with each scene in its latest processing.

    Args:
        years: The first and the last.
        max_cloud: The most cloud, in percent, that a Landsat or Sentinel-2 scene may have.
    """
    require_extra("catalogue", "pystac_client")
    from pystac_client import ItemSearch
    from pystac_client.exceptions import APIError
    from pystac_client.stac_api_io import StacApiIO

    collection = _COLLECTIONS[name]
    found = ItemSearch(
        f"{url.rstrip('/')}/search",
        stac_io=StacApiIO(max_retries=RETRY, timeout=60),
        collections=[name],
        bbox=area.bounds,
        datetime=None if collection.is_static else f"{years[0]}/{years[1]}",
        limit=250,
    )
    scenes: dict[_Acquisition, _FoundScene] = {}
    try:
        for item in found.items_as_dicts():
            cloud = item["properties"].get("eo:cloud_cover") or 0
            if name in (LANDSAT, SENTINEL) and max_cloud is not None and cloud > max_cloud:
                continue
            listing = _listing(name, item)
            if not listing.clips:
                continue
            key = _acquisition(name, item["id"])
            scene = _FoundScene(listing, _processed(name, item, listing), cloud)
            if key not in scenes or scene.processed >= scenes[key].processed:
                scenes[key] = scene
    except APIError as error:
        raise Fault(f"The search for {name} at {url} failed: {str(error)[:300]}") from None
    if name == SENTINEL:
        scenes = _one_a_month(scenes)
    joined = Listing([], {})
    for key in sorted(scenes):
        joined.clips.extend(scenes[key].listing.clips)
        joined.metadata.update(scenes[key].listing.metadata)
    return joined


def _acquisition(name: str, item_id: str) -> _Acquisition:
    parts = item_id.split("." if name.startswith("modis") else "_")
    if name == LANDSAT:
        kept = (0, 2, 3)  # satellite, path and row, day
    elif name == SENTINEL:
        kept = (4, 2, 0)  # tile, time, satellite
    else:
        kept = (0, 1, 2)  # product, day, tile
    if _COLLECTIONS[name].is_static or len(parts) <= max(kept):
        return item_id, item_id
    return tuple(parts[index] for index in kept)


def _processed(name: str, item: _StacItem, listing: Listing) -> str:
    """Find a text that is greatest for the latest processing of a scene."""
    if name == SENTINEL:
        return str(item["id"])
    file_name = PurePosixPath(listing.clips[0].path).name
    if name == LANDSAT:
        return "_".join(file_name.split("_")[4:])
    return file_name


def _one_a_month(scenes: dict[_Acquisition, _FoundScene]) -> dict[_Acquisition, _FoundScene]:
    """Keep each month's least cloudy Sentinel-2 scene of each tile, as the published views do."""
    clearest = {}
    cloudiest_first = sorted(scenes, key=lambda key: (-scenes[key].cloud_percent, key))
    for key in cloudiest_first:
        tile, month = key[0], key[1][:6]
        clearest[tile, month] = key
    return {key: scenes[key] for key in clearest.values()}


def _listing(name: str, item: _StacItem) -> Listing:
    """List the files to take from one item."""
    collection = _COLLECTIONS[name]
    properties = item["properties"]
    year = (properties.get("datetime") or properties.get("start_datetime") or "")[:4]
    folder = f"static/{name}" if collection.is_static else f"{name}/{_safe_name(year)}"
    stem = _safe_name(item["id"])
    baseline = properties.get("s2:processing_baseline")
    if name == SENTINEL and baseline:
        # The baseline decides the offset, and the files' own names lack it.
        stem = re.sub(r"_(R\d{3})_", rf"_N{_safe_name(baseline).replace('.', '')}_\1_", stem)
    listing = Listing([], {})
    for asset, side_m in collection.assets.items():
        href = item["assets"].get(asset, {}).get("href")
        if not href:
            continue
        if urlsplit(href).scheme not in ("http", "https"):
            raise InputError(f"The item {item['id']} has an asset that is not on the web: {href}")
        if name == SENTINEL:
            file_name = f"{stem}_{asset}.tif"
        else:
            file_name = _safe_name(PurePosixPath(unquote(urlsplit(href).path)).name)
        listing.clips.append(Clip(f"{folder}/{file_name}", href, side_m))
    if name in (LANDSAT, SENTINEL):
        listing.metadata[f"{folder}/{stem}_metadata.json"] = properties
    return listing


def _safe_name(name: str) -> str:
    """Replace whatever could lead out of a folder, or hide a file."""
    return re.sub(r"[^\w.-]|^\.", "_", name)
