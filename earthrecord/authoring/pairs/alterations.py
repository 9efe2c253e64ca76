"""Instrument pairs: a view in which one satellite misreads, or is missing for some years."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from earthrecord.authoring.pairs.edits import Edits, write_view
from earthrecord.errors import InputError
from earthrecord.rasters.folders import read_folder
from earthrecord.rasters.layers import Layer
from earthrecord.rasters.products import INDICES, PRODUCTS, Pixels, product_named, satellite_named
from earthrecord.rasters.reading import QualityIndex, read_thumbnails
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.views.checksums import scan

REMOVAL = "Landsat 8 to 7"

# The satellite and band of each type. One band each: scaling both bands of an index would cancel.
SCALED_BANDS = {
    "Terra NDVI": ("Terra", "NDVI"),
    "Terra snow": ("Terra", "NDSI_Snow_Cover"),
    "Landsat 8 NDVI": ("Landsat 8", "nir08"),
    "Landsat 8 water": ("Landsat 8", "green"),
}
_LEAST_SNOW_INDEX = 0.1
_LAYERS_MEASURED = 40
_MEASURED_SIDE_PX = 500
_MOST_OVERFLOWING = 0.05


@dataclass(frozen=True)
class Alteration:
    """One satellite's physical values, multiplied from `start` on; or Landsat 8 left out.

    A step applies `scale` throughout. A ramp goes from 1 to `scale` at the last acquisition.
    """

    type: str
    scale: float | None = None
    shape: Literal["step", "ramp"] = "step"
    start: date | None = None
    """By default 2018; for the removal, 2013."""
    end: date | None = None
    """By default never; for the removal, the end of 2017."""
    satellite: str | None = None
    """With `band`. By default every satellite. `Sentinel-2` stands for all of its units."""
    band: str | None = None
    """Any band to scale. Then `type` is only the alteration's name."""

    def __post_init__(self) -> None:
        is_named = self.type in (*SCALED_BANDS, REMOVAL)
        if not (is_named or self.band):
            advice = "For any other, give a `satellite` and a `band`."
            raise unknown_name_error("alteration", self.type, (*SCALED_BANDS, REMOVAL), advice)
        own = (self.satellite, self.band)
        if is_named and own != (None, None):
            raise InputError(f"The type {self.type} has its own satellite and band.")
        if self.shape not in ("step", "ramp"):
            raise unknown_name_error("alteration shape", self.shape, ["step", "ramp"])
        if self.type == REMOVAL:
            if self.scale is not None or self.shape != "step":
                raise InputError(f"{REMOVAL} removes scenes, and so takes no scale and no shape.")
        elif not 0 < (self.scale or 0) < float("inf") or self.scale == 1:
            raise InputError(f"A scale of {self.scale} is unusable. Give one above 0, and not 1.")

    @property
    def period(self) -> tuple[date, date]:
        """The first and the last day that it applies to."""
        if self.type == REMOVAL:
            return self.start or date(2013, 1, 1), self.end or date(2017, 12, 31)
        return self.start or date(2018, 1, 1), self.end or date.max

    def line(self) -> dict[str, Any]:
        """Describe it for questions.jsonl. `push` is the way that it moves what is measured."""
        start, end = self.period
        line: dict[str, Any] = {"type": self.type, "from": str(start)}
        if end < date.max:
            line["to"] = str(end)
        if self.scale is not None:
            line["scale"] = self.scale
            line["shape"] = self.shape
            # Of another band, nothing says which way it moves what the question measures.
            if self.band is None or self.band.upper() in PRODUCTS[INDICES].codings:
                line["push"] = 1 if self.scale > 1 else -1
        return line

    def edits(self, site: Path, layers: list[Layer], paths: Collection[str]) -> Edits:
        """Plan the altered view of `site`, whose layers and files are given."""
        start, end = self.period
        satellite, band = SCALED_BANDS.get(self.type) or (self.satellite, self.band)
        if self.type == REMOVAL:
            satellite = "Landsat 8"
        in_period = [layer for layer in layers if layer.band and start <= layer.day <= end]
        comparable = [layer for layer in in_period if band is None or _is_band(layer, band)]
        affected = [layer for layer in comparable if _is_from(layer, satellite)]
        if not affected:
            needed = satellite if self.type == REMOVAL else self.type
            raise InputError(
                f"The site has no {needed} file from {start.year} on. {_what_it_has(layers)}"
            )
        first, last = affected[0], affected[-1]
        scenes = {layer.scene for layer in affected}
        subject = pluralize(len(scenes), "scene") + (f" of {satellite}" if satellite else "")

        edits = Edits()
        if self.type == REMOVAL:
            edits.drop(scenes, layers, paths)
            edits.effect = f"{subject} left out"
            comparable = [layer for layer in comparable if layer.collection == first.collection]
        else:
            for layer in affected:
                if layer.coding is None:
                    raise InputError(f"{layer.band} holds codes, which cannot be scaled.")
                edits.change(layer, partial(_scaled, layer, factor_on(self, layer.day, last.day)))
            edits.effect = f"{subject} changed; {_measure_effect(site, layers, affected, edits)}"

        warnings = []
        years_of_others = {layer.day.year for layer in comparable if not _is_from(layer, satellite)}
        if years_of_others.isdisjoint(layer.day.year for layer in affected):
            warnings.append(
                f"no other satellite has that record between {first.day} and {last.day}, "
                "so no agent could tell that it was altered"
            )
        if self.type != REMOVAL:
            warnings += _recomputable(first, layers)
        edits.warning = "; and ".join(warnings) or None
        return edits


