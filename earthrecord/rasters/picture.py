"""A picture of a view's record, and of what a pair changed in it."""

import filecmp
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, find_layers, read_layers
from earthrecord.rasters.products import PRODUCTS, Pixels
from earthrecord.support.files import whole_file

_SIDE_PX = 400
_SCENES_TRIED = 24
_MOST_POINTS = 700
_IMAGES_AT_ONCE = 100
_FAVOURITES = ("NDVI", "nir08", "B08", "B8A", "NDSI_Snow_Cover")
_BLUE, _ORANGE = "#11698e", "#c4501b"


def draw_record(title: str, site: Path, altered: Path | None, path: Path) -> None:
    layers = find_layers(site)
    if not layers:
        raise InputError(f"{site} holds no raster whose product and date can be told.")
    panels = [["when", "when"], ["first", "last"], *[["pair", "pair"]] * bool(altered)]
    figure = Figure((10, 3.3 * len(panels)), layout="constrained")
    axes = figure.subplot_mosaic(panels)  # type: ignore[arg-type]
    figure.suptitle(title, parse_math=False)
    _observations(axes["when"], layers)
    _first_and_last(axes["first"], axes["last"], site, layers)
    if altered:
        _pair(axes["pair"], site, layers, altered)
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=110)


def _observations(axis: Any, layers: list[Layer]) -> None:
    days = defaultdict(set)
    for layer in layers:
        days[f"{layer.satellite} {layer.collection}".strip()].add(layer.day)
    for row, each in enumerate(days.values()):
        axis.vlines(sorted(each), row - 0.35, row + 0.35, color=_BLUE, linewidth=0.7)
    labels = [f"{name} ({len(each):,})" for name, each in days.items()]
    axis.set_yticks(range(len(days)), labels, parse_math=False)
    axis.invert_yaxis()
    axis.set_title("Days with an observation", loc="left")


def _first_and_last(first: Any, last: Any, folder: Path, layers: list[Layer]) -> None:
    counts = Counter((layer.collection, layer.band) for layer in layers)
    kind = max(counts, key=lambda each: (each[1] in _FAVOURITES, counts[each]))
    own = [layer for layer in layers if (layer.collection, layer.band) == kind]
    tried = max(1, min(_SCENES_TRIED, len(own) // 4))
    shown = [_clearest(folder, layers, some[:tried]) for some in (own, own[::-1])]
    known = np.concatenate([image[np.isfinite(image)] for _, image in shown])
    low, high = np.percentile(known, (2, 98)) if known.size else (0, 1)
    for axis, (layer, image), word in zip((first, last), shown, ("Early", "Late"), strict=True):
        drawn = axis.imshow(image, vmin=low, vmax=high, interpolation="nearest")
        axis.set_title(f"{word}: {layer.satellite} {layer.day}", loc="left", parse_math=False)
        axis.set_axis_off()
    last.figure.colorbar(drawn, ax=last).set_label(kind[1], parse_math=False)


def _clearest(folder: Path, layers: list[Layer], tried: list[Layer]) -> tuple[Layer, Pixels]:
    images = zip(tried, _images(folder, layers, tried), strict=True)
    return max(images, key=lambda each: round(float(np.isfinite(each[1]).mean()), 1))


def _pair(axis: Any, site: Path, layers: list[Layer], altered: Path) -> None:
    def differs(path: str) -> bool:
        mine, theirs = site / path, altered / path
        return not (theirs.exists() and (mine.samefile(theirs) or filecmp.cmp(mine, theirs, False)))

    changed = set(filter(differs, {layer.path for layer in layers}))
    counts = Counter((x.collection, x.band) for x in layers if x.path in changed and x.coding)
    if not counts:
        axis.set_title("The pair changes no band that can be placed", loc="left")
        return
    kind = max(counts, key=lambda each: (each[1] in _FAVOURITES, counts[each]))
    own = [layer for layer in layers if (layer.collection, layer.band) == kind]
    own = own[:: 1 + len(own) // _MOST_POINTS | 1]  # an odd step keeps satellites that alternate
    before = dict(zip(own, map(_mean, _images(site, layers, own)), strict=True))
    touched = [layer for layer in own if layer.path in changed]
    kept = [layer for layer in touched if (altered / layer.path).exists()]
    after = dict(zip(kept, map(_mean, _images(altered, layers, kept)), strict=True))
    seen = [layer for layer in touched if np.isfinite(before[layer])]
    dropped = [layer for layer in seen if np.isnan(after.get(layer, np.nan))]
    moved = [layer for layer in seen if layer not in dropped and after[layer] != before[layer]]
    for some, values, label, style in (
        (own, before, "original", {"marker": ".", "color": _BLUE, "s": 14}),
        (moved, after, "altered", {"marker": ".", "color": _ORANGE, "s": 24}),
        (dropped, before, "dropped", {"marker": "x", "color": _ORANGE, "s": 30}),
    ):
        if some:
            axis.scatter([x.day for x in some], [values[x] for x in some], label=label, **style)
    axis.vlines(
        [x.day for x in moved],
        [before[x] for x in moved],
        [after[x] for x in moved],
        _ORANGE,
        alpha=0.3,
    )
    axis.set_title(f"The pair: mean {kind[1]} of the clear pixels", loc="left")
    axis.legend(loc="upper left", ncols=3)


def _mean(image: Pixels) -> float:
    known = image[np.isfinite(image)]
    return float(known.mean()) if known.size > image.size / 10 else np.nan


def _images(folder: Path, layers: list[Layer], wanted: list[Layer]) -> Iterator[Pixels]:
    """Small, scaled and masked."""
    found = {(layer.scene, layer.band): layer for layer in layers}

    def quality_of(layer: Layer) -> Layer | None:
        mask = PRODUCTS[layer.collection].mask if layer.coding else None
        return found.get((layer.scene, mask.band_for(layer.band) or "")) if mask else None

    for start in range(0, len(wanted), _IMAGES_AT_ONCE):
        some = wanted[start : start + _IMAGES_AT_ONCE]
        images = dict(read_layers(folder, some, _small))
        masked = {quality: images[layer] for layer in some if (quality := quality_of(layer))}
        for quality, is_clear in read_layers(folder, masked, partial(_is_clear, masked)):
            masked[quality][~is_clear] = np.nan
        yield from (images[layer] for layer in some)


def _small(layer: Layer, raster: Any) -> Pixels:
    shrink = max(1, max(raster.shape) // _SIDE_PX)
    shape = tuple(max(1, side // shrink) for side in raster.shape)
    return layer.physical(raster, raster.read(layer.index, out_shape=shape))


def _is_clear(images: dict[Layer, Pixels], quality: Layer, raster: Any) -> Pixels:
    mask = PRODUCTS[quality.collection].mask
    assert mask
    return mask.is_clear(raster.read(quality.index, out_shape=images[quality].shape))
