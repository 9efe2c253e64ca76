"""Questions from a CSV file or a workbook, which has a row for each field of an answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from earthrecord.authoring.spec.question_cells import (
    CellReader,
    allowed_types,
    check_is_no_error,
    is_empty,
    matching_word,
    split_list,
    year_or_day,
)
from earthrecord.authoring.spec.questions import FieldSpec, QuestionSpec
from earthrecord.authoring.spec.sections import AlterationSpec
from earthrecord.data.questions import CLASSES
from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.numbers import NumberReader
from earthrecord.support.sheets import Row, Sheet, read_sheet
from earthrecord.support.text import describe_problem
from earthrecord.support.workbooks import WORKBOOK_SUFFIXES

_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_ALTERED = "altered_"
_RANGE_ENDS = ("range_low", "range_high")
_NOTE_COLUMN = re.compile(r"(note|comment|remark)s?(_|$)")


def _columns_of(model: type[BaseModel], prefix: str = "") -> dict[str, Any]:
    """Name a column for each key of a section, with the key's type."""
    keys = model.model_fields.items()
    return {prefix + (key.alias or name): key.annotation for name, key in keys}


_QUESTION_COLUMNS = {
    column: annotation
    for column, annotation in _columns_of(QuestionSpec).items()
    if column not in ("fields", "altered")
} | _columns_of(AlterationSpec, _ALTERED)
# In the order of the keys, so that a field's kind and options are read before its reference.
_FIELD_COLUMNS = {
    "field" if column == "name" else column: annotation
    for column, annotation in _columns_of(FieldSpec).items()
} | dict.fromkeys(_RANGE_ENDS, float)
_COLUMNS = _QUESTION_COLUMNS | _FIELD_COLUMNS


@dataclass
class _Question:
    """What the rows of one question have said, and where."""

    place: str
    values: dict[str, Any] = field(default_factory=dict)
    """By column."""
    places: dict[str, str] = field(default_factory=dict)
    fields: list[dict[str, Any]] = field(default_factory=list)
    field_places: list[str] = field(default_factory=list)

    def section(self) -> dict[str, Any]:
        """Arrange it as benchmark.yaml would."""
        section: dict[str, Any] = {"fields": self.fields} if self.fields else {}
        for column, value in self.values.items():
            if column.startswith(_ALTERED):
                section.setdefault("altered", {})[column.removeprefix(_ALTERED)] = value
            else:
                section[column] = value
        return section


