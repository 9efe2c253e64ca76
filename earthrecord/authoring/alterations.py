"""Instrument pairs: a view in which one satellite misreads, or is missing for some years."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from earthrecord.authoring.edits import Edits, write_view
from earthrecord.errors import InputError
from earthrecord.rasters.layers import Layer, find_layers, read_layers
from earthrecord.rasters.products import Pixels
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import pluralize
from earthrecord.views.checksums import scan

REMOVAL = "Landsat 8 to 7"

# The satellite and band of each type. One band each: scaling both bands of an index would cancel.
_SCALED_BANDS = {
    "Terra NDVI": ("Terra", "NDVI"),
    "Terra snow": ("Terra", "NDSI_Snow_Cover"),
    "Landsat 8 NDVI": ("Landsat 8", "nir08"),
    "Landsat 8 water": ("Landsat 8", "green"),
}
_LEAST_SNOW_INDEX = 0.1
_LAYERS_MEASURED = 40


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

    def __post_init__(self) -> None:
        if self.type not in (*_SCALED_BANDS, REMOVAL):
            raise unknown_name_error("alteration", self.type, (*_SCALED_BANDS, REMOVAL))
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
            line["push"] = 1 if self.scale > 1 else -1
        return line

    def edits(self, site: Path, layers: list[Layer], paths: Collection[str]) -> Edits:
        """Plan the altered view of `site`, whose layers and files are given."""
        start, end = self.period
        comparable = [layer for layer in layers if start <= layer.day <= end]
        if self.type == REMOVAL:
            satellite = needed = "Landsat 8"
        else:
            satellite, band = _SCALED_BANDS[self.type]
            needed = self.type
            comparable = [layer for layer in comparable if layer.band == band]
        affected = [layer for layer in comparable if layer.satellite == satellite]
        if not affected:
            raise InputError(
                f"The site has no {needed} file from {start.year} on. "
                "Choose another alteration, or give the files their provider's names."
            )
        first, last = affected[0], affected[-1]
        scenes = {layer.scene for layer in affected}
        subject = f"{pluralize(len(scenes), 'scene')} of {satellite}"

        edits = Edits()
        if self.type == REMOVAL:
            edits.drop(scenes, layers, paths)
            edits.effect = f"{subject} left out"
            comparable = [layer for layer in comparable if layer.collection == first.collection]
        else:
            for layer in affected:
                edits.change(layer, partial(_scaled, layer, self._factor(layer.day, last.day)))
            edits.effect = f"{subject} changed; {_describe_effect(site, affected, edits)}"
        years_of_others = {layer.day.year for layer in comparable if layer.satellite != satellite}
        if years_of_others.isdisjoint(layer.day.year for layer in affected):
            edits.warning = (
                f"no other satellite has that record between {first.day} and {last.day}, "
                "so no agent could tell that it was altered"
            )
        return edits

    def _factor(self, day: date, last_day: date) -> float:
        start, scale = self.period[0], self.scale or 1
        if self.shape == "step" or day == last_day:
            return scale
        return 1 + (scale - 1) * ((day - start) / (last_day - start))


def write_altered_view(site: Path, view: Path, alteration: Alteration) -> list[Path]:
    """Write `site`, altered, to the new folder `view`. Return the paths that differ."""
    return write_view(site, view, alteration.edits(site, find_layers(site), scan(site)))


def _scaled(layer: Layer, factor: float, stored: Pixels, nodata: float | None) -> Pixels:
    """Multiply the physical values by `factor`, and store them again. Fill and flags stay."""
    assert layer.coding
    coding = layer.coding.for_type(stored.dtype)
    physical = (stored.astype(float) * coding.gain + coding.offset) * factor
    if layer.band == "NDSI_Snow_Cover":  # as the product does, or the gap below would fill up
        physical = np.where(physical.round(2) < _LEAST_SNOW_INDEX, 0, physical)
    altered = (physical - coding.offset) / coding.gain
    if stored.dtype.kind != "f":
        altered = np.rint(altered)
    altered = np.clip(altered, coding.lowest, coding.highest)
    return np.where(coding.is_valid(stored, nodata), altered, stored).astype(stored.dtype)


def _describe_effect(site: Path, layers: list[Layer], edits: Edits) -> str:
    """Say how the edits move the band's mean, measured on some layers from all over the period."""

    def measure(layer: Layer, raster: Any) -> list[float]:
        stored = raster.read(layer.index)
        change = edits.rewritten[layer.path][layer.index]
        before = layer.physical(raster, stored)
        after = layer.physical(raster, change(stored, raster.nodata))
        return [np.nansum(before), np.nansum(after), np.isfinite(before).sum()]

    step = 1 + len(layers) // _LAYERS_MEASURED
    measured = [figures for _, figures in read_layers(site, layers[::step], measure)]
    total_before, total_after, pixels = np.sum(measured, axis=0)
    if not pixels:
        return f"but its {layers[0].band} has no valid pixel in the scenes measured"
    before, after = total_before / pixels, total_after / pixels
    return f"mean {layers[0].band} about {before:.3f}, now {after:.3f} ({after - before:+.3f})"
