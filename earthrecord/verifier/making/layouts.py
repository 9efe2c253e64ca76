"""The published layouts of OpenEarthMap, BRIGHT, HRSID, PASTIS and LRS-GRO."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from earthrecord.errors import InputError, MissingDataError
from earthrecord.support.text import parse_json, read_json, read_json_lines, read_lines, validated
from earthrecord.verifier.making.geojson import read_features
from earthrecord.verifier.making.samples import Dataset, Footprint, Sample, check_present, find
from earthrecord.verifier.metrics.instances import Coco
from earthrecord.verifier.metrics.rules import reading_label
from earthrecord.verifier.metrics.tiles import read_tile


def open_earth_map(folder: Path) -> Dataset:
    """Read OpenEarthMap. Its validation split is our test, since its test labels are withheld."""
    root = find(folder, "train.txt").parent
    regions = {path.name: path.parents[1].name for path in root.glob("*/*/*.tif")}
    lists = {"train": root / "train.txt", "test": root / "val.txt"}
    if (root / "test.txt").exists():
        lists["pool"] = root / "test.txt"
    samples = []
    for split, path in lists.items():
        for listed in _read_names(path):
            name = f"{listed.removesuffix('.tif')}.tif"
            region = regions.get(name, name.rpartition("_")[0])
            image = root / region / "images" / name
            label = None if split == "pool" else root / region / "labels" / name
            samples.append(
                Sample(image.stem, {"image.tif": image}, label, split=split, stratum=region)
            )
    description = "image.tif is an RGB tile at 0.25 to 0.5 m."
    dataset = Dataset(samples, description, validation_share=0.1)
    check_present(dataset, "The images that come from xBD must be added as its authors describe.")
    return dataset


def bright(folder: Path) -> Dataset:
    """Read BRIGHT with the splits of its standard protocol, or as the DFC25 contest laid it out."""
    samples = []
    for split, names_file, root in _bright_lists(folder):
        for name in _read_names(names_file):
            inputs = {
                "pre.tif": root / "pre-event" / f"{name}_pre_disaster.tif",
                "post.tif": root / "post-event" / f"{name}_post_disaster.tif",
            }
            label = None if split == "pool" else root / "target" / f"{name}_building_damage.tif"
            event = name.rpartition("_")[0]
            samples.append(Sample(name, inputs, label, split=split, stratum=event))
    return Dataset(samples, "pre.tif is an RGB tile before a disaster, and post.tif SAR after it.")


def _bright_lists(folder: Path) -> list[tuple[str, Path, Path]]:
    """Find each split's list of names, and the folder that has its images."""
    if contest := min(folder.glob("**/train_setlevel.txt"), default=None):
        base = contest.parent
        if (base / "train" / "pre-event").is_dir():  # the repository has such lists, and no images
            lists = [
                ("train", contest, base / "train"),
                ("validation", base / "holdout_setlevel.txt", base / "train"),
                ("pool", base / "val_setlevel.txt", base / "val"),  # its labels were withheld
            ]
            return [
                (split, file, root)
                for split, file, root in lists
                if file.exists() and root.exists()
            ]
    root = find(folder, "pre-event").parent
    # The repository has lists of these names for several protocols.
    standard = min(folder.rglob("standard_ML/train_set.txt"), default=None)
    try:
        base = (standard or find(folder, "train_set.txt")).parent
    except MissingDataError:
        raise MissingDataError(
            f"{folder} has BRIGHT's images, but not its splits. Copy train_set.txt, val_set.txt "
            "and test_set.txt into it. They are in github.com/ChenHongruixuan/BRIGHT, under "
            "bda_benchmark/dataset/splitname/standard_ML."
        ) from None
    prefixes = {"train": "train", "validation": "val", "test": "test"}
    return [(split, base / f"{prefix}_set.txt", root) for split, prefix in prefixes.items()]


def hrsid(folder: Path) -> Dataset:
    """Read HRSID, and give each image a COCO file of its own as its label."""
    images, samples = find(folder, "JPEGImages"), []
    for split in ("train", "test"):
        path = images.with_name("annotations") / f"{split}2017.json"
        document = read_json(path)
        coco = validated(Coco, document, str(path))
        objects = defaultdict(list)
        for checked, annotation in zip(coco.annotations, document["annotations"], strict=True):
            objects[checked.image_id].append(annotation)
        for image in coco.images:
            file = images / Path(image.file_name).name
            scene = file.stem.partition("_")[0]
            label = {
                "images": [image.model_dump()],
                "annotations": objects[image.id],
                "categories": coco.categories,
            }
            samples.append(
                Sample(
                    file.stem,
                    {f"image{file.suffix}": file},
                    partial(_json_bytes, label),
                    label_suffix=".json",
                    split=split,
                    stratum=scene,
                    group=scene,
                    footprint=_place_in_scene(file.stem),
                )
            )
    return Dataset(
        samples,
        "image.jpg is a SAR image. The objects to find are ships.",
        validation_share=552 / 3642,
    )


