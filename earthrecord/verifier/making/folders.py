"""Plain folders of images and labels, and the table that says more of any dataset's samples."""

import difflib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError, MissingDataError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import format_list
from earthrecord.support.numbers import NumberReader
from earthrecord.support.sheets import Row, read_sheet
from earthrecord.verifier.making.samples import SPLITS, Dataset, Sample
from earthrecord.verifier.metrics import Rules
from earthrecord.verifier.metrics.folders import files_by_stem
from earthrecord.verifier.metrics.rules import TILE_SUFFIXES

SAMPLES_FILE = "samples.csv"

_IMAGE_SUFFIXES = (*TILE_SUFFIXES, ".jpg", ".jpeg")
_SPLIT_NAMES = {name: name for name in SPLITS} | {
    "val": "validation",
    "valid": "validation",
    "training": "train",
}
_COLUMNS = ("id", "split", "stratum", "group", "lon", "lat")


def plain_folders(folder: Path, rules: Rules) -> Dataset:
    """Read images/ and labels/, also below train/, val/ and test/.

    An image without a label or a split goes to the pool.
    """
    samples = []
    for images in [*folder.glob("images/"), *sorted(folder.glob("[!.]*/images/"))]:
        name = "" if images.parent == folder else images.parent.name.lower()
        labels = images.with_name("labels")
        if name and name not in _SPLIT_NAMES:
            raise unknown_name_error(f"split in {folder}:", name, SPLITS)
        label_files = files_by_stem(labels, rules.suffixes) if labels.is_dir() else {}
        image_files = files_by_stem(images, _IMAGE_SUFFIXES)
        if strays := [label_files[stem] for stem in label_files if stem not in image_files]:
            raise InputError(f"{images} has no image for the labels {format_list(strays)}.")
        for stem, file in image_files.items():
            label = labels / label_files[stem] if stem in label_files else None
            inputs = {f"image{Path(file).suffix.lower()}": images / file}
            split = _SPLIT_NAMES.get(name)
            if label:
                samples.append(Sample(stem, inputs, label, label.suffix.lower(), split))
            else:
                samples.append(Sample(stem, inputs, None, "", split or "pool"))
    if not any(sample.label for sample in samples):
        raise MissingDataError(
            f"{folder} needs the folders images and labels, with files of the same names."
        )
    return Dataset(samples, f"{next(iter(samples[0].inputs))} is the image.")


def with_table(samples: list[Sample], path: Path) -> list[Sample]:
    """Apply a table of splits, strata, groups and places to the samples.

    A row's `id` names a sample, or a whole stratum, as when regions are given continents.
    """
    sheet = read_sheet(path, ["id"])
    known = {name for sample in samples for name in (sample.id, sample.stratum) if name}
    degrees = (str(row.cells.get(name)) for row in sheet.rows for name in ("lon", "lat"))
    numbers = NumberReader(degrees, sheet.delimiter)
    changes = {}
    for row in sheet.rows:
        for column in row.cells:
            if _is_misspelt(column):
                raise unknown_name_error(f"column in {path}:", column, _COLUMNS)
        name = str(row.cells.get("id"))
        if name not in known:
            raise unknown_name_error(f"sample in {row.place}:", name, sorted(known))
        changes[name] = _changes(row, numbers)
    listed = Counter(str(row.cells["id"]) for row in sheet.rows)
    if repeated := [name for name, times in listed.items() if times > 1]:
        raise InputError(f"{path} lists these more than once: {format_list(repeated)}.")

    changed = []
    for sample in samples:
        fields = changes.get(sample.stratum or "", {}) | changes.get(sample.id, {})
        changed.append(replace(sample, **fields))
    return changed


def _is_misspelt(column: str) -> bool:
    """Say whether a column that would be ignored seems meant as one of ours."""
    if column in _COLUMNS:
        return False
    is_similar = bool(difflib.get_close_matches(column, _COLUMNS, cutoff=0.7))
    return is_similar or column.startswith(("lon", "lat"))


def _changes(row: Row, numbers: NumberReader) -> dict[str, Any]:
    """Read a row as new values for the fields of a `Sample`."""
    given = {name: str(value) for name, value in row.cells.items() if value not in (None, "")}
    changes: dict[str, Any] = {name: given[name] for name in ("stratum", "group") if name in given}
    if split := given.get("split", "").lower():
        if split not in _SPLIT_NAMES:
            raise unknown_name_error(f"split in {row.place}:", split, SPLITS)
        changes["split"] = _SPLIT_NAMES[split]
    if given.keys() & {"lon", "lat"}:
        try:
            lon = numbers.read(given.get("lon", ""))
            lat = numbers.read(given.get("lat", ""))
        except ValueError as error:
            raise InputError(f"{row.place}: {error}.") from None
        if lon is None or lat is None or abs(lon) > 360 or abs(lat) > 90:
            raise InputError(f"{row.place}: `lon` and `lat` must both be degrees.")
        changes["lon_lat"] = (lon, lat)
    return changes
