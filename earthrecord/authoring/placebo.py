"""The placebo: a view without a seeded twentieth of its clear scenes."""

import random
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from earthrecord.authoring.edits import Edits, write_view
from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, Scene, find_layers, read_layers
from earthrecord.rasters.products import LANDSAT, QualityMask, quality_mask
from earthrecord.support.formatting import pluralize
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import scan

PLACEBO_SHARE = 0.05

_CLEAR_SHARE = 0.8
_STATIC = ("esa-worldcover", "cop-dem-glo-30", "MCD12Q1")


def placebo_edits(
    site: Path, layers: list[Layer], paths: Collection[str], seed: int | str
) -> Edits:
    """Plan to leave out some clear Landsat scenes, or any clear scenes if there is no Landsat."""
    landsat = [layer for layer in layers if layer.collection == LANDSAT]
    shares = _clear_shares(site, landsat or layers)
    # Relative to the best scene, since a clip to an outline leaves fill in every one.
    least = _CLEAR_SHARE * max(shares.values(), default=0)
    clear = [scene for scene, share in shares.items() if share >= least > 0]
    if len(clear) < 2:
        raise InputError("The site has too few clear scenes for a placebo to drop one.")
    # Of the generator's methods, only random() is promised to repeat across Python versions.
    generator = random.Random(seed)
    shuffled = sorted(clear, key=lambda _: generator.random())
    count = max(1, round(PLACEBO_SHARE * len(clear)))
    edits = Edits(effect=f"{count:,} of {pluralize(len(clear), 'clear scene')} left out")
    edits.drop(set(shuffled[:count]), layers, paths)
    return edits


def write_placebo_view(site: Path, view: Path, seed: int) -> list[Path]:
    """Write the placebo of `site` to the new folder `view`. Return the paths that differ."""
    return write_view(site, view, placebo_edits(site, find_layers(site), scan(site), seed))


def _clear_shares(site: Path, layers: list[Layer]) -> dict[Scene, float]:
    """Measure the share of clear pixels in each scene, in the order of `layers`."""
    scenes: dict[Scene, list[Layer]] = defaultdict(list)
    for layer in layers:
        if layer.collection not in _STATIC:
            scenes[layer.scene].append(layer)
    to_measure = [_layer_to_measure(of_scene) for of_scene in scenes.values()]

    def measure(batch: list[Layer]) -> dict[Layer, float]:
        return dict(read_layers(site, batch, _clear_share))

    cores = usable_cores()
    batches = [to_measure[start::cores] for start in range(cores)]
    shares = {}
    with ThreadPoolExecutor(cores) as pool:
        for measured in pool.map(measure, batches):
            shares.update(measured)
    return {layer.scene: shares[layer] for layer in to_measure}


def _mask_in(layer: Layer) -> QualityMask | None:
    """Find the mask that reads this layer. None unless it is a quality band."""
    mask = quality_mask(layer.collection)
    return mask if mask and layer.band in mask.bands.values() else None


def _layer_to_measure(scene: list[Layer]) -> Layer:
    """Choose a scene's quality band, or else a band of known values, or else its first."""
    for layer in scene:
        if _mask_in(layer):
            return layer
    for layer in scene:
        if layer.coding:
            return layer
    return scene[0]


def _clear_share(layer: Layer, raster: Any) -> float:
    stored, mask = raster.read(layer.index), _mask_in(layer)
    usable = mask.is_clear(stored) if mask else np.isfinite(layer.physical(raster, stored))
    return float(usable.mean())
