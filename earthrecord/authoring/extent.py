"""Where a site's rasters lie, and whether its outline lies there too."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from rasterio.warp import transform_bounds

from earthrecord.authoring.outlines.area import Area
from earthrecord.errors import InputError
from earthrecord.rasters.files import Grid, open_record_file, rasters_among, variables_of
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.proposals import explain_unplaced
from earthrecord.rasters.survey import Unplaced

_RASTERS_MEASURED = 20

Box = tuple[float, float, float, float]
"""West, south, east and north, in degrees. Across the 180th meridian, west is the greater."""


def area_of_rasters(
    sources: Mapping[str, Path], layers: list[Layer], unplaced: list[Unplaced]
) -> Area:
    """Make the box around some of a site's rasters, for a site that has no outline."""
    variables = {layer.path: layer.variable for layer in layers}
    rasters = sorted(variables) or rasters_among(sources)
    step = 1 + len(rasters) // _RASTERS_MEASURED
    # Some from all over the record, and one of each tile.
    of_tiles = {(layer.collection, layer.tile): layer.path for layer in layers}
    boxes = []
    for path in dict.fromkeys([*rasters[::step], *of_tiles.values()]):
        if box := _box_of(locate(sources, path), variables.get(path)):
            boxes.append(box)
    if not boxes:
        seen = explain_unplaced(unplaced)
        raise InputError(f"No raster says where it lies. Give the site an `area`. {seen}".strip())
    wests, souths, easts, norths = zip(*boxes, strict=True)
    widest = max(east - west for west, _, east, _ in boxes)
    crosses = any(west > east or east > 181 for west, _, east, _ in boxes)
    if crosses or max(easts) - min(wests) > max(180, widest + 1):
        raise InputError(
            "The rasters span the 180th meridian. Make a site of each side, each with an `area`."
        )
    return Area.of_box(min(wests), min(souths), max(easts), max(norths))


def locate(sources: Mapping[str, Path], path: str) -> Path:
    """Find where a path of the view can be read now. A Zarr store is found by a file in it."""
    if path in sources:
        return sources[path]
    inner = next(each for each in sources if each.startswith(f"{path}/"))
    return Path(str(sources[inner]).removesuffix(inner[len(path) :]))


def check_overlap(area: Area, sources: Mapping[str, Path], layers: list[Layer]) -> list[str]:
    """Raise InputError if the area misses all rasters. Warn of each product that it may miss."""
    by_collection = defaultdict(list)
    for layer in layers:
        by_collection[layer.collection].append(layer)
    warnings = []
    missed: dict[str, Box] = {}
    for collection, own in by_collection.items():
        for path, variable in dict.fromkeys((layer.path, layer.variable) for layer in own):
            with open_record_file(locate(sources, path), variable) as raster:
                grid = raster.grid
            if not grid.crs:
                warnings.append(
                    f"{path} does not say where it lies, so the outline cannot be found in it."
                )
                break
            check_longitudes(path, grid, area)
            box = _box_around(grid)
            if _meets(area, box):
                missed.pop(collection, None)
                break
            missed.setdefault(collection, box)
    if missed and len(missed) == len(by_collection):
        raise InputError(
            f"The outline lies at {_place(area.bounds)}, and the rasters at "
            f"{_place(next(iter(missed.values())))}. Give the site the `area` that belongs to them."
        )
    for collection, box in missed.items():
        warnings.append(f"{collection} lies at {_place(box)}, outside the outline.")
    return warnings


def check_longitudes(path: str, grid: Grid, area: Area) -> None:
    """Raise InputError if a raster counts longitudes to 360, and the area's are negative."""
    if grid.crs.is_geographic and grid.bounds[2] > 181 and area.bounds[0] < grid.bounds[0]:
        raise InputError(
            f"{path} counts longitude from 0 to 360, and the outline from -180 to 180. Save it "
            "anew, for example with xarray's `assign_coords(lon=(cube.lon + 180) % 360 - 180)` and "
            "`sortby('lon')`."
        )


def _meets(area: Area, box: Box) -> bool:
    import shapely

    outline = area.shape()
    west, south, east, north = box
    sides = [(west, east)] if west < east else [(west, 180), (-180, east)]
    return any(outline.intersects(shapely.box(left, south, right, north)) for left, right in sides)


def _box_of(path: Path, variable: str | None) -> Box | None:
    """Measure a raster. None if it does not say where it lies.

    Args:
        variable: None for a file that is not placed, and so need not be readable.
    """
    try:
        name = variables_of(path)[-1] if variable is None else variable
        with open_record_file(path, name) as raster:
            grid = raster.grid
    except (InputError, IndexError):
        if variable is not None:
            raise
        return None
    return _box_around(grid) if grid.crs else None


def _box_around(grid: Grid) -> Box:
    west, south, east, north = transform_bounds(grid.crs, "EPSG:4326", *grid.bounds)
    return west, south, east, north


def _place(box: Box) -> str:
    west, south, east, north = box
    return f"longitude {west:.3f} to {east:.3f}, latitude {south:.3f} to {north:.3f}"
