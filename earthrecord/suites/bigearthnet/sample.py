"""Two synthetic patches, each with a lake in one corner, and four kinds of row on each."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import rasterio
from pyarrow import parquet

from earthrecord.suites.bigearthnet.dataset import TEXT_FILE
from earthrecord.suites.bigearthnet.renderings import SIDE_PX, band_file
from earthrecord.support.files import write_json_lines

# Pixels a side, and the value on land and on water.
_BANDS = {
    "B02": (120, 400, 600),
    "B03": (120, 900, 500),
    "B04": (120, 600, 250),
    **dict.fromkeys(("B05", "B06", "B07", "B8A", "B11", "B12"), (60, 2500, 100)),
    "B08": (120, 3500, 100),
    "VV": (120, -9, -22),
    "VH": (120, -16, -29),
}
_CORNERS = {"top left": (0.0, 0.0), "bottom right": (0.5, 0.5)}


def write_sample(folder: Path) -> str:
    """Write the dataset and predictions for it, and return the name of the predictions."""
    rows: list[dict[str, Any]] = []
    for number, (corner, (x, y)) in enumerate(_CORNERS.items()):
        names = {
            "patch_id": f"S2A_SYNTHETIC_T00AAA_{number}_0",
            "s1_name": f"S1A_SYNTHETIC_00AAA_{number}_0",
        }
        _write_bands(folder, names, x, y)
        asked = {
            ("binary", "presence"): ("Is there water?", "yes"),
            ("mcq", "relative position"): (
                "Where is the lake? a) top left, b) bottom right, c) top right, d) bottom left",
                "ab"[number],
            ),
            ("bounding box", "reference"): (
                "Give a box for the <ref>lake</ref>.",
                f"[{x} {y}, {x + 0.5} {y + 0.5}]",
            ),
            ("captioning", None): (
                "Describe the scene.",
                f"Green pasture covers most of the scene, and a square lake lies in the {corner}.",
            ),
        }
        for (kind, category), (text, answer) in asked.items():
            columns = {"input": text, "output": answer, "type": kind, "category": category}
            rows.append({"ID": len(rows) + 1, **names, **columns, "split": "bench"})
    parquet.write_table(pyarrow.Table.from_pylist(rows), folder / TEXT_FILE)
    # The answers for the first patch, given for both.
    guesses = ({"ID": row["ID"], "response": rows[i % 4]["output"]} for i, row in enumerate(rows))
    write_json_lines(folder / "predictions.jsonl", guesses)
    return "predictions.jsonl"


def _write_bands(folder: Path, names: dict[str, str], x: float, y: float) -> None:
    """Write a patch whose lake starts at the shares `x` and `y` of its side."""
    for band, (side, land, water) in _BANDS.items():
        values = np.full((side, side), land, "float32" if land < 0 else "uint16")
        row, column = int(y * side), int(x * side)
        values[row : row + side // 2, column : column + side // 2] = water
        path = band_file(folder, band=band, **names)
        path.parent.mkdir(parents=True, exist_ok=True)
        step_m = 10 * SIDE_PX / side
        grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(step_m, 0, 5e5, 0, -step_m, 5e6)}
        with rasterio.open(path, "w", "GTiff", side, side, 1, dtype=values.dtype, **grid) as file:
            file.write(values, 1)
