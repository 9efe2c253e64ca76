"""The placebo: a view without a seeded twentieth of its clear scenes."""

import random
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from earthrecord.authoring.pairs.edits import Edits, write_view
from earthrecord.errors import InputError
from earthrecord.rasters.folders import read_folder
from earthrecord.rasters.layers import Layer, Scene
from earthrecord.rasters.products import LANDSAT, product_named
from earthrecord.rasters.reading import Image, QualityIndex, read_images, read_thumbnails
from earthrecord.support.formatting import pluralize
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import scan

PLACEBO_SHARE = 0.05
CLEAR_SHARE = 0.8
"""Of the clear pixels of the best scene, for another scene to count as clear."""

_LARGEST_SIDE_PX = 2000


class ClearScenes:
    """The scenes that a placebo may drop: clear Landsat scenes, or any if there is no Landsat."""

    def __init__(self, site: Path, layers: list[Layer]) -> None:
        observed = [
            each for each in layers if each.band and not product_named(each.collection).is_static
        ]
        landsat = [layer for layer in observed if layer.collection == LANDSAT]
        self._site = site
        self._usable: dict[Scene, bool] = {}
        self._by_scene: dict[Scene, list[Layer]] = defaultdict(list)
        for layer in landsat or observed:
            self._by_scene[layer.scene].append(layer)
        shares = _clear_shares(site, self._by_scene)
        # Relative to the best scene, since a clip to an outline leaves fill in every one.
        least = CLEAR_SHARE * max(shares.values(), default=0)
        self.scenes = [scene for scene, share in shares.items() if share >= least > 0]
        if len(self.scenes) < 2:
            raise InputError("The site has too few clear scenes for a placebo to drop one.")

    def dropped_by(self, seed: int | str) -> set[Scene]:
        """Choose the scenes that the placebo of a seed drops."""
        # Of the generator's methods, only random() is promised to repeat across Python versions.
        generator = random.Random(seed)
        shuffled = sorted(self.scenes, key=lambda _: generator.random())
        count = max(1, round(PLACEBO_SHARE * len(self.scenes)))
        dropped = set(islice(filter(self._is_usable, shuffled), count))
        if not dropped:
            raise InputError(
                "No clear scene has a usable pixel, so a placebo would drop nothing. Check the "
                "`scale`, `nodata` and `mask` that the site's files are read with."
            )
        return dropped

    def _is_usable(self, scene: Scene) -> bool:
        layers = self._by_scene[scene]
        if all(layer.coding for layer in layers):  # its clear share was measured on its values
            return True
        if scene not in self._usable:
            self._usable[scene] = _has_a_usable_pixel(self._site, layers)
        return self._usable[scene]


def placebo_edits(
    site: Path, layers: list[Layer], paths: Collection[str], seed: int | str
) -> Edits:
    """Plan to leave out some of the clear scenes."""
    clear = ClearScenes(site, layers)
    dropped = clear.dropped_by(seed)
    of_all = pluralize(len(clear.scenes), "clear scene")
    edits = Edits(effect=f"{len(dropped):,} of {of_all} left out")
    edits.drop(dropped, layers, paths)
    return edits


def write_placebo_view(site: Path, view: Path, seed: int) -> list[Path]:
    """Write the placebo of `site` to the new folder `view`. Return the paths that differ."""
    survey = read_folder(site, opens_each=True)
    edits = placebo_edits(site, survey.layers + survey.unread, scan(site), seed)
    return write_view(site, view, edits)


def _clear_shares(site: Path, by_scene: dict[Scene, list[Layer]]) -> dict[Scene, float]:
    """Measure the share of clear pixels in the best tile of each scene, in the scenes' order."""
    to_measure = []
    for layers in by_scene.values():
        for tile in dict.fromkeys(layer.tile for layer in layers):
            to_measure.append(_layer_to_measure([each for each in layers if each.tile == tile]))

    def measure(batch: list[Layer]) -> list[tuple[Scene, float]]:
        images = read_images(site, batch, side_px=_LARGEST_SIDE_PX)
        return [(image.layer.scene, _clear_share(image)) for image in images]

    cores = usable_cores()
    batches = [to_measure[start::cores] for start in range(cores)]
    shares = dict.fromkeys(by_scene, 0.0)
    with ThreadPoolExecutor(cores) as pool:
        for measured in pool.map(measure, batches):
            for scene, share in measured:
                shares[scene] = max(shares[scene], share)
    return shares


def _layer_to_measure(tile: list[Layer]) -> Layer:
    """Choose a tile's quality band, or else a band of measurements, or else its first."""
    by_band = {layer.band: layer for layer in reversed(tile)}
    for mask in tile[0].masks_of_its_product:
        if mask.band in by_band:
            return by_band[mask.band]
    return next((layer for layer in tile if layer.coding), tile[0])


def _clear_share(image: Image) -> float:
    for mask in image.layer.masks_of_its_product:
        if mask.band == image.layer.band:
            return float(mask.is_clear(image.stored).mean())
    return float(np.isfinite(image.physical()).mean())


def _has_a_usable_pixel(site: Path, scene: list[Layer]) -> bool:
    """Say whether a reader would get any value from a scene. A quality band alone can mislead."""
    measurements = [layer for layer in scene if layer.coding] or scene
    thumbnails = read_thumbnails(site, measurements, QualityIndex(scene), _LARGEST_SIDE_PX)
    return any(np.isfinite(thumbnail.values()).any() for thumbnail in thumbnails)
