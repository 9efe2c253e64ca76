"""The README that tells an agent how to read a view.

It gives no count and no satellite's years, since the site's pair views share it. Studies resume
only on the very same view, so its wording changes only to correct a mistake.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from earthrecord.authoring.extent import locate
from earthrecord.authoring.outlines.area import AREA_FILE
from earthrecord.rasters.files import open_record_file
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.layers_table import LAYERS_FILE
from earthrecord.rasters.products import PRODUCTS, product_named
from earthrecord.rasters.rules import RULES_FILE
from earthrecord.support.formatting import format_list


def view_readme(
    layers: list[Layer],
    files: Mapping[str, Path],
    others: Sequence[str],
    credit: str,
    *,
    has_rules: bool,
) -> str:
    """Write the README's text.

    Args:
        files: Where each path of the view can be read now.
        others: The paths whose product and date are unknown.
        credit: The user's own, which goes before the providers'.
        has_rules: Whether the view carries rules of the site's own.
    """
    collections = defaultdict(list)
    for layer in layers:
        collections[layer.collection].append(layer)
    lines = [
        "# The record of the study area",
        f"`{AREA_FILE}` outlines the area. The rasters hold their stored numbers (DN), on their "
        "own grids.",
    ]
    if has_rules:
        lines.append(
            f"`{RULES_FILE}` says what the files' names and numbers mean, where they differ from "
            "a provider's. The tables below have taken that into account."
        )
    for name in sorted(collections):
        lines += _describe_collection(name, collections[name], files)
    if others:
        lines += ["## Other files", format_list([f"`{path}`" for path in others], 50) + "."]
    credits = [credit, *(product_named(name).credit for name in sorted(collections))]
    if any(credits):
        lines += ["## Credit", " ".join(dict.fromkeys(filter(None, credits)))]
    return "\n\n".join(lines) + "\n"


def _describe_collection(
    name: str, layers: list[Layer], files: Mapping[str, Path]
) -> Iterator[str]:
    product = PRODUCTS.get(name)
    yield f"## {product.title if product else name}"
    satellites = ", ".join(sorted({layer.satellite for layer in layers} - {""}))
    years = f"{layers[0].day.year} to {layers[-1].day.year}"
    yield f"{years}, from {satellites}." if satellites else f"{years}."
    if any(layer.variable for layer in layers):
        yield "A cube has a variable for each band, and its dates on its time axis."
    if any(layer.is_stacked and not layer.variable for layer in layers):
        yield (
            f"A stack has one band for each date: see its band descriptions or `{LAYERS_FILE}`. "
            "A band may hold nothing but nodata."
        )
    offset_note = _offset_note(layers)
    if note := f"{product.note if product else ''} {offset_note}".strip():
        yield note
    yield _band_table(layers, files, with_offsets=not offset_note)
    yield " ".join(_meanings_of_masks(layers)) or "There is no quality band."


def _offset_note(layers: list[Layer]) -> str:
    """Find the one sentence that explains the offset of every layer. Empty if there is none."""
    notes = set()
    for layer in layers:
        rule, coding = layer.stated.offset_rule, layer.coding
        if coding and coding.quantity == "reflectance":
            notes.add(rule.note if rule and coding.offset == rule.offset else "")
    return notes.pop() if len(notes) == 1 else ""


def _meanings_of_masks(layers: list[Layer]) -> list[str]:
    """Explain the codes of each quality band that is the best one for some band."""
    bands = {layer.band: layer for layer in layers}
    meanings = []
    for layer in bands.values():
        present = [mask for mask in layer.masks if mask.band in bands]
        if present and present[0].meaning not in meanings:
            meanings.append(present[0].meaning)
    return meanings


def _band_table(layers: list[Layer], files: Mapping[str, Path], *, with_offsets: bool) -> str:
    """Describe each band by its first file. Each stack, and each other scale, gets its own row."""
    groups = defaultdict(list)
    for layer in layers:
        coding = layer.coding
        conversion = (coding.gain, coding.offset if with_offsets else 0) if coding else (1, 0)
        groups[layer.band, layer.path if layer.is_stacked else "", conversion].append(layer)
    conversions = Counter((band, stack) for band, stack, _ in groups)
    rows = ["| Band | For example | Grid | Values |", "|---|---|---|---|"]
    for key in sorted(groups):
        first, last = groups[key][0], groups[key][-1]
        example = _example(first)
        if conversions[key[:2]] > 1:
            example += f", and those like it from {first.day} to {last.day}"
        grid = _describe_grid(locate(files, first.path), first.variable)
        rows.append(f"| {first.band} | {example} | {grid} | {_values(first, with_offsets)} |")
    return "\n".join(rows)


def _example(layer: Layer) -> str:
    if layer.variable:
        return f"`{layer.variable.lstrip('/')}` in `{layer.path}`"
    if layer.bands_in_file > 1 and not layer.is_stacked:
        return f"band {layer.index} of `{layer.path}`"
    return f"`{layer.path}`"


def _describe_grid(path: Path, variable: str) -> str:
    with open_record_file(path, variable) as raster:
        grid = raster.grid
    epsg = grid.crs.to_epsg(confidence_threshold=100) if grid.crs else None
    crs = f"EPSG:{epsg}" if epsg else "see the file"
    return f"{crs}, pixels of {math.hypot(grid.transform.a, grid.transform.d):.6g}"


def _values(layer: Layer, with_offset: bool) -> str:
    coding = layer.coding
    nodata = coding.nodata if coding else layer.storage.nodata
    values = layer.storage.dtype
    if nodata is not None:
        values += f", nodata {nodata or 0:g}"  # never "-0"
    if coding is None:
        return values
    for number in coding.more_nodata:
        values += f" and {number or 0:g}"
    units = coding.quantity or " ".join(coding.units.replace("|", " ").split())
    if units or (coding.gain, coding.offset) != (1, 0):
        values += f"; {units or 'value'} = DN x {coding.gain:.8g}"
        if coding.offset and with_offset:
            values += f" {coding.offset:+g}"
    if math.isfinite(coding.lowest):
        values += f" for DN from {coding.lowest:g} to {coding.highest:g}"
    return values
