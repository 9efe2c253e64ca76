"""A view's scenes within its study area, read by the same rules as everywhere else."""

import csv
import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio.features import geometry_mask, is_valid_geom
from rasterio.transform import xy
from rasterio.warp import transform as transform_points
from rasterio.warp import transform_geom

from earthrecord.rasters.files import Grid, open_record_file
from earthrecord.rasters.layers import Layer, Scene
from earthrecord.rasters.layers_table import PlacedCells
from earthrecord.rasters.products import LANDSAT, Pixels, product_named
from earthrecord.rasters.reading import Image, QualityIndex, read_images
from earthrecord.rasters.rules import Rule, rule_tables_in
from earthrecord.rasters.survey import survey_folder

from .answer import CannotAnswer

MODIS, ERA5 = "modis-13Q1-061", "era5-land-monthly"
_HALF_A_COMPOSITE = timedelta(8)


@dataclass(frozen=True)
class Observation:
    """One scene that has a quality band."""

    scene: Scene
    satellite: str
    day: date
    """Of a composite, the middle of its period."""
    collection: str


class Plot(NamedTuple):
    """A part of the study area, by the longitudes and latitudes of its edges."""

    west: float
    east: float
    south: float
    north: float

    def pixels(self, grid: Grid) -> Pixels:
        """Select the pixels whose centres lie in it."""
        rows, columns = np.indices((grid.height, grid.width))
        centres = xy(grid.transform, rows.ravel(), columns.ravel())
        lons, lats = np.array(transform_points(grid.crs, "EPSG:4326", *centres))
        inside = (self.west <= lons) & (lons <= self.east)
        inside &= (self.south <= lats) & (lats <= self.north)
        return np.asarray(inside.reshape(rows.shape))


