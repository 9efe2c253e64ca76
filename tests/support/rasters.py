"""Small rasters and cubes, and a benchmark of one question on them."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import rioxarray  # noqa: F401  (adds `.rio`)
import xarray
from rasterio.warp import transform_bounds
from ruamel.yaml import YAML

import earthrecord
from earthrecord.authoring import build
from earthrecord.progress import Progress

WEST, NORTH = 400_000, 5_000_000


def ramp(low, high, dtype="int16", shape=(10, 10)):
    """An image in which every pixel differs, so that a flip or a shift shows."""
    return np.linspace(low, high, np.prod(shape)).reshape(shape).astype(dtype)


def save(
    path, pixels, descriptions=None, *, left=0, side=30, scale=None, driver="GTiff", **options
):
    """Write one image or several. `left` moves it east by so many pixels."""
    pixels = np.asarray(pixels)
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = rasterio.Affine(side, 0, WEST + left * side, 0, -side, NORTH)
    options = {"crs": "EPSG:32633", "transform": transform, "dtype": pixels.dtype} | options
    with rasterio.open(path, "w", driver, *pixels.shape[::-1], **options) as file:
        file.write(pixels)
        if descriptions:
            file.descriptions = descriptions
        if scale:
            file.scales, file.offsets = [scale[0]] * len(pixels), [scale[1]] * len(pixels)
    return path


def cube(days=3, **variables):
    """A dataset on the grid of `save`, with a time every 16 days from 2020."""
    coordinates = {
        "time": pd.date_range("2020-01-01", periods=days, freq="16D"),
        "y": NORTH - 15.0 - 30 * np.arange(10),
        "x": WEST + 15.0 + 30 * np.arange(12),
    }
    arrays = {
        name: (("time", "y", "x"), ramp(*ends, "float32", (days, 10, 12)))
        for name, ends in variables.items()
    }
    return xarray.Dataset(arrays, coordinates).rio.write_crs(32633)


def save_outline(path, left, right):
    """Write the outline of some columns of the first ten rows, a little within their edges."""
    box = WEST + 30 * left + 12, NORTH - 288, WEST + 30 * right - 12, NORTH - 12
    w, s, e, n = transform_bounds("EPSG:32633", "EPSG:4326", *box)
    ring = [[w, s], [e, s], [e, n], [w, n], [w, s]]
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    return path.name


class Site:
    """The folder `site` of a benchmark, whose one site is `s` and whose question is `q`."""

    def __init__(self, root: Path):
        self.root = root
        self.folder = root / "site"
        self.views = root / "data/views"
        self.folder.mkdir(exist_ok=True)

    def __truediv__(self, name):
        return self.folder / name

    def build(self, *, altered=None, placebo=False, questions=("q",), dry_run=False, **keys):
        fields = [{"name": "n", "kind": "num", "reference": 1}]
        question = {"site": "s", "question": "How many?", "fields": fields, "placebo": placebo}
        if altered:
            question["altered"] = altered
        document = {
            "sites": {"s": {"folder": "site", **keys}},
            "questions": [question | {"id": name} for name in questions],
        }
        (self.root / "benchmark.yaml").write_text(json.dumps(document, indent=1))
        return build(
            self.root / "benchmark.yaml",
            self.root / "data",
            dry_run=dry_run,
            progress=Progress(quiet=True),
        )

    def open(self, view="s", collection=None, **options):
        with warnings.catch_warnings(action="error", category=UserWarning):
            return earthrecord.open_view(view, collection, data_dir=self.root / "data", **options)

    def readme(self):
        return (self.views / "s/README.md").read_text()


def rules_in(message):
    """Take the rules out of a message, as a user would who pastes them."""
    pasted = re.findall(r"^ +- (\{.*\})$", message, re.MULTILINE)
    return [YAML(typ="safe").load(text) for text in pasted or re.findall(r"\{for_.*?\}", message)]


def days_of(dataset):
    return [str(day)[:10] for day in dataset.time.values]
