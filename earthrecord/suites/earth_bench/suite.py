"""Earth-Bench as a suite."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from earthrecord.errors import InputError
from earthrecord.suites.earth_bench.metrics import TOOL_METRICS, Call, read_letter, tool_scores
from earthrecord.suites.figures import Counts, Grading, mean_of, ratio_of
from earthrecord.suites.judge import Judge, OpenAnswer
from earthrecord.suites.predictions import Predictions, first_filled, index_by_id, read_rows
from earthrecord.suites.suite import Item, Settings, Suite
from earthrecord.support.files import write_json
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.sheets import Row
from earthrecord.support.text import validated

GOLD_FILE = "extracted_tool_calls_GT.json"
CALLS_FILE = "extracted_tool_calls.json"
ANSWERS_FILE = "results_summary_polished.json"

_ANSWER_COLUMNS = ("final_answer", "polished_answer")
_MODALITIES = {"spectral": range(1, 101), "products": range(101, 189), "RGB": range(189, 249)}
_WITHOUT_CHOICES = ("163", "173")
"""The authors' rule, which looks for a letter, counts these as wrong whatever the answer."""


class _Run(BaseModel, coerce_numbers_to_str=True):
    tool_calls: list[Call] | None = None
    final_answer: str | None = None
    query: str | None = None


@dataclass(frozen=True, kw_only=True)
class EarthBenchItem(Item):
    """A question, with the calls and the answer of its gold run."""

    gold: _Run

    @property
    def is_open(self) -> bool:
        """Whether the gold answer is free text, and not an option's letter."""
        return not re.fullmatch(r"[A-Z]?", (self.gold.final_answer or "").strip())


class EarthBenchSettings(Settings, frozen=True):
    questions: str | None = Field(default=None, pattern=r"^\d{1,9}-\d{1,9}$")
    """A range of ids. The published RGB figures are on 190-248."""


