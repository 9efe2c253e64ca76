"""From one item of a STAC catalogue to the files that a view takes from it."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from earthrecord.authoring.catalogue.collections import PUBLIC_BUCKETS, Collection
from earthrecord.rasters.products import LANDSAT, SENTINEL

StacItem = Mapping[str, Any]
"""As the catalogue sends it."""


class UnusableItem(Exception):
    """An item cannot go into a view. The message says why, in words that fit many items."""


class Clip(NamedTuple):
    """One raster to clip. Saved searches hold these as lists, so a new field needs a default."""

    path: str
    """In the view."""
    href: str
    side_m: float
    """Of its pixels."""
    is_offset_removed: bool = False
    """Whether the provider took the offset out of the numbers, whatever the file's header says."""


class Granule(NamedTuple):
    """A Sentinel-2 item: the part of one datastrip that lies in one tile."""

    stem: str
    """Starts its files' names, and tells a reader whether their numbers carry the offset."""
    is_offset_removed: bool
    tile: str
    satellite: str
    sensed: str
    """When the satellite's pass began, as YYYYMMDDTHHMMSS. All its datastrips share this."""
    processed: str
    baseline: str
    strip_start: str
    """Empty if the item does not say."""


class FoundScene(NamedTuple):
    """What a search keeps of an item."""

    id: str
    clips: list[Clip]
    metadata: dict[str, dict[str, Any]]
    """Its properties, by the path of the file that will hold them."""
    cloud_percent: float | None
    footprint: Mapping[str, Any] | None
    """As GeoJSON."""
    granule: Granule | None


class _SentinelSource(NamedTuple):
    id_pattern: str
    removes_offset: bool
    """Whether it subtracts ESA's 1000 from the stored numbers, or means to."""


_SENTINEL_SOURCES = (
    # The Planetary Computer: ESA's name, less the baseline.
    _SentinelSource(r"S2[A-D]_MSIL2A_\w+", removes_offset=False),
    # Earth Search's sentinel-2-c1-l2a.
    _SentinelSource(r"S2[A-D]_T\w{5}_\d{8}T\d{6}_L2A", removes_offset=False),
    # Earth Search's sentinel-2-l2a. Its `raster:bands` give an offset of -0.1 even where that is
    # gone, and `earthsearch:boa_offset_applied` is false on some scenes with it and some without:
    # github.com/Element84/earth-search/issues/66 and 71. So only a flag that is true is believed.
    _SentinelSource(r"S2[A-D]_\w{4,5}_\d{8}_\d+_L2A", removes_offset=True),
)
_ESA_NAME = re.compile(
    r"(?P<satellite>S2[A-D])_MSIL2A_(?P<sensed>\d{8}T\d{6})(?:_N(?P<baseline>\d{4}))?"
    r"_(?P<orbit>R\d{3})_(?P<tile>T\d\d[A-Z]{3})_(?P<processed>\d{8}T\d{6})"
)
_FIRST_BASELINE_WITH_OFFSET = "0400"


def read_item(collection: Collection, item: StacItem) -> FoundScene:
    """List the files to take from an item. Raise UnusableItem if it cannot be fetched or read."""
    properties = item["properties"]
    if collection.is_static:
        folder = f"static/{collection.product}"
    else:
        year = (properties.get("datetime") or properties.get("start_datetime") or "")[:4]
        folder = f"{collection.product}/{_safe_name(year)}"
    granule = _read_granule(item) if collection.product == SENTINEL else None
    clips = []
    for key, side_m in collection.assets.items():
        asset = item["assets"].get(key) or item["assets"].get(collection.other_keys.get(key))
        if not (asset and asset.get("href")):
            continue
        href = _web_address(asset, properties)
        if granule:
            path = f"{folder}/{granule.stem}_{key}.tif"
            clips.append(Clip(path, href, side_m, granule.is_offset_removed))
        else:
            file_name = _safe_name(PurePosixPath(unquote(urlsplit(href).path)).name)
            clips.append(Clip(f"{folder}/{file_name}", href, side_m))
    if not clips:
        raise UnusableItem(f"none of the assets {', '.join(collection.assets)}")
    metadata = {}
    if collection.product in (LANDSAT, SENTINEL):
        stem = granule.stem if granule else _safe_name(item["id"])
        metadata[f"{folder}/{stem}_metadata.json"] = properties
    cloud_percent = properties.get("eo:cloud_cover")
    return FoundScene(item["id"], clips, metadata, cloud_percent, item.get("geometry"), granule)


def _web_address(asset: Mapping[str, Any], properties: Mapping[str, Any]) -> str:
    """Find where an asset can be read without an account."""
    href: str = asset["href"]
    parts = urlsplit(href)
    if parts.scheme in ("http", "https"):
        return href
    if parts.scheme == "s3" and parts.netloc in PUBLIC_BUCKETS:
        return PUBLIC_BUCKETS[parts.netloc] + parts.path
    if asset.get("storage:requester_pays") or properties.get("storage:requester_pays"):
        raise UnusableItem(f"files in s3://{parts.netloc}, which bills its readers' AWS accounts")
    raise UnusableItem("files that are not on the web")


def _read_granule(item: StacItem) -> Granule:
    """Read a Sentinel-2 item, and name its files so that they tell the truth about the offset."""
    properties = item["properties"]
    sources = [each for each in _SENTINEL_SOURCES if re.fullmatch(each.id_pattern, item["id"])]
    product_name = properties.get("s2:product_uri") or properties.get("sentinel:product_id") or ""
    esa = _ESA_NAME.match(item["id"]) or _ESA_NAME.match(product_name)
    if not (sources and esa):
        raise UnusableItem("named unlike the scenes of the Planetary Computer and Earth Search")
    removes_offset = sources[0].removes_offset
    baseline = str(properties.get("s2:processing_baseline") or esa["baseline"]).replace(".", "")
    if not re.fullmatch(r"\d{4}", baseline):
        raise UnusableItem("no processing baseline, which decides the offset")
    says_removed = properties.get("earthsearch:boa_offset_applied") is True
    if baseline >= _FIRST_BASELINE_WITH_OFFSET and says_removed != removes_offset:
        raise UnusableItem("no telling whether the numbers carry the offset of 1000")
    if removes_offset:
        stem = item["id"]
    else:
        stem = (
            f"{esa['satellite']}_MSIL2A_{esa['sensed']}_N{baseline}_{esa['orbit']}_{esa['tile']}_"
            f"{esa['processed']}"
        )
    strip_start = re.search(r"_S(\d{8}T\d{6})", properties.get("s2:datastrip_id") or "")
    return Granule(
        stem=stem,
        is_offset_removed=removes_offset,
        tile=esa["tile"],
        satellite=esa["satellite"],
        sensed=esa["sensed"],
        processed=esa["processed"],
        baseline=baseline,
        strip_start=strip_start[1] if strip_start else "",
    )


def _safe_name(name: str) -> str:
    """Replace whatever could lead out of a folder, or hide a file."""
    return re.sub(r"[^\w.-]|^\.", "_", name)
