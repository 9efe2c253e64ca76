"""A record as its own verifier: some scenes are withheld, and predicted from the others."""

import hashlib
import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earthrecord.errors import InputError
from earthrecord.rasters.checking import check_reading
from earthrecord.rasters.folders import read_folder
from earthrecord.rasters.survey import Survey
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.samples import Dataset, Sample, shuffled

NEIGHBOURS = 6
LEAST_CLEAR_SHARE = 0.3
"""Of the pixels that are ever clear. A scene with fewer is not used at all."""
WITHHELD_SHARE = 1 / 3
MOST_DAYS_TO_OTHER_SATELLITE = 32
FEW_SCENES = 10

_PERIOD_ENDS = {"train": 0.6, "validation": 0.8, "test": 1.0}
_DESCRIPTION = (
    "series.npy holds up to {neighbours} scenes of one place, the nearest in time first. Its axes "
    "are scene, band ({bands}), row and column, and it has NaN where a pixel is not clear. "
    "scenes.json has the `date` and the `satellite` of the withheld scene, under `wanted`, and of "
    "each of those, under `given`, with its distance in `days`. The sealed samples are later than "
    "all of yours."
)


class _Scene(NamedTuple):
    day: date
    satellite: str
    position: int
    """In the record's pixels."""

    @property
    def name(self) -> str:
        return f"{self.day}_{re.sub(r'[^A-Za-z0-9]+', '-', self.satellite)}".rstrip("_")


@dataclass(frozen=True)
class _Record:
    """The middle of a site, in physical values."""

    pixels: Any
    """Scenes, bands, rows and columns, with NaN where any band is not clear."""
    scenes: list[_Scene]
    bands: list[str]
    units: str
    notes: list[str]


def withheld_scenes(view: Path, options: MakeOptions, scratch: Path) -> Dataset:
    """Make a sample of each withheld scene. `scratch` must last until the samples are written.

    Each split is a period of its own, and a scene is either withheld or an input, never both.
    """
    record = _read_record(view, options, scratch)
    usable = _usable_scenes(record)
    candidates = _candidates(usable, options.satellite)
    samples, notes = [], list(record.notes)
    for split, period in _periods(usable, candidates):
        withheld = [scene for scene in period if scene in candidates]
        if not options.satellite:
            names = shuffled((scene.name for scene in period), options.seed)
            drawn = names[: max(1, round(WITHHELD_SHARE * len(period)))]
            withheld = [scene for scene in period if scene.name in drawn]
        given = [s for s in period if s not in withheld and s.satellite != options.satellite]
        if not (withheld and given):
            raise InputError(
                f"{view} has too few usable scenes, {len(usable)}, for three periods that each "
                "have one to withhold and one to predict it from."
            )
        samples += [_sample(record, scene, given, split) for scene in withheld]
        if split != "train" and len(withheld) < FEW_SCENES:
            how_many = pluralize(len(withheld), "scene")
            notes.append(f"The {split} split has only {how_many}, so its score is very uncertain.")
    description = _DESCRIPTION.format(neighbours=NEIGHBOURS, bands=", ".join(record.bands))
    return Dataset(samples, description, notes=notes, units=record.units)


