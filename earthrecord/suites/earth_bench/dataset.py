"""The gold runs that the authors score against, and the questions as their agent is asked them."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Literal

from pydantic import BaseModel, Field, RootModel

from earthrecord.errors import InputError
from earthrecord.suites.earth_bench.metrics import Call
from earthrecord.suites.predictions import index_by_id, read_rows
from earthrecord.suites.suite import Item
from earthrecord.support.sheets import Row
from earthrecord.support.text import read_json, validated

GOLD_FILE = "extracted_tool_calls_GT.json"
QUESTIONS_FILE = "benchmark/question.json"
ID_COLUMNS = ("question_index", "question_id")

Regime = Literal["AP", "IF"]
REGIMES: dict[Regime, str] = {"AP": "Autonomous Planning", "IF": "Instruction Following"}

# The authors cut their gold list at 100 and 188 by position, and it lacks question 43.
_MODALITIES = {"spectral": range(1, 102), "products": range(102, 190), "RGB": range(190, 249)}


class Trace(BaseModel, coerce_numbers_to_str=True):
    """The calls of one run, as the authors store them."""

    tool_calls: list[Call] | None = None
    final_answer: str | None = None
    query: str | None = None


class _Wording(BaseModel):
    type: str
    question: str
    data: str | None = None


class Question(BaseModel, coerce_numbers_to_str=True):
    """A question in the wording of each regime. The answers beside them are never read."""

    choices: list[str] | None = Field(default=None, max_length=26)
    evaluation: list[_Wording]

    def asked(self, regime: Regime) -> str:
        """Put it as the authors do, with the data's path joined on without a space."""
        wordings = {each.type.lower(): each.question for each in self.evaluation}
        text = wordings.get(REGIMES[regime].lower())
        if text is None:
            raise InputError(f"{QUESTIONS_FILE} has a question with no wording for {regime}.")
        lettered = zip(ascii_uppercase, self.choices or (), strict=False)
        return "\n".join([text + self.data, *(f"{letter}.{each}" for letter, each in lettered)])

    @property
    def data(self) -> str:
        """The path of its folder, or of its one file, as the model is told it."""
        return next((each.data for each in self.evaluation if each.data), "")


@dataclass(frozen=True, kw_only=True)
class EarthBenchItem(Item):
    """A question, with the calls and the answer of its gold run."""

    gold: Trace
    question: Question | None = None
    """None where only the gold file is at hand, which is enough for scoring."""

    @property
    def gold_answer(self) -> str:
        return (self.gold.final_answer or "").strip()

    @property
    def is_open(self) -> bool:
        """Whether the gold answer is free text, and not an option's letter."""
        return not re.fullmatch(r"[A-Z]?", self.gold_answer)


def read_items(gold_file: Path) -> list[EarthBenchItem]:
    """Read the gold runs, and the questions if they lie beside them as in a clone."""
    rows, notes = rows_by_id(gold_file)
    if notes:
        raise InputError(notes[0])
    questions: dict[str, Question] = {}
    questions_file = gold_file.parent / QUESTIONS_FILE
    if questions_file.is_file():
        form = RootModel[dict[str, Question]]
        questions = validated(form, read_json(questions_file), str(questions_file)).root
    items = []
    for name, row in rows.items():
        number = int(name) if name.isdecimal() else 0
        modality = next((kind for kind, ids in _MODALITIES.items() if number in ids), "other")
        cells: dict[str, Any] = {"query": row.cells.get("question")} | row.cells
        gold, groups = validated(Trace, cells, row.place), {"modality": modality}
        items.append(
            EarthBenchItem(id=name, groups=groups, gold=gold, question=questions.get(name))
        )
    return items


def rows_by_id(path: Path) -> tuple[dict[str, Row], list[str]]:
    """Read a file's rows by id, in which "question7" and "7" are the same, and notes on damage."""
    rows, notes = read_rows(path, ID_COLUMNS)
    numbered = [(name.removeprefix("question"), row) for name, row in rows]
    return index_by_id(numbered, None), notes
