"""`earthrecord download` beside the plain method, on loopback. Needs 12 GB of disk."""

import argparse
import gzip
import hashlib
import json
import os
import random
import shutil
import sys
import tarfile
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from benchmarking import EARTHRECORD, Measured, Targets, measure

from earthrecord.support.machine import usable_cores
from support.benchmarks import question, reference, write_lines
from support.datasets import checksum_line, write_list, write_tar
from support.hub_server import REPOSITORY, Hub

# The published dataset has 30 pair views on 56 sites, whose copies add 62% to its size.
SITES, PAIRS = 8, 5
# Share of the files, and median size: Landsat and Sentinel-2 bands of a core area, and MODIS.
FILE_KINDS = {"landsat": (0.55, 700_000), "sentinel-2": (0.05, 4_000_000), "modis": (0.40, 20_000)}
LINK_BYTES_PER_S, CONNECTION_BYTES_PER_S = 100e6, 25e6


def make_dataset(folder: Path, size_bytes: float, sites: int, pairs: int) -> list[int]:
    """Write a dataset in the hub's layout, and return the size of each distinct file."""
    chance, lines, sizes = random.Random(0), [], []
    noise = memoryview(chance.randbytes(64 << 20))

    def content(size: int) -> memoryview:
        sizes.append(size)
        start = chance.randrange(len(noise) - size)
        return noise[start : start + size]

    for site in (f"s{number}" for number in range(sites)):
        files, left = {}, size_bytes / sites
        while left > 0:
            (kind,) = chance.choices(list(FILE_KINDS), [share for share, _ in FILE_KINDS.values()])
            size = int(FILE_KINDS[kind][1] * chance.lognormvariate(0, 0.5))
            files[f"{kind}/{1984 + len(files) % 42}/{len(files)}.tif"] = content(size)
            left -= size
        listed = {path: checksum_line(path, files[path]) for path in files}
        write_tar(folder / f"sites/{site}.tar", files)
        write_list(folder / f"checksums/{site}.jsonl.gz", listed.values())
        lines.append(question(site, view=site))
        if len({line["id"] for line in lines}) <= pairs:
            view = f"{site}-altered"
            own = {p: content(len(files[p])) for p in files if p.startswith("modis/202")}
            listed |= {path: checksum_line(path, own[path]) for path in own}
            write_tar(folder / f"altered/{view}.tar", own)
            (folder / f"altered/{view}.removed.txt").touch()
            write_list(folder / f"checksums/{view}.jsonl.gz", listed.values())
            lines.append(question(site, view=view, version="altered"))
    write_lines(folder / "questions.jsonl", lines)
    write_lines(folder / "references.jsonl", map(reference, {line["id"] for line in lines}))
    return sizes


def plain_method(data: Path) -> None:
    """Download, unpack, copy for each pair, hash everything."""
    from huggingface_hub import hf_hub_download

    def fetch(path: str) -> Path:
        return Path(
            hf_hub_download(REPOSITORY, path, repo_type="dataset", local_dir=data / ".download")
        )

    fetch("references.jsonl")
    for line in map(json.loads, fetch("questions.jsonl").read_text().splitlines()):
        view, is_site = data / "views" / line["view"], line["version"] == "original"
        if not is_site:
            shutil.copytree(data / "views" / line["id"], view)
            fetch(f"altered/{view.name}.removed.txt")
        archive = fetch(f"{'sites' if is_site else 'altered'}/{view.name}.tar")
        with tarfile.open(archive) as tar:
            tar.extractall(view, filter="data")
        archive.unlink()
        with gzip.open(fetch(f"checksums/{view.name}.jsonl.gz")) as lines:
            for listed in map(json.loads, lines):
                with (view / listed["path"]).open("rb") as file:
                    assert hashlib.file_digest(file, "sha256").hexdigest() == listed["sha256"]


def hash_and_write(folder: Path, sizes: list[int]) -> Measured:
    """Time the best that is possible: the same files written from memory, on every core."""
    noise = memoryview(os.urandom(max(sizes)))

    def store(number: int) -> None:
        hashlib.sha256(noise[: sizes[number]])
        (folder / str(number)).write_bytes(noise[: sizes[number]])

    make_empty(folder)
    started, cpu_started = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(store, range(len(sizes))))
    return Measured(time.perf_counter() - started, time.process_time() - cpu_started, 0)


