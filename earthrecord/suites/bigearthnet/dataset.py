"""The `bench` rows of the one large Parquet file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import compute, parquet

from earthrecord.errors import InputError
from earthrecord.suites.predictions import as_id
from earthrecord.suites.suite import Item
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.formatting import format_list

TEXT_FILE = "BigEarthNet.txt.parquet"
KINDS = ("binary", "mcq", "bounding box", "captioning")
MOST_ROWS = 500_000

# Place, country, season and climate zone give answers away, so they are never even read.
_COLUMNS = ["ID", "patch_id", "s1_name", "input", "output", "type", "category", "split"]
_BATCH_ROWS = 16_384


@dataclass(frozen=True, kw_only=True)
class BigEarthNetItem(Item):
    """One row of the dataset. Its `kind` is one of `KINDS`."""

    kind: str
    text: str
    reference: str
    patch_id: str
    s1_name: str

    @property
    def options(self) -> list[str]:
        """The texts after "a) ", "b) " and so on. They may hold commas."""
        markers: list[re.Match[str]] = []
        position = 0
        for letter in "abcdefgh":
            marker = re.compile(rf"(?<![\w(]){letter}\)\s").search(self.text, position)
            if not marker:
                break
            markers.append(marker)
            position = marker.end()
        ends = [marker.start() for marker in markers[1:]] + [len(self.text)]
        return [
            self.text[marker.end() : end].strip(" ,;\n")
            for marker, end in zip(markers, ends, strict=False)
        ]


def read_items(path: Path) -> list[BigEarthNetItem]:
    """Read the rows whose split is `bench`."""
    try:
        items = [_item(row, path) for row in islice(_bench_rows(path), MOST_ROWS + 1)]
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    if not 0 < len(items) <= MOST_ROWS:
        raise InputError(f"{path} must have from 1 to {MOST_ROWS:,} rows whose split is `bench`.")
    return items


def _bench_rows(path: Path) -> Iterator[dict[str, Any]]:
    # With a buffer and no reading ahead, not even one huge row group is held whole.
    file = parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    if absent := [name for name in _COLUMNS if name not in file.schema_arrow.names]:
        raise InputError(f"{path} lacks the columns {format_list(absent, 8)}.")
    for batch in file.iter_batches(_BATCH_ROWS, columns=_COLUMNS, use_threads=False):
        split = batch["split"].cast(pyarrow.string())
        yield from batch.filter(compute.equal(split, "bench")).to_pylist()


def _item(row: dict[str, Any], path: Path) -> BigEarthNetItem:
    if row["type"] not in KINDS:
        raise unknown_name_error(f"type in {path}:", str(row["type"]), KINDS)
    if empty := [name for name in ("ID", "patch_id", "input", "output") if row[name] is None]:
        raise InputError(f"{path}: the row with the ID {row['ID']} has no {empty[0]}.")
    category = f"{row['type']}: {row['category']}" if row["category"] else row["type"]
    return BigEarthNetItem(
        id=as_id(row["ID"]),
        groups={"type": row["type"], "category": category},
        scene=row["patch_id"],
        kind=row["type"],
        text=row["input"],
        reference=row["output"].strip(),
        patch_id=row["patch_id"],
        s1_name=row["s1_name"] or "",
    )