class EarthBench(Suite[EarthBenchItem, EarthBenchSettings]):
    """Scores the folder that a run of the authors' agent writes."""

    title = "Earth-Bench"
    credit = "Earth-Bench is by Feng et al. (2025), arXiv:2509.23141."
    conventions = (
        "The tool metrics are Earth-Bench's fractions of the gold calls. EO-Gym uses the same "
        "names for other formulas. An efficiency of 1 is as many calls as the gold run.",
        "Gold is extracted_tool_calls_GT.json, as in the published scores. question.json "
        "disagrees with it on 29 answers.",
    )
    id_columns = ("question_index", "question_id")
    settings_type = EarthBenchSettings
    source = (
        "It comes with the authors' code:\n"
        "  git clone https://github.com/opendatalab/Earth-Agent {folder}"
    )

    def load(self) -> list[EarthBenchItem]:
        questions = []
        rows, notes = self._read_rows(self.find(GOLD_FILE))
        if notes:
            raise InputError(notes[0])
        for name, row in rows.items():
            number = int(name) if name.isdecimal() else 0
            modality = next((kind for kind, ids in _MODALITIES.items() if number in ids), "other")
            gold = validated(_Run, {"query": row.cells.get("question")} | row.cells, row.place)
            questions.append(EarthBenchItem(id=name, groups={"modality": modality}, gold=gold))
        self._gold_ids = set(rows)
        if self.settings.questions:
            first, last = map(int, self.settings.questions.split("-"))
            numbered = [question for question in questions if question.id.isdecimal()]
            return [question for question in numbered if first <= int(question.id) <= last]
        return questions

    def read_predictions(self, path: Path, items: Sequence[EarthBenchItem]) -> Predictions:
        """Read a run's folder, joining each question's calls with its answer."""
        if not all((path / name).is_file() for name in (CALLS_FILE, ANSWERS_FILE)):
            raise InputError(
                f"{path} must be a run's folder, with {CALLS_FILE} and {ANSWERS_FILE}."
            )
        calls, call_notes = self._read_rows(path / CALLS_FILE)
        answers, answer_notes = self._read_rows(path / ANSWERS_FILE)
        Predictions(calls).require("tool_calls")
        Predictions(answers).require(*_ANSWER_COLUMNS)
        predictions = Predictions(notes=call_notes + answer_notes)
        for name, row in (answers | calls).items():
            cells: dict[str, Any] = {}
            if name in calls:
                cells["run"] = validated(_Run, calls[name].cells, calls[name].place)
            if name in answers:
                cells["answer"] = str(first_filled(answers[name].cells, _ANSWER_COLUMNS) or "")
            predictions.rows[name] = Row(row.place, cells)
        if predictions.rows.keys().isdisjoint(item.id for item in items):
            raise InputError(f"{path} has no prediction for any chosen question of {self.folder}.")
        if strays := [name for name in predictions.rows if name not in self._gold_ids]:
            predictions.notes.append(f"Without gold, and so left out: {format_list(strays)}.")
        return predictions

    def grade(
        self, items: Sequence[EarthBenchItem], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        grading = Grading({}, {"accuracy": ratio_of("accuracy", "answered")})
        grading.metrics["efficiency"] = _efficiency
        grading.metrics |= {name: ratio_of(name, "traced") for name in TOOL_METRICS}
        open_answers = {}
        for question in items:
            cells, gold = predictions.cells(question.id), question.gold
            counts: dict[str, float] = {}
            grading.counts[question.id] = counts
            if run := cells.get("run"):
                given, true = run.tool_calls or [], gold.tool_calls or []
                counts |= {"traced": 1, **tool_scores(given, true)}
                counts["without gold calls"] = bool(given and not true)
                counts["efficiency"] = len(given) / len(true) if true else 1
            answer = cells.get("answer")
            if answer is not None:
                letter = read_letter(answer)
                is_right = letter == (gold.final_answer or "").strip()
                counts |= {"answered": 1, "accuracy": is_right}
                if question.is_open and answer.strip():
                    asked = gold.query or (run and run.query) or ""
                    open_answers[question.id] = OpenAnswer(asked, gold.final_answer or "", answer)
                elif letter is None:
                    grading.unreadable.append(question.id)
        ids = [name for name, counts in grading.counts.items() if counts.get("without gold calls")]
        if ids:
            grading.notes.append(
                f"Efficiency is infinite, and null in JSON: no gold call in {format_list(ids)}."
            )
        _add_metrics_with_missing(grading)
        _judge_open_answers(open_answers, judge, grading)
        return grading

    def write_sample(self) -> str:
        def calls(*names: str) -> list[dict[str, Any]]:
            return [{"name": name, "input": {"path": "scene.tif"}, "output": 1} for name in names]

        gold = calls("list_files", "ndvi", "mean")
        runs = {1: gold, 101: calls("list_files", "ndwi", "ndvi", "mean"), 190: gold[:1]}
        rows = [
            {"question_index": f"question{n}", "tool_calls": gold, "final_answer": "B"}
            for n in runs
        ]
        write_json(self.folder / GOLD_FILE, rows)
        rows = [{"question_index": str(n), "tool_calls": runs[n]} for n in runs]
        write_json(self.folder / "run" / CALLS_FILE, rows)
        answers = zip(runs, "BBC", strict=True)
        rows = [{"question_id": str(n), "final_answer": f"<Answer>{x}<Answer>"} for n, x in answers]
        write_json(self.folder / "run" / ANSWERS_FILE, rows)
        return "run"

    def _read_rows(self, path: Path) -> tuple[dict[str, Row], list[str]]:
        """Read a file's rows by id, in which "question7" and "7" are the same."""
        rows, notes = read_rows(path, self.id_columns)
        numbered = [(name.removeprefix("question"), row) for name, row in rows]
        return index_by_id(numbered, None), notes


def _efficiency(sums: Counts) -> float | None:
    """Average the ratio of calls to gold calls. One division by zero makes it infinite."""
    if sums["without gold calls"]:
        return math.inf
    return ratio_of("efficiency", "traced")(sums)


def _add_metrics_with_missing(grading: Grading) -> None:
    """Add the metrics again, with missing predictions as 0. The authors leave those out."""
    grading.broken_down = list(grading.metrics)
    counts = grading.counts.values()
    grading.metrics |= {
        f"{name}_with_missing": mean_of(name) for name in ("accuracy", *TOOL_METRICS)
    }
    answered = sum("answered" in own for own in counts)
    traced = sum("traced" in own for own in counts)
    grading.missing_rule = "left out of the authors' figures, and 0 in those `_with_missing`"
    if min(answered, traced) < len(counts):
        grading.notes.append(
            f"The authors' accuracy is on {pluralize(answered, 'answer')}, and their tool metrics "
            f"on {pluralize(traced, 'trajectory', 'trajectories')}."
        )


def _judge_open_answers(
    answers: dict[str, OpenAnswer], judge: Judge | None, grading: Grading
) -> None:
    """Have the judge decide answers in free text. Without one, say what becomes of them."""
    accuracies = ["accuracy", "accuracy_with_missing"]
    how_many = pluralize(len(answers), "open answer")
    if answers and judge:
        verdicts = judge.same_meaning(answers)
        if verdicts is None:
            grading.awaiting_judge += accuracies
        else:
            for name, is_same in verdicts.items():
                grading.counts[name]["accuracy"] = is_same
        grading.notes.append(
            f"A judge decides {how_many}. Earth-Bench-Pro's format and judge are unpublished, so "
            "the instruction is ours."
        )
    elif answers.keys() - _WITHOUT_CHOICES:
        grading.notes.append(f"There is no accuracy without --judge MODEL, for {how_many}.")
        for name in accuracies:
            del grading.metrics[name]
    elif answers:
        grading.notes.append(
            f"As in the authors' scorer, {how_many} cannot be right without --judge."
        )
