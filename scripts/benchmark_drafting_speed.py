"""`earthrecord draft` on a site of real size, beside a plain read of it; and how it scales."""

import argparse
import json
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rasterio
from benchmarking import EARTHRECORD, Targets, measure

from earthrecord.support.files import whole_folder
from support.ground_truth import Ground
from support.large_site import write_large_site
from support.real_records import write_sites_file

QUESTIONS = 100


def plain_read_seconds(site):
    def read(path):
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), rasterio.open(path) as file:
            file.read(1)

    started = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(read, sorted(site.rglob("*.TIF"))))
    return time.perf_counter() - started


def warm_the_cache(site):
    """Read every byte once, so that the disk slows neither of the two that are compared."""
    for path in site.rglob("*.TIF"):
        path.read_bytes()


def timed_draft(source, folder):
    """Draft into a new folder, where no site is finished yet. Return the cost and the count."""
    folder.mkdir()
    outputs = ["--to", folder / "benchmark.yaml", "--json", folder / "evidence.json"]
    flags = ["--count", str(QUESTIONS), "--data-dir", folder / "data", *outputs]
    measured = measure([*EARTHRECORD, "draft", source, *flags])
    return measured, len(json.loads((folder / "evidence.json").read_text())["questions"])


def link_a_tenth(site, folder):
    """Link the last hundred summer scenes. Every tenth scene would be too thin for a question."""
    scenes = {}
    for path in site.rglob("*.TIF"):
        scenes.setdefault(path.name.split("_")[3], []).append(path)
    summer_days = sorted(day for day in scenes if day[4:6] in ("06", "07", "08"))
    folder.mkdir()
    for day in summer_days[-len(scenes) // 10 :]:
        for path in scenes[day]:
            os.link(path, folder / path.name)
    return folder


def check_large_site(site, work, targets):
    warm_the_cache(site)
    read_s = plain_read_seconds(site)
    large, count = timed_draft(site, work / "large")
    targets.check(f"the large site gives {count} questions", count == QUESTIONS)
    ratio = large.seconds / read_s
    text = f"{ratio:.2f} times a plain read ({large.seconds:.0f} s and {read_s:.0f} s)"
    targets.check(text, ratio <= 4)
    memory_bytes = large.peak_memory_bytes
    targets.check(f"peak memory {memory_bytes / 1e6:.0f} MB", memory_bytes < 2e9)

    small, _ = timed_draft(link_a_tenth(site, work / "tenth"), work / "small")
    ratio = large.seconds / small.seconds
    text = f"ten times the scenes: {ratio:.1f} times as long ({small.seconds:.0f} s for a tenth)"
    targets.check(text, ratio <= 12)


def check_many_sites(work, targets):
    # Copies of one site, so that ten of them are ten times the work.
    first = Ground("forest", 0, work / "forest-0").view
    folders = [first, *(shutil.copytree(first, work / f"forest-{n}") for n in range(1, 10))]
    seconds = {}
    for count in (1, 10):
        sites = {folder.name: {"folder": str(folder)} for folder in folders[:count]}
        source = write_sites_file(work / f"sites-{count}.yaml", sites)
        measured, _ = timed_draft(source, work / f"draft-{count}")
        seconds[count] = measured.seconds
    ratio = seconds[10] / seconds[1]
    text = f"ten times the sites: {ratio:.1f} times as long ({seconds[1]:.0f} s for one)"
    targets.check(text, ratio <= 12)


def main(site, parts):
    targets = Targets()
    site.parent.mkdir(parents=True, exist_ok=True)
    # Beside the site, since hard links cannot leave a file system.
    with tempfile.TemporaryDirectory(dir=site.parent) as work:
        if "scenes" in parts:
            if not site.exists():
                with whole_folder(site) as unfinished:
                    write_large_site(unfinished)
            check_large_site(site, Path(work), targets)
        if "sites" in parts:
            check_many_sites(Path(work), targets)
    targets.exit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--site", type=Path, required=True, help="the large site, 3 GB, written if it is not there"
    )
    parser.add_argument(
        "--parts", nargs="+", choices=["scenes", "sites"], default=["scenes", "sites"]
    )
    arguments = parser.parse_args()
    main(arguments.site.absolute(), arguments.parts)
