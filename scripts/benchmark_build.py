"""`earthrecord build` on a site of 20,000 files, beside one of 5,000."""

import shutil
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import rasterio
from benchmarking import EARTHRECORD, Measured, Targets, measure

from earthrecord.support.machine import usable_cores

YAML = """
sites: {site: {folder: site}}
questions:
  - id: q
    site: site
    question: How many
    fields: [{name: count, kind: num, reference: 7}]
"""
PAIR = "    altered: {type: Terra snow, scale: 1.2, from: %s}\n"


def build(folder: Path, text: str) -> Measured:
    (folder / "benchmark.yaml").write_text(text)
    return measure(
        [*EARTHRECORD, "build", folder / "benchmark.yaml", "--data-dir", folder / "data"]
    )


def site_and_pair(folder: Path, files: int) -> tuple[Measured, Measured]:
    """Time the build of a site with daily snow cover, then of a pair that alters a tenth of it."""
    (folder / "site").mkdir(parents=True)
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(500, 0, 4e5, 0, -500, 5e6)}
    with rasterio.open(folder / "one.tif", "w", "COG", 256, 256, 1, dtype="uint8", **grid) as out:
        out.write(np.random.default_rng(0).integers(10, 100, (1, 256, 256), "uint8"))
    days = [date(2000, 1, 1) + timedelta(day) for day in range(files // 2)]
    for day in days:
        for product in ("MOD10A1", "MYD10A1"):
            name = f"{product}.A{day:%Y%j}.h19v04.061.2024001000000_NDSI_Snow_Cover.tif"
            shutil.copyfile(folder / "one.tif", folder / "site" / name)
    return build(folder, YAML), build(folder, YAML + PAIR % days[-files // 10])


def main(work: Path) -> None:
    targets = Targets()
    small_site, small_pair = site_and_pair(work / "5000", 5_000)
    large_site, large_pair = site_and_pair(work / "20000", 20_000)
    small_s = small_site.seconds + small_pair.seconds
    large_s = large_site.seconds + large_pair.seconds
    text = f"four times the files: {large_s / small_s:.1f} times as long ({large_s:.0f} s)"
    targets.check(text, large_s <= 5 * small_s)
    memory_bytes = max(large_site.peak_memory_bytes, large_pair.peak_memory_bytes)
    targets.check(f"peak memory {memory_bytes / 1e6:.0f} MB", memory_bytes < 500e6)
    busy = large_pair.cpu_seconds / large_pair.seconds
    targets.check(f"altering keeps {busy:.2f} of {usable_cores()} cores busy", busy >= 1.4)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
