"""A site's outline, in longitude and latitude."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from earthrecord.authoring.outlines.files import read_outline
from earthrecord.authoring.outlines.outline import Outline, bounds_of
from earthrecord.errors import InputError

AREA_FILE = "core_area.geojson"

_KM_PER_DEGREE = 111.2


@dataclass(frozen=True)
class Area:
    """The polygons that outline a site."""

    polygons: list[Any]
    """As the coordinates of a GeoJSON MultiPolygon."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the polygons of a vector file. Raise InputError if they cannot outline a site."""
        outline = read_outline(path)
        if path.name == AREA_FILE and not outline.is_verbatim:
            raise InputError(
                f"{path} would be shown to the agent as it is, but is not plain GeoJSON in "
                "longitude and latitude. Move it out of the folder, and name it as the `area`."
            )
        return cls.of(outline)

    @classmethod
    def of(cls, outline: Outline) -> Self:
        """Make one area of all the features of an outline."""
        return cls(outline.polygons_in_degrees())

    @classmethod
    def of_box(cls, west: float, south: float, east: float, north: float) -> Self:
        """Make the area of a box, to about a tenth of a metre."""
        west, south, east, north = (round(side, 6) for side in (west, south, east, north))
        ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        polygon = [ring]
        return cls([polygon])

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north, in degrees."""
        return bounds_of(self.polygons)

    @property
    def box_km2(self) -> float:
        """The approximate size of the box around it."""
        west, south, east, north = self.bounds
        narrowing = math.cos(math.radians(south + north) / 2)
        return _KM_PER_DEGREE**2 * (east - west) * (north - south) * narrowing

    @property
    def location(self) -> str:
        """The sentence that tells an agent where the site is."""
        west, south, east, north = self.bounds
        return f"Longitude {west:.4f} to {east:.4f}, latitude {south:.4f} to {north:.4f}."

    def shape(self) -> Any:
        """Make a shapely geometry of it."""
        import shapely

        polygons = shapely.geometry.shape({"type": "MultiPolygon", "coordinates": self.polygons})
        return shapely.make_valid(polygons, method="structure")

    def geojson(self) -> str:
        """Format it as GeoJSON, without the user's properties: they may give the answer away."""
        west, south, east, north = self.bounds
        hemisphere = 32600 if south + north >= 0 else 32700
        utm = hemisphere + utm_zone((west + east) / 2)
        geometry = {"type": "MultiPolygon", "coordinates": self.polygons}
        feature = {"type": "Feature", "properties": {"utm": f"EPSG:{utm}"}, "geometry": geometry}
        return json.dumps({"type": "FeatureCollection", "features": [feature]}) + "\n"


def utm_zone(lon: float) -> int:
    """Find the number of the UTM zone that holds a longitude."""
    return int((lon + 180) // 6) + 1
