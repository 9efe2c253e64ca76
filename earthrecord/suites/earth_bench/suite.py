"""Earth-Bench as a suite."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from earthrecord.agent.served_tools import ToolServer
from earthrecord.errors import InputError, MissingDataError
from earthrecord.records.run import ToolCall
from earthrecord.sandbox.packages import read_pins
from earthrecord.suites.earth_bench import clone
from earthrecord.suites.earth_bench.answers import grade_answers
from earthrecord.suites.earth_bench.dataset import (
    GOLD_FILE,
    ID_COLUMNS,
    QUESTIONS_FILE,
    REGIMES,
    EarthBenchItem,
    Question,
    Regime,
    read_items,
)
from earthrecord.suites.earth_bench.metrics import TOOL_METRICS, Call, tool_scores
from earthrecord.suites.earth_bench.results import read_results
from earthrecord.suites.earth_bench.sample import write_sample
from earthrecord.suites.figures import Counts, Grading, mean_of, ratio_of
from earthrecord.suites.judge import Judge
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.prompts import Prompt
from earthrecord.suites.suite import PromptSettings
from earthrecord.suites.tool_suite import ToolSuite
from earthrecord.support.formatting import format_list, pluralize

_PROMPT = Prompt(
    "the request",
    "Answer a question about Earth observation data, using the tools. When a tool says where it "
    "saved a result, pass on that whole path. Try a call that fails at most once more. End with "
    "the letter of the option that you choose, in this form: <Answer>X<Answer>",
    "scripts/langchain_*.py",
    "sys_prompt",
)
_LOOP = (
    "Like the authors' loop, ours has one opening message and at most 25 turns, and ends at the "
    "first reply with no call. Unlike theirs, it repeats a request that the provider fails, where "
    "they score the error; it shows the tools one question's data; it keeps the servers up between "
    f"calls; and the tools write to {clone.OUTPUT_FOLDER}, as in the gold calls, which can raise "
    "parameter_accuracy."
)


class EarthBenchSettings(PromptSettings, frozen=True):
    questions: str | None = Field(default=None, pattern=r"^\d{1,9}-\d{1,9}$")
    """A range of ids. The published RGB figures are on 190-248."""
    regime: Regime | None = None
    """For a run: AP, the default, or IF, in which the question spells out the steps."""


class EarthBench(ToolSuite[EarthBenchItem, EarthBenchSettings]):
    """Runs a model on the tools of the user's clone, or scores what the authors' agent writes."""

    title = "Earth-Bench"
    credit = "Earth-Bench is by Feng et al. (2025), arXiv:2509.23141."
    conventions = (
        "The tool metrics are Earth-Bench's fractions of the gold calls. EO-Gym uses the same "
        "names for other formulas. An efficiency of 1 is as many calls as the gold run.",
        "Gold is extracted_tool_calls_GT.json, as in the published scores. question.json "
        "disagrees with it on 29 answers.",
        "accuracy_reread is ours: it reads the agent's own replies, and also sees an option's text "
        "or a letter that was corrected.",
    )
    id_columns = ID_COLUMNS
    settings_type = EarthBenchSettings
    asking_settings = ("prompts",)
    source = (
        "The questions and the tools come with the authors' code. The second command adds the "
        "rasters that a run needs, 16.6 GB unless you give --ids:\n"
        "  git clone https://github.com/opendatalab/Earth-Agent {folder}\n"
        "  earthrecord suite fetch earth-bench --data-dir {folder}"
    )
    generate = {"temperature": 0.1}  # noqa: RUF012
    packages = read_pins(Path(__file__).with_name("pins.txt"))

    def load(self) -> list[EarthBenchItem]:
        items = read_items(self._clone / GOLD_FILE)
        self._gold_ids = {item.id for item in items}
        if self.settings.questions:
            first, last = map(int, self.settings.questions.split("-"))
            return [item for item in items if item.id.isdecimal() and first <= int(item.id) <= last]
        return items

    def write_sample(self) -> str:
        return write_sample(self.folder)

    def fetch_inputs(self, items: Sequence[EarthBenchItem], repository: str | None) -> None:
        folders = [clone.data_folder(item.question.data) for item in items if item.question]
        repository = repository or clone.RASTERS_REPOSITORY
        clone.fetch_rasters(self._clone, folders, repository, self.progress)

    def servers(self) -> Sequence[ToolServer]:
        return clone.SERVERS

    def tool_files(self) -> Mapping[str, Path]:
        return clone.tool_files(self._clone)

    def item_files(self, item: EarthBenchItem) -> Mapping[str, Path]:
        folder = clone.data_folder(self._question(item).data)
        return {folder: self._clone / folder}

    def variant(self) -> Regime:
        return self.settings.regime or "AP"

    def prompt(self, item: EarthBenchItem) -> str:
        asked = self._question(item).asked(self.variant())
        return f"{self._prompts.text(_PROMPT)}\n\nQuestion: {asked}"

    def read_run(
        self, item: EarthBenchItem, text: str, calls: Sequence[ToolCall]
    ) -> dict[str, Any]:
        if "<Answer>" in text and "</Answer>" in text:  # the authors' runner then keeps only that
            text = text.partition("<Answer>")[2].partition("</Answer>")[0].strip()
        made = [{"name": call.name, "input": call.arguments} for call in calls]
        return {"answer": text, "tool_calls": made}

    def run_notes(
        self, items: Sequence[EarthBenchItem], offered_tools: Collection[str]
    ) -> list[str]:
        regime = self.variant()
        other = next(name for name in REGIMES if name != regime)
        notes = [
            f"The regime is {REGIMES[regime]}; -O regime={other} runs the other. The model had "
            f"{pluralize(len(offered_tools), 'tool')}.",
            _LOOP,
        ]
        needed_by = defaultdict(list)
        for item in items:
            for name in dict.fromkeys(call.name for call in item.gold.tool_calls or ()):
                if name not in offered_tools:
                    needed_by[name].append(item.id)
        if needed_by:
            questions = pluralize(len(set[str]().union(*needed_by.values())), "question")
            calls = "; ".join(f"{name} ({', '.join(ids)})" for name, ids in needed_by.items())
            notes.append(f"The gold of {questions} calls tools that no server offers: {calls}.")
        return notes

    def read_predictions(self, path: Path, items: Sequence[EarthBenchItem]) -> Predictions:
        """Read a run's folder, or one file with replies, calls or both."""
        predictions = read_results(path)
        if predictions.rows.keys().isdisjoint(item.id for item in items):
            raise InputError(f"{path} has no prediction for any chosen question of {self.folder}.")
        if strays := [name for name in predictions.rows if name not in self._gold_ids]:
            predictions.notes.append(f"Without gold, and so left out: {format_list(strays)}.")
        return predictions

    def grade(
        self, items: Sequence[EarthBenchItem], predictions: Predictions, judge: Judge | None
    ) -> Grading:
        grading = Grading({item.id: {} for item in items}, {})
        grade_answers(items, predictions, judge, self._prompts, grading)
        _grade_calls(items, predictions, grading)
        _add_metrics_with_missing(grading)
        return grading

    @cached_property
    def _clone(self) -> Path:
        return self.find(GOLD_FILE).parent

    def _question(self, item: EarthBenchItem) -> Question:
        if item.question is None:
            raise MissingDataError(
                f"Question {item.id} is not in {self._clone / QUESTIONS_FILE}. A run needs the "
                "whole clone."
            )
        return item.question


