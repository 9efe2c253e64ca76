"""OVEarth and BigEarthNet.txt at their real sizes, on generated data."""

import json
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow
from benchmarking import EARTHRECORD, Targets, measure
from pyarrow import parquet
from pycocotools import mask

from earthrecord.suites.ovearth.chat import as_prediction
from earthrecord.suites.ovearth.shapes import Size

SIDE_PX, ANNOTATIONS, ROWS, BENCH_ROWS = 4000, 590, 9_553_962, 15_029
QUERIES = {"positive": 1067, "negative": 2168, "referring": 732, "reasoning": 1056}
random = np.random.default_rng(0)


def shapes(outlines: np.ndarray) -> dict:
    return as_prediction(list(outlines), Size(SIDE_PX, SIDE_PX))


def write_ovearth(folder: Path) -> list[dict]:
    """Write masks of eight ragged objects, and a full answer to every query, negative or not."""
    turns = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    circle = np.stack([np.cos(turns), np.sin(turns)], axis=1)
    radii = random.uniform(50, 400, (ANNOTATIONS, 8, 1, 1)) * random.uniform(0.8, 1, (60, 1))
    outlines = random.uniform(400, 3600, (ANNOTATIONS, 8, 1, 2)) + radii * circle
    image = {"width": SIDE_PX, "height": SIDE_PX}
    annotations = [
        {"id": n, "image_path": f"{n % 520}.tif", "category_name": n % 172, **image, **shapes(own)}
        for n, own in enumerate(outlines)
    ]
    tasks, rows = {"open_vocabulary": [], "referring": [], "reasoning": []}, []
    for kind, count in QUERIES.items():
        for _ in range(count):
            query = {"query_id": len(rows), "ann_id": len(rows) % ANNOTATIONS, "query": "x"}
            if kind in ("positive", "negative"):
                tasks["open_vocabulary"].append(query | {"type": kind})
            else:
                tasks[kind].append(query)
            moved = outlines[query["ann_id"]] + random.normal(0, 30, (8, 1, 2))
            rows.append({"query_id": len(rows), **shapes(moved)})
    (folder / "ground_truth.json").write_text(
        json.dumps({"annotations": annotations, "tasks": tasks})
    )
    (folder / "masks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [row["segmentation"] for row in rows]


def write_bigearthnet(folder: Path) -> None:
    """Write the Parquet file as one row group, which is the hardest case for memory."""
    words = np.array([f"word{n}" for n in range(2000)])
    texts = [" ".join(random.choice(words, 107 if n % 16 == 0 else 14)) for n in range(160_000)]
    numbers = np.arange(ROWS)
    is_bench = np.isin(numbers, random.choice(ROWS, BENCH_ROWS, replace=False))
    is_caption = numbers % 16 == 0

    def column(values: list[str], indices: np.ndarray) -> pyarrow.Array:
        return pyarrow.DictionaryArray.from_arrays(indices.astype("int32"), values)

    patches = column(
        [f"S2A_MSIL2A_20170613T101031_N9999_R022_T33UUP_{n}_0" for n in range(1082)],
        numbers * 1082 // ROWS,
    )
    table = pyarrow.table(
        {
            "ID": numbers,
            "patch_id": patches,
            "s1_name": patches,
            "input": column(texts, (numbers | 1) % len(texts)),
            "output": column(
                [*texts, "yes"], np.where(is_caption, numbers % len(texts), len(texts))
            ),
            "type": column(["binary", "captioning"], is_caption),
            "category": column(["presence"], 0 * numbers),
            "split": column(["train", "bench"], is_bench),
        }
    )
    path = folder / "BigEarthNet.txt.parquet"
    parquet.write_table(
        table, path, ROWS, use_dictionary=False, store_schema=False, compression="zstd"
    )
    rows = ({"ID": int(n), "response": texts[n % len(texts)]} for n in numbers[is_bench])
    (folder / "replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        folder, score = Path(name), [*EARTHRECORD, "suite", "score", "--data-dir", name]
        masks = write_ovearth(folder)
        ours = measure([*score, "ovearth", folder / "masks.jsonl"])
        started = time.perf_counter()
        for one, other in pairwise(masks[:51]):
            np.count_nonzero(mask.decode(one) & mask.decode(other))
        decoding_s = (time.perf_counter() - started) / 50 * (len(masks) - QUERIES["negative"])
        print(f"OVEarth: {(folder / 'masks.jsonl').stat().st_size / 1e6:.0f} MB of predictions")
        beside = f"{ours.seconds / decoding_s:.2f} of decoding the masks (estimated from 50)"
        targets.check(f"{ours.seconds:.1f} s (30), {beside}", ours.seconds < 30)
        targets.check(
            f"{ours.peak_memory_bytes / 1e6:.0f} MB (1,000)", ours.peak_memory_bytes < 1e9
        )

        write_bigearthnet(folder)
        ours = measure([*score, "bigearthnet-txt", folder / "replies.jsonl"])
        size_bytes = (folder / "BigEarthNet.txt.parquet").stat().st_size
        print(f"BigEarthNet.txt: a file of {size_bytes / 1e6:.0f} MB, {ours.seconds:.1f} s")
        targets.check(
            f"{ours.peak_memory_bytes / 1e6:.0f} MB (1,000)", ours.peak_memory_bytes < 1e9
        )
    targets.exit()


if __name__ == "__main__":
    main()
