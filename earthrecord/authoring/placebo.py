"""The placebo: a view without a seeded twentieth of its clear scenes."""

import random
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from earthrecord.authoring.edits import Edits, write_view
from earthrecord.data.checksums import scan
from earthrecord.errors import InputError
from earthrecord.files import usable_cores
from earthrecord.rasters.layers import Layer, Scene, find_layers, open_raster
from earthrecord.rasters.products import LANDSAT, PRODUCTS
from earthrecord.units import counted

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
    with ThreadPoolExecutor(usable_cores()) as pool:
        shares = dict(
            zip(scenes, pool.map(partial(_clear_share, site), scenes.values()), strict=True)
        )
    # Beside the best scene, since a clip to an outline leaves fill in every one.
    least = _CLEAR_SHARE * max(shares.values(), default=0)
    clear = [scene for scene, share in shares.items() if share >= least > 0]
    if len(clear) < 2:
        raise InputError("The site has too few clear scenes for a placebo to drop one.")
    # Of the generator's methods, only random() is promised to repeat across Python versions.
    draw = random.Random(seed).random
    dropped = set(sorted(clear, key=lambda _: draw())[: max(1, round(PLACEBO_SHARE * len(clear)))])
    edits = Edits(effect=f"{len(dropped):,} of {counted(len(clear), 'clear scene')} left out")
    edits.drop(dropped, layers, paths)
    return edits


def write_placebo_view(site: Path, view: Path, seed: int) -> list[Path]:
    """Write the placebo of `site` to the new folder `view`. Gives the paths that differ."""
    return write_view(site, view, placebo_edits(site, find_layers(site), scan(site), seed))


def _clear_share(site: Path, layers: list[Layer]) -> float:
    mask = PRODUCTS[layers[0].collection].mask if layers[0].collection in PRODUCTS else None
    quality = next((x for x in layers if mask and x.band in mask.bands.values()), None)
    layer = quality or next((x for x in layers if x.coding), layers[0])
    with open_raster(site / layer.path) as raster:
        stored = raster.read(layer.index)
        usable = (
            mask.is_clear(stored)
            if mask and quality
            else np.isfinite(layer.physical(raster, stored))
        )
    return float(usable.mean())