def _grade_calls(
    items: Sequence[EarthBenchItem], predictions: Predictions, grading: Grading
) -> None:
    """Compare each question's calls with the gold ones."""
    grading.metrics["efficiency"] = _efficiency
    grading.metrics |= {name: ratio_of(name, "traced") for name in TOOL_METRICS}
    for item in items:
        made = predictions.cells(item.id).get("tool_calls")
        if made is None:
            continue
        given, true = [Call.model_validate(call) for call in made], item.gold.tool_calls or []
        grading.counts[item.id] |= {
            "traced": 1,
            **tool_scores(given, true),
            "without gold calls": bool(given and not true),
            "efficiency": len(given) / len(true) if true else 1,
        }
        grading.partly_read.add(item.id)
    if ids := [name for name, own in grading.counts.items() if own.get("without gold calls")]:
        grading.notes.append(
            f"Efficiency is infinite, and null in JSON: no gold call in {format_list(ids)}."
        )


def _efficiency(sums: Counts) -> float | None:
    """Average the ratio of calls to gold calls. One division by zero makes it infinite."""
    if sums["without gold calls"]:
        return math.inf
    return ratio_of("efficiency", "traced")(sums)


def _add_metrics_with_missing(grading: Grading) -> None:
    """Add the metrics again, with missing predictions as 0. The authors leave those out."""
    grading.broken_down = [name for name in grading.metrics if name != "accuracy_reread"]
    counts = grading.counts.values()
    answered = sum("answered" in own for own in counts)
    traced = sum("traced" in own for own in counts)
    if answered and "accuracy" in grading.metrics:
        grading.metrics["accuracy_with_missing"] = mean_of("accuracy")
    if "accuracy" in grading.awaiting_judge:
        grading.awaiting_judge.append("accuracy_with_missing")
    if traced:
        grading.metrics |= {f"{name}_with_missing": mean_of(name) for name in TOOL_METRICS}
    grading.missing_rule = "left out of the authors' figures, and 0 in those `_with_missing`"
    if min(answered, traced) < len(counts):
        grading.notes.append(
            f"The authors' accuracy is on {pluralize(answered, 'answer')}, and their tool metrics "
            f"on {pluralize(traced, 'trajectory', 'trajectories')}."
        )
