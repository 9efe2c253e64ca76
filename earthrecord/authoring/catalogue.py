"""Which files of a STAC catalogue a site needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from urllib3 import Retry

from earthrecord.authoring.area import Area
from earthrecord.errors import Fault, InputError
from earthrecord.rasters.products import LANDSAT, SENTINEL
from earthrecord.support.checks import require_extra, unknown

NOT_IN_THE_CATALOGUE = ("VNP13A1", "VNP21A2", "era5-land-monthly", "MCD12Q1")
"""Of the published collections: VIIRS, ERA5-Land and MODIS land cover."""

RETRY = Retry(
    10, backoff_factor=0.8, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None
)

Item = dict[str, Any]


@dataclass(frozen=True)
class _Collection:
    assets: dict[str, float]
    """The side of each one's pixels, in metres."""
    is_static: bool = False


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
    path: str
    href: str
    side_m: float


class Listing(NamedTuple):
    clips: list[Clip]
    metadata: dict[str, dict[str, Any]]
    """Each scene's, by the path of its file."""


def check_collection(name: str) -> None:
    if name.removeprefix("static/") in NOT_IN_THE_CATALOGUE:
        raise InputError(f"The catalogue lacks {name}. The site can add it from a `folder`.")
    if name not in _COLLECTIONS:
        raise unknown("collection", name, _COLLECTIONS)


def search(url: str, name: str, area: Area, years: list[int], max_cloud: float | None) -> Listing:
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
    newest: dict[tuple[str, ...], tuple[str, Listing, float]] = {}
    try:
        for item in found.items_as_dicts():
            cloud = item["properties"].get("eo:cloud_cover") or 0
            if name in (LANDSAT, SENTINEL) and max_cloud is not None and cloud > max_cloud:
                continue
            # Names end in the time of processing, so the greatest is the latest.
            if (listing := _listing(name, item)).clips:
                key, entry = (
                    _acquisition(name, item["id"]),
                    (_processed(name, item, listing), listing, cloud),
                )
                newest[key] = max(entry, newest.get(key, entry), key=lambda each: each[0])
    except APIError as error:
        raise Fault(f"The search for {name} at {url} failed: {str(error)[:300]}") from None
    chosen = dict(_one_a_month(newest)) if name == SENTINEL else newest
    listings = [chosen[key][1] for key in sorted(chosen)]
    metadata = {path: facts for each in listings for path, facts in each.metadata.items()}
    return Listing([clip for each in listings for clip in each.clips], metadata)


def _acquisition(name: str, item_id: str) -> tuple[str, ...]:
    parts = item_id.split("." if name.startswith("modis") else "_")
    kept = {LANDSAT: (0, 2, 3), SENTINEL: (4, 2, 0)}.get(name, (0, 1, 2))
    is_usual = len(parts) > max(kept) and not _COLLECTIONS[name].is_static
    return tuple(parts[index] for index in kept) if is_usual else (item_id, item_id)


def _processed(name: str, item: Item, listing: Listing) -> str:
    stem = PurePosixPath(listing.clips[0].path).name
    return (
        str(item["id"])
        if name == SENTINEL
        else "_".join(stem.split("_")[4:])
        if name == LANDSAT
        else stem
    )


def _one_a_month(scenes: dict[tuple[str, ...], tuple[str, Listing, float]]) -> Iterator[Any]:
    """The least cloudy of each tile, as in the published views."""
    best = {}
    for key in sorted(scenes, key=lambda key: (-scenes[key][2], key)):
        best[key[0], key[1][:6]] = key
    return ((key, scenes[key]) for key in best.values())


def _listing(name: str, item: Item) -> Listing:
    collection, facts = _COLLECTIONS[name], item["properties"]
    year = (facts.get("datetime") or facts.get("start_datetime") or "")[:4]
    folder = f"static/{name}" if collection.is_static else f"{name}/{_safe(year)}"
    stem, clips = _safe(item["id"]), []
    if name == SENTINEL and (baseline := facts.get("s2:processing_baseline")):
        # The baseline decides the offset, and the files' own names lack it.
        stem = re.sub(r"_(R\d{3})_", rf"_N{_safe(baseline).replace('.', '')}_\1_", stem)
    for key, side_m in collection.assets.items():
        if href := item["assets"].get(key, {}).get("href"):
            if urlsplit(href).scheme not in ("http", "https"):
                raise InputError(
                    f"The item {item['id']} has an asset that is not on the web: {href}"
                )
            own = _safe(PurePosixPath(unquote(urlsplit(href).path)).name)
            clips.append(
                Clip(f"{folder}/{f'{stem}_{key}.tif' if name == SENTINEL else own}", href, side_m)
            )
    has_metadata = name in (LANDSAT, SENTINEL)
    return Listing(clips, {f"{folder}/{stem}_metadata.json": facts} if has_metadata else {})


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]|^\.", "_", name)
