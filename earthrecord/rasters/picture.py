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
from earthrecord.rasters.products import Pixels, quality_mask
from earthrecord.support.files import whole_file

_SIDE_PX = 400
_SCENES_TRIED = 24
_MOST_POINTS = 700
_IMAGES_AT_ONCE = 100
_PREFERRED_BANDS = ("NDVI", "nir08", "B08", "B8A", "NDSI_Snow_Cover")
_BLUE, _ORANGE = "#11698e", "#c4501b"


def draw_record(title: str, site: Path, altered: Path | None, path: Path) -> None:
    """Save a picture: the days observed, an early and a late scene, and what `altered` changed."""
    layers = find_layers(site)
    if not layers:
        raise InputError(f"{site} holds no raster whose product and date can be told.")
    panels = [["when", "when"], ["first", "last"]]
    if altered:
        panels.append(["pair", "pair"])
    figure = Figure((10, 3.3 * len(panels)), layout="constrained")
    axes = figure.subplot_mosaic(panels)  # type: ignore[arg-type]
    figure.suptitle(title, parse_math=False)
    _draw_observations(axes["when"], layers)
    _draw_first_and_last(axes["first"], axes["last"], site, layers)
    if altered:
        _draw_pair(axes["pair"], site, layers, altered)
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=110)


def _draw_observations(axis: Any, layers: list[Layer]) -> None:
    days = defaultdict(set)
    for layer in layers:
        days[f"{layer.satellite} {layer.collection}".strip()].add(layer.day)
    for row, each in enumerate(days.values()):
        axis.vlines(sorted(each), row - 0.35, row + 0.35, color=_BLUE, linewidth=0.7)
    labels = [f"{name} ({len(each):,})" for name, each in days.items()]
    axis.set_yticks(range(len(days)), labels, parse_math=False)
    axis.invert_yaxis()
    axis.set_title("Days with an observation", loc="left")


