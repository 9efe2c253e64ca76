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
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.numbers import NumberReader
from earthrecord.support.sheets import Row, Sheet, column_key, read_sheet
from earthrecord.support.text import parse_json

SETTINGS = ("record", "closed_book", "no_image")

_ID_COLUMNS = ("question", "id", "question_id")
_RUN_COLUMNS = ("model", "model_name", "setting", "version", "pass", "epoch", "answer")
_GENERAL_COLUMNS = {*_ID_COLUMNS, *_RUN_COLUMNS, *COMMON_ANSWER_FIELDS}
_SUFFIXES = re.compile(
    r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xls[xm]?|ods))?(\.gz)?$", re.IGNORECASE
)
_EMPTY = ("", "null", "none", "nan", "na", "n/a", "#n/a")
_CONFIDENCE = AnswerField(name="confidence", kind="num")


def read_answers(
    path: Path,
    questions: Iterable[Question],
    needed: Mapping[str, list[str]],
    left_out: Collection[str],
) -> tuple[list[dict[str, Any]], list[str]]:
    """Read a file of answers. Return one run for each row, and the columns that were not read.

    The runs are plain dicts, as the lines of the authors' runs.jsonl are.

    Args:
        needed: The fields that decide each question. A file that has none of them is refused.
        left_out: The ids of questions whose rows are skipped.
    """
    sheet = read_sheet(path, _ID_COLUMNS)
    if not sheet.rows:
        raise InputError(f"{path} holds no answer.")
    by_version = {(question.id, question.version): question for question in questions}
    fields = [field for question in by_version.values() for field in question.fields]
    columns = dict.fromkeys(name for row in sheet.rows for name in row.cells)
    reader = _RowReader(by_version, _number_reader(sheet, fields))
    skipped = set(left_out)
    for name in left_out:
        skipped.update(f"{name}-{version}" for version in VERSIONS)

    runs = []
    passes = Counter[tuple[str, ...]]()
    for row in sheet.rows:
        if any(str(row.cells.get(column)).strip() in skipped for column in _ID_COLUMNS):
            continue
        try:
            run = reader.run(row, _SUFFIXES.sub("", path.name))
            if sheet.is_json:
                _check_holds_an_answer(row, run["answer"])
            else:
                _check_has_columns(needed.get(run["question"], ()), columns)
        except ValueError as error:
            raise InputError(f"{row.place}: {str(error).rstrip('.')}.") from None
        key = (run["model"], run["setting"], run["version"], run["question"])
        passes[key] += 1
        if run["pass"] is None:
            run["pass"] = passes[key]
        runs.append(run)
    known = _GENERAL_COLUMNS | {column_key(field.name) for field in fields}
    return runs, [name for name in columns if name not in known]


def _number_reader(sheet: Sheet, fields: list[AnswerField]) -> NumberReader | None:
    """Learn how the sheet writes its numbers. Return None for JSON, where text is no number."""
    if sheet.is_json:
        return None
    numeric = {column_key(field.name) for field in fields if field.kind == "num"}
    texts = []
    for row in sheet.rows:
        for column, value in row.cells.items():
            if column in numeric and isinstance(value, str):
                texts.append(value)
    return NumberReader(texts, sheet.delimiter)


def _check_has_columns(field_names: Iterable[str], columns: Collection[str]) -> None:
    """Refuse a table that has neither the column `answer` nor a column for each of the fields."""
    if "answer" in columns:
        return
    for name in field_names:
        if column_key(name) not in columns:
            raise unknown_name_error("field: no column holds", name, columns)


def _check_holds_an_answer(row: Row, answer: dict[str, Any] | None) -> None:
    """Refuse a JSON row whose answer seems to stand under a key that we do not read."""
    if "answer" in row.cells:
        return
    has_a_field = any(name not in COMMON_ANSWER_FIELDS for name in answer or {})
    others = [name for name in row.cells if name not in _GENERAL_COLUMNS]
    if others and not has_a_field:
        raise ValueError(f"it has neither `answer` nor a field, but {others[0]!r}")


def _pass_number(given: object) -> int | None:
    if given in (None, ""):
        return None
    match = re.fullmatch(r"(0*[1-9]\d{0,8})([.,]0+)?", str(given))
    if not match:
        raise ValueError(f"pass must be a whole number from 1, not {given!r}")
    return int(match[1])