def factor_on(alteration: Alteration, day: date, last_day: date) -> float:
    """Compute the factor on a day of the alteration's period, whose last scene is on `last_day`."""
    start, scale = alteration.period[0], alteration.scale or 1
    if alteration.shape == "step" or day == last_day:
        return scale
    return 1 + (scale - 1) * ((day - start) / (last_day - start))


def write_altered_view(site: Path, view: Path, alteration: Alteration) -> list[Path]:
    """Write `site`, altered, to the new folder `view`. Return the paths that differ."""
    survey = read_folder(site, opens_each=True)
    edits = alteration.edits(site, survey.layers + survey.unread, scan(site))
    return write_view(site, view, edits)


def _is_band(layer: Layer, typed: str) -> bool:
    named = product_named(layer.collection).band_named(typed, layer.satellite)
    return layer.band.casefold() == (named or typed).casefold()


def _is_from(layer: Layer, typed: str | None) -> bool:
    if typed is None:
        return True
    return satellite_named(typed) in (layer.satellite, layer.satellite.rstrip("ABCD"))


def _what_it_has(layers: list[Layer]) -> str:
    """List what could be altered, for the end of an error."""
    years: dict[str, list[int]] = {}
    for layer in layers:
        if layer.band and layer.coding:
            years.setdefault(f"{layer.satellite} {layer.band}".strip(), []).append(layer.day.year)
    if not years:
        return "No file of it can be placed."
    listed = [f"{name} ({min(own)} to {max(own)})" for name, own in years.items()]
    return (
        f"It has {format_list(listed, 8)}. Name one by `satellite` and `band`, or say in a rule "
        "which `satellite` the files are from."
    )


def _recomputable(altered: Layer, layers: list[Layer]) -> list[str]:
    """Warn if a scene holds an index together with the reflectances that it is made from."""
    by_quantity: dict[str, set[str]] = {"index": set(), "reflectance": set()}
    for layer in layers:
        is_of_the_scene = (layer.day, layer.satellite) == (altered.day, altered.satellite)
        if is_of_the_scene and layer.coding and layer.band:
            by_quantity.get(layer.coding.quantity, set()).add(layer.band)
    indices, reflectances = by_quantity["index"], by_quantity["reflectance"]
    related = indices | reflectances
    if not (indices and len(reflectances) >= 2 and altered.band in related):
        return []
    others = format_list(sorted(related - {altered.band}), 8)
    return [
        f"its scenes also hold {others}, from which the original {altered.band} may be computed"
    ]


def _scaled(layer: Layer, factor: float, stored: Pixels, _nodata: float | None) -> Pixels:
    """Multiply the physical values by `factor`, and store them again. Fill and flags stay."""
    coding = layer.coding
    assert coding
    physical = (stored.astype(float) * coding.gain + coding.offset) * factor
    if layer.band == "NDSI_Snow_Cover":  # as the product does, or the gap below would fill up
        physical = np.where(physical.round(2) < _LEAST_SNOW_INDEX, 0, physical)
    altered = (physical - coding.offset) / coding.gain
    lowest, highest = coding.lowest, coding.highest
    if stored.dtype.kind != "f":
        altered = np.rint(altered)
        limits = np.iinfo(stored.dtype)
        lowest = np.ceil(max(lowest, limits.min))
        highest = np.floor(min(highest, limits.max))
    altered = np.clip(altered, lowest, highest).astype(stored.dtype)
    if stored.dtype.kind != "f" and coding.nodata is not None:
        # One step back from the nodata, or the pixel would go missing.
        towards = np.sign(stored.astype(float) - coding.nodata)
        altered = np.where(altered == coding.nodata, altered + towards, altered).astype(
            stored.dtype
        )
    return np.where(coding.is_valid(stored), altered, stored)


def _measure_effect(site: Path, layers: list[Layer], affected: list[Layer], edits: Edits) -> str:
    """Say how the edits move the band's mean, measured on some layers from all over the period.

    Raises InputError if they change no usable pixel in any layer.
    """
    qualities = QualityIndex(layers)
    step = 1 + len(affected) // _LAYERS_MEASURED
    for start in range(step):
        total_before = total_after = pixels = changed = overflowing = 0
        for thumbnail in read_thumbnails(site, affected[start::step], qualities, _MEASURED_SIDE_PX):
            image = thumbnail.image
            change = edits.rewritten[image.layer.path][image.layer.index]
            before = image.physical()
            stored_after = change(image.stored, None)
            after = image._replace(stored=stored_after).physical()
            overflowing += _overflowing(image.stored, stored_after)
            total_before += np.nansum(before)
            total_after += np.nansum(after)
            pixels += np.isfinite(before).sum()
            changed += (np.isfinite(before) & thumbnail.is_clear & (before != after)).sum()
        if overflowing > _MOST_OVERFLOWING * pixels:
            raise InputError(
                f"{overflowing / pixels:.0%} of the altered values do not fit the way in which "
                f"{affected[0].path} packs its numbers. Choose a `scale` nearer to 1, or save the "
                "files as floats."
            )
        if changed:
            old, new = total_before / pixels, total_after / pixels
            return f"mean {affected[0].band} about {old:.3f}, now {new:.3f} ({new - old:+.3f})"
    raise InputError(
        f"The alteration changes no usable pixel of {affected[0].band}, so the pair would test "
        "nothing. Choose a larger `scale`, another band, or other years with `from` and `to`."
    )


def _overflowing(before: Pixels, after: Pixels) -> int:
    """Count the pixels that were moved to an end of their integer type."""
    if after.dtype.kind == "f":
        return 0
    limits = np.iinfo(after.dtype)
    is_at_an_end = after >= limits.max - 1  # the very last number may be the nodata
    if limits.min:
        is_at_an_end |= after <= limits.min + 1
    return int((is_at_an_end & (before != after)).sum())
