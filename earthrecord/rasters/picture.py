"""A picture of a view's record, and of what a pair changed in it."""

import filecmp
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rasterio.warp import transform_geom

from earthrecord.errors import InputError
from earthrecord.rasters.folders import read_folder
from earthrecord.rasters.layers import Layer, Scene
from earthrecord.rasters.proposals import explain_unplaced
from earthrecord.rasters.scene_images import SceneImage, ScenePicker
from earthrecord.support.files import whole_file

_MOST_POINTS = 700
_PREFERRED_BANDS = ("NDVI", "nir08", "B08", "B8A", "NDSI_Snow_Cover")
_BLUE, _ORANGE = "#11698e", "#c4501b"
_SATELLITE_COLOURS = (_BLUE, "#5aa02c", "#8a4fa8", "#c9a400", "#444444", "#d6609a", "#19a7a0")
_OUTLINE_COLOUR = "#ff2d95"


def draw_record(title: str, site: Path, altered: Path | None, path: Path) -> None:
    """Save a picture of a site: its days, its series, two scenes, and what `altered` changed."""
    survey = read_folder(site)
    layers = survey.layers
    if not layers:
        why = explain_unplaced(survey.unplaced)
        raise InputError(f"{site} holds no raster whose product and date can be told. {why}")
    rows = len({(layer.satellite, layer.collection) for layer in layers})
    heights = {"when": 0.8 + 0.3 * rows, "series": 2.6, "scenes": 4.2}
    if altered:
        heights["pair"] = 2.6
    panels = [["early", "late"] if name == "scenes" else [name, name] for name in heights]
    figure = Figure((10, sum(heights.values()) + 0.5), layout="constrained")
    axes = figure.subplot_mosaic(panels, height_ratios=list(heights.values()))  # type: ignore[arg-type]
    figure.suptitle(title, parse_math=False)

    outline = _read_outline(site)
    picker = ScenePicker(site, layers, outline)
    series = _series_to_show(layers, layers)
    means = picker.means(_thinned(series))
    _draw_observations(axes["when"], layers)
    _draw_series(axes["series"], series[0], means)
    _draw_scenes(axes["early"], axes["late"], picker.early_and_late(series), outline)
    if altered:
        _draw_pair(axes["pair"], picker, layers, altered, outline)
    with whole_file(path) as draft:
        figure.savefig(draft, dpi=110)


def _read_outline(site: Path) -> list[Any]:
    """Read the polygons of the study area. The list is empty if the view has no outline."""
    try:
        document = json.loads((site / "core_area.geojson").read_bytes())
        features = document.get("features", [document])
        shapes = [feature.get("geometry", feature) for feature in features]
        return [shape for shape in shapes if shape["type"] in ("Polygon", "MultiPolygon")]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []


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


def _series_to_show(layers: list[Layer], candidates: list[Layer]) -> list[Layer]:
    """Choose the candidates' commonest band, a preferred one if any, and list all its layers."""
    measured = [layer for layer in candidates if layer.coding] or candidates
    counts = Counter((layer.collection, layer.band) for layer in measured)
    preferred = [(collection, band) for collection, band in counts if band in _PREFERRED_BANDS]
    chosen = max(preferred or counts, key=counts.__getitem__)
    return [layer for layer in layers if (layer.collection, layer.band) == chosen]


def _thinned(series: list[Layer]) -> list[Layer]:
    scenes = list(dict.fromkeys(layer.scene for layer in series))
    step = 1 + len(scenes) // _MOST_POINTS
    if step % 2 == 0:
        step += 1  # an odd step keeps both of two satellites that alternate
    kept = set(scenes[::step])
    return [layer for layer in series if layer.scene in kept]


def _draw_series(axis: Any, example: Layer, means: dict[Scene, float]) -> None:
    satellites = list(dict.fromkeys(scene.satellite for scene in means))
    for number, satellite in enumerate(satellites):
        own = [scene for scene in means if scene.satellite == satellite]
        colour = _SATELLITE_COLOURS[number % len(_SATELLITE_COLOURS)]
        _scatter(axis, own, means, label=satellite or "all", color=colour, s=10)
    title = f"Mean {example.band} of the study area's clear pixels, in {example.collection}"
    axis.set_title(title, loc="left", parse_math=False)
    _add_legend(axis)


