"""Answers that were made elsewhere, as runs."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from earthrecord.data.questions import COMMON_ANSWER_FIELDS, VERSIONS, AnswerField, Question
from earthrecord.errors import InputError
from earthrecord.scoring import INSUFFICIENT_EVIDENCE
from earthrecord.support.checks import unknown
from earthrecord.support.numbers import NumberReader
from earthrecord.support.sheets import Row, column_key, read_sheet
from earthrecord.support.text import parse_json

SETTINGS = ("record", "closed_book", "no_image")

_ID_COLUMNS = ("question", "id", "question_id")
_RUN_COLUMNS = ("model", "model_name", "setting", "version", "pass", "epoch", "answer")
_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet))?(\.gz)?$", re.IGNORECASE)
_EMPTY = ("", "null", "none", "nan", "na", "n/a", "#n/a")
_CONFIDENCE = AnswerField(name="confidence", kind="num")


def read_answers(
    path: Path,
    questions: Iterable[Question],
    needed: Mapping[str, list[str]],
    left_out: Collection[str],
) -> tuple[list[dict[str, Any]], list[str]]:
    """One run for each row, and the columns that were not read.

    Args:
        needed: The fields that decide each question. A file that has none of them is refused.
        left_out: The ids of questions whose rows are skipped.
    """
    sheet = read_sheet(path, _ID_COLUMNS)
    if not sheet.rows:
        raise InputError(f"{path} holds no answer.")
    lines = {(question.id, question.version): question for question in questions}
    numeric = {column_key(f.name) for q in lines.values() for f in q.fields if f.kind == "num"}
    texts = (v for row in sheet.rows for k, v in row.cells.items() if k in numeric)
    numbers = NumberReader((text for text in texts if isinstance(text, str)), sheet.delimiter)
    columns = dict.fromkeys(name for row in sheet.rows for name in row.cells)
    reader = _Reader(lines, None if sheet.is_json else numbers)
    known = {*_ID_COLUMNS, *_RUN_COLUMNS, *COMMON_ANSWER_FIELDS}
    runs, seen = [], Counter[tuple[str, ...]]()
    skipped = {*left_out, *(f"{name}-{version}" for name in left_out for version in VERSIONS)}
    for row in sheet.rows:
        if not skipped.isdisjoint(str(row.cells.get(column)).strip() for column in _ID_COLUMNS):
            continue
        try:
            run = reader.run(row, _SUFFIXES.sub("", path.name))
            for name in needed.get(run["question"], ()) if "answer" not in columns else ():
                if column_key(name) not in columns and not sheet.is_json:
                    raise unknown("field: no column holds", name, columns)
            is_bare = sheet.is_json and "answer" not in row.cells
            has_a_field = is_bare and (run["answer"] or {}).keys() - set(COMMON_ANSWER_FIELDS)
            if is_bare and not has_a_field and (others := [n for n in row.cells if n not in known]):
                raise ValueError(f"it has neither `answer` nor a field, but {others[0]!r}")
        except ValueError as error:
            raise InputError(f"{row.place}: {str(error).rstrip('.')}.") from None
        cell = (run["model"], run["setting"], run["version"], run["question"])
        seen[cell] += 1
        runs.append(run | {"pass": run["pass"] or seen[cell]})
    known |= {column_key(field.name) for question in lines.values() for field in question.fields}
    return runs, [name for name in columns if name not in known]


class _Reader:
    def __init__(
        self, lines: Mapping[tuple[str, str], Question], numbers: NumberReader | None
    ) -> None:
        self._lines, self._numbers = lines, numbers
        self._names = {f"{name}-{version}": (name, version) for name, version in lines}
        self._names |= {name: (name, "") for name, _ in lines}

    def run(self, row: Row, model: str) -> dict[str, Any]:
        cells = row.cells
        question = self._question(cells)
        setting = column_key(cells.get("setting") or "record")
        if setting not in SETTINGS:
            raise unknown("setting", setting, SETTINGS)
        given = cells.get("pass", cells.get("epoch"))
        pass_ = re.fullmatch(r"(0*[1-9]\d{0,8})([.,]0+)?", str(given))
        if not pass_ and given not in (None, ""):
            raise ValueError(f"pass must be a whole number from 1, not {given!r}")
        return {
            "model": str(cells.get("model") or cells.get("model_name") or model),
            "setting": setting,
            "version": question.version,
            "question": question.id,
            "pass": pass_ and int(pass_[1]),
            "answer": self._answer(cells, question),
        }

    def _question(self, cells: Mapping[str, Any]) -> Question:
        """Either column may hold something else: the question's text, or a row number."""
        given = [str(cells[c]).strip() for c in _ID_COLUMNS if cells.get(c) not in (None, "")]
        if not given:
            raise ValueError("it names no `question` or `id`")
        known = [self._names[name] for name in given if name in self._names]
        if not known:
            raise unknown(
                "question id", given[-1], [n for n in self._names if not self._names[n][1]]
            )
        name, version = max(known, key=lambda each: bool(each[1]))
        version = version or column_key(cells.get("version") or "original")
        if (name, version) not in self._lines:
            raise unknown(f"version of {name}:", version, [v for n, v in self._lines if n == name])
        return self._lines[name, version]

    def _answer(self, cells: Mapping[str, Any], question: Question) -> Any:
        whole = cells.get("answer")
        is_a_field = any(column_key(field.name) == "answer" for field in question.fields)
        if isinstance(whole, str) and whole.lstrip().startswith("{"):
            try:
                return parse_json(whole)
            except json.JSONDecodeError:
                raise ValueError("`answer` is not valid JSON") from None
        if isinstance(whole, dict):
            if self._numbers is None:
                return whole
            cells = {column_key(name): value for name, value in whole.items()}
        elif not is_a_field and self._numbers and str(whole).casefold() not in _EMPTY:
            raise ValueError("`answer` must hold a JSON object. Or give a column for each field")
        answer = {n: cells[n] for n in COMMON_ANSWER_FIELDS if cells.get(n) not in (None, "")}
        for field in [*question.fields, _CONFIDENCE]:
            if column_key(field.name) in cells:
                try:
                    answer[field.name] = self._typed(cells[column_key(field.name)], field)
                except ValueError as error:
                    raise ValueError(f"field {field.name}: {error}") from None
        answer = {name: value for name, value in answer.items() if value is not None}
        if not answer and whole is not None and not self._numbers:
            return whole  # no object, and scored as such
        return answer or None

    def _typed(self, value: Any, field: AnswerField) -> Any:
        if self._numbers is None:
            return value
        value = float(value) if isinstance(value, Decimal) else value
        if isinstance(value, str):
            value = self._parsed(value.strip(), field, self._numbers)
        if isinstance(value, float) and math.isnan(value):
            return None
        # A column with gaps holds 2 as 2.0, which is another choice to the scorer.
        is_whole = isinstance(value, float) and value.is_integer() and field.kind != "num"
        return int(value) if is_whole else value

    def _parsed(self, text: str, field: AnswerField, numbers: NumberReader) -> Any:
        for word in (INSUFFICIENT_EVIDENCE, *field.choices, *field.words):
            if (
                column_key(word) == column_key(text) and re.search("[^\\W\\d]", word)
            ) or word == text:
                return word
        if text.casefold() in _EMPTY:
            return None
        if re.fullmatch(r"#[A-Z/0]+[!?]", text):
            raise ValueError(f"{text} is a spreadsheet's error")
        if field.kind == "ci":
            return text  # never scored
        if field.kind == "set":
            inner = re.sub(r"^[\[({]|[\])}]$", "", text)
            if not all(
                re.fullmatch(r"(\d{1,9}(\.0)?)?", year) for year in re.split(r"[\s,;|]", inner)
            ):
                raise ValueError(f"{text!r} is not a list of years, like 2001;2011")
            return [int(year) for year in re.findall(r"(\d+)(?:\.0)?", text)]
        number = numbers.read(text.removesuffix("%") if field is _CONFIDENCE else text)
        if number is None and field.kind != "choice" and re.search(r"\d", text):
            raise ValueError(f"{text!r} is not a plain number. Leave out units and other marks")
        return text if number is None else number
