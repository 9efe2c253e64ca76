"""Four workers beside one, and fetching beside running, with a model that takes its time."""

import os
import tempfile
import time
from pathlib import Path

from benchmarking import EARTHRECORD, Targets, measure

from support.cluster import running_cluster
from support.datasets import equal_sites, write_dataset
from support.hub_server import Hub
from support.model_server import MODEL, ModelServer, counting

SITES, SITE_BYTES = 16, 16_000_000


def thinking(server: ModelServer, seconds: float) -> None:
    server.script = lambda request: time.sleep(seconds) or counting(request)


def run(work: Path, data: str, *flags: object) -> float:
    command = [*EARTHRECORD, "run", "--model", MODEL, "--data-dir", work / data]
    return measure([*command, "--out", tempfile.mkdtemp(dir=work), *map(str, flags)]).seconds


def on_workers(work: Path, count: int) -> float:
    with running_cluster(work) as cluster:
        for number in range(count):
            cluster.add_worker(f"w{number}", slots=2)
        cluster.addresses()
        # Workers outlive a study, so what they import once is no part of it.
        run(
            work,
            "whole",
            "--cluster",
            cluster.address,
            "--setting",
            "closed_book",
            "--ids",
            "s0-1",
            "--passes",
            2 * count,
        )
        return run(work, "whole", "--cluster", cluster.address)


def main(work: Path, server: ModelServer) -> None:
    targets, source = Targets(), write_dataset(work / "source", equal_sites(SITES, SITE_BYTES))
    os.environ.update(server.environ)
    thinking(server, 2)
    with Hub(source, link_rate=SITES * SITE_BYTES / 75).serving() as hub:
        os.environ.update(hub.environ)
        download_s = measure([*EARTHRECORD, "download", "--data-dir", work / "whole"]).seconds
        run_s = run(work, "whole", "--max-samples", 3)
        cap = SITES * SITE_BYTES // 4
        both_s = run(work, "capped", "--max-samples", 3, "--fetch", "--max-disk", cap)
    ratio = both_s / max(download_s, run_s)
    text = f"{both_s:.0f} s, against {download_s:.0f} s to download and {run_s:.0f} s to run"
    targets.check(f"under a cap: {ratio:.2f} times the longer ({text})", ratio <= 1.25)
    thinking(server, 5)
    one_s, four_s = on_workers(work, 1), on_workers(work, 4)
    text = (
        f"four workers: {one_s / four_s:.2f} times as fast ({four_s:.0f} s against {one_s:.0f} s)"
    )
    targets.check(text, one_s >= 3.5 * four_s)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ModelServer() as server:
        main(Path(folder), server)