def _parse_years(text: str) -> list[int]:
    without_brackets = re.sub(r"^[\[({]|[\])}]$", "", text)
    for year in re.split(r"[\s,;|]", without_brackets):
        if year and not re.fullmatch(r"\d{1,9}(\.0)?", year):
            raise ValueError(f"{text!r} is not a list of years, like 2001;2011")
    return [int(year) for year in re.findall(r"(\d+)(?:\.0)?", text)]


class _RowReader:
    """Makes runs of rows. Without `numbers`, as for JSON, no value is converted."""

    def __init__(
        self, questions: Mapping[tuple[str, str], Question], numbers: NumberReader | None
    ) -> None:
        self._questions, self._numbers = questions, numbers
        self._names = {f"{name}-{version}": (name, version) for name, version in questions}
        """The id and the version that each name stands for. A bare id has the version ""."""
        self._names |= {name: (name, "") for name, _ in questions}

    def run(self, row: Row, model: str) -> dict[str, Any]:
        """Make the run of one row. `model` is its model unless the row names one."""
        cells = row.cells
        question = self._question(cells)
        setting = column_key(cells.get("setting") or "record")
        if setting not in SETTINGS:
            raise unknown_name_error("setting", setting, SETTINGS)
        pass_number = _pass_number(cells.get("pass", cells.get("epoch")))
        return {
            "model": str(cells.get("model") or cells.get("model_name") or model),
            "setting": setting,
            "version": question.version,
            "question": question.id,
            "pass": pass_number,
            "answer": self._answer(cells, question),
        }

    def _question(self, cells: Mapping[str, Any]) -> Question:
        """Find a row's question. Some id columns may hold its text or a row number instead."""
        values = [cells.get(column) for column in _ID_COLUMNS]
        given = [str(value).strip() for value in values if value not in (None, "")]
        if not given:
            raise ValueError("it names no `question` or `id`")
        known = [self._names[name] for name in given if name in self._names]
        if not known:
            ids = [name for name, (_, version) in self._names.items() if not version]
            raise unknown_name_error("question id", given[-1], ids)
        with_version = [(name, version) for name, version in known if version]
        if with_version:
            name, version = with_version[0]
        else:
            name, version = known[0][0], column_key(cells.get("version") or "original")
        if (name, version) not in self._questions:
            versions = [offered for id_, offered in self._questions if id_ == name]
            raise unknown_name_error(f"version of {name}:", version, versions)
        return self._questions[name, version]

    def _answer(self, cells: Mapping[str, Any], question: Question) -> Any:
        """Read a row's answer, from the column `answer` or from a column for each field."""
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
                    answer[field.name] = self._convert(cells[column_key(field.name)], field)
                except ValueError as error:
                    raise ValueError(f"field {field.name}: {error}") from None
        answer = {name: value for name, value in answer.items() if value is not None}
        if not answer and whole is not None and not self._numbers:
            return whole  # no object, and scored as such
        return answer or None

    def _convert(self, value: Any, field: AnswerField) -> Any:
        """Give a cell's value the type that the scorer expects for its field."""
        if self._numbers is None:
            return value
        if isinstance(value, Decimal):
            value = float(value)
        if isinstance(value, str):
            value = self._parse_cell(value.strip(), field, self._numbers)
        if isinstance(value, float) and math.isnan(value):
            return None
        # A column with gaps holds 2 as 2.0, which is another choice to the scorer.
        is_whole = isinstance(value, float) and value.is_integer() and field.kind != "num"
        return int(value) if is_whole else value

    def _parse_cell(self, text: str, field: AnswerField, numbers: NumberReader) -> Any:
        for word in (INSUFFICIENT_EVIDENCE, *field.choices, *field.words):
            has_letters = re.search(r"[^\W\d]", word)
            if word == text or (has_letters and column_key(word) == column_key(text)):
                return word
        if text.casefold() in _EMPTY:
            return None
        if re.fullmatch(r"#[A-Z/0]+[!?]", text):
            raise ValueError(f"{text} is a spreadsheet's error")
        if field.kind == "ci":
            return text  # never scored
        if field.kind == "set":
            return _parse_years(text)
        number = numbers.read(text.removesuffix("%") if field is _CONFIDENCE else text)
        if number is None and field.kind != "choice" and re.search(r"\d", text):
            raise ValueError(f"{text!r} is not a plain number. Leave out units and other marks")
        return text if number is None else number
