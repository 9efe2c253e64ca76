"""BigEarthNet.txt as a suite."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from pydantic import Field, field_validator

from earthrecord.engine.judging import judge_brief
from earthrecord.errors import InputError
from earthrecord.suites.bigearthnet.boxes import box_iou, corners
from earthrecord.suites.bigearthnet.captions import caption_counts, corpus_bleu, words
from earthrecord.suites.bigearthnet.dataset import TEXT_FILE, Task, read_tasks
from earthrecord.suites.bigearthnet.renderings import RENDERINGS, Picture, band_file, draw
from earthrecord.suites.bigearthnet.sample import write_sample
from earthrecord.suites.figures import Grading, Metric, mean_of, ratio_of
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.replies import read_choice, read_yes_no, without_thinking
from earthrecord.suites.suite import AskedSuite, Settings
from earthrecord.support.checks import require_extra, unknown
from earthrecord.support.formatting import pluralize

_REPLY_COLUMNS = ("response", "prediction", "answer", "text", "output")
_THRESHOLDS = (25, 50, 75, 90)
_FORMS = {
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
    """The image's side in the model's boxes: 1, 120 for pixels, or 1000."""

    @field_validator("images")
    @classmethod
    def _known(cls, images: str) -> str:
        for name in set(images.split(",")) - RENDERINGS.keys():
            raise unknown("rendering", name, RENDERINGS)
        return images


class BigEarthNetTxt(AskedSuite[Task, BigEarthNetSettings]):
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
        "The images are BigEarthNet v2.0, from https://bigearth.net (63 GB, and 54 GB of radar). "
        "Unpack them beside it:\n  tar -xf BigEarthNet-S2.tar.zst -C {folder}"
    )
    generate = {"temperature": 0, "max_tokens": 1024}  # noqa: RUF012

    def load(self) -> list[Task]:
        path = self.find(TEXT_FILE)
        tasks = read_tasks(path)
        if any(task.kind in ("bounding box", "captioning") for task in tasks):
            require_extra("suites", "pycocotools", "sacrebleu")
        for task in tasks:  # so that a reference in an unknown form never scores a model as wrong
            if task.kind != "captioning" and _answer(task, task.reference) is None:
                raise InputError(
                    f"{path}: the {task.kind} row {task.id} has the output {task.reference!r:.60}, "
                    "which is not in a known form."
                )
        return tasks

    def write_sample(self) -> str:
        return write_sample(self.folder)

    def prompt(self, item: Task) -> str:
        shown = "; ".join(picture.description for picture in self._pictures)
        lines = [f"The images show one place: {shown}."] * (self.settings.images != "rgb")
        question = re.sub(r"</?(ref|point)>", "", item.text)
        return "\n".join([*lines, question, _FORMS[item.kind]]).strip()

    def image_files(self, item: Task) -> list[Path]:
        return [path for p in self._pictures for path in self._files(item, p).values()]

    def render(self, item: Task) -> list[bytes]:
        return [draw(self._files(item, p), self.settings.rgb_scale) for p in self._pictures]

    def read_reply(self, item: Task, text: str) -> dict[str, Any]:
        return {"response": text}

    def grade(
        self, items: Sequence[Task], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        predictions.drop_gold("output", ("input", "split"))
        predictions.require(*_REPLY_COLUMNS)
        grading = Grading({}, dict(_METRICS), broken_down=_HEADLINES)
        captions, off_image = {}, 0
        for task in items:
            reply = predictions.text(task.id, _REPLY_COLUMNS)
            answer, true = _answer(task, reply), _answer(task, task.reference)
            counts: dict[str, float] = {task.kind: 1, "extracted": answer is not None}
            grading.counts[task.id] = counts
            if answer is None and task.id in predictions.rows:
                grading.unreadable.append(task.id)
            if task.kind == "captioning":
                captions[task.id] = (answer or "", task.reference)
            elif task.kind != "bounding box":
                counts[f"right {task.kind}"] = answer == true
            elif answer:
                counts["iou"] = iou = box_iou(answer, true, self.settings.box_scale)
                counts |= {f"iou from {t}": iou >= t / 100 - 1e-9 for t in _THRESHOLDS}
                off_image += max(answer) > 1.5 * self.settings.box_scale
        for name, counts in caption_counts(captions).items() if captions else ():
            grading.counts[name] |= counts
        if judge and captions:
            _add_clair(captions, judge, grading)
        if off_image:
            grading.notes.append(
                f"Far off the image, and clipped: {pluralize(off_image, 'box', 'boxes')}. If the "
                "model answers in pixels or thousandths, say so with -O box_scale=120 or 1000."
            )
        grading.metrics["extraction_rate"] = mean_of("extracted", 100)
        return grading

    @property
    def _pictures(self) -> list[Picture]:
        names = self.settings.images.split(",")
        return list(dict.fromkeys(picture for name in names for picture in RENDERINGS[name]))

    def _files(self, task: Task, picture: Picture) -> dict[str, Path]:
        return {b: band_file(self.folder, task.patch_id, task.s1_name, b) for b in picture.bands}


def _answer(task: Task, text: str) -> Any:
    if task.kind == "binary":
        return read_yes_no({"true": "yes", "false": "no"}.get(text, text))
    if task.kind == "mcq":
        index = read_choice(text, task.options or [""] * 4)
        return None if index is None else ascii_lowercase[index]
    if task.kind == "bounding box":
        return corners(text)
    return caption if words(caption := without_thinking(text).strip()) else None


def _add_clair(captions: dict[str, tuple[str, str]], judge: Judge, grading: Grading) -> None:
    form = {"reason": {"type": "string"}, "score": {"type": "number", "minimum": 0, "maximum": 100}}
    briefs = {
        name: judge_brief(_CLAIR, {"candidate": given, "reference": true}, **form)
        for name, (given, true) in captions.items()
        if given
    }
    if (verdicts := judge.verdicts(briefs)) is None:
        grading.awaiting_judge.append("CLAIR")
        return
    for name, verdict in verdicts.items():
        grading.counts[name]["clair"] = verdict["score"]
    grading.metrics["CLAIR"] = ratio_of("clair", "captioning")
