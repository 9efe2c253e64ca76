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

from earthrecord.errors import InputError
from earthrecord.support.text import parse_json, read_json, read_json_lines, read_lines, validated
from earthrecord.verifier.making.geojson import read_features
from earthrecord.verifier.making.samples import Dataset, Sample, check_present, find
from earthrecord.verifier.metrics.instances import Coco
from earthrecord.verifier.metrics.rules import reading_label
from earthrecord.verifier.metrics.tiles import read_tile


def open_earth_map(folder: Path) -> Dataset:
    """The official validation split is the test, since the test labels are withheld."""
    root = find(folder, "train.txt").parent
    regions = {path.name: path.parents[1].name for path in root.glob("*/*/*.tif")}
    samples = []
    for split, file in (("train", "train.txt"), ("test", "val.txt"), ("pool", "test.txt")):
        for name in _listed(root / file) if split != "pool" or (root / file).exists() else ():
            name = f"{name.removesuffix('.tif')}.tif"
            region = regions.get(name, name.rpartition("_")[0])
            image, label = (root / region / part / name for part in ("images", "labels"))
            own = None if split == "pool" else label
            samples.append(
                Sample(image.stem, {"image.tif": image}, own, split=split, stratum=region)
            )
    dataset = Dataset(samples, "image.tif is an RGB tile at 0.25 to 0.5 m.", 0.1)
    check_present(dataset, "The images that come from xBD must be added as its authors describe.")
    return dataset


def bright(folder: Path) -> Dataset:
    root, samples = find(folder, "pre-event").parent, []
    # The repository has lists of these names for several protocols.
    lists = min(folder.rglob("standard_ML/train_set.txt"), default=None) or find(
        folder, "train_set.txt"
    )
    for split, file in (("train", "train"), ("validation", "val"), ("test", "test")):
        for name in _listed(lists.with_name(f"{file}_set.txt")):
            inputs = {
                f"{t}.tif": root / f"{t}-event" / f"{name}_{t}_disaster.tif"
                for t in ("pre", "post")
            }
            label = root / "target" / f"{name}_building_damage.tif"
            samples.append(
                Sample(name, inputs, label, split=split, stratum=name.rpartition("_")[0])
            )
    return Dataset(samples, "pre.tif is an RGB tile before a disaster, and post.tif SAR after it.")


def hrsid(folder: Path) -> Dataset:
    images, samples = find(folder, "JPEGImages"), []
    for split in ("train", "test"):
        document = read_json(path := images.with_name("annotations") / f"{split}2017.json")
        coco, objects = validated(Coco, document, str(path)), defaultdict(list)
        for checked, annotation in zip(coco.annotations, document["annotations"], strict=True):
            objects[checked.image_id].append(annotation)
        for image in coco.images:
            file = images / Path(image.file_name).name
            label = {
                "images": [image.model_dump()],
                "annotations": objects[image.id],
                "categories": coco.categories,
            }
            samples.append(
                Sample(
                    file.stem,
                    {f"image{file.suffix}": file},
                    partial(_json, label),
                    ".json",
                    split,
                    file.stem.partition("_")[0],
                )
            )
    return Dataset(samples, "image.jpg is a SAR image. The objects to find are ships.", 552 / 3642)


def pastis(folder: Path) -> Dataset:
    """Fold I: 1 to 3 to train, 4 to verify and 5 to test."""
    path, samples = find(folder, "metadata.geojson"), []
    for facts, _, lon_lat in read_features(path, ("ID_PATCH", "Fold")):
        name = str(facts["ID_PATCH"])
        dates = facts.get("dates-S2")
        dates = parse_json(dates) if isinstance(dates, str) else dates
        samples.append(
            Sample(
                name,
                {
                    "series.npy": path.parent / "DATA_S2" / f"S2_{name}.npy",
                    "dates.json": partial(_json, dates),
                },
                partial(_first_band, path.parent / "ANNOTATIONS" / f"TARGET_{name}.npy"),
                ".npy",
                {"4": "validation", "5": "test"}.get(str(facts["Fold"]), "train"),
                facts.get("TILE"),
                lon_lat=lon_lat,
            )
        )
    text = (
        "series.npy holds Sentinel-2 dates, 10 bands, rows and columns, and dates.json the dates."
    )
    extras = {file.name: file for file in path.parent.glob("NORM_S2_patch.json")}
    return Dataset(samples, text, extras=extras)


class _Question(BaseModel, coerce_numbers_to_str=True):
    question_id: str
    image_name: str
    question: str
    ground_truth: str
    category: str = ""
    type: str = ""
    split: str | None = None
    bbox: list[float] | None = None


def lrs_gro(folder: Path) -> Dataset:
    images = {path.name: path for path in sorted(folder.rglob("*")) if path.is_file()}
    samples = []
    for path in sorted(find(folder, "[!.]*.jsonl").parent.glob("[!.]*.jsonl")):
        for number, line in read_json_lines(path):
            row = validated(_Question, line, f"{path}, line {number}")
            image = images.get(Path(row.image_name).name, folder / row.image_name)
            said = set(re.findall("[a-z]+", (row.split or path.stem).lower()))
            # The box shows where the answer is, so it is part of the label.
            asked = row.model_dump(include={"question", "category", "type"})
            label = row.model_dump(include={"ground_truth", "type", "bbox"})
            samples.append(
                Sample(
                    row.question_id,
                    {f"image{image.suffix}": image, "question.json": partial(_json, asked)},
                    partial(_json, label),
                    ".json",
                    "test"
                    if "test" in said
                    else "validation"
                    if said & {"val", "validation"}
                    else "train",
                    stratum=row.category,
                    group=row.image_name,
                )
            )
    text = (
        "question.json asks about the image beside it, which can be very large. Training is not "
        "allowed in this task: the labels are for examples and your own validation only."
    )
    return Dataset(samples, text, 855 / 3511)


def _listed(path: Path) -> Iterator[str]:
    for line in read_lines(path):
        if Path(name := line.strip()).name != name:
            raise InputError(f"{path} must list plain names, not {name!r:.60}.")
        yield from filter(None, [name])


def _json(value: Any) -> bytes:
    return json.dumps(value).encode()


def _first_band(path: Path) -> bytes:
    with reading_label(path):
        np.save(file := io.BytesIO(), read_tile(path)[0][0])
    return file.getvalue()
