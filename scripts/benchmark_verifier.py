"""`verifier score` beside reading the same files, and its memory as the tiles multiply."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from benchmarking import EARTHRECORD, Targets, measure
from pycocotools import mask

from earthrecord.support.coco_masks import polygon_mask
from earthrecord.verifier import score_folders

random = np.random.default_rng(0)


def save(path: Path, bands: np.ndarray) -> None:
    if path.suffix == ".npy":
        np.save(path, bands)
        return
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=bands.dtype, compress="lzw"
    ) as file:
        file.write(bands)


def class_maps(side: int, classes: int, bands: int, label: Path, prediction: Path) -> None:
    true = random.integers(classes, size=(bands, side // 16, side // 16), dtype=np.uint8)
    true = true.repeat(16, 1).repeat(16, 2)
    save(label, true)
    save(prediction, np.roll(true[:1], (3, 5), (1, 2)))


def heights(label: Path, prediction: Path) -> None:
    true = random.integers(0, 400, (667, 667), np.uint16)
    save(label, np.stack([true, (np.indices(true.shape)[0] > 200).astype(np.uint16)]))
    save(prediction, (true / 10 + random.normal(0, 3, true.shape)).astype(np.float32)[None])


def ships(label: Path, prediction: Path) -> None:
    hulls = random.uniform(50, 750, (3, 1, 2)) + np.array([[0, 0], [30, 10], [25, 25], [-5, 15]])
    objects = [{"segmentation": [hull.ravel().tolist()]} for hull in hulls]
    label.write_text(
        json.dumps({"images": [{"id": 1, "height": 800, "width": 800}], "annotations": objects})
    )
    guesses = np.tile(hulls, (3, 1, 1)) + random.normal(0, 2, (9, 1, 2))
    found = [
        {"segmentation": polygon_mask([g.ravel().tolist()], 800, 800), "score": random.random()}
        for g in guesses
    ]
    prediction.write_text(json.dumps(found))


def answers(label: Path, prediction: Path) -> None:
    label.write_text(json.dumps({"ground_truth": "harbor", "type": "object"}))
    prediction.write_text(json.dumps({"answer": str(random.choice(["harbor", "airport"]))}))


def read(path: Path) -> None:
    """Read a file into what its metric works on: an array, or for COCO the masks' run lengths."""
    if path.suffix == ".npy":
        np.load(path)
    elif path.suffix == ".tif":
        with rasterio.open(path) as file:
            file.read()
    else:
        document = json.loads(path.read_text())
        if isinstance(document, dict):
            for each in document.get("annotations", ()):
                mask.frPyObjects(each["segmentation"], 800, 800)


CASES = {
    "openearthmap": (partial(class_maps, 1024, 9, 1), ".tif", 200),
    "bright": (partial(class_maps, 1024, 4, 1), ".tif", 200),
    "pastis": (partial(class_maps, 128, 20, 3), ".npy", 496),
    "open-canopy": (heights, ".tif", 100),
    "hrsid": (ships, ".json", 1962),
    "lrs-gro": (answers, ".json", 2000),
}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run_case(name: str, folder: Path, targets: Targets) -> None:
    write, suffix, tiles = CASES[name]
    labels, predictions = folder / "labels", folder / "predictions"
    labels.mkdir()
    predictions.mkdir()
    for number in range(tiles):
        write(labels / f"{number}{suffix}", predictions / f"{number}{suffix}")
    files = [*labels.iterdir(), *predictions.iterdir()]
    score = partial(score_folders, name, predictions, labels)
    score()
    times = [(seconds(score), seconds(lambda: list(map(read, files)))) for _ in range(5)]
    ratio = statistics.median(scoring / reading for scoring, reading in times)
    each_ms = 1000 * statistics.median(scoring for scoring, _ in times) / tiles
    targets.check(f"{name}: {ratio:.2f} times reading (1.5), {each_ms:.2f} ms a tile", ratio <= 1.5)

    command = [*EARTHRECORD, "verifier", "score", name, predictions, labels]
    few = measure(command).peak_memory_bytes
    for file in files:
        for copy in range(9):
            os.link(file, file.with_stem(f"{file.stem}-{copy}"))
    many = measure(command).peak_memory_bytes
    growth = f"{few / 1e6:.0f} MB, and {many / 1e6:.0f} MB with ten times the tiles"
    targets.check(f"{name}: {growth}", many < 1.1 * few)


def main() -> None:
    targets = Targets()
    for name in CASES:
        with tempfile.TemporaryDirectory() as folder:
            run_case(name, Path(folder), targets)
    targets.exit()


if __name__ == "__main__":
    main()
