"""Which files of a STAC catalogue a site needs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from urllib3 import Retry

from earthrecord.authoring.catalogue.collections import COLLECTIONS, Collection
from earthrecord.authoring.catalogue.items import (
    Clip,
    FoundScene,
    StacItem,
    UnusableItem,
    read_item,
)
from earthrecord.authoring.catalogue.monthly_scenes import one_a_month
from earthrecord.authoring.outlines.area import Area
from earthrecord.errors import Fault, InputError
from earthrecord.rasters.products import LANDSAT, SENTINEL
from earthrecord.support.checks import require_extra, unknown_name_error
from earthrecord.support.formatting import pluralize

NOT_IN_THE_CATALOGUE = ("VNP13A1", "VNP21A2", "era5-land-monthly", "MCD12Q1")
"""Of the published collections: VIIRS, ERA5-Land and MODIS land cover."""

RETRY = Retry(
    10, backoff_factor=0.8, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None
)

MOST_LEFT_OUT = 0.8
"""To lose a greater share of a collection is a sign of a wrong set-up, and stops the build."""

_PAGE_ITEMS = 100
"""Earth Search fails on a page of over 6 MB, which some 250 Sentinel-2 items fill."""


class Listing(NamedTuple):
    """What a search of one collection found."""

    clips: list[Clip]
    metadata: dict[str, dict[str, Any]]
    """Each scene's properties, by the path of the file that will hold them."""
    unusable: Mapping[str, str] = {}
    """Why each item that cannot be used was passed over, by its id."""


def check_collection(name: str) -> None:
    """Raise InputError unless the collection can be fetched from a catalogue."""
    if name.removeprefix("static/") in NOT_IN_THE_CATALOGUE:
        raise InputError(f"The catalogue lacks {name}. The site can add it from a `folder`.")
    if name not in COLLECTIONS:
        raise unknown_name_error("collection", name, COLLECTIONS)


def search(url: str, name: str, area: Area, years: list[int], max_cloud: float | None) -> Listing:
    """List a collection's files over an area, with each scene in its latest processing.

    Args:
        years: The first and the last.
        max_cloud: The most cloud, in percent, that a Landsat or Sentinel-2 scene may have.
    """
    collection = COLLECTIONS[name]
    if max_cloud is None or collection.product not in (LANDSAT, SENTINEL):
        max_cloud = 100
    scenes = []
    unusable = {}
    for item in _items(url, name, area, years):
        if (item["properties"].get("eo:cloud_cover") or 0) > max_cloud:
            continue
        try:
            scenes.append(read_item(collection, item))
        except UnusableItem as error:
            unusable[item["id"]] = str(error)
    unusable |= dict.fromkeys(_lacking_quality_bands(collection, scenes), "no quality band")
    scenes = [scene for scene in scenes if scene.id not in unusable]
    found = len(scenes) + len(unusable)
    if len(unusable) > MOST_LEFT_OUT * found:
        ((reason, _),) = Counter(unusable.values()).most_common(1)
        raise InputError(
            f"{len(unusable):,} of {pluralize(found, 'scene')} of {name} at {url} cannot be used "
            f"({reason}). Name another `catalogue`, or add the collection from a `folder`."
        )
    if collection.product == SENTINEL:
        scenes = one_a_month(scenes, area)
    else:
        scenes = _latest_processings(collection, scenes)
    listing = Listing([], {}, unusable)
    for scene in scenes:
        listing.clips.extend(scene.clips)
        listing.metadata.update(scene.metadata)
    return listing


def _items(url: str, name: str, area: Area, years: list[int]) -> Iterator[StacItem]:
    """Ask the catalogue for a collection's items, page by page."""
    require_extra("catalogue", "pystac_client")
    from pystac_client import ItemSearch
    from pystac_client.exceptions import APIError
    from pystac_client.stac_api_io import StacApiIO

    found = ItemSearch(
        f"{url.rstrip('/')}/search",
        stac_io=StacApiIO(max_retries=RETRY, timeout=60),
        collections=[name],
        bbox=area.bounds,
        datetime=None if COLLECTIONS[name].is_static else f"{years[0]}/{years[1]}",
        limit=_PAGE_ITEMS,
    )
    try:
        yield from found.items_as_dicts()
    except (APIError, ValueError) as error:  # the latter for a reply that is not JSON
        raise Fault(f"The search for {name} at {url} failed: {str(error)[:300]}") from None


def _lacking_quality_bands(collection: Collection, scenes: list[FoundScene]) -> list[str]:
    """Find the ids of the scenes whose cloud would go unmasked among the masked ones."""
    counts = {
        scene.id: sum(collection.is_quality_band(clip.path) for clip in scene.clips)
        for scene in scenes
    }
    most = max(counts.values(), default=0)
    return [scene_id for scene_id, count in counts.items() if count < most]


def _latest_processings(collection: Collection, scenes: list[FoundScene]) -> list[FoundScene]:
    """Keep one item of each scene: the one that was processed last."""

    def processed(scene: FoundScene) -> list[str]:
        parts = PurePosixPath(scene.clips[0].path).name.split("_")
        # Landsat's names give the level, which a new processing may change, before the time.
        return parts[4:] if collection.product == LANDSAT else parts

    latest = {collection.scene_of(scene.id): scene for scene in sorted(scenes, key=processed)}
    return [latest[key] for key in sorted(latest)]
