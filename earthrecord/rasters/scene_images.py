"""Small images of whole scenes, and their means over the study area, for a picture."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio.features import geometry_mask
from rasterio.warp import transform_geom

from earthrecord.rasters.files import Grid
from earthrecord.rasters.grids import common_grid, on_grid
from earthrecord.rasters.layers import Layer, Scene
from earthrecord.rasters.products import Pixels, product_named
from earthrecord.rasters.reading import QualityIndex, read_thumbnails, thinned_grid

_SIDE_PX = 400
_SIDE_FOR_A_MEAN_PX = 100
_SCENES_TRIED = 24
_LEAST_SHARE_SEEN = 0.1
_SAME_SEASON_DAYS = 24


class SceneImage(NamedTuple):
    """A scene in one band, or in red, green and blue along a third axis."""

    scene: Scene
    pixels: Pixels
    grid: Grid
    label: str


class ScenePicker:
    """Reads scenes small, with their tiles joined and their clouds masked."""

    def __init__(self, folder: Path, layers: list[Layer], outline: list[Any]) -> None:
        self.folder = folder
        self._outline = outline
        self._qualities = QualityIndex(layers)
        self._means: dict[tuple[Layer, ...], dict[Scene, float]] = {}
        self._by_scene: dict[Scene, list[Layer]] = defaultdict(list)
        for layer in layers:
            self._by_scene[layer.scene].append(layer)

    def means(self, series: list[Layer]) -> dict[Scene, float]:
        """Average the clear pixels of the study area, in each scene that has over a tenth clear."""
        if tuple(series) not in self._means:
            self._means[tuple(series)] = self._measure_means(series)
        return self._means[tuple(series)]

    def _measure_means(self, series: list[Layer]) -> dict[Scene, float]:
        return {
            scene: float(np.nanmean(values))
            for scene, values in self._within_area(series)
            if np.isfinite(values).mean() > _LEAST_SHARE_SEEN
        }

    def early_and_late(self, series: list[Layer]) -> list[SceneImage]:
        """Choose a clear early and a clear late scene of the same season, and read them."""
        scenes = list(dict.fromkeys(layer.scene for layer in series))
        chosen = scenes
        if len(scenes) > 1:
            tried = max(1, min(_SCENES_TRIED, len(scenes) // 3))
            candidates = {*scenes[:tried], *scenes[-tried:]}
            images = self._within_area([layer for layer in series if layer.scene in candidates])
            seen = {scene: round(float(np.isfinite(values).mean()), 1) for scene, values in images}

            def merit(pair: tuple[Scene, Scene]) -> tuple[object, ...]:
                early, late = pair
                apart = max(_SAME_SEASON_DAYS, _days_apart_in_the_year(early.day, late.day))
                clearness = min(seen[early], seen[late])
                return clearness >= 0.5, -apart, clearness, late.day - early.day

            pairs = ((early, late) for early in scenes[:tried] for late in scenes[-tried:])
            chosen = list(max(pairs, key=merit))
        return self._images(chosen, series[0])

    def _images(self, scenes: list[Scene], example: Layer) -> list[SceneImage]:
        """Read scenes in true colour if all have the bands, and otherwise in the example's band."""
        colours = product_named(example.collection).colours
        bands = [colours.get(colour, colour) for colour in ("red", "green", "blue")]
        if any(set(bands) - {layer.band for layer in self._by_scene[each]} for each in scenes):
            bands = [example.band]
        layers = [
            layer for scene in scenes for layer in self._by_scene[scene] if layer.band in bands
        ]
        grid = thinned_grid(common_grid(self.folder, layers), _SIDE_PX)
        planes = [
            dict(self._joined([each for each in layers if each.band == band], grid, _SIDE_PX))
            for band in bands
        ]
        if len(bands) == 1:
            return [SceneImage(scene, planes[0][scene], grid, example.band) for scene in scenes]
        return [
            SceneImage(scene, np.dstack([plane[scene] for plane in planes]), grid, "true colour")
            for scene in scenes
        ]

    def _within_area(self, layers: list[Layer]) -> Iterator[tuple[Scene, Pixels]]:
        if not layers:
            return
        grid = thinned_grid(common_grid(self.folder, self._like(layers[0])), _SIDE_FOR_A_MEAN_PX)
        inside = np.ones((grid.height, grid.width), bool)
        if self._outline and grid.crs:
            shapes = [transform_geom("EPSG:4326", grid.crs, shape) for shape in self._outline]
            covered = geometry_mask(shapes, inside.shape, grid.transform, True, invert=True)
            inside = covered if covered.any() else inside
        for scene, image in self._joined(layers, grid, _SIDE_FOR_A_MEAN_PX):
            yield scene, image[inside]

    def _like(self, example: Layer) -> list[Layer]:
        """List the layers of a band that exist here, so that all its scenes get one grid."""
        return [
            layer
            for layers in self._by_scene.values()
            for layer in layers
            if (layer.collection, layer.band) == (example.collection, example.band)
            and (self.folder / layer.path).exists()
        ]

    def _joined(
        self, layers: list[Layer], grid: Grid, side_px: int
    ) -> Iterator[tuple[Scene, Pixels]]:
        joined: dict[Scene, Pixels] = {}
        thumbnails = read_thumbnails(self.folder, layers, self._qualities, side_px, located=True)
        for thumbnail in thumbnails:
            image = thumbnail.image
            assert image.grid
            values = on_grid(thumbnail.values().astype("float32"), image.grid, grid, np.nan)
            so_far = joined.setdefault(image.layer.scene, values)
            joined[image.layer.scene] = np.where(np.isnan(so_far), values, so_far)
        yield from joined.items()


def _days_apart_in_the_year(one: date, other: date) -> int:
    apart = abs(one.timetuple().tm_yday - other.timetuple().tm_yday)
    return min(apart, 365 - apart)
