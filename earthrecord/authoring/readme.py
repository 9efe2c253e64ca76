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
    collections = defaultdict(list)
    for layer in layers:
        collections[layer.collection].append(layer)
    lines = [
        "# The record of the study area",
        f"`{AREA_FILE}` outlines the area. The rasters hold their stored numbers (DN), on their "
        "own grids.",
    ]
    for name in sorted(collections):
        lines += _collection(name, collections[name], files)
    if others:
        lines += ["## Other files", format_list([f"`{path}`" for path in others], 50) + "."]
    credits = [credit, *(PRODUCTS[name].credit for name in sorted(collections) if name in PRODUCTS)]
    if any(credits):
        lines += ["## Credit", " ".join(dict.fromkeys(filter(None, credits)))]
    return "\n\n".join(filter(None, lines)) + "\n"


def _collection(name: str, layers: list[Layer], files: Mapping[str, Path]) -> Iterator[str]:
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
    yield product.note if product else ""
    examples = {(x.band, x.path if x.is_stacked else ""): x for x in reversed(layers)}
    rows = ["| Band | For example | Grid | Values |", "|---|---|---|---|"]
    yield "\n".join(rows + [_row(examples[key], files) for key in sorted(examples)])
    has_mask = (
        product and product.mask and any(x.band in product.mask.bands.values() for x in layers)
    )
    yield (
        product.mask.rule if product and product.mask and has_mask else "There is no quality band."
    )


def _row(layer: Layer, files: Mapping[str, Path]) -> str:
    with open_raster(files[layer.path]) as raster:
        crs = raster.crs and raster.crs.to_epsg(confidence_threshold=100)
        grid = f"{f'EPSG:{crs}' if crs else 'see the file'}, pixels of {raster.res[0]:.6g}"
        values = f"{raster.dtypes[0]}" + f", nodata {raster.nodata or 0:g}" * (
            raster.nodata is not None
        )
        coding = layer.coding and layer.coding.for_type(raster.dtypes[0])
    if coding:
        offset = f" {coding.offset:+g}" if coding.offset and layer.collection != SENTINEL else ""
        values += f"; {coding.quantity} = DN x {coding.gain:.8g}{offset}"
        values += f" for DN from {coding.lowest:g} to {coding.highest:g}"
    return f"| {layer.band} | `{layer.path}` | {grid} | {values} |"
