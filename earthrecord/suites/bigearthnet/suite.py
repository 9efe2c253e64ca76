"""BigEarthNet.txt as a suite."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from string import ascii_lowercase
from typing import Any

from pydantic import Field, field_validator

from earthrecord.engine.judging import judge_brief
from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites.bigearthnet.boxes import Box, box_iou, read_box
from earthrecord.suites.bigearthnet.captions import caption_counts, corpus_bleu, words
from earthrecord.suites.bigearthnet.dataset import TEXT_FILE, BigEarthNetItem, read_items
from earthrecord.suites.bigearthnet.patches import is_url, take_files
from earthrecord.suites.bigearthnet.renderings import (
    RENDERINGS,
    SATELLITE_BANDS,
    SIDE_PX,
    Picture,
    band_file,
    draw,
)
from earthrecord.suites.bigearthnet.sample import write_sample
from earthrecord.suites.box_conventions import ORDERS, Convention, Order, better_convention_notes
from earthrecord.suites.figures import Grading, Metric, mean_of, ratio_of
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.replies import read_choice, read_yes_no, without_thinking
from earthrecord.suites.suite import AskedSuite, Settings
from earthrecord.support.checks import require_extra, unknown_name_error

_REPLY_COLUMNS = ("response", "prediction", "answer", "text", "output")
_THRESHOLDS = (25, 50, 75, 90)
_BOX_SCALES = (1, 100, SIDE_PX, 1000)
_ANSWER_INSTRUCTIONS = {
    "binary": "Answer with yes or no.",
    "mcq": "Answer with the letter of one option.",
    "bounding box": "Answer with one box, [x1 y1, x2 y2], on a scale of 0 to 1 from the top left.",
    "captioning": "",
}
_CLAIR = (
    "You see no image, only two descriptions. Rate from 0 to 100 how likely it is that the "
    "candidate describes the same image as the reference."
)
_HEADLINES = ("binary_accuracy", "mcq_accuracy", "mIoU", "BLEU-4", "extraction_rate")
_METRICS: dict[str, Metric] = {
    "binary_accuracy": ratio_of("right binary", "binary", 100),
    "mcq_accuracy": ratio_of("right mcq", "mcq", 100),
    "mIoU": ratio_of("iou", "bounding box", 100),
    **{f"acc@{t}": ratio_of(f"iou from {t}", "bounding box", 100) for t in _THRESHOLDS},
    "BLEU-4": corpus_bleu,
    "ROUGE-L": ratio_of("rouge", "captioning", 100),
    "CIDEr-D": ratio_of("cider", "captioning", 100),
}


class BigEarthNetSettings(Settings, frozen=True):
    images: str = "rgb"
    """What the model sees: rgb, multispectral, sar, or several, as in rgb,sar."""
    rgb_scale: float = Field(default=3558, gt=0, allow_inf_nan=False)
    """The stored reflectance that becomes white."""
    box_scale: float = Field(default=1, gt=0, allow_inf_nan=False)
    """The image's side in the model's boxes: 1, 100, 120 for pixels, or 1000."""
    box_order: Order = "xy"
    """Which coordinate comes first in them: xy, or yx as in Gemini's box_2d."""
    archives: str | None = None
    """The folder or URL where BigEarthNet-S2.tar.zst and -S1 are. By default, the data folder."""

    @field_validator("images")
    @classmethod
    def _known(cls, images: str) -> str:
        for name in images.split(","):
            if name not in RENDERINGS:
                raise unknown_name_error("rendering", name, RENDERINGS)
        return images


