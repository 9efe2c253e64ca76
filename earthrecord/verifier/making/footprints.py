"""Which samples show the same ground, so that one would give the other's label away."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import rasterio
from rasterio.errors import RasterioError

from earthrecord.rasters.files import is_geotiff
from earthrecord.verifier.making.samples import Footprint, Sample

# Tiles that only share the pixels along an edge do not count.
_LEAST_SHARED_AREA = 0.02


def overlapping_pairs(samples: Sequence[Sample]) -> Iterator[tuple[str, str]]:
    """List the ids of each two samples that overlap, in both orders."""
    import shapely

    by_frame = defaultdict(list)
    for sample in samples:
        if footprint := sample.footprint or _footprint_of_image(sample):
            by_frame[footprint.frame].append((sample.id, shapely.box(*footprint.bounds)))
    for members in by_frame.values():
        ids, boxes = zip(*members, strict=True)
        tree = shapely.STRtree(boxes)
        for index, box in enumerate(boxes):
            near = tree.query(box)
            shared = shapely.area(shapely.intersection(box, tree.geometries[near]))
            smaller = shapely.area(tree.geometries[near]).clip(max=box.area)
            for other in near[shared > _LEAST_SHARED_AREA * smaller]:
                if other != index:
                    yield ids[index], ids[other]


def _footprint_of_image(sample: Sample) -> Footprint | None:
    image = next(iter(sample.inputs.values()))
    if not (isinstance(image, Path) and is_geotiff(image.name)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(image, driver="GTiff") as file:
            if file.crs and not file.transform.is_identity:
                return Footprint(file.crs.to_string(), tuple(file.bounds))
    except RasterioError:
        pass  # whoever reads its pixels says what is wrong with it
    return None