def _place_in_scene(name: str) -> Footprint | None:
    """Read a name such as P0094_0_800_3000_3800: a scene, a range of rows, one of columns."""
    if found := re.fullmatch(r"([^_]+)_(\d+)_(\d+)_(\d+)_(\d+)", name):
        top, bottom, left, right = map(float, found.groups()[1:])
        return Footprint(found[1], (left, top, right, bottom))
    return None


def pastis(folder: Path) -> Dataset:
    """Read PASTIS. Folds 1 to 3 are for training, 4 for validation and 5 for the test."""
    path, samples = find(folder, "metadata.geojson"), []
    for properties, _, lon_lat in read_features(path, ("ID_PATCH", "Fold")):
        name = str(properties["ID_PATCH"])
        dates = properties.get("dates-S2")
        if isinstance(dates, str):
            dates = parse_json(dates)
        samples.append(
            Sample(
                name,
                {
                    "series.npy": path.parent / "DATA_S2" / f"S2_{name}.npy",
                    "dates.json": partial(_json_bytes, dates),
                },
                partial(_first_band, path.parent / "ANNOTATIONS" / f"TARGET_{name}.npy"),
                label_suffix=".npy",
                split={"4": "validation", "5": "test"}.get(str(properties["Fold"]), "train"),
                stratum=properties.get("TILE"),
                lon_lat=lon_lat,
            )
        )
    text = (
        "series.npy holds Sentinel-2 dates, 10 bands, rows and columns, and dates.json the dates."
    )
    extras = {file.name: file for file in path.parent.glob("NORM_S2_patch.json")}
    return Dataset(samples, text, extras=extras)


class _LrsGroRow(BaseModel, coerce_numbers_to_str=True):
    question_id: str
    image_name: str
    question: str
    ground_truth: str
    category: str = ""
    type: str = ""
    split: str | None = None
    bbox: list[float] | None = None


def lrs_gro(folder: Path) -> Dataset:
    """Read LRS-GRO. Each question is a sample, and those of one image stay in one split."""
    images = {path.name: path for path in sorted(folder.rglob("*")) if path.is_file()}
    samples = []
    for path in sorted(find(folder, "[!.]*.jsonl").parent.glob("[!.]*.jsonl")):
        for number, line in read_json_lines(path):
            row = validated(_LrsGroRow, line, f"{path}, line {number}")
            image = images.get(Path(row.image_name).name, folder / row.image_name)
            # The box shows where the answer is, and the type whether to zoom, so both are label.
            asked = row.model_dump(include={"question", "category"})
            label = row.model_dump(include={"ground_truth", "type", "bbox"})
            samples.append(
                Sample(
                    row.question_id,
                    {f"image{image.suffix}": image, "question.json": partial(_json_bytes, asked)},
                    partial(_json_bytes, label),
                    label_suffix=".json",
                    split=_split_named_in(row.split or path.stem),
                    stratum=row.category,
                    group=row.image_name,
                )
            )
    text = (
        "question.json asks about the image beside it, which can be very large. Training is not "
        "allowed in this task: the labels are for examples and your own validation only."
    )
    return Dataset(samples, text, validation_share=855 / 3511)


def _split_named_in(text: str) -> str:
    words = re.findall("[a-z]+", text.lower())
    if "test" in words:
        return "test"
    if "val" in words or "validation" in words:
        return "validation"
    return "train"


def _read_names(path: Path) -> Iterator[str]:
    """Read a list of file names, one on each line."""
    for line in read_lines(path):
        name = line.strip()
        if Path(name).name != name:
            raise InputError(f"{path} must list plain names, not {name!r:.60}.")
        if name:
            yield name


def _json_bytes(value: Any) -> bytes:
    return json.dumps(value).encode()


def _first_band(path: Path) -> bytes:
    """Make a .npy file of a label's first band."""
    file = io.BytesIO()
    with reading_label(path):
        bands, _ = read_tile(path)
        np.save(file, bands[0])
    return file.getvalue()
