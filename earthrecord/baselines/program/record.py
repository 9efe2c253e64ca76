"""Finding, scaling and masking the files of a view."""

import json
import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.errors import NotGeoreferencedWarning
from rasterio.features import geometry_mask, is_valid_geom
from rasterio.warp import transform_geom

from .answer import CannotAnswer

Pixels = NDArray[Any]
"""One value for each pixel of the study area, as a flat array. NaN is a pixel that was not seen."""

LANDSAT, MODIS, ERA5 = "landsat-c2-l2", "modis-13Q1-061", "era5-land-monthly"
_LANDSAT_QA_NAME = re.compile(r"(L[TEC]0([45789])_L2S[PR]_\d{6}_(\d{8})_\d{8}_02_T1_)QA_PIXEL\.TIF")
_MODIS_QA_NAME = re.compile(r"(M([OY])D13Q1\.A(\d{4})(\d{3})\..+_)pixel_reliability\.tif")
_TM_BANDS = {"green": 2, "red": 3, "nir": 4, "swir1": 5}
_OLI_BANDS = {"green": 3, "red": 4, "nir": 5, "swir1": 6}
# The "clear" bit is set on shadow and snow too, so the six bits below it decide.
_UNUSABLE_QA_BITS = 0b111111


@dataclass(frozen=True)
class Scene:
    """One acquisition. The names of its files start with `prefix`."""

    satellite: str
    day: date
    """Of a composite, the middle of its period."""
    collection: str
    folder: Path
    prefix: str


class _Grid(NamedTuple):
    crs: Any
    transform: Any
    shape: tuple[int, int]


def _grid_group(collection: str, path: Path) -> tuple[str, ...]:
    """Name the files that share this one's grid: a Landsat scene, or a MODIS product and tile."""
    if collection == LANDSAT:
        return tuple(path.name.split("_")[:7])
    if collection == MODIS:
        return tuple(path.name.split(".")[0:3:2])
    return (path.name,)