class BigEarthNetTxt(AskedSuite[BigEarthNetItem, BigEarthNetSettings]):
    """Asks about one patch at a time, and scores each of the four kinds of row apart."""

    title = "BigEarthNet.txt"
    credit = "BigEarthNet.txt is by Herzog et al. (2026), arXiv:2603.29630."
    conventions = (
        "Figures are in percent. The authors have released no scorer, and the metrics' definitions "
        "are unconfirmed. Ours are: the renderings, a line on the answer's form in the prompt, the "
        "reading of replies, box axes from the top left, the words that BLEU counts, CLAIR's "
        "wording, and the choice of ROUGE-L and CIDEr-D.",
    )
    full_scale = 100
    id_columns = ("ID", "question_id")
    settings_type = BigEarthNetSettings
    asking_settings = ("images", "rgb_scale")
    repository = "BIFOLD-BigEarthNetv2-0/BigEarthNet.txt"
    repository_files = (TEXT_FILE,)
    source = (
        f"The text is on the Hugging Face hub:\n  hf download {repository} {TEXT_FILE} "
        "--repo-type dataset --local-dir {folder}\n"
        "The images are in the archives of BigEarthNet v2.0 (63 GB, and 54 GB of radar). This "
        "keeps only the benchmark's patches as an archive streams by:\n"
        "  earthrecord suite fetch bigearthnet-txt --data-dir {folder} "
        "-O archives=https://zenodo.org/records/10891137/files\n"
        "Add -O images=rgb,sar for the radar. If you have the archives, name their folder instead."
    )
    generate = {"temperature": 0, "max_tokens": 1024}  # noqa: RUF012

    def load(self) -> list[BigEarthNetItem]:
        path = self.find(TEXT_FILE)
        items = read_items(path)
        if any(item.kind in ("bounding box", "captioning") for item in items):
            require_extra("suites", "pycocotools", "sacrebleu")
        for item in items:  # so that a reference in an unknown form never scores a model as wrong
            if item.kind != "captioning" and _read_answer(item, item.reference) is None:
                raise InputError(
                    f"{path}: the {item.kind} row {item.id} has the output {item.reference!r:.60}, "
                    "which is not in a known form."
                )
        self._patches = {(item.patch_id, item.s1_name) for item in items}
        return items

    def fetch_inputs(self, items: Sequence[BigEarthNetItem], repository: str | None) -> None:
        """Take all the benchmark's patches, not only those of `items`: one pass may take hours."""
        place = self.settings.archives or str(self.folder)
        absent = [path for item in items for path in self.image_files(item) if not path.is_file()]
        for name, bands in SATELLITE_BANDS.items():
            if not any(path.is_relative_to(self.folder / name) for path in absent):
                continue
            archive = f"{place.rstrip('/')}/{name}.tar.zst"
            if is_url(archive) or Path(archive).is_file():
                files = [
                    band_file(self.folder, *ids, band) for ids in self._patches for band in bands
                ]
                take_files(archive, files, self.folder / f".{name}.lock", self.progress)
            elif self.settings.archives:
                raise MissingDataError(f"There is no {archive}.")
            else:
                self.progress.note(f"A run needs images from {name}.tar.zst: see -O archives.")

    def write_sample(self) -> str:
        return write_sample(self.folder)

    def prompt(self, item: BigEarthNetItem) -> str:
        lines = []
        if self.settings.images != "rgb":
            shown = "; ".join(picture.description for picture in self._pictures)
            lines.append(f"The images show one place: {shown}.")
        question = re.sub(r"</?(ref|point)>", "", item.text)
        return "\n".join([*lines, question, _ANSWER_INSTRUCTIONS[item.kind]]).strip()

    def image_files(self, item: BigEarthNetItem) -> list[Path]:
        return [path for picture in self._pictures for path in self._files(item, picture).values()]

    def render(self, item: BigEarthNetItem) -> list[bytes]:
        scale = self.settings.rgb_scale
        return [draw(self._files(item, picture), scale) for picture in self._pictures]

    def read_reply(self, item: BigEarthNetItem, text: str) -> dict[str, Any]:
        return {"response": text}

    def grade(
        self, items: Sequence[BigEarthNetItem], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        predictions.drop_gold("output", ("input", "split"))
        predictions.require(*_REPLY_COLUMNS)
        grading = Grading({}, dict(_METRICS), broken_down=_HEADLINES)
        captions, boxes = {}, {}
        for item in items:
            reply = predictions.text(item.id, _REPLY_COLUMNS)
            answer, true = _read_answer(item, reply), _read_answer(item, item.reference)
            counts: dict[str, float] = {item.kind: 1, "extracted": answer is not None}
            grading.counts[item.id] = counts
            if answer is None and item.id in predictions.rows:
                grading.unreadable.append(item.id)
            if item.kind == "captioning":
                captions[item.id] = (answer or "", item.reference)
            elif item.kind != "bounding box":
                counts[f"right {item.kind}"] = answer == true
            elif answer:
                boxes[item.id] = (reply, true)
        if boxes:
            self._grade_boxes(boxes, grading)
        if captions:
            for item_id, counts in caption_counts(captions).items():
                grading.counts[item_id] |= counts
            if judge:
                _add_clair(captions, judge, grading)
        grading.metrics["extraction_rate"] = mean_of("extracted", 100)
        return grading

    def _grade_boxes(self, boxes: dict[str, tuple[str, Box]], grading: Grading) -> None:
        """Count each reply's overlap with its reference, and warn of a likely other convention."""
        declared = Convention(self.settings.box_scale, self.settings.box_order)
        for item_id, (reply, true) in boxes.items():
            counts, iou = grading.counts[item_id], box_iou(reply, true, declared)
            counts["iou"] = iou
            for percent in _THRESHOLDS:
                counts[f"iou from {percent}"] = iou >= percent / 100 - 1e-9

        def mean_iou(convention: Convention) -> float:
            return fmean(box_iou(reply, true, convention) for reply, true in boxes.values())

        others = [Convention(scale, order) for scale in _BOX_SCALES for order in ORDERS]
        grading.notes += better_convention_notes(declared, others, mean_iou)

    @property
    def _pictures(self) -> list[Picture]:
        names = self.settings.images.split(",")
        return list(dict.fromkeys(picture for name in names for picture in RENDERINGS[name]))

    def _files(self, item: BigEarthNetItem, picture: Picture) -> dict[str, Path]:
        return {
            band: band_file(self.folder, item.patch_id, item.s1_name, band)
            for band in picture.bands
        }


def _read_answer(item: BigEarthNetItem, text: str) -> Any:
    """Read a reply or a reference as "yes" or "no", a letter, a box or a caption; or None."""
    if item.kind == "binary":
        return read_yes_no({"true": "yes", "false": "no"}.get(text, text))
    if item.kind == "mcq":
        index = read_choice(text, item.options or [""] * 4)
        return None if index is None else ascii_lowercase[index]
    if item.kind == "bounding box":
        return read_box(text)
    caption = without_thinking(text).strip()
    return caption if words(caption) else None


def _add_clair(captions: dict[str, tuple[str, str]], judge: Judge, grading: Grading) -> None:
    """Add CLAIR, a judge's rating of each caption against its reference."""
    form = {"reason": {"type": "string"}, "score": {"type": "number", "minimum": 0, "maximum": 100}}
    briefs = {
        name: judge_brief(_CLAIR, {"candidate": given, "reference": true}, **form)
        for name, (given, true) in captions.items()
        if given
    }
    verdicts = judge.verdicts(briefs)
    if verdicts is None:
        grading.awaiting_judge.append("CLAIR")
        return
    for name, verdict in verdicts.items():
        grading.counts[name]["clair"] = verdict["score"]
    grading.metrics["CLAIR"] = ratio_of("clair", "captioning")
