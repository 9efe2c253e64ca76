"""Open-Canopy's error of height, pooled over pixels. Labels are decimetres, predictions metres."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earthrecord.verifier.metrics.rules import BadLabels, Score, reading_label
from earthrecord.verifier.metrics.tiles import check_finite, read_tile

HIGHEST_DM = 600


def read_heights(label: Path) -> tuple[NDArray[Any], float | None]:
    with reading_label(label):
        bands, nodata = read_tile(label)
        if len(bands) > 2 or bands[1:].max(initial=0) > 1:
            raise ValueError("it needs a band of decimetres, and may have a mask of 0 and 1")
    return bands, nodata


class HeightError:
    """A label's second band says where a pixel counts: in high vegetation, or in a forest."""

    def __init__(self) -> None:
        self._sums = np.zeros(6)

    def count(self, prediction: Path, label: Path) -> NDArray[np.float64]:
        bands, nodata = read_heights(label)
        given = read_tile(prediction, (1, *bands.shape[1:]))[0][0]
        check_finite(given)
        counts = (bands[0] >= 0) & (bands[0] < HIGHEST_DM)
        if len(bands) == 2:
            counts &= bands[1] > 0
        if nodata:  # 0 is a height, whatever the file says
            counts &= bands[0] != nodata
        true_m = bands[0][counts] / np.float64(10)
        errors = given[counts] - true_m
        if errors.max(initial=0) > 1e30 or errors.min(initial=0) < -1e30:
            raise ValueError("it holds a value that is no height")
        sums = errors.sum(), true_m.sum(), np.einsum("i,i", errors, errors), np.abs(errors).sum()
        return np.array([*sums, len(errors), len(bands) == 1])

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
