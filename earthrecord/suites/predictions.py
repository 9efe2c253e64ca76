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
    rows: dict[str, Row] = field(default_factory=dict)
    """By item id. The names of their cells are in lower case."""
    notes: list[str] = field(default_factory=list)

    def cells(self, item_id: str) -> dict[str, Any]:
        return self.rows[item_id].cells if item_id in self.rows else {}

    def text(self, item_id: str, columns: Sequence[str]) -> str:
        """Of the first of these columns that its row has."""
        cells = self.cells(item_id)
        value = next((cells[column] for column in columns if column in cells), None)
        return "" if value is None else value if isinstance(value, str) else json.dumps(value)

    def drop_gold(self, column: str, telltales: Sequence[str]) -> None:
        """In rows copied from the dataset, which have its `telltales`, the column is the gold."""
        for row in self.rows.values():
            if not row.cells.keys().isdisjoint(telltales):
                row.cells.pop(column, None)

    def require(self, *columns: str) -> None:
        """Otherwise a misnamed column would score as a model that never answers."""
        if self.rows and not any(c in row.cells for row in self.rows.values() for c in columns):
            first = next(iter(self.rows.values()))
            raise InputError(
                f"No row has a prediction: {first.place} has {format_list(list(first.cells), 12)}. "
                f"Rename the column that holds it to {columns[0]}."
            )


def first_filled(cells: Mapping[str, Any], columns: Sequence[str]) -> Any:
    return next((cells[c] for c in columns if cells.get(c) not in (None, "")), None)


def as_id(value: object) -> str:
    """A spreadsheet or a table with gaps turns 7 into 7.0."""
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def nested(value: Any) -> Any:
    """A list or an object, which a CSV cell holds as JSON text. Bad JSON is a ValueError."""
    if not isinstance(value, str):
        return value
    return parse_json(value) if value.strip() else None


def read_rows(path: Path, id_columns: Sequence[str]) -> tuple[list[tuple[str, Row]], list[str]]:
    """Each row with its id, and notes on the lines that had to be left out."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and this suite's predictions are one file.")
    columns, damage = [column_key(column) for column in id_columns], list[str]()
    found = []
    for row in read_sheet(path, columns, damage.append).rows:
        if (value := first_filled(row.cells, columns)) is None:
            damage.append(f"{row.place} has no {' or '.join(id_columns)}.")
        else:
            found.append((as_id(value), row))
    if not found:
        raise InputError(" ".join([f"{path} holds no prediction.", *damage[:1]]))
    left_out = f"{pluralize(len(damage), 'row')} could not be read. The first: "
    return found, [left_out + first for first in damage[:1]]


def by_id(rows: Iterable[tuple[str, Row]], known: Collection[str] | None) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for name, row in rows:
        if known is not None and name not in known:
            raise InputError(
                f"{row.place}: the dataset has no item {name!r}. Its ids look like "
                f"{min(known)!r}. Check --data-dir, or remove the row."
            )
        if found.setdefault(name, row) is not row:
            raise InputError(f"{row.place}: {name!r} is there twice (also {found[name].place}).")
    return found


def read_predictions(
    path: Path, id_columns: Sequence[str], known: Collection[str] | None
) -> Predictions:
    rows, notes = read_rows(path, id_columns)
    return Predictions(by_id(rows, known), notes)
