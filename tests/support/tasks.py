"""Small datasets for verifier tasks, and a look into the tasks that are made of them."""

import os

import numpy as np
import rasterio

from earthrecord.verifier import VerifierOptions, grade_pipeline
from support.suites import QUIET
from support.tiles import save

HALVES = np.indices((16, 16))[1] // 8
chance = np.random.default_rng(0)


def picture(bands=3):
    """Dark on the left and bright on the right."""
    return (200 * HALVES + chance.integers(0, 20, (bands, 16, 16))).astype(np.uint8)


def folder_of(task, split):
    return (task.folder / "tests" if split in ("validation", "test") else task.harness) / split


def ids(task, split):
    return sorted(os.listdir(folder_of(task, split) / "inputs"))


def starter_score(task):
    options = VerifierOptions(sandbox="none")
    grade = grade_pipeline(task.folder, task.harness / "starter", "test", options, QUIET)
    assert grade.status == "scored", grade
    return grade.score


def write_plain(folder, count=20):
    for n in range(count):
        grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, n * n / 10, 0, -1e-4, 0)}
        save(folder / "images" / f"t{n:02}.tif", picture(), **grid)
        save(folder / "labels" / f"t{n:02}.png", HALVES.astype(np.uint8))