def make_empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.sync()


def run_our_download(hub: Hub, data: Path) -> Measured:
    make_empty(data)
    return measure([*EARTHRECORD, "download", "--data-dir", data], hub.environ)


def with_peak_disk(hub: Hub, data: Path) -> tuple[Measured, int]:
    """Download, and watch the disk's use. Nothing else should write to that disk meanwhile."""
    make_empty(data)
    done, used = threading.Event(), [shutil.disk_usage(data).used]

    def watch() -> None:
        while not done.wait(0.05):
            used.append(shutil.disk_usage(data.parent).used)

    threading.Thread(target=watch, daemon=True).start()
    measured = run_our_download(hub, data)
    done.set()
    return measured, max(*used, shutil.disk_usage(data).used) - used[0]


def report_processor_time(
    fast: list[Measured], plain: list[Measured], limit: list[Measured], mock_s: list[float]
) -> None:
    """Print each side's processor time, which other load sways less than the clock."""
    ours_s = median(measured.cpu_seconds for measured in fast)
    plain_s = median(measured.cpu_seconds for measured in plain)
    limit_s = median(measured.cpu_seconds for measured in limit)
    print(
        f"       processor time: {ours_s:.1f} s; plain takes {plain_s / ours_s:.1f} times as much "
        f"({plain_s:.1f} s), hashing and writing {limit_s:.1f} s, the mock {median(mock_s):.1f} s"
    )


def main(work: Path, size_bytes: float, rounds: int) -> None:
    targets, data, source = Targets(), work / "data", work / "source"
    sizes = make_dataset(source, size_bytes, SITES, PAIRS)
    print(f"{sum(sizes) / 1e9:.2f} GB in {len(sizes):,} files, {usable_cores()} cores")
    plain, fast, limit, mock_s = [], [], [], []
    with Hub(source).serving() as hub:
        for _ in range(rounds):
            make_empty(data)
            plain.append(measure([sys.executable, __file__, "--plain", data], hub.environ))
            limit.append(hash_and_write(data, sizes))
            make_empty(data)
            cpu_started = time.process_time()
            fast.append(run_our_download(hub, data))
            mock_s.append(time.process_time() - cpu_started)
        rerun = measure([*EARTHRECORD, "download", "--data-dir", data], hub.environ).seconds
    plain_s = median(measured.seconds for measured in plain)
    ours_s = median(measured.seconds for measured in fast)
    limit_s = median(measured.seconds for measured in limit)
    targets.check(
        f"{plain_s / ours_s:.1f} times as fast as plain ({ours_s:.1f} s against {plain_s:.1f} s)",
        plain_s / ours_s >= 4,
    )
    print(f"       {ours_s / limit_s:.2f} times the limit of hashing and writing ({limit_s:.1f} s)")
    report_processor_time(fast, plain, limit, mock_s)
    targets.check(f"a rerun takes {rerun:.2f} s", rerun < 2)

    for name, sites in (("all archives", SITES), ("a single archive", 1)):
        if sites == 1:
            shutil.rmtree(source)
            sizes = make_dataset(source, size_bytes, 1, 0)
        with Hub(source, LINK_BYTES_PER_S, CONNECTION_BYTES_PER_S).serving() as hub:
            measured, disk_bytes = with_peak_disk(hub, data)
        fast.append(measured)
        archive_bytes = sum(path.stat().st_size for path in source.glob("*/*.tar"))
        share = archive_bytes / measured.seconds / LINK_BYTES_PER_S
        targets.check(f"{name}: {share:.1%} of a capped link", share >= 0.9)
        over = disk_bytes / sum(sizes) - 1
        targets.check(f"{name}: peak disk {over:.1%} above the unique bytes", over <= 0.02)
    with Hub(source).serving() as hub:
        fast.append(run_our_download(hub, data))
    memory_bytes = max(measured.peak_memory_bytes for measured in fast)
    targets.check(f"peak memory {memory_bytes / 1e6:.0f} MB", memory_bytes < 300e6)
    targets.exit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plain", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.plain:
        plain_method(arguments.plain)
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), arguments.gigabytes * 1e9, arguments.rounds)
