"""The tiles that a dataset lists in a GeoJSON file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rasterio import features, warp

from earthrecord.errors import InputError
from earthrecord.support.text import read_json

FRANCE = "EPSG:2154"
"""Lambert-93, in which both PASTIS and Open-Canopy lie."""


class Tile(NamedTuple):
    """One feature. Without a geometry, it has no bounds and no centre."""

    properties: dict[str, Any]
    bounds: tuple[float, float, float, float] | None
    """In Lambert-93."""
    lon_lat: tuple[float, float] | None


def read_features(path: Path, needed: Sequence[str]) -> Iterator[Tile]:
    """Read a file's features, each of which must have the `needed` properties."""
    document = read_json(path)
    try:
        crs = (document.get("crs") or {}).get("properties", {}).get("name")
        listed = [(each["properties"], each.get("geometry")) for each in document["features"]]
        boxes = [geometry and features.bounds(geometry) for _, geometry in listed]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a GeoJSON collection of features.") from None
    for number, ((properties, _), box) in enumerate(zip(listed, boxes, strict=True), start=1):
        if absent := [name for name in needed if name not in (properties or {})]:
            raise InputError(f"{path}, feature {number} has no {absent[0]}.")
        if not box:
            yield Tile(properties, None, None)
            continue
        left, bottom, right, top = box
        likely_crs = "EPSG:4326" if abs(bottom) <= 90 else FRANCE
        box_crs = crs or likely_crs
        lons, lats = warp.transform(
            box_crs, "EPSG:4326", [(left + right) / 2], [(bottom + top) / 2]
        )
        yield Tile(properties, warp.transform_bounds(box_crs, FRANCE, *box), (lons[0], lats[0]))
