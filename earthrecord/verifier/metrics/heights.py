"""Open-Canopy's error of height, pooled over pixels. Labels are decimetres, predictions metres."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthrecord.verifier.metrics.rules import BadLabels, Score, reading_label
from earthrecord.verifier.metrics.tiles import check_finite, read_tile

HIGHEST_DM = 600


def read_heights(label: Path) -> tuple[NDArray[Any], float | None]:
    """Read and check a label. Return its bands, and its value for no data."""
    with reading_label(label):
        bands, nodata = read_tile(label)
        if len(bands) > 2 or bands[1:].max(initial=0) > 1:
            raise ValueError("it needs a band of decimetres, and may have a mask of 0 and 1")
    return bands, nodata


class HeightError:
    """The mean absolute error, in metres.

    A label's second band says where a pixel counts: in high vegetation, or in a forest.
    """

    def __init__(self) -> None:
        self._sums = np.zeros(6)

    def count(self, prediction: Path, label: Path) -> NDArray[np.float64]:
        bands, nodata = read_heights(label)
        given_bands, _ = read_tile(prediction, (1, *bands.shape[1:]))
        given_m, true_dm = given_bands[0], bands[0]
        check_finite(given_m)
        has_mask = len(bands) == 2
        is_scored = (true_dm >= 0) & (true_dm < HIGHEST_DM)
        if has_mask:
            is_scored &= bands[1] > 0
        if nodata:  # 0 is a height, whatever the file says
            is_scored &= true_dm != nodata
        true_m = true_dm[is_scored] / np.float64(10)
        errors = given_m[is_scored] - true_m
        if errors.max(initial=0) > 1e30 or errors.min(initial=0) < -1e30:
            raise ValueError("it holds a value that is no height")
        squared, absolute = np.einsum("i,i", errors, errors), np.abs(errors).sum()
        unmasked = 0 if has_mask else 1
        return np.array([errors.sum(), true_m.sum(), squared, absolute, len(errors), unmasked])

    def add(self, counts: NDArray[np.float64]) -> None:
        self._sums += counts

    def result(self) -> Score:
        error, height, squared, absolute, pixels, unmasked = self._sums.tolist()
        if not pixels:
            raise BadLabels(
                "No pixel of the labels counts. They must be decimetres, from 0 to 599."
            )
        details = {
            "rmse_m": (squared / pixels) ** 0.5,
            "bias_m": error / pixels,
            "pixels": int(pixels),
        }
        score = Score(absolute / pixels, details)
        if unmasked:
            score.notes.append(
                f"{unmasked:,.0f} of the labels have no second band with the vegetation mask, so "
                "all their pixels under 60 m count. The published figures use that mask."
            )
        if height and error > 4 * height:
            score.notes.append("Check the units: predictions are in metres, labels in decimetres.")
        return score
