"""A series through `open_view`, beside a plain rasterio loop over the same files."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import dask.array
import numpy as np
import rasterio
from benchmarking import Targets

from earthrecord import open_view

FILES = 900
STACKED_BANDS = 929
ROUNDS = 5
GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(250, 0, 4e5, 0, -250, 5e6)}


def days(count: int) -> list[date]:
    return [date(2000, 2, 18) + timedelta(8 * number) for number in range(count)]


def write_files(folder: Path, side_px: int, nodata: int | None) -> None:
    folder.mkdir(parents=True)
    generator = np.random.default_rng(0)
    layout = {"dtype": "int16", "nodata": nodata, "compress": "deflate", **GRID}
    for day in days(FILES):
        pixels = generator.integers(1000, 9000, (1, side_px, side_px), "int16")
        pixels[:, :3] = -3000
        name = f"MOD13Q1.A{day:%Y%j}.h19v04.061.2024001000000_250m_16_days_NDVI.tif"
        with rasterio.open(folder / name, "w", "GTiff", side_px, side_px, 1, **layout) as file:
            file.write(pixels)


def write_stack(folder: Path, side_px: int) -> None:
    folder.mkdir(parents=True)
    shape = (STACKED_BANDS, side_px, side_px)
    layout = {"dtype": "int16", "nodata": -3000, "compress": "deflate", **GRID}
    with rasterio.open(folder / "ndvi.tif", "w", "GTiff", *shape[::-1], **layout) as file:
        file.write(np.random.default_rng(0).integers(1000, 9000, shape, "int16"))
        file.descriptions = [f"MOD13Q1.A{day:%Y%j}" for day in days(STACKED_BANDS)]


def plain_series(folder: Path) -> np.ndarray:
    def mean(path: Path) -> float:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), rasterio.open(path) as file:
            stored = file.read(1)
        return float(np.nanmean(np.where(stored >= -2000, stored * 1e-4, np.nan)))

    with ThreadPoolExecutor(2) as pool:
        return np.array(list(pool.map(mean, sorted(folder.iterdir()))))


def our_series(folder: Path) -> np.ndarray:
    return open_view(folder).NDVI.mean(["x", "y"]).to_numpy()


def seconds(series: Callable[[Path], np.ndarray], folder: Path) -> float:
    start = time.perf_counter()
    series(folder)
    return time.perf_counter() - start


def main(work: Path) -> None:
    targets = Targets()
    dask.array.zeros(1).compute()  # dask leaves some of its imports until its first computation
    for side_px in (8, 64):
        write_stack(work / f"stack-{side_px}", side_px)
        stack_s = seconds(our_series, work / f"stack-{side_px}")
        text = f"a stack of {STACKED_BANDS} bands, {side_px} pixels a side: {stack_s:.2f} s"
        targets.check(text, stack_s < 1)
    for side_px, nodata in ((32, -3000), (128, -3000), (128, None)):
        folder = work / f"{side_px}-{nodata}"
        write_files(folder, side_px, nodata)
        np.testing.assert_allclose(our_series(folder), plain_series(folder), rtol=1e-5)
        ratios = [
            seconds(our_series, folder) / seconds(plain_series, folder) for _ in range(ROUNDS)
        ]
        text = (
            f"{FILES} files, {side_px} pixels a side, nodata {nodata}: {np.median(ratios):.2f} "
            f"times the plain loop ({min(ratios):.2f} to {max(ratios):.2f})"
        )
        targets.check(text, np.median(ratios) <= 1.5)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
