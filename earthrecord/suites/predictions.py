"""Files of predictions. A damaged row costs its item; a file that fits no item is refused."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earthrecord.errors import InputError
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.sheets import Row, column_key, read_sheet
from earthrecord.support.text import parse_json


@dataclass
class Predictions:
    """A row of predictions for each item that has one, and notes on damaged rows."""

    rows: dict[str, Row] = field(default_factory=dict)
    """By item id. The names of their cells are in lower case."""
    notes: list[str] = field(default_factory=list)

    def cells(self, item_id: str) -> dict[str, Any]:
        """Get the cells of an item's row. They are empty if it has no row."""
        return self.rows[item_id].cells if item_id in self.rows else {}

    def text(self, item_id: str, columns: Sequence[str]) -> str:
        """Get, as text, the first of these columns that the item's row has."""
        cells = self.cells(item_id)
        value = next((cells[column] for column in columns if column in cells), None)
        if value is None:
            return ""
        return value if isinstance(value, str) else json.dumps(value)

    def drop_gold(self, column: str, telltales: Sequence[str]) -> None:
        """Remove `column` from rows that were copied from the dataset, where it is the reference.

        Such rows are known by having one of the columns in `telltales`.
        """
        for row in self.rows.values():
            if not row.cells.keys().isdisjoint(telltales):
                row.cells.pop(column, None)

    def require(self, *columns: str) -> None:
        """Raise unless some row has one of these columns.

        Otherwise a misnamed column would score as a model that never answers.
        """
        rows = list(self.rows.values())
        if rows and all(row.cells.keys().isdisjoint(columns) for row in rows):
            first = rows[0]
            raise InputError(
                f"No row has a prediction: {first.place} has {format_list(list(first.cells), 12)}. "
                f"Rename the column that holds it to {columns[0]}."
            )


def first_filled(cells: Mapping[str, Any], columns: Sequence[str]) -> Any:
    """Get the value of the first of these columns that is not empty, or None."""
    for column in columns:
        if cells.get(column) not in (None, ""):
            return cells[column]
    return None


def as_id(value: object) -> str:
    """Read a cell as an id, undoing a spreadsheet's change of 7 into 7.0."""
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def parse_cell(value: Any) -> Any:
    """Read a list or an object, which a CSV cell holds as JSON text.

    Raise ValueError for bad JSON.
    """
    if not isinstance(value, str):
        return value
    return parse_json(value) if value.strip() else None


def read_rows(path: Path, id_columns: Sequence[str]) -> tuple[list[tuple[str, Row]], list[str]]:
    """Read a file's rows. Return each with its id, and a note if some had to be left out."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and this suite's predictions are one file.")
    columns = [column_key(column) for column in id_columns]
    problems: list[str] = []
    rows = []
    for row in read_sheet(path, columns, problems.append).rows:
        value = first_filled(row.cells, columns)
        if value is None:
            problems.append(f"{row.place} has no {' or '.join(id_columns)}.")
        else:
            rows.append((as_id(value), row))
    if not rows:
        raise InputError(" ".join([f"{path} holds no prediction.", *problems[:1]]))
    return rows, damage_notes(problems, "row")


def damage_notes(problems: Sequence[str], unit: str) -> list[str]:
    """Say how many rows or files were left out, if any were."""
    if not problems:
        return []
    return [f"{pluralize(len(problems), unit)} could not be read. The first: {problems[0]}"]


def check_known(item_id: str, row: Row, known: Collection[str]) -> None:
    """Raise if a row predicts an item that the dataset does not have."""
    if item_id not in known:
        raise InputError(
            f"{row.place}: the dataset has no item {item_id!r}. Its ids look like "
            f"{min(known)!r}. Check --data-dir, or remove the row."
        )


def index_by_id(rows: Iterable[tuple[str, Row]], known: Collection[str] | None) -> dict[str, Row]:
    """Index rows by their ids. Refuse a repeated id, and one outside `known` if that is given."""
    found: dict[str, Row] = {}
    for item_id, row in rows:
        if known is not None:
            check_known(item_id, row, known)
        if item_id in found:
            earlier = found[item_id].place
            raise InputError(f"{row.place}: {item_id!r} is there twice (also {earlier}).")
        found[item_id] = row
    return found


def read_predictions(
    path: Path, id_columns: Sequence[str], known: Collection[str] | None
) -> Predictions:
    """Read a file that has one row for each item."""
    rows, notes = read_rows(path, id_columns)
    return Predictions(index_by_id(rows, known), notes)