def _scatter(axis: Any, scenes: list[Scene], means: dict[Scene, float], **style: Any) -> None:
    if scenes:
        axis.scatter([scene.day for scene in scenes], [means[scene] for scene in scenes], **style)


def _add_legend(axis: Any) -> None:
    if axis.collections:
        axis.margins(y=0.2)
        for text in axis.legend(loc="upper left", ncols=6, framealpha=0.6).get_texts():
            text.set_parse_math(False)


def _draw_scenes(early: Any, late: Any, images: list[SceneImage], outline: list[Any]) -> None:
    """Draw two scenes on one scale of brightness, each with the outline."""
    known = np.concatenate([image.pixels[np.isfinite(image.pixels)] for image in images])
    low, high = np.percentile(known, (2, 98)) if known.size else (0, 1)
    words = ("Early", "Late") if len(images) > 1 else ("The only scene",)
    for axis, image, word in zip((early, late), images, words, strict=False):
        if image.pixels.ndim == 3:
            colours = np.clip((image.pixels - low) / max(high - low, 1e-9), 0, 1) ** 0.8
            is_seen = np.isfinite(colours).all(axis=2, keepdims=True)
            axis.imshow(np.dstack([np.nan_to_num(colours), is_seen]), interpolation="nearest")
        else:
            drawn = axis.imshow(image.pixels, vmin=low, vmax=high, interpolation="nearest")
            if image is images[-1]:
                axis.figure.colorbar(drawn, ax=axis).set_label(image.label, parse_math=False)
        _draw_outline(axis, image, outline)
        title = " ".join(filter(None, [f"{word}:", image.scene.satellite, str(image.scene.day)]))
        if image.pixels.ndim == 3:
            title += f", {image.label}"
        axis.set_title(title, loc="left", parse_math=False)
    early.set_axis_off()
    late.set_axis_off()


def _draw_outline(axis: Any, image: SceneImage, outline: list[Any]) -> None:
    if not image.grid.crs:
        return
    for shape in outline:
        projected = transform_geom("EPSG:4326", image.grid.crs, shape)
        polygons = projected["coordinates"]
        if projected["type"] == "Polygon":
            polygons = [polygons]
        for ring in (ring for polygon in polygons for ring in polygon):
            columns, rows = image.grid.column_and_row(*np.array([point[:2] for point in ring]).T)
            axis.plot(columns - 0.5, rows - 0.5, color=_OUTLINE_COLOUR, linewidth=1.2)


def _draw_pair(
    axis: Any, picker: ScenePicker, layers: list[Layer], altered: Path, outline: list[Any]
) -> None:
    paths = {layer.path for layer in layers}
    changed = {path for path in paths if not _is_same(picker.folder / path, altered / path)}
    candidates = [layer for layer in layers if layer.path in changed and layer.coding]
    if not candidates:
        axis.set_title("The pair changes no band that can be read", loc="left")
        return
    series = _thinned(_series_to_show(layers, candidates))
    touched = {layer.scene for layer in series if layer.path in changed}
    remaining = [
        layer for layer in series if layer.scene in touched and (altered / layer.path).exists()
    ]
    before = picker.means(series)
    after = ScenePicker(altered, layers, outline).means(remaining)
    dropped = [scene for scene in before if scene in touched and scene not in after]
    moved = [scene for scene in before if after.get(scene, before[scene]) != before[scene]]

    _scatter(axis, list(before), before, label="original", marker=".", color=_BLUE, s=14)
    _scatter(axis, moved, after, label="altered", marker=".", color=_ORANGE, s=24)
    _scatter(axis, dropped, before, label="dropped", marker="x", color=_ORANGE, s=30)
    _add_legend(axis)
    axis.vlines(
        [scene.day for scene in moved],
        [before[scene] for scene in moved],
        [after[scene] for scene in moved],
        _ORANGE,
        alpha=0.3,
    )
    title = f"The pair: mean {series[0].band} of the study area's clear pixels"
    axis.set_title(title, loc="left", parse_math=False)


def _is_same(original: Path, other: Path) -> bool:
    if original.is_dir() or not other.exists():  # a Zarr store is only ever kept or dropped
        return other.exists()
    return original.samefile(other) or filecmp.cmp(original, other, shallow=False)
