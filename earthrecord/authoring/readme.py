"""The README that tells an agent how to read a view.

It gives no count and no satellite's years, since the site's pair views share it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from earthrecord.authoring.area import AREA_FILE
from earthrecord.rasters.layers import LAYERS_FILE, Layer, open_raster
from earthrecord.rasters.products import PRODUCTS, SENTINEL
from earthrecord.support.formatting import format_list


def view_readme(
    layers: list[Layer], files: Mapping[str, Path], others: Sequence[str], credit: str
) -> str:
    """Write the README's text.

    Args:
        files: Where each path of the view can be read now.
        others: The paths whose product and date are unknown.
        credit: The user's own, which goes before the providers'.
    """
    collections = defaultdict(list)
    for layer in layers:
        collections[layer.collection].append(layer)
    lines = [
        "# The record of the study area",
        f"`{AREA_FILE}` outlines the area. The rasters hold their stored numbers (DN), on their "
        "own grids.",
    ]
    for name in sorted(collections):
        lines += _describe_collection(name, collections[name], files)
    if others:
        lines += ["## Other files", format_list([f"`{path}`" for path in others], 50) + "."]
    credits = [credit] if credit else []
    for name in sorted(collections):
        if name in PRODUCTS and PRODUCTS[name].credit not in credits:
            credits.append(PRODUCTS[name].credit)
    if credits:
        lines += ["## Credit", " ".join(credits)]
    return "\n\n".join(lines) + "\n"


def _describe_collection(
    name: str, layers: list[Layer], files: Mapping[str, Path]
) -> Iterator[str]:
    product = PRODUCTS.get(name)
    yield f"## {product.title if product else name}"
    satellites = ", ".join(sorted({layer.satellite for layer in layers} - {""}))
    years = f"{layers[0].day.year} to {layers[-1].day.year}"
    yield f"{years}, from {satellites}." if satellites else f"{years}."
    if any(layer.is_stacked for layer in layers):
        yield (
            f"A stack has one band for each date: see its band descriptions or `{LAYERS_FILE}`. "
            "A band may hold nothing but nodata."
        )
    if product and product.note:
        yield product.note
    yield _band_table(layers, files)
    mask = product.mask if product else None
    if mask and any(layer.band in mask.bands.values() for layer in layers):
        yield mask.rule
    else:
        yield "There is no quality band."


def _band_table(layers: list[Layer], files: Mapping[str, Path]) -> str:
    """Describe each band by its first file, and each stack on a row of its own."""
    examples: dict[tuple[str, str], Layer] = {}
    for layer in layers:
        stack = layer.path if layer.is_stacked else ""
        examples.setdefault((layer.band, stack), layer)
    rows = ["| Band | For example | Grid | Values |", "|---|---|---|---|"]
    rows += [_row(examples[key], files) for key in sorted(examples)]
    return "\n".join(rows)


def _row(layer: Layer, files: Mapping[str, Path]) -> str:
    with open_raster(files[layer.path]) as raster:
        epsg = raster.crs.to_epsg(confidence_threshold=100) if raster.crs else None
        pixel_size, dtype, nodata = raster.res[0], raster.dtypes[0], raster.nodata
    crs = f"EPSG:{epsg}" if epsg else "see the file"
    values = str(dtype)
    if nodata is not None:
        values += f", nodata {nodata or 0:g}"  # never "-0"
    if layer.coding:
        coding = layer.coding.for_type(dtype)
        values += f"; {coding.quantity} = DN x {coding.gain:.8g}"
        # Sentinel-2's offset differs among scenes, so the product's note explains it.
        if coding.offset and layer.collection != SENTINEL:
            values += f" {coding.offset:+g}"
        values += f" for DN from {coding.lowest:g} to {coding.highest:g}"
    return f"| {layer.band} | `{layer.path}` | {crs}, pixels of {pixel_size:.6g} | {values} |"
