"""The error of predicted scenes, in their physical units, pooled over clear pixels and bands."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earthrecord.verifier.metrics.rules import BadLabels, Score, reading_label
from earthrecord.verifier.metrics.tiles import check_finite, read_tile


class SceneError:
    """The mean absolute error. A label has NaN, or its nodata, where it is not clear."""

    def __init__(self) -> None:
        self._sums = np.zeros(4)

    def count(self, prediction: Path, label: Path) -> NDArray[np.float64]:
        with reading_label(label):
            true, nodata = read_tile(label)
        given, _ = read_tile(prediction, true.shape)
        if given.shape != true.shape:
            raise ValueError(f"it has one band, and the label has {len(true)}")
        # Everywhere, or a failure would tell a pipeline which pixels are clear.
        check_finite(given)
        if np.abs(given).max() > 1e30:
            raise ValueError("it holds a value that is no measurement")
        is_clear = np.isfinite(true) & (true != nodata)
        errors = given[is_clear].astype(float) - true[is_clear]
        return np.array([errors.sum(), errors @ errors, np.abs(errors).sum(), len(errors)])

    def add(self, counts: NDArray[np.float64]) -> None:
        self._sums += counts

    def result(self) -> Score:
        error, squared, absolute, count = self._sums.tolist()
        if not count:
            raise BadLabels("No pixel of the labels is clear.")
        details = {"rmse": (squared / count) ** 0.5, "bias": error / count, "values": int(count)}
        return Score(absolute / count, details)
