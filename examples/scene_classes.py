"""Cuts Sentinel-2 stacks into plain folders, with the scene classification as labels.

    python examples/scene_classes.py STACKS dataset
    earthrecord verifier make folders dataset --few 8

STACKS has B02_10m.tif, B03_10m.tif, B04_10m.tif, B08_10m.tif and SCL_10m.tif, each with a band
for every date, and layers.csv with those dates. The latest dates are held out.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import rasterio

# 0 vegetation, 1 bare, 2 shadow, 3 cloud and 4 snow. Water and what is unclassified are ignored.
CLASSES = np.full(256, 255, np.uint8)
CLASSES[[4, 5, 2, 3, 8, 9, 10, 11]] = [0, 1, 2, 2, 3, 3, 3, 4]


def read(stacks, name):
    with rasterio.open(stacks / f"{name}_10m.tif") as file:
        return file.read()


def split_of(share):
    """Choose the split of a date, from the share of all dates that come before it."""
    if share < 0.6:
        return "train"
    if share < 0.8:
        return "validation"
    return "test"


def main(stacks, folder):
    with (stacks / "layers.csv").open() as file:
        dates = [row["date"] for row in csv.DictReader(file)]
    images = np.stack([read(stacks, band) for band in ("B02", "B03", "B04", "B08")], axis=1)
    rows = ["id,split,stratum"]
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    for number, (date, scene) in enumerate(zip(dates, read(stacks, "SCL"), strict=True)):
        np.save(folder / "images" / f"{date}.npy", images[number])
        np.save(folder / "labels" / f"{date}.npy", CLASSES[scene])
        split = split_of(number / len(dates))
        rows.append(f"{date},{split},month {date[5:7]}")
    (folder / "samples.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