def _read_record(view: Path, options: MakeOptions, scratch: Path) -> _Record:
    """Read the chosen bands into a file in `scratch`, since they may not fit into memory."""
    # Imported here, since xarray and dask would slow the start of every verifier command.
    from earthrecord.rasters.cube import open_view

    with warnings.catch_warnings(action="ignore"):  # `_doubts` reports them
        cube = open_view(view.resolve(), options.collection, bands=options.bands)
    units = {str(name): cube[name].attrs.get("units", "") for name in cube.data_vars}
    units = {name: unit for name, unit in units.items() if "masked_by" in cube[name].attrs}
    if not units:
        raise InputError(f"{view} has no band of measurements, only bands of codes.")
    unit = Counter(units.values()).most_common(1)[0][0]
    bands = [name for name in units if units[name] == unit]
    if options.bands and len(bands) < len(options.bands):
        others = format_list([name for name in options.bands if name not in bands])
        raise InputError(
            f"One error needs one unit, and {others} is not in {unit} as {bands[0]} is."
        )

    notes = list(_doubts(view, cube.attrs["collection"], bands))
    if not unit:
        notes.append("Nothing says what the bands measure, so the error is in stored numbers.")
    if any(cube[name].attrs["masked_by"] == "fill only" for name in bands):
        notes.append("The record has no quality band, so any cloud in it counts as clear.")
    height, width, side = cube.sizes["y"], cube.sizes["x"], options.side_px
    if max(height, width) > side:
        notes.append(f"Of {width} by {height} pixels, the middle {side} a side are used.")
    top, left = max(0, (height - side) // 2), max(0, (width - side) // 2)
    middle = cube[bands].isel(y=slice(top, top + side), x=slice(left, left + side))
    lazy = middle.to_dataarray().transpose("time", "variable", "y", "x").data
    pixels = np.lib.format.open_memmap(scratch / "record.npy", "w+", np.float32, lazy.shape)
    lazy.store(pixels, lock=False)
    for scene in pixels:
        scene[:, ~np.isfinite(scene).all(axis=0)] = np.nan

    days = cube.time.values.astype("datetime64[D]").tolist()
    satellites = cube.satellite.values.tolist()
    scenes = [
        _Scene(*each, position) for position, each in enumerate(zip(days, satellites, strict=True))
    ]
    is_an_index = unit == "index"
    return _Record(pixels, scenes, bands, " and ".join(bands) if is_an_index else unit, notes)


def _doubts(view: Path, collection: str, bands: Sequence[str]) -> list[str]:
    """Raise if the pixels contradict the way they are read, and list what is only guessed."""
    survey = read_folder(view)
    layers = [
        layer
        for layer in survey.layers
        if layer.collection == collection and (layer.band in bands or layer.coding is None)
    ]
    checked = check_reading(view, Survey(layers, half_placed=survey.half_placed))
    if checked.errors:
        raise InputError(
            f"{view} cannot be read with certainty. {checked.errors[0]}\n"
            "`earthrecord build` takes such keys, and writes a view that is read by them."
        )
    return checked.guesses


def _usable_scenes(record: _Record) -> list[_Scene]:
    """Keep the scenes that are clear enough, without copies: a copy would give its twin away."""
    is_ever_clear = np.zeros(record.pixels.shape[2:], bool)
    for values in record.pixels:
        is_ever_clear |= np.isfinite(values[0])
    least_clear = max(1, LEAST_CLEAR_SHARE * is_ever_clear.sum())
    by_content: dict[bytes, _Scene] = {}
    for scene in record.scenes:
        values = record.pixels[scene.position]
        if np.isfinite(values[0]).sum() >= least_clear:
            by_content.setdefault(hashlib.sha256(values.tobytes()).digest(), scene)
    return list(by_content.values())


def _candidates(usable: list[_Scene], satellite: str | None) -> list[_Scene]:
    """List the scenes that may be withheld: all, or one satellite's that another has seen too."""
    if satellite is None:
        return usable
    satellites = sorted({scene.satellite for scene in usable})
    if satellite not in satellites:
        raise unknown_name_error("satellite", satellite, satellites)
    others = [scene.day for scene in usable if scene.satellite != satellite]
    candidates = [
        scene
        for scene in usable
        if scene.satellite == satellite
        and any(abs((day - scene.day).days) <= MOST_DAYS_TO_OTHER_SATELLITE for day in others)
    ]
    if not candidates:
        raise InputError(
            f"No other satellite has a clear scene within {MOST_DAYS_TO_OTHER_SATELLITE} days of "
            f"one by {satellite}."
        )
    return candidates


def _periods(usable: list[_Scene], candidates: list[_Scene]) -> Iterator[tuple[str, list[_Scene]]]:
    """Cut the record into three periods, by the shares of the candidates that fall into each."""
    start = date.min
    for split, share in _PERIOD_ENDS.items():
        index = round(share * len(candidates))
        end = candidates[index].day if index < len(candidates) else date.max
        yield split, [scene for scene in usable if start <= scene.day < end]
        start = end


def _sample(record: _Record, wanted: _Scene, given: list[_Scene], split: str) -> Sample:
    nearest = sorted(given, key=lambda scene: abs(scene.day - wanted.day))[:NEIGHBOURS]

    def described(scene: _Scene) -> dict[str, Any]:
        days = (scene.day - wanted.day).days
        return {"date": str(scene.day), "satellite": scene.satellite, "days": days}

    facts = {
        "bands": record.bands,
        "wanted": described(wanted),
        "given": list(map(described, nearest)),
    }
    inputs = {
        "series.npy": partial(_npy, record.pixels, [scene.position for scene in nearest]),
        "scenes.json": partial(str.encode, json.dumps(facts)),
    }
    label = partial(_npy, record.pixels, wanted.position)
    return Sample(wanted.name, inputs, label, ".npy", split, stratum=f"month {wanted.day.month}")


def _npy(pixels: Any, positions: int | list[int]) -> bytes:
    np.save(file := io.BytesIO(), pixels[positions])
    return file.getvalue()
