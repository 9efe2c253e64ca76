"""Choosing the few training samples that keep their labels."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import warp

from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import format_list
from earthrecord.support.numbers import NumberReader
from earthrecord.support.sheets import read_sheet
from earthrecord.support.temp_folders import temp_folder
from earthrecord.support.zip_files import check_members
from earthrecord.verifier.making.encoders import Encoder
from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.samples import Sample, shuffled

SELECTIONS = ("stratum", "spread", "k-center")


def select_few(
    samples: Sequence[Sample], method: str, options: MakeOptions, encoder: Encoder | None
) -> set[str]:
    """Choose the ids of `options.few` samples, by one of `SELECTIONS`."""
    assert options.few is not None
    if method not in SELECTIONS:
        raise unknown_name_error("selection", method, SELECTIONS)
    if not 1 <= options.few <= len(samples):
        raise InputError(f"--few must be from 1 to {len(samples):,}, the training samples.")
    if options.features and method != "k-center":
        raise InputError("--features goes with --select k-center.")
    if method == "stratum":
        return set(_by_stratum(samples, options.seed)[: options.few])
    ids = [sample.id for sample in samples]
    if options.features:
        points = _features(Path(options.features), ids)
    elif method == "k-center":
        if encoder is None:
            raise InputError("--select k-center needs --features FILE or --encoder NAME.")
        with temp_folder() as scratch:
            encoder.write_features(samples, scratch / "features.npz")
            points = _features(scratch / "features.npz", ids)
    else:
        lon, lat = np.radians([sample.lon_lat or _centre(sample) for sample in samples]).T
        # On the unit sphere, so that distances hold across the date line too.
        points = np.column_stack(
            [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        )
    return {samples[index].id for index in k_center(points, options.few)}


def _by_stratum(samples: Sequence[Sample], seed: int) -> list[str]:
    """Order the ids: one of each stratum, then a second of each, and so on."""
    strata = defaultdict(list)
    for sample in samples:
        strata[sample.stratum or ""].append(sample.id)
    rounds = zip_longest(*(shuffled(strata[name], seed) for name in shuffled(strata, seed)))
    return [name for names in rounds for name in names if name]


def k_center(points: NDArray[Any], count: int) -> list[int]:
    """Choose points that lie far apart, after scaling each to length 1. Return their indices.

    The first is the one nearest the mean. Each next one is the farthest from all before it.
    """
    points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-30)
    chosen = [int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmin())]
    nearest = np.full(len(points), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.linalg.norm(points - points[chosen[-1]], axis=1))
        nearest[chosen[-1]] = -1
        chosen.append(int(nearest.argmax()))
    return chosen


def _centre(sample: Sample) -> tuple[float, float]:
    """Find a sample's longitude and latitude from its first image."""
    image = next(iter(sample.inputs.values()))
    if isinstance(image, Path) and image.suffix.lower() in (".tif", ".tiff"):
        with rasterio.open(image) as file:
            if file.crs:
                west, south, east, north = warp.transform_bounds(
                    file.crs, "EPSG:4326", *file.bounds
                )
                return (west + east) / 2, (south + north) / 2
    raise InputError(f"The place of {sample.id} is unknown. Give `lon` and `lat` with --samples.")


def _features(path: Path, ids: Sequence[str]) -> NDArray[np.float64]:
    """Read the samples' feature vectors, as one row for each id."""
    try:
        rows = _feature_rows(path)
        if absent := [name for name in ids if name not in rows]:
            raise InputError(f"{path} has no features for {format_list(absent)}.")
        points = np.array([rows[name] for name in ids], float).reshape(len(ids), -1)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} must give each id once, with equally many numbers: {error}"
        ) from None
    if not points.size or not np.isfinite(points).all():
        raise InputError(f"{path} has a feature that is empty or no number.")
    return points


def _feature_rows(path: Path) -> dict[str, Any]:
    if path.suffix == ".npy":
        raise InputError(f"{path} names no samples. Save a .npz with `ids` and `features`.")
    if path.suffix == ".npz":
        check_members(path)
        with np.load(path) as arrays:
            pairs = list(zip(map(str, arrays["ids"]), arrays["features"], strict=True))
    else:
        pairs = list(_read_feature_table(path))
    rows = dict(pairs)
    if len(rows) < len(pairs):
        raise ValueError("an id is there twice")
    return rows


def _read_feature_table(path: Path) -> Iterator[tuple[str, Any]]:
    sheet = read_sheet(path, ["id"])
    if not sheet.rows:
        return
    columns = [name for name in sheet.rows[0].cells if name != "id"]
    first_cells = (row.cells[name] for row in sheet.rows[:100] for name in columns)
    numbers = NumberReader((cell for cell in first_cells if isinstance(cell, str)), sheet.delimiter)
    for row in sheet.rows:
        cells = [row.cells[name] for name in columns]
        values = [numbers.read(cell) if isinstance(cell, str) else cell for cell in cells]
        yield str(row.cells["id"]), values
