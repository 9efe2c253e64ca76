"""OVEarth-Bench as a suite."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator

from earthrecord.errors import InputError
from earthrecord.suites.archives import dataset_file
from earthrecord.suites.box_conventions import Convention, Order, better_convention_notes
from earthrecord.suites.figures import Grading
from earthrecord.suites.judge import Judge
from earthrecord.suites.ovearth.chat import as_prediction, resized, shown_size
from earthrecord.suites.ovearth.coordinates import (
    AS_DOCUMENTED,
    CONVENTIONS,
    PIXELS,
    converted_boxes,
    reply_outlines,
)
from earthrecord.suites.ovearth.dataset import OPEN_VOCABULARY, TRUTH_FILE, Query, read_queries
from earthrecord.suites.ovearth.metrics import metrics, query_counts
from earthrecord.suites.ovearth.sample import write_sample
from earthrecord.suites.ovearth.shapes import FIELDS, Size, envelope, matched_ious, read_shape
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.suite import AskedSuite, Settings
from earthrecord.support.checks import require_extra
from earthrecord.support.coco_masks import WrongSize
from earthrecord.support.sheets import Row

_HEADLINES = ("ma-IoU", "mi-IoU", "precision", "recall", "MCC", "hbb_F1@0.5", "obb_F1@0.5")
_REPLY_COLUMNS = ("response", "bbox_2d", "box_2d")
_FROM_REPLY = "read_from_response"
_MOST_QUERIES_TRIED = 300
_SHAPE_INSTRUCTIONS = {
    "polygon": '{"polygon": [[x, y], [x, y], [x, y], ...]} around the outline',
    "box": '{"box": [x1, y1, x2, y2]} with the top left and the bottom right corner',
}


class OVEarthSettings(Settings, frozen=True):
    shape: Literal["polygon", "box"] = "polygon"
    """What a chat model is asked for: polygon, which gives all three forms, or box."""
    longest_side: int = Field(default=1024, ge=16, le=8000)
    """Larger images are resized to this many pixels."""
    box_scale: Literal["pixels", "1", "100", "1000"] | None = None
    """The scale of the boxes and outlines: pixels, or from 0 to 1, 100 or 1000."""
    box_order: Order = "xy"
    """Which coordinate comes first in them: xy, or yx as in Gemini's box_2d."""
    box_form: Literal["size", "corners"] = "size"
    """What follows the first corner in the column bbox: the size, or the opposite corner."""
    coordinates: Literal["pixels", "1", "1000"] = "pixels"
    """Like box_scale, but only for replies, and not for the boxes in a file's columns."""

    @field_validator("box_scale", "coordinates", mode="before")
    @classmethod
    def _as_text(cls, scale: object) -> object:
        return str(scale) if isinstance(scale, int) else scale


