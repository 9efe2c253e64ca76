"""An outline as its file has it, and the way from there to valid polygons in degrees."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.warp import transform

from earthrecord.errors import InputError
from earthrecord.scoring.fields import is_number

LON_LAT = "EPSG:4326"

_DECIMALS = 7
"""About a centimetre. The digits beyond it differ between machines."""
_LONGEST_EDGE_M = 1000
_ATTRIBUTE_SUFFIXES = (".dbf", ".dat", ".mid")
"""The files in which shapefiles and MapInfo keep their columns."""


class Feature(NamedTuple):
    """A feature that has polygons."""

    number: int
    """Its position among all the features of its layer, from 1."""
    polygons: list[Any]
    """As the coordinates of a GeoJSON MultiPolygon."""
    label: Any = None
    """Its value in the column that was asked for."""


@dataclass(frozen=True)
class Outline:
    """The features of one layer of a vector file, in the layer's own coordinates."""

    path: Path
    features: list[Feature]
    crs: CRS
    is_verbatim: bool = False
    """Its coordinates are used exactly as they are, since studies resume under their hash."""

    def polygons_in_degrees(self) -> list[Any]:
        """Join the features into the coordinates of one MultiPolygon, in longitude and latitude."""
        polygons = [polygon for feature in self.features for polygon in feature.polygons]
        if self.is_verbatim:
            self._check_degrees(*bounds_of(polygons))
            return polygons

        import shapely

        try:
            shapes = [_flat_shape(polygon) for polygon in polygons]
        except (ValueError, TypeError):
            raise InputError(f"{self.path} has a ring that is not three or more points.") from None
        if self.crs != LON_LAT:
            shapes = self._reprojected(shapes)
        self._check_degrees(*shapely.total_bounds(shapes))
        # Each is repaired alone, or the overlap of two would become a hole.
        parts = list(polygons_in(shapely.make_valid(shapes)))
        if not parts:
            raise InputError(f"The polygons of {self.path} enclose nothing.")
        if not shapely.MultiPolygon(parts).is_valid:
            parts = list(polygons_in([shapely.union_all(parts).normalize()]))
        return [coordinates_of(part) for part in shapely.orient_polygons(parts)]

    def check_is_not_among(self, shown: Iterable[Path]) -> None:
        """Refuse to show the agent the outline's own file, whose columns may tell the answer."""
        if self.is_verbatim:  # `build` keeps such a file, and warns of it
            return
        own = self.path.resolve()
        names = {own.name.lower(), *(own.stem.lower() + end for end in _ATTRIBUTE_SUFFIXES)}
        for path in shown:
            is_own = path.name.lower() in names and path.resolve().parent == own.parent
            if is_own or (own.is_dir() and path.resolve().is_relative_to(own)):
                raise InputError(
                    f"{path} would show the agent the columns of the `area`. "
                    "Move it out of the site's folder, or `exclude` it."
                )

    def _reprojected(self, shapes: list[Any]) -> Any:
        import shapely

        if self.crs.is_projected and are_degrees(*shapely.total_bounds(shapes)):
            raise InputError(
                f"{self.path} seems to be in degrees, but its CRS is a projected one. "
                "Correct the CRS."
            )
        to_degrees = partial(shapely.transform, transformation=self._to_degrees)
        corners_only = to_degrees(shapes)
        if not self.crs.is_projected:
            return corners_only
        # An edge that is straight on the map is a curve in degrees.
        _, unit_m = self.crs.linear_units_factor
        return to_degrees(shapely.segmentize(shapes, _LONGEST_EDGE_M / unit_m))

    def _to_degrees(self, points: np.ndarray) -> np.ndarray:
        outside = InputError(
            f"{self.path} has coordinates that its CRS cannot hold. Check its CRS."
        )
        if not (np.abs(points) < 1e9).all():
            raise outside
        try:
            with rasterio.Env():
                degrees = np.column_stack(transform(self.crs, LON_LAT, *points.T))
        except CPLE_BaseError:
            raise outside from None
        if not np.isfinite(degrees).all():
            raise outside
        return degrees.round(_DECIMALS)

    def _check_degrees(self, west: float, south: float, east: float, north: float) -> None:
        if not (-360 <= west <= east <= 360 and -90 <= south <= north <= 90):
            raise InputError(
                f"{self.path} is not in longitude and latitude. Save it with its CRS, or if it "
                "names none, give the site an `area_crs`, such as EPSG:32633."
            )
        if east - west > 180 or west < 180 < east or west < -180 < east:
            raise InputError(f"{self.path} spans the 180th meridian. Make a site of each side.")
        if not are_degrees(west, south, east, north):
            raise InputError(f"{self.path} has longitudes beyond 180. Save them as -180 to 180.")
        if west == east or south == north:
            raise InputError(f"The polygons of {self.path} enclose nothing.")


def are_degrees(west: float, south: float, east: float, north: float) -> bool:
    """Say whether a box could be one of longitudes and latitudes."""
    return -180 <= west <= east <= 180 and -90 <= south <= north <= 90


def bounds_of(polygons: list[Any]) -> tuple[float, float, float, float]:
    """Find west, south, east and north of the coordinates of a MultiPolygon."""
    points = [point[:2] for polygon in polygons for point in polygon[0]]
    if not all(is_number(value) for point in points for value in point):
        raise ValueError("A coordinate is not a number.")
    lons, lats = zip(*points, strict=True)
    return min(lons), min(lats), max(lons), max(lats)


def polygons_in(shapes: Iterable[Any]) -> Iterator[Any]:
    """Yield the polygons within shapely's geometries, without points, lines and empty ones."""
    for shape in shapes:
        if hasattr(shape, "geoms"):
            yield from polygons_in(shape.geoms)
        elif shape.geom_type == "Polygon" and not shape.is_empty:
            yield shape


def coordinates_of(polygon: Any) -> list[Any]:
    """List the rings of one of shapely's polygons, as GeoJSON does."""
    return [np.asarray(ring.coords).tolist() for ring in (polygon.exterior, *polygon.interiors)]


def _flat_shape(polygon: list[Any]) -> Any:
    """Make a shapely polygon of GeoJSON's rings, without their heights."""
    import shapely

    shell, *holes = ([point[:2] for point in ring] for ring in polygon)
    return shapely.Polygon(shell, holes)
