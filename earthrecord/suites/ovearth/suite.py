"""OVEarth-Bench as a suite."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from earthrecord.errors import InputError
from earthrecord.suites.archives import dataset_file
from earthrecord.suites.figures import Grading
from earthrecord.suites.judge import Judge
from earthrecord.suites.ovearth.chat import (
    as_prediction,
    read_outlines,
    resized,
    seems_off_scale,
    shown_size,
)
from earthrecord.suites.ovearth.dataset import OPEN_VOCABULARY, TRUTH_FILE, Query, read_queries
from earthrecord.suites.ovearth.metrics import metrics, query_counts
from earthrecord.suites.ovearth.sample import write_sample
from earthrecord.suites.ovearth.shapes import FIELDS, Size, read_shape
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.suite import AskedSuite, Settings
from earthrecord.support.checks import require_extra
from earthrecord.support.coco_masks import WrongSize
from earthrecord.support.formatting import pluralize

_HEADLINES = ("ma-IoU", "mi-IoU", "precision", "recall", "MCC", "hbb_F1@0.5", "obb_F1@0.5")
_SHAPE_INSTRUCTIONS = {
    "polygon": '{"polygon": [[x, y], [x, y], [x, y], ...]} around the outline',
    "box": '{"box": [x1, y1, x2, y2]} with the top left and the bottom right corner',
}


class OVEarthSettings(Settings, frozen=True):
    shape: Literal["polygon", "box"] = "polygon"
    """What a chat model is asked for: polygon, which gives all three forms, or box."""
    longest_side: int = Field(default=1024, ge=16, le=8000)
    """Larger images are resized to this many pixels."""
    coordinates: Literal["pixels", "1", "1000"] = "pixels"
    """How the model answers: in pixels of the resized image, or from 0 to 1 or 1000."""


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
        if self.settings.coordinates == "pixels":
            shown = self._shown_size(item)
            frame = (shown.width, shown.height)
        else:
            frame = (int(self.settings.coordinates), int(self.settings.coordinates))
        outlines = read_outlines(text)
        row = as_prediction(outlines or [], item.target.size, frame)
        if self.settings.shape == "box":
            row = {"bbox": row["bbox"]}
        if outlines is None:
            row["error"] = "the reply holds no list of shapes"
        elif seems_off_scale(outlines, frame):
            row["off_scale"] = True
        return row

    def grade(
        self, items: Sequence[Query], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        predictions.require(*FIELDS.values())
        forms = _supplied_forms(predictions)
        categories = {query.target.category for query in items}
        grading = Grading({}, metrics(forms, sorted(categories)), broken_down=_HEADLINES)
        for query in items:
            given, causes = _read_shapes(query, predictions, forms)
            grading.counts[query.id] = query_counts(query, given, causes)
            if causes and query.id in predictions.rows:
                if not grading.unreadable:
                    place, cause = predictions.rows[query.id].place, next(iter(causes.values()))
                    grading.notes.append(f"{place} is unreadable: {cause.rstrip('.')}.")
                grading.unreadable.append(query.id)
        off_scale = sum(1 for row in predictions.rows.values() if row.cells.get("off_scale"))
        if off_scale:
            grading.notes.append(
                f"In {pluralize(off_scale, 'reply', 'replies')} a shape seems to be on another "
                "scale. Declare the model's with -O coordinates=; nothing is asked again."
            )
        return grading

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
    query: Query, predictions: Predictions, forms: Sequence[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Read a query's prediction in each form. Return the shapes, and why some are unreadable."""
    given, cells = dict.fromkeys(forms), predictions.cells(query.id)
    if query.id not in predictions.rows or cells.get("error"):
        return given, dict.fromkeys(forms, str(cells.get("error")))
    causes = {}
    for form in forms:
        try:
            value = cells.get(FIELDS[form])
            given[form] = read_shape(form, value, query.target.size, cells.get("scores"))
        except WrongSize as error:
            raise InputError(
                f"{predictions.rows[query.id].place}: {error}, the image's height and width."
            ) from None
        except ValueError as error:
            causes[form] = str(error)
    return given, causes
