"""A sample of the scenes of each band, and the figures that describe it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earthrecord.rasters.layers import Layer
from earthrecord.rasters.products import Pixels
from earthrecord.rasters.reading import QualityIndex, Thumbnail, read_thumbnails
from earthrecord.render.blocks import MISSING, Table

_SCENES_SAMPLED = 12
_SIDE_PX = 100


class SampledScene(NamedTuple):
    """The stored numbers of one layer, without its nodata, fill and flags."""

    layer: Layer
    measured: Pixels
    clear: Pixels
    """Those of `measured` that the quality band calls clear."""
    usable: Pixels
    """The physical values that a reader gets."""
    pixels: int


@dataclass(frozen=True, eq=False)
class BandSample:
    """All the layers of a band that are stored and read alike, and the pixels of some."""

    layers: list[Layer]
    scenes: list[SampledScene]
    masked_by: str
    """The quality band, if there is one."""

    @property
    def valid_share(self) -> float:
        usable = sum(scene.usable.size for scene in self.scenes)
        return usable / sum(scene.pixels for scene in self.scenes)

    @cached_property
    def clear(self) -> Pixels:
        """The stored numbers of the clear pixels of all its scenes."""
        return np.concatenate([scene.clear for scene in self.scenes])

    def share_of(self, number: float) -> float:
        """Measure the share of the clear pixels that are stored as exactly this number."""
        return float(np.mean(self.clear == number)) if self.clear.size else 0

    @property
    def value_range(self) -> tuple[float, float] | None:
        """The least and the greatest physical value. None if no pixel is usable."""
        usable = np.concatenate([scene.usable for scene in self.scenes])
        return (float(usable.min()), float(usable.max())) if usable.size else None


def sample_bands(folder: Path, layers: list[Layer], qualities: QualityIndex) -> list[BandSample]:
    """Read some scenes of each band, for each way in which that band is stored."""
    groups = defaultdict(list)
    for layer in layers:
        how = (layer.coding, layer.storage.dtype, layer.stated.offset_rule)
        groups[layer.collection, layer.band, how].append(layer)
    alike = sorted(groups.values(), key=lambda group: (group[0].collection, group[0].band))
    chosen = [spread_over_time(group, _SCENES_SAMPLED) for group in alike]
    # In the order of their files, so that a file of many bands is opened once.
    wanted = sorted((layer for some in chosen for layer in some), key=lambda layer: layer.path)
    thumbnails = read_thumbnails(folder, wanted, qualities, _SIDE_PX)
    scenes = dict(zip(wanted, map(_sampled_scene, thumbnails), strict=True))

    samples = []
    for group, some in zip(alike, chosen, strict=True):
        quality = next(filter(None, map(qualities.of, group)), None)
        masked_by = quality.layer.band if quality else ""
        samples.append(BandSample(group, [scenes[layer] for layer in some], masked_by))
    return samples


def spread_over_time(layers: list[Layer], count: int) -> list[Layer]:
    """Choose about `count` layers, evenly over the years of each satellite."""
    by_satellite = defaultdict(list)
    for layer in layers:
        by_satellite[layer.satellite].append(layer)
    chosen = []
    for own in by_satellite.values():
        share = max(3, count // len(by_satellite))
        positions = np.linspace(0, len(own) - 1, share).round().astype(int)
        chosen += [own[position] for position in np.unique(positions)]
    return chosen


def _sampled_scene(thumbnail: Thumbnail) -> SampledScene:
    layer, stored = thumbnail.image.layer, thumbnail.image.stored
    is_measured = np.isfinite(stored)
    if coding := layer.coding:
        for code in (coding.nodata, *coding.more_nodata, *coding.flags):
            if code is not None:
                is_measured &= stored != code
        # Under another scale, the product's fill can be an ordinary value.
        if coding.fill is not None and not coding.lowest <= coding.fill <= coding.highest:
            is_measured &= stored != coding.fill
    values = thumbnail.values()
    return SampledScene(
        layer=layer,
        measured=stored[is_measured].astype(float),
        clear=stored[is_measured & thumbnail.is_clear].astype(float),
        usable=values[np.isfinite(values)],
        pixels=stored.size,
    )


def describe_samples(samples: list[BandSample]) -> list[Table]:
    """Make a table for each collection, of how its bands are read."""
    rows = defaultdict(list)
    for sample in samples:
        rows[sample.layers[0].collection].append(_row(sample))
    header = (
        "band",
        "dates",
        "from",
        "to",
        "value",
        "mask",
        "valid",
        "least",
        "most",
        "satellites",
    )
    return [Table(header, own, title=collection) for collection, own in rows.items()]


def _row(sample: BandSample) -> tuple[str, ...]:
    layers = sample.layers
    coding = layers[0].coding
    if coding is None:
        value = "codes"
    elif (coding.gain, coding.offset) == (1, 0):
        value = "DN"
    else:
        value = f"DN x {coding.gain:.8g}" + (f" {coding.offset:+g}" if coding.offset else "")
    extremes = sample.value_range
    return (
        layers[0].band,
        f"{len({layer.day for layer in layers}):,}",
        str(layers[0].day),
        str(layers[-1].day),
        value,
        sample.masked_by or MISSING,
        f"{sample.valid_share:.0%}",
        *((f"{value:.5g}" for value in extremes) if extremes else (MISSING, MISSING)),
        ", ".join(sorted({layer.satellite for layer in layers} - {""})) or MISSING,
    )
