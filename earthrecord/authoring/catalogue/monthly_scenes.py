"""Choosing each month's Sentinel-2 scene: the one that sees most of the area clearly."""

from collections import defaultdict
from typing import NamedTuple

import shapely
from shapely.geometry import shape

from earthrecord.authoring.catalogue.items import FoundScene, Granule
from earthrecord.authoring.outlines.area import Area

_LEAST_NEW_SHARE = 0.01
"""Of the area. Two processings of one scene have footprints that differ a little."""


class _Part(NamedTuple):
    """One item of a pass over a tile."""

    scene: FoundScene
    granule: Granule


class _Pass(NamedTuple):
    """The datastrips of one pass over a tile, and the shares of the area that they see."""

    scenes: list[FoundScene]
    clear_share: float
    covered_share: float


def one_a_month(scenes: list[FoundScene], area: Area) -> list[FoundScene]:
    """Keep each month's best pass over each tile, with all of its datastrips."""
    polygons = [shape({"type": "Polygon", "coordinates": rings}) for rings in area.polygons]
    outline = shapely.union_all(shapely.make_valid(polygons))
    parts = defaultdict(list)
    for scene in scenes:
        if granule := scene.granule:
            parts[granule.tile, granule.sensed, granule.satellite].append(_Part(scene, granule))
    months = defaultdict(list)
    for (tile, sensed, _), parts_of_pass in sorted(parts.items()):
        months[tile, sensed[:6]].append(_join(parts_of_pass, outline))
    chosen = []
    for passes in months.values():
        best = max(passes, key=lambda each: (each.clear_share, each.covered_share))
        chosen += best.scenes
    return chosen


def _join(parts: list[_Part], outline: shapely.Geometry) -> _Pass:
    """Put a pass together from its items, without those that a later processing replaces.

    Ids do not tell a second datastrip from a second processing, so the footprints decide too.
    """
    whole = outline.area or 1  # an outline may be a mere line
    kept: list[_Part] = []
    unseen = outline
    clear_share = covered_share = 0.0
    latest_first = sorted(
        parts, key=lambda part: (part.granule.processed, part.scene.id), reverse=True
    )
    for part in latest_first:
        footprint = _footprint(part.scene)
        new_share = unseen.intersection(footprint).area / whole
        is_other_strip = footprint.intersects(outline) and all(
            _are_two_strips(part.granule, other.granule) for other in kept
        )
        if kept and new_share < _LEAST_NEW_SHARE and not is_other_strip:
            continue
        kept.append(part)
        unseen = unseen.difference(footprint)
        covered_share += new_share
        if part.scene.cloud_percent is not None:
            clear_share += new_share * (1 - part.scene.cloud_percent / 100)
    # Rounded, so that equals stay equal and the earliest wins on every machine.
    return _Pass([part.scene for part in kept], round(clear_share, 9), round(covered_share, 9))


def _are_two_strips(one: Granule, other: Granule) -> bool:
    # Under another baseline, the same datastrip may start some seconds apart.
    return one.baseline == other.baseline and one.strip_start != other.strip_start


def _footprint(scene: FoundScene) -> shapely.Geometry:
    return shapely.make_valid(shape(scene.footprint)) if scene.footprint else shapely.Polygon()
