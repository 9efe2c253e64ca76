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
    facts: dict[str, Any]
    bounds: tuple[float, float, float, float] | None
    """In Lambert-93."""
    lon_lat: tuple[float, float] | None


def read_features(path: Path, needed: Sequence[str]) -> Iterator[Tile]:
    document = read_json(path)
    try:
        crs = (document.get("crs") or {}).get("properties", {}).get("name")
        listed = [(each["properties"], each.get("geometry")) for each in document["features"]]
        boxes = [geometry and features.bounds(geometry) for _, geometry in listed]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a GeoJSON collection of features.") from None
    for number, ((facts, _), box) in enumerate(zip(listed, boxes, strict=True), start=1):
        if absent := [name for name in needed if name not in (facts or {})]:
            raise InputError(f"{path}, feature {number} has no {absent[0]}.")
        if not box:
            yield Tile(facts, None, None)
            continue
        own = crs or ("EPSG:4326" if abs(box[1]) <= 90 else FRANCE)
        (lon,), (lat,) = warp.transform(
            own, "EPSG:4326", [(box[0] + box[2]) / 2], [(box[1] + box[3]) / 2]
        )
        yield Tile(facts, warp.transform_bounds(own, FRANCE, *box), (lon, lat))
