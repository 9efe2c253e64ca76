"""The placebo: a view without a seeded twentieth of its clear scenes."""

import random
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from earthrecord.authoring.edits import Edits, write_view
from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, Scene, find_layers, read_layers
from earthrecord.rasters.products import LANDSAT, PRODUCTS, Mask
from earthrecord.support.formatting import pluralize
from earthrecord.support.machine import usable_cores
from earthrecord.views.checksums import scan

PLACEBO_SHARE = 0.05

_CLEAR_SHARE = 0.8
_STATIC = ("esa-worldcover", "cop-dem-glo-30", "MCD12Q1")


def placebo_edits(
    site: Path, layers: list[Layer], paths: Collection[str], seed: int | str
) -> Edits:
    """Of Landsat's scenes, or of all where the site has no Landsat."""
    scenes: dict[Scene, list[Layer]] = defaultdict(list)
    for layer in [x for x in layers if x.collection == LANDSAT] or layers:
        if layer.collection not in _STATIC:
            scenes[layer.scene].append(layer)
    telling = [_telling_layer(own) for own in scenes.values()]
    cores = usable_cores()
    with ThreadPoolExecutor(cores) as pool:
        parts = (read_layers(site, telling[start::cores], _clear_share) for start in range(cores))
        found: dict[Layer, float] = dict(chain.from_iterable(pool.map(list, parts)))
    shares = {layer.scene: found[layer] for layer in telling}
    # Beside the best scene, since a clip to an outline leaves fill in every one.
    least = _CLEAR_SHARE * max(shares.values(), default=0)
    clear = [scene for scene, share in shares.items() if share >= least > 0]
    if len(clear) < 2:
        raise InputError("The site has too few clear scenes for a placebo to drop one.")
    # Of the generator's methods, only random() is promised to repeat across Python versions.
    draw = random.Random(seed).random
    dropped = set(sorted(clear, key=lambda _: draw())[: max(1, round(PLACEBO_SHARE * len(clear)))])
    edits = Edits(effect=f"{len(dropped):,} of {pluralize(len(clear), 'clear scene')} left out")
    edits.drop(dropped, layers, paths)
    return edits


def write_placebo_view(site: Path, view: Path, seed: int) -> list[Path]:
    """Write the placebo of `site` to the new folder `view`. Gives the paths that differ."""
    return write_view(site, view, placebo_edits(site, find_layers(site), scan(site), seed))


def _mask_in(layer: Layer) -> Mask | None:
    mask = PRODUCTS[layer.collection].mask if layer.collection in PRODUCTS else None
    return mask if mask and layer.band in mask.bands.values() else None


def _telling_layer(scene: list[Layer]) -> Layer:
    """Its quality band, or else one with values."""
    return next(filter(_mask_in, scene), None) or next((x for x in scene if x.coding), scene[0])


def _clear_share(layer: Layer, raster: Any) -> float:
    stored, mask = raster.read(layer.index), _mask_in(layer)
    usable = mask.is_clear(stored) if mask else np.isfinite(layer.physical(raster, stored))
    return float(usable.mean())
