"""mIoU from one confusion matrix over the whole split."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earthrecord.support.formatting import pluralize
from earthrecord.verifier.metrics.rules import BadLabels, Rules, Score, reading_label
from earthrecord.verifier.metrics.tiles import check_finite, read_tile

NO_CLASS = 255
"""Stands for every value that is not from 0 to 254."""
_PIXELS_AT_ONCE = 1 << 17


class MeanIoU:
    """The mean over classes of each one's intersection over union."""

    def __init__(self, rules: Rules, strict: bool) -> None:
        self._rules, self._strict = rules, strict
        self._confusion = np.zeros((256, 256), np.int64)
        """Pixels, with a row for each true value and a column for each predicted one."""
        self._is_ignored, self._is_class = np.zeros((2, 256), bool)
        self._is_ignored[list(map(as_byte, rules.ignored or ()))] = True
        self._is_class[list(rules.classes or range(NO_CLASS))] = True
        self._is_class &= ~self._is_ignored
        if rules.ignored is None:
            self._is_ignored |= ~self._is_class

    def count(self, prediction: Path, label: Path) -> NDArray[np.int64]:
        with reading_label(label):
            bands, _ = read_tile(label)
            true = class_map(bands, self._rules)
        given, _ = read_tile(prediction, bands.shape)
        counts = _confusion(true, _as_bytes(given[0]))
        rows, columns = counts.shape
        is_known = self._is_class[:rows] | self._is_ignored[:rows]
        if counts[~is_known].any():
            stray = bands[0][~is_known[true]][0]
            raise BadLabels(
                f"The label {label} holds {stray}, which is no class of {self._rules.name}."
            )
        if self._strict and counts[:, ~self._is_class[:columns]].any():
            raise ValueError("it holds a value that is no class")
        return counts

    def add(self, counts: NDArray[np.int64]) -> None:
        self._confusion[: counts.shape[0], : counts.shape[1]] += counts

    def result(self) -> Score:
        rules, kept = self._rules, self._confusion * self._is_class[:, None]
        if not kept.any():
            raise BadLabels("Every pixel of the labels is ignored.")
        hits = np.diag(kept)
        unions = kept.sum(axis=0) + kept.sum(axis=1) - hits
        padding = 1e-7 if rules.empty_class_scores_zero else 0
        ious = {}
        for value in np.flatnonzero(self._is_class).tolist():
            union = unions[value] + padding
            if union:
                ious[rules.classes.get(value, str(value))] = float(100 * hits[value] / union)
        score = Score(sum(ious.values()) / len(ious), {"iou_by_class": ious})
        if empty := [name for value, name in rules.classes.items() if not unions[value]]:
            rule = "Scored 0" if padding else "Left out"
            score.notes.append(f"{rule}, being neither true nor predicted: {', '.join(empty)}.")
        if strays := kept[:, ~self._is_class].sum():
            score.notes.append(
                "Predicted as void or as no class, and so missed: "
                f"{pluralize(int(strays), 'pixel')}."
            )
        return score


def as_byte(value: int) -> int:
    """Map a label's value to the byte that stands for it."""
    return value if 0 <= value < NO_CLASS else NO_CLASS


def class_map(bands: NDArray[Any], rules: Rules) -> NDArray[np.uint8]:
    """Turn a label's bands into one byte for each pixel. Raise ValueError if that fails."""
    # PASTIS keeps other layers behind its classes. Elsewhere, more bands mean colours.
    if rules.name != "pastis" and not all((band == bands[0]).all() for band in bands[1:]):
        raise ValueError(f"it has {len(bands)} bands, and a class map has one")
    values = bands[0]
    classes = _as_bytes(values)
    if rules.ignored is None or (values.dtype == np.uint8 and NO_CLASS in rules.ignored):
        return classes  # whatever is out of range is ignored
    if classes.max() == NO_CLASS:
        strays = np.setdiff1d(values[classes == NO_CLASS], rules.ignored)
        if strays.size:
            raise ValueError(
                f"it holds {strays[0]:g}, which is not ignored, and classes go from 0 to 254"
            )
    return classes


def _as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    check_finite(values)
    if values.dtype.kind == "f" and (values != np.floor(values)).any():
        raise ValueError("it holds fractions, and classes are whole numbers")
    if values.min() < 0 or values.max() > NO_CLASS:
        values = np.where((values < 0) | (values > NO_CLASS), np.uint8(NO_CLASS), values)
    return values.astype(np.uint8)


def _confusion(true: NDArray[np.uint8], given: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Count the pixels of each pair of values, up to the highest that occur."""
    rows, columns = int(true.max()) + 1, int(given.max()) + 1
    if rows * columns <= 255:  # Pillow counts bytes faster, and lets other threads work
        histogram = Image.fromarray(true * np.uint8(columns) + given).histogram()
        return np.array(histogram[: rows * columns], np.int64).reshape(rows, columns)
    pairs = (true.astype(np.uint16) * np.uint16(columns) + given).ravel()
    counts = np.zeros(rows * columns, np.int64)
    for start in range(0, len(pairs), _PIXELS_AT_ONCE):  # what bincount copies stays in the cache
        counts += np.bincount(pairs[start : start + _PIXELS_AT_ONCE], minlength=len(counts))
    return counts.reshape(rows, columns)