def _draw_first_and_last(first: Any, last: Any, folder: Path, layers: list[Layer]) -> None:
    series = _series_to_show(layers, layers)
    tried = max(1, min(_SCENES_TRIED, len(series) // 4))
    earliest, latest = series[:tried], series[::-1][:tried]
    shown = [_clearest(folder, layers, earliest), _clearest(folder, layers, latest)]
    known = np.concatenate([image[np.isfinite(image)] for _, image in shown])
    low, high = np.percentile(known, (2, 98)) if known.size else (0, 1)
    for axis, (layer, image), word in zip((first, last), shown, ("Early", "Late"), strict=True):
        drawn = axis.imshow(image, vmin=low, vmax=high, interpolation="nearest")
        axis.set_title(f"{word}: {layer.satellite} {layer.day}", loc="left", parse_math=False)
        axis.set_axis_off()
    last.figure.colorbar(drawn, ax=last).set_label(series[0].band, parse_math=False)


def _series_to_show(layers: list[Layer], candidates: list[Layer]) -> list[Layer]:
    """Choose the candidates' commonest band, a preferred one if any, and list all its layers."""
    counts = Counter((layer.collection, layer.band) for layer in candidates)
    preferred = [(collection, band) for collection, band in counts if band in _PREFERRED_BANDS]
    chosen = max(preferred or counts, key=counts.__getitem__)
    return [layer for layer in layers if (layer.collection, layer.band) == chosen]


def _clearest(folder: Path, layers: list[Layer], tried: list[Layer]) -> tuple[Layer, Pixels]:
    """Find the first of `tried` with the most clear pixels, to the nearest tenth."""
    images = zip(tried, _thumbnails(folder, layers, tried), strict=True)
    return max(images, key=lambda each: round(float(np.isfinite(each[1]).mean()), 1))


def _draw_pair(axis: Any, site: Path, layers: list[Layer], altered: Path) -> None:
    paths = {layer.path for layer in layers}
    changed = {path for path in paths if not _is_same_file(site / path, altered / path)}
    candidates = [layer for layer in layers if layer.path in changed and layer.coding]
    if not candidates:
        axis.set_title("The pair changes no band of a known product", loc="left")
        return
    series = _series_to_show(layers, candidates)
    step = 1 + len(series) // _MOST_POINTS
    if step % 2 == 0:
        step += 1  # an odd step keeps both of two satellites that alternate
    series = series[::step]

    before = _means(site, layers, series)
    touched = [layer for layer in series if layer.path in changed]
    after = _means(altered, layers, [layer for layer in touched if (altered / layer.path).exists()])
    seen = [layer for layer in touched if np.isfinite(before[layer])]
    dropped = [layer for layer in seen if np.isnan(after.get(layer, np.nan))]
    moved = [layer for layer in seen if layer not in dropped and after[layer] != before[layer]]

    def scatter(shown: list[Layer], means: dict[Layer, float], **style: Any) -> None:
        if shown:
            axis.scatter([layer.day for layer in shown], [means[layer] for layer in shown], **style)

    scatter(series, before, label="original", marker=".", color=_BLUE, s=14)
    scatter(moved, after, label="altered", marker=".", color=_ORANGE, s=24)
    scatter(dropped, before, label="dropped", marker="x", color=_ORANGE, s=30)
    axis.vlines(
        [layer.day for layer in moved],
        [before[layer] for layer in moved],
        [after[layer] for layer in moved],
        _ORANGE,
        alpha=0.3,
    )
    axis.set_title(f"The pair: mean {series[0].band} of the clear pixels", loc="left")
    axis.legend(loc="upper left", ncols=3)


def _is_same_file(original: Path, other: Path) -> bool:
    if not other.exists():
        return False
    return original.samefile(other) or filecmp.cmp(original, other, shallow=False)


def _means(folder: Path, layers: list[Layer], wanted: list[Layer]) -> dict[Layer, float]:
    """Average each wanted layer's clear pixels. NaN unless over a tenth of them are clear."""
    means = {}
    for layer, image in zip(wanted, _thumbnails(folder, layers, wanted), strict=True):
        clear = image[np.isfinite(image)]
        means[layer] = float(clear.mean()) if clear.size > image.size / 10 else np.nan
    return means


def _thumbnails(folder: Path, layers: list[Layer], wanted: list[Layer]) -> Iterator[Pixels]:
    """Read the wanted layers small, in physical values, masked by the quality bands in `layers`."""
    by_scene_and_band = {(layer.scene, layer.band): layer for layer in layers}

    def quality_of(layer: Layer) -> Layer | None:
        mask = quality_mask(layer.collection)
        if not (mask and layer.coding):
            return None
        return by_scene_and_band.get((layer.scene, mask.band_for(layer.band) or ""))

    for start in range(0, len(wanted), _IMAGES_AT_ONCE):
        batch = wanted[start : start + _IMAGES_AT_ONCE]
        images = dict(read_layers(folder, batch, _read_thumbnail))
        by_quality = {}
        for layer in batch:
            if quality := quality_of(layer):
                by_quality[quality] = images[layer]
        for quality, is_clear in read_layers(folder, by_quality, partial(_is_clear, by_quality)):
            by_quality[quality][~is_clear] = np.nan
        for layer in batch:
            yield images[layer]


def _read_thumbnail(layer: Layer, raster: Any) -> Pixels:
    shrink = max(1, max(raster.shape) // _SIDE_PX)
    shape = tuple(max(1, side // shrink) for side in raster.shape)
    return layer.physical(raster, raster.read(layer.index, out_shape=shape))


def _is_clear(images: dict[Layer, Pixels], quality: Layer, raster: Any) -> Pixels:
    mask = quality_mask(quality.collection)
    assert mask
    return mask.is_clear(raster.read(quality.index, out_shape=images[quality].shape))
