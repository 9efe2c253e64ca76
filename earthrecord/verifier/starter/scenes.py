"""A plain start: each pixel as it was in the nearest scene in which it is clear.

python3 predict.py INPUTS OUTPUT    writes OUTPUT/<id>.npy for each folder INPUTS/<id>
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np


def predict(sample: Path) -> Any:
    series = np.load(sample / "series.npy")  # the nearest scene comes first
    nearest_clear = np.isfinite(series).argmax(axis=0)
    values = np.take_along_axis(series, nearest_clear[None], axis=0)[0]
    usual = np.nanmean(series, axis=(0, 2, 3))[:, None, None]
    return np.where(np.isfinite(values), values, usual)


def main(inputs: str, output: str) -> None:
    for sample in sorted(Path(inputs).iterdir()):
        np.save(Path(output, f"{sample.name}.npy"), predict(sample))


if __name__ == "__main__":
    main(*sys.argv[1:])