class QuestionSheet:
    """A sheet of questions. Raises InputError with the row of each cell that cannot be read."""

    def __init__(self, path: Path, worksheet: str | None = None) -> None:
        if path.suffix.lower() not in _SUFFIXES:
            raise InputError(
                f"`questions` names {path}, but must be a list, a .csv file or a workbook "
                f"({', '.join(WORKBOOK_SUFFIXES)})."
            )
        self.path = path
        sheet = read_sheet(path, ["question"], worksheet=worksheet)
        _check_columns(sheet, path)
        self._cells = CellReader(NumberReader(_decimal_numbers(sheet.rows), sheet.delimiter))
        self._problems: list[str] = []
        self._questions = self._gather(sheet.rows)
        if self._problems:
            raise InputError("\n".join(self._problems))

    @property
    def questions(self) -> list[dict[str, Any]]:
        """The questions as benchmark.yaml would list them. They are still to be validated."""
        return [question.section() for question in self._questions]

    def place(self, number: int, keys: Sequence[str | int]) -> str:
        """Name the row that holds the value to which `keys` lead within a question."""
        question = self._questions[number]
        match keys:
            case ["fields", int(index), *_]:
                return question.field_places[index]
            case ["altered"]:
                keys = ["altered", "type"]
        return question.places.get(_column_at(keys), question.place)

    def describe(self, problem: Any) -> str:
        """Put one of pydantic's errors about the questions in words, with its row and column."""
        _, number, *keys = problem["loc"]
        place = self.place(number, keys)
        if column := _column_at(keys):
            place += f", column {column}"
        cause = describe_problem(problem | {"loc": ()}, "").removeprefix(", ")
        return f"{place}: {cause}"

    def _gather(self, rows: list[Row]) -> list[_Question]:
        """Group the rows by their id. One that has none belongs to the question above it."""
        questions: dict[str, _Question] = {}
        question = None
        for row in rows:
            if not is_empty(name := row.cells.get("id", "")):
                question = questions.setdefault(name, _Question(row.place))
            elif all(is_empty(row.cells.get(column, "")) for column in _COLUMNS):
                continue
            elif question is None:
                raise InputError(f"{row.place}, column id: missing.")
            self._add_own_keys(question, row)
            if values := self._read_field(row):
                question.fields.append(values)
                question.field_places.append(row.place)
        if not questions:
            raise InputError(f"{self.path} holds no question.")
        return list(questions.values())

    def _add_own_keys(self, question: _Question, row: Row) -> None:
        for column in _QUESTION_COLUMNS:
            value = self._read(row, column, partial(self._question_value, column))
            if value is None:
                continue
            first_place = question.places.setdefault(column, row.place)
            if question.values.setdefault(column, value) != value:
                self._problems.append(
                    f"{row.place}, column {column}: it differs from "
                    f"{first_place.rpartition(', ')[2]}, which is the same question. "
                    "Leave it empty, or give a new question its own id."
                )

    def _read_field(self, row: Row) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for column in _FIELD_COLUMNS:
            value = self._read(row, column, partial(self._field_value, column, values))
            if value is not None:
                values["name" if column == "field" else column] = value
        ends = [values.pop(column) for column in _RANGE_ENDS if column in values]
        if ends:
            has_both = not any(is_empty(row.cells.get(column, "")) for column in _RANGE_ENDS)
            if "range" in values or not has_both:
                self._problems.append(
                    f"{row.place}: give both range_low and range_high, or else range."
                )
            values["range"] = ends
        return values

    def _read(self, row: Row, column: str, read: Callable[[str], Any]) -> Any:
        """Read a cell. None if it is empty, or if it has a problem, which is noted."""
        text = row.cells.get(column, "").replace("\xa0", " ")
        # A reference of NA may be one of the field's options.
        if not text or (is_empty(text) and column != "reference"):
            return None
        try:
            check_is_no_error(text)
            return read(text)
        except ValueError as error:
            self._problems.append(f"{row.place}, column {column}: {error}.")
            return None

    def _question_value(self, column: str, text: str) -> Any:
        if column == "conclusion":
            words = re.findall(r"[^\s,;|()\[\]'\"]+", text)
            return words[0] if len(words) == 1 else words or text
        if column == "class":
            return matching_word(text, CLASSES) or text
        if column in ("altered_from", "altered_to"):
            return year_or_day(text)
        return self._cells.of_type(text, _QUESTION_COLUMNS[column])

    def _field_value(self, column: str, known: dict[str, Any], text: str) -> Any:
        answer = partial(self._cells.answer, field=known)
        if column == "reference":
            return answer(text)
        if column == "accept":
            return [answer(item) for item in split_list(text)]
        if column == "range":
            return self._cells.two_ends(text)
        if column == "by_year":
            return self._cells.by_year(text, answer)
        if column == "by_year_range":
            return self._cells.by_year(text, self._cells.two_ends)
        return self._cells.of_type(text, _FIELD_COLUMNS[column])


def _check_columns(sheet: Sheet, path: Path) -> None:
    """Refuse an unknown column: a misspelt tolerance would be lost, and change the scores."""
    if sheet.is_json:
        raise InputError(f"{path} holds JSON, and not a sheet.")
    if not sheet.rows:
        return
    for column in sheet.rows[0].cells:
        if column not in _COLUMNS and not _NOTE_COLUMN.match(column):
            advice = "A column that is for yourself needs a name that starts with `notes`."
            raise unknown_name_error(f"column in {path}:", column, _COLUMNS, advice)


def _decimal_numbers(rows: list[Row]) -> Iterator[str]:
    """Yield the numbers that show the sheet's decimal mark. A list of years is not among them."""
    columns = [name for name, annotation in _COLUMNS.items() if float in allowed_types(annotation)]
    for row in rows:
        texts = [row.cells.get(column, "") for column in columns]
        if row.cells.get("kind", "").lower() == "num":
            texts.append(row.cells.get("reference", ""))
        yield from re.findall(r"\d[\d.,]*\d", " ".join(texts))


def _column_at(keys: Sequence[str | int]) -> str:
    """Name the column to which keys within a question lead. Empty if there is no single one."""
    match keys:
        case ["fields"] | ["fields", _, "name", *_]:
            return "field"
        case ["fields", _, str(key), *_]:
            return key
        case ["altered", str(key), *_]:
            return _ALTERED + key
        case [str(key), *_] if key in _QUESTION_COLUMNS:
            return key
    return ""