class Record:
    """One view. It gives one value for each pixel of the study area, as a flat array.

    NaN is a pixel that was not seen.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._images: dict[Layer, Image] = {}
        self._grids: dict[str, Grid] = {}
        self._located_groups: set[object] = set()
        self._inside: dict[str, Pixels] = {}
        self._plot: Plot | None = None
        self.datasets_used: set[str] = set()

    def narrow_to(self, plot: Plot) -> None:
        """Take only a plot for the study area. Call this before anything is read."""
        self._plot = plot

    @cached_property
    def _layers(self) -> dict[Scene, list[Layer]]:
        paths = [
            os.path.relpath(os.path.join(folder, name), self._root)
            for folder, _, names in os.walk(self._root)
            for name in names
        ]
        rules = [Rule.from_table(table) for table in rule_tables_in(self._root)]
        by_scene: dict[Scene, list[Layer]] = {}
        layers = survey_folder(self._root, paths, rules, _rows_of_csv).layers
        for layer in sorted(layers, key=lambda layer: layer.path):
            by_scene.setdefault(layer.scene, []).append(layer)
        return by_scene

    @cached_property
    def _qualities(self) -> QualityIndex:
        return QualityIndex(layer for layers in self._layers.values() for layer in layers)

    def scenes(self, years: range, months: Collection[int], *collections: str) -> list[Observation]:
        """List the scenes of the first of `collections` that has any in these years and months."""
        for collection in collections:
            found = []
            for scene, layers in self._layers.items():
                day = scene.day + _HALF_A_COMPOSITE if collection == MODIS else scene.day
                is_asked_for = day.year in years and day.month in months
                if (
                    scene.collection == collection
                    and is_asked_for
                    and any(map(self._qualities.of, layers))
                ):
                    found.append(Observation(scene, scene.satellite, day, collection))
            if found:
                return found
        period = f"{years[0]} to {years[-1]}" if len(years) > 1 else years.start
        raise CannotAnswer(
            f"The record has no {' or '.join(collections)} scene with a quality layer "
            f"in the months asked for of {period}."
        )

    def ndvi(self, scene: Observation) -> Pixels:
        """Read a scene's NDVI, with NaN wherever its quality layer objects."""
        if scene.collection == LANDSAT:
            return self.normalized_difference(scene, "nir", "red")
        return self._values(scene, "NDVI")

    def normalized_difference(self, scene: Observation, band: str, minus_band: str) -> Pixels:
        """Compute (band - minus_band) / (band + minus_band) of a Landsat scene."""
        first, second = self.reflectance(scene, band), self.reflectance(scene, minus_band)
        total = first + second
        return np.asarray((first - second) / np.where(total > 0, total, np.nan))

    def reflectance(self, scene: Observation, colour: str) -> Pixels:
        """Read a Landsat band, with NaN for cloud, shadow, snow, fill and saturation."""
        return self._values(scene, product_named(scene.collection).colours[colour])

    def rain_m_per_day(self, year: int, month: int) -> float:
        """Average a month's precipitation over the study area."""
        path = self._root / ERA5 / f"total_precipitation_{year}-{month:02}.tif"
        with open_record_file(path) as raster:
            rain = self._within_area(ERA5, raster.read([1])[0], raster.grid)
        if not np.isfinite(rain).any():
            raise CannotAnswer(f"{path.name} has no value in the study area.")
        return float(np.nanmean(rain))

    def area_ha(self, share: float) -> float:
        """Convert a share of the study area to hectares, once a Landsat file has been read."""
        grid = self._grids[LANDSAT]
        if grid.crs.is_geographic or grid.crs.linear_units_factor[1] != 1:
            raise CannotAnswer("The grid is not in metres, so its pixels give no hectares.")
        pixel_m2 = abs(grid.transform.determinant)
        return float(share * self._inside[LANDSAT].sum() * pixel_m2 / 10_000)

    def districts(self, like: Observation) -> dict[str, Pixels]:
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

    def _values(self, scene: Observation, band: str) -> Pixels:
        """Read a band in physical values. Each tile fills what those before it did not see."""
        tiles = [layer for layer in self._layers[scene.scene] if layer.band == band]
        joined = None
        for layer in tiles:
            if quality := self._qualities.of(layer):
                is_clear = quality.mask.is_clear(self._image(quality.layer).stored)
                values = np.where(is_clear, self._image(layer).physical(), np.nan)
                joined = values if joined is None else np.where(np.isnan(joined), values, joined)
        if joined is None:
            raise CannotAnswer(f"The scene of {scene.satellite} on {scene.scene.day} lacks {band}.")
        return joined

    def _image(self, layer: Layer) -> Image:
        """Read the part of a layer that lies in the study area."""
        if layer not in self._images:
            # Recognising a projection is most of a read: up to 10 ms for the sinusoidal. So the
            # coordinates are read once for each group of files that share them; the size, always.
            group = (layer.satellite if layer.collection == MODIS else layer.scene, layer.tile)
            is_new = group not in self._located_groups
            self._located_groups.add(group)
            (image,) = read_images(self._root, [layer], located=is_new)
            height, width = image.stored.shape
            grid = image.grid or self._grids[layer.collection]._replace(height=height, width=width)
            stored = self._within_area(layer.collection, image.stored, grid)
            self._images[layer] = image._replace(stored=stored)
        return self._images[layer]

    def _within_area(self, collection: str, pixels: Pixels, grid: Grid) -> Pixels:
        if grid != self._grids.setdefault(collection, grid) or grid.crs is None:
            raise CannotAnswer(f"The files of {collection} do not share one known grid.")
        if collection not in self._inside:
            self._inside[collection] = self._mask(collection, self._core_area)
            if self._plot:
                self._inside[collection] &= self._plot.pixels(grid)
            if not self._inside[collection].any():
                area = "plot" if self._plot else "study area"
                raise CannotAnswer(f"No pixel of {collection} lies in the {area}.")
        self.datasets_used.add(collection)
        return np.asarray(pixels[self._inside[collection]])

    def _mask(self, collection: str, areas: list[Any]) -> Pixels:
        crs, transform, width, height = self._grids[collection]
        projected = [transform_geom("EPSG:4326", crs, area) for area in areas]
        return np.asarray(geometry_mask(projected, (height, width), transform, invert=True))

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


def _rows_of_csv(path: Path) -> list[PlacedCells]:
    """Read a layers.csv that has its header on the first line."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines() or [""]
    rows = csv.reader(lines, delimiter=max(",;\t|", key=lines[0].count), skipinitialspace=True)
    header = [name.strip().casefold() for name in next(rows, [])]
    if "date" not in header:
        raise CannotAnswer(f"{path.name} does not begin with a header that has a column `date`.")
    return [
        (f"{path.name}, line {rows.line_num}", dict(zip(header, map(str.strip, row), strict=False)))
        for row in rows
        if any(row)
    ]