class Record:
    """One view, read within its study area."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._layers: dict[Path, Pixels] = {}
        self._grids: dict[str, _Grid] = {}
        self._located_groups: set[tuple[str, ...]] = set()
        self._inside: dict[str, NDArray[np.bool_]] = {}
        self.datasets_used: set[str] = set()

    def scenes(self, years: range, months: Collection[int], *collections: str) -> list[Scene]:
        """List the scenes of the first of `collections` that has any in these years and months."""
        for collection in collections:
            listed = self._landsat_scenes() if collection == LANDSAT else self._modis_scenes()
            found = [each for each in listed if each.day.year in years and each.day.month in months]
            if found:
                return found
        period = f"{years[0]} to {years[-1]}" if len(years) > 1 else years.start
        raise CannotAnswer(
            f"The record has no {' or '.join(collections)} scene with a quality layer "
            f"in the months asked for of {period}."
        )

    def ndvi(self, scene: Scene) -> Pixels:
        """Read a scene's NDVI, with NaN wherever its quality layer objects."""
        if scene.collection == LANDSAT:
            return self.normalized_difference(scene, "nir", "red")
        reliability = self._layer(scene, "pixel_reliability.tif")
        stored = self._layer(scene, "NDVI.tif")
        usable = (reliability >= 0) & (reliability <= 1) & (stored >= -2000)
        return np.where(usable, stored * 1e-4, np.nan)

    def normalized_difference(self, scene: Scene, band: str, minus_band: str) -> Pixels:
        """Compute (band - minus_band) / (band + minus_band) of a Landsat scene."""
        first, second = self.reflectance(scene, band), self.reflectance(scene, minus_band)
        total = first + second
        return np.asarray((first - second) / np.where(total > 0, total, np.nan))

    def reflectance(self, scene: Scene, band: str) -> Pixels:
        """Read a Landsat band, with NaN for cloud, shadow, snow, fill and saturation."""
        numbers = _OLI_BANDS if scene.prefix.startswith("LC") else _TM_BANDS
        clear = self._layer(scene, "QA_PIXEL.TIF") & _UNUSABLE_QA_BITS == 0
        stored = self._layer(scene, f"SR_B{numbers[band]}.TIF")
        return np.where(clear & (stored > 0) & (stored < 65535), stored * 2.75e-5 - 0.2, np.nan)

    def rain_m_per_day(self, year: int, month: int) -> float:
        """Average a month's precipitation over the study area."""
        path = self._root / ERA5 / f"total_precipitation_{year}-{month:02}.tif"
        rain = self._read(ERA5, path)
        if not np.isfinite(rain).any():
            raise CannotAnswer(f"{path.name} has no value in the study area.")
        return float(np.nanmean(rain))

    def area_ha(self, share: float) -> float:
        """Convert a share of the study area to hectares, once a Landsat file has been read."""
        transform = self._grids[LANDSAT].transform
        return float(share * self._inside[LANDSAT].sum() * abs(transform.determinant) / 10_000)

    def districts(self, like: Scene) -> dict[str, Pixels]:
        """Select the pixels of each district that has any, on the grid of a scene."""
        self.ndvi(like)  # to learn the grid
        self.datasets_used.add("static")
        inside = self._inside[like.collection]
        masks = {
            name: self._mask(like.collection, [area])[inside]
            for name, area in self._areas("static/geoboundaries/districts.geojson")
            if name
        }
        return {name: pixels for name, pixels in masks.items() if pixels.any()}

    def _landsat_scenes(self) -> Iterator[Scene]:
        for path in sorted((self._root / LANDSAT).rglob("*_QA_PIXEL.TIF")):
            if name := _LANDSAT_QA_NAME.fullmatch(path.name):
                day = date.fromisoformat(name[3])
                yield Scene(f"Landsat {name[2]}", day, LANDSAT, path.parent, name[1])

    def _modis_scenes(self) -> Iterator[Scene]:
        for path in sorted((self._root / MODIS).rglob("*_pixel_reliability.tif")):
            if name := _MODIS_QA_NAME.fullmatch(path.name):
                middle = date(int(name[3]), 1, 1) + timedelta(int(name[4]) + 7)
                satellite = "Terra" if name[2] == "O" else "Aqua"
                yield Scene(satellite, middle, MODIS, path.parent, name[1])

    def _layer(self, scene: Scene, suffix: str) -> Pixels:
        path = scene.folder / (scene.prefix + suffix)
        if path not in self._layers:
            self._layers[path] = self._read(scene.collection, path)
        return self._layers[path]

    def _read(self, collection: str, path: Path) -> Pixels:
        # Recognising a projection is most of a read: up to 10 ms for the sinusoidal. So the
        # coordinates are read once for each group of files; the size, always.
        group = _grid_group(collection, path)
        is_located = group in self._located_groups
        self._located_groups.add(group)
        sources = "NONE" if is_located else "INTERNAL"
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path, driver="GTiff", GEOREF_SOURCES=sources) as raster,
        ):
            if is_located:
                grid = self._grids[collection]._replace(shape=raster.shape)
            else:
                grid = _Grid(raster.crs, raster.transform, raster.shape)
            stored: Pixels = raster.read(1)
        first_grid = self._grids.setdefault(collection, grid)
        if grid != first_grid or grid.crs is None:
            raise CannotAnswer(f"The files of {collection} do not share one known grid.")
        if collection not in self._inside:
            self._inside[collection] = self._mask(collection, self._core_area)
            if not self._inside[collection].any():
                raise CannotAnswer(f"No pixel of {collection} lies in the study area.")
        self.datasets_used.add(collection)
        return stored[self._inside[collection]]

    def _mask(self, collection: str, areas: list[Any]) -> NDArray[np.bool_]:
        crs, transform, shape = self._grids[collection]
        projected = [transform_geom("EPSG:4326", crs, area) for area in areas]
        return np.asarray(geometry_mask(projected, shape, transform, invert=True))

    @cached_property
    def _core_area(self) -> list[Any]:
        return [area for _, area in self._areas("core_area.geojson")]

    def _areas(self, relative_path: str) -> list[tuple[str | None, Any]]:
        """Read the name, if any, and the geometry of each feature of a GeoJSON file."""
        try:
            features = json.loads((self._root / relative_path).read_bytes())["features"]
            areas = []
            for feature in features:
                properties = feature.get("properties") or {}
                areas.append((properties.get("shapeName"), feature["geometry"]))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise CannotAnswer(f"{relative_path} is not a readable feature collection.") from error
        if not areas or not all(is_valid_geom(area) for _, area in areas):
            raise CannotAnswer(f"{relative_path} outlines no area.")
        return areas