class OVEarth(AskedSuite[Query, OVEarthSettings]):
    """Asks a chat model for outlines, or scores any model's masks and boxes."""

    title = "OVEarth-Bench"
    credit = "OVEarth-Bench is by Li et al. (2026), arXiv:2607.27278."
    conventions = (
        "The metric conventions, the prompt and the prediction format are ours. They have not "
        "been checked against the official toolkit, which could not be obtained.",
        "Mask and box figures are on positive queries; MCC, FPR and cgF1 on open_vocabulary. "
        "ma-IoU is a mean over queries, category-IoU over categories. hbb and obb are horizontal "
        "and oriented boxes. The plain MCC and FPR take an output of any form as a yes.",
    )
    id_columns = ("query_id",)
    settings_type = OVEarthSettings
    asking_settings = ("shape", "longest_side")
    source = (
        "The dataset is on ModelScope (`pip install modelscope`):\n"
        "  modelscope download --dataset earth-insights/OVEarth-bench --local_dir {folder}"
    )
    generate = {"temperature": 0, "max_tokens": 8192}  # noqa: RUF012

    def load(self) -> list[Query]:
        require_extra("suites", "pycocotools", "scipy")
        self._truth_file = self.find(TRUTH_FILE)
        return read_queries(self._truth_file)

    def write_sample(self) -> str:
        require_extra("suites", "pycocotools")
        return write_sample(self.folder)

    def prompt(self, item: Query) -> str:
        shown = self._shown_size(item)
        wanted = "every instance of" if item.task == OPEN_VOCABULARY else "what this describes"
        shape = _SHAPE_INSTRUCTIONS[self.settings.shape]
        return (
            f"This overhead image is {shown.width} pixels wide and {shown.height} high. Find "
            f"{wanted}: {item.text}\n"
            f"Reply with a JSON list that has one {shape} of each object, "
            "in pixels from the image's top left. If there is none, reply []."
        )

    def image_files(self, item: Query) -> list[Path]:
        name = item.target.image_path
        return [dataset_file(self._truth_file.parent, name, "images.zip", self.progress)]

    def render(self, item: Query) -> list[bytes]:
        return [resized(self.image_files(item)[0], item.target.size, self._shown_size(item))]

    def read_reply(self, item: Query, text: str) -> dict[str, Any]:
        outlines = self._outlines(item, text, self._of_replies)
        row = as_prediction(outlines or [], item.target.size)
        if self.settings.shape == "box":
            row = {"bbox": row["bbox"]}
        if outlines is None:
            row["error"] = "the reply holds no list of shapes"
        return row | {"response": text, _FROM_REPLY: True}

    def grade(
        self, items: Sequence[Query], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        predictions.require(*FIELDS.values(), *_REPLY_COLUMNS)
        predictions = self._with_shapes(items, predictions)
        forms = _supplied_forms(predictions)
        categories = {query.target.category for query in items}
        grading = Grading({}, metrics(forms, sorted(categories)), broken_down=_HEADLINES)
        for query in items:
            given, causes = _read_shapes(query, predictions, forms, self._of_columns)
            grading.counts[query.id] = query_counts(query, given, causes)
            if causes and query.id in predictions.rows:
                if not grading.unreadable:
                    place, cause = predictions.rows[query.id].place, next(iter(causes.values()))
                    grading.notes.append(f"{place} is unreadable: {cause.rstrip('.')}.")
                grading.unreadable.append(query.id)
        grading.notes += self._convention_notes(items, predictions)
        return grading

    @property
    def _of_columns(self) -> Convention:
        settings = self.settings
        return Convention(settings.box_scale or PIXELS, settings.box_order, settings.box_form)

    @property
    def _of_replies(self) -> Convention:
        scale = self.settings.box_scale or self.settings.coordinates
        return self._of_columns._replace(box_scale=scale)

    def _outlines(self, query: Query, reply: str, convention: Convention) -> list[Any] | None:
        return reply_outlines(reply, query.target.size, self._shown_size(query), convention)

    def _with_shapes(self, items: Sequence[Query], predictions: Predictions) -> Predictions:
        """Read the replies that have no shapes beside them yet, or that are to be read anew."""
        rows = dict(predictions.rows)
        is_declared = self.settings.box_scale or self.settings.box_order != AS_DOCUMENTED.box_order
        for query in items:
            cells = predictions.cells(query.id)
            is_only_a_reply = cells.keys().isdisjoint(
                FIELDS.values()
            ) and not cells.keys().isdisjoint(_REPLY_COLUMNS)
            if is_only_a_reply or (cells.get(_FROM_REPLY) and is_declared):
                read = self.read_reply(query, predictions.text(query.id, _REPLY_COLUMNS))
                rows[query.id] = Row(rows[query.id].place, read)
        return Predictions(rows)

    def _convention_notes(self, items: Sequence[Query], predictions: Predictions) -> list[str]:
        """Try the other conventions on some positive queries, by their horizontal boxes."""
        queries = [
            query
            for query in items
            if query.is_positive and query.id in predictions.rows
            if query.target.shapes.get("hbb") is not None
        ]
        queries = queries[:: 1 + len(queries) // _MOST_QUERIES_TRIED]
        if not queries:
            return []

        def mean_iou(convention: Convention) -> float:
            total = 0.0
            for query in queries:
                true = query.target.shapes["hbb"]
                if boxes := self._envelopes(query, predictions.cells(query.id), convention):
                    total += matched_ious(np.array(boxes), true).sum() / len(true)
            return total / len(queries)

        are_replies = any(predictions.cells(query.id).get(_FROM_REPLY) for query in queries)
        declared = self._of_replies if are_replies else self._of_columns
        return better_convention_notes(declared, CONVENTIONS, mean_iou)

    def _envelopes(self, query: Query, cells: dict[str, Any], convention: Convention) -> list[Any]:
        """Give the horizontal boxes of a row, as a convention reads them."""
        size = query.target.size
        if cells.get(_FROM_REPLY):
            outlines = self._outlines(query, str(cells.get("response")), convention)
            return [envelope(points) for points in outlines or ()]
        for form in ("hbb", "obb"):
            with suppress(ValueError):
                boxes = read_shape(form, cells.get(FIELDS[form]), size, cells.get("scores"))
                if isinstance(boxes, np.ndarray):
                    boxes = converted_boxes(boxes, size, convention)
                    return [box if form == "hbb" else envelope(box.reshape(4, 2)) for box in boxes]
        return []

    def _shown_size(self, query: Query) -> Size:
        return shown_size(query.target.size, self.settings.longest_side)


def _supplied_forms(predictions: Predictions) -> list[str]:
    """List the forms to score. One whose column is empty throughout is left out, unless all are."""
    present, filled = [], []
    for form, column in FIELDS.items():
        values = [row.cells[column] for row in predictions.rows.values() if column in row.cells]
        if values:
            present.append(form)
        if any(value not in (None, "", [], "[]") for value in values):
            filled.append(form)
    return filled or present


def _read_shapes(
    query: Query, predictions: Predictions, forms: Sequence[str], convention: Convention
) -> tuple[dict[str, Any], dict[str, str]]:
    """Read a query's prediction in each form. Return the shapes, and why some are unreadable."""
    given, cells = dict.fromkeys(forms), predictions.cells(query.id)
    if query.id not in predictions.rows or cells.get("error"):
        return given, dict.fromkeys(forms, str(cells.get("error")))
    causes = {}
    for form in forms:
        try:
            value = cells.get(FIELDS[form])
            shape = read_shape(form, value, query.target.size, cells.get("scores"))
            if isinstance(shape, np.ndarray) and not cells.get(_FROM_REPLY):
                shape = converted_boxes(shape, query.target.size, convention)
            given[form] = shape
        except WrongSize as error:
            raise InputError(
                f"{predictions.rows[query.id].place}: {error}, the image's height and width."
            ) from None
        except ValueError as error:
            causes[form] = str(error)
    return given, causes
