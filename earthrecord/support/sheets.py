"""Tables as people and spreadsheets save them: CSV, workbooks, JSON, JSON Lines and Parquet."""

import csv
import io
import json
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.errors import InputError
from earthrecord.support.files import check_is_file, write_whole
from earthrecord.support.formatting import format_list, format_size
from earthrecord.support.text import LARGEST_TEXT_BYTES, read_json, read_json_lines, read_lines
from earthrecord.support.workbooks import (
    WORKBOOK_SUFFIXES,
    read_worksheets,
    row_place,
    show_marked_cells,
)

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50
_LONGEST_CELL = 1 << 24
_CELL_LIMIT_LOCK = threading.Lock()
_FORMULA_START = re.compile(r"[\s']*[=+@-]|[\t\r]")


class Row(NamedTuple):
    """One row of a sheet. `place` names its file and its line or row, for messages."""

    place: str
    cells: dict[str, Any]
    """By `column_key` of their headers."""


@dataclass(frozen=True)
class Sheet:
    """The rows of one file, and how the file was written."""

    rows: list[Row]
    is_json: bool = False
    """In JSON, text is text. Elsewhere a number may be written as text."""
    delimiter: str | None = None


def column_key(header: object) -> str:
    """Reduce a header to lower case with underscores, so that `Model name` is `model_name`."""
    return re.sub(r"[\s_-]+", "_", str(header).strip("\ufeff \t\xa0").casefold())


def read_sheet(
    path: Path,
    key_columns: Collection[str],
    on_damage: Callable[[str], None] | None = None,
    *,
    worksheet: str | None = None,
) -> Sheet:
    """Read a table. In CSV or a workbook, the header is the first row with one of `key_columns`.

    Args:
        on_damage: As for `read_json_lines`.
        worksheet: Which of a workbook's to read. By default, the only one with such a header.
    """
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".parquet":
        return Sheet(list(_keyed_rows(_read_parquet_rows(path))))
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(path, key_columns, worksheet)
    if suffix in (".numbers", ".xlsb"):
        raise InputError(f"{path} is a kind of workbook that is not read. Save it as .xlsx or CSV.")
    start = next((line.lstrip()[0] for line in read_lines(path) if line.strip()), "")
    if suffix in (".csv", ".tsv") or (start not in ("{", "[") and suffix != ".jsonl"):
        with _long_cells_allowed():
            return _read_csv(path, key_columns)
    return Sheet(list(_keyed_rows(_read_json_rows(path, key_columns, on_damage))), is_json=True)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a CSV file in which no cell is a formula, marked as UTF-8 for Excel."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_guard_formula, columns))
    writer.writerows([_guard_formula(row.get(column)) for column in columns] for row in rows)
    write_whole(path, text.getvalue().encode("utf-8-sig", errors="replace"))


def _guard_formula(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(value, str):
        return value
    # A spreadsheet that splits at semicolons would see a cell begin after each.
    value = re.sub(r"(?<=[;\t\n\r])(?=[\s\"]*[=+@-])", "'", value.replace("\0", ""))
    return f"'{value}" if _FORMULA_START.match(value) else value


def _keyed_rows(found: Iterable[tuple[str, Any]]) -> Iterator[Row]:
    for place, row in found:
        if not isinstance(row, dict):
            raise InputError(f"{place}: each row must be an object, in braces.")
        cells = {column_key(name): value for name, value in row.items()}
        if len(cells) < len(row):
            raise InputError(f"{place}: two names differ only in letter case or spacing.")
        yield Row(place, cells)


def _read_json_rows(
    path: Path, key_columns: Collection[str], on_damage: Callable[[str], None] | None
) -> Iterator[tuple[str, Any]]:
    """Yield the place and the value of each row of a JSON or JSON Lines file."""
    try:
        document = read_json(path)
    except InputError as error:
        has_more = getattr(error.__cause__, "msg", "") == "Extra data"
        if not has_more and ".jsonl" not in path.name.lower():
            raise
        document = None
    if document is None:  # outside the handler, whose error holds the whole text
        for number, row in read_json_lines(path, on_damage):
            yield f"{path}, line {number}", row
        return
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if not set(key_columns).isdisjoint(map(column_key, document)):
            document = [document]
        elif len(lists) == 1:
            document = lists[0]
        else:
            raise InputError(f"{path} must hold a list of rows, or one object on each line.")
    for number, row in enumerate(document, start=1):
        yield f"{path}, item {number}", row


def _read_parquet_rows(path: Path) -> Iterator[tuple[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    too_large = InputError(f"{path} unpacks to more than {format_size(LARGEST_TEXT_BYTES)}.")
    try:
        check_is_file(path)
        file = parquet.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        stated_bytes = sum(group.total_byte_size + 50 * group.num_rows for group in groups)
        if stated_bytes > LARGEST_TEXT_BYTES:
            raise too_large
        number = size_bytes = 0
        for batch in file.iter_batches(64):
            size_bytes += batch.nbytes + 100 * len(batch)
            if size_bytes > LARGEST_TEXT_BYTES:
                raise too_large
            for row in batch.to_pylist(maps_as_pydicts="strict"):
                number += 1
                yield f"{path}, row {number}", row
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


def _read_workbook(path: Path, key_columns: Collection[str], name: str | None) -> Sheet:
    tables = []
    for worksheet in read_worksheets(path, name):
        for start, cells in enumerate(worksheet.rows[:_MOST_LINES_ABOVE_HEADER]):
            if not set(key_columns).isdisjoint(map(column_key, cells)):
                tables.append((worksheet, start))
                break
    columns = " or ".join(key_columns)
    if not tables:
        raise InputError(f"{path} has no header with a column named {columns}.")
    if len(tables) > 1:
        names = format_list([repr(worksheet.name) for worksheet, _ in tables])
        raise InputError(
            f"{path} has several worksheets with a column named {columns}: {names}. "
            "Hide or remove all but one."
        )
    worksheet, start = tables[0]
    show_marked_cells(path, worksheet)
    header = list(map(column_key, worksheet.rows[start]))
    _check_header(header, row_place(path, worksheet, start))
    below = enumerate(worksheet.rows[start + 1 :], start=start + 1)
    records = ((row_place(path, worksheet, index), cells) for index, cells in below)
    return Sheet(list(_rows_under(header, records, "Give each column a name.")))


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    """Raise the csv module's limit on a cell, and put it back: it holds for the whole process."""
    with _CELL_LIMIT_LOCK:
        before = csv.field_size_limit()
        csv.field_size_limit(max(before, _LONGEST_CELL))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _read_csv(path: Path, key_columns: Collection[str]) -> Sheet:
    lines = list(read_lines(path))
    for start, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER]):
        if len(line) > csv.field_size_limit():
            raise InputError(f"{path}, line {start + 1} is too long to be a header or a title.")
        headers = {
            delimiter: [column_key(cell) for cell in next(_csv_reader([line], delimiter), [])]
            for delimiter in _DELIMITERS
        }
        fitting = [d for d in headers if not set(key_columns).isdisjoint(headers[d])]
        if fitting:
            delimiter = max(fitting, key=lambda each: len(headers[each]))
            rows = _csv_rows(path, lines, start, headers[delimiter], delimiter)
            return Sheet(list(rows), delimiter=delimiter)
    raise InputError(f"{path} has no header with a column named {' or '.join(key_columns)}.")


def _csv_reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _csv_rows(
    path: Path, lines: list[str], start: int, header: list[str], delimiter: str
) -> Iterator[Row]:
    _check_header(header, f"{path}, line {start + 1}")
    reader = _csv_reader(lines[start + 1 :], delimiter, strict=True)

    def records() -> Iterator[tuple[str, list[str]]]:
        line = first = start + 2
        for row, cells in enumerate(reader, start=first):
            # Below a cell with a line break, a spreadsheet's rows are no longer the file's lines.
            yield f"{path}, line {line}" + ("" if row == line else f" (row {row})"), cells
            line = first + reader.line_num

    advice = f"Put quotes around any value that holds {json.dumps(delimiter)}."
    try:
        yield from _rows_under(header, records(), advice)
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}.") from None


def _check_header(header: list[str], place: str) -> None:
    if twice := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"{place}: there are two columns {format_list(twice)}.")


def _rows_under(
    header: list[str], records: Iterable[tuple[str, list[str]]], advice: str
) -> Iterator[Row]:
    """Name the cells of each record by the header. Skip empty records and repeats of the header.

    Args:
        advice: What to do about a record that is longer than the header.
    """
    last_named = max(index for index, name in enumerate(header) if name)
    for place, given in records:
        cells = [cell.strip().strip("\ufeff") for cell in given]
        if not any(cells) or list(map(column_key, cells)) == header:
            continue
        if any(cells[last_named + 1 :]):
            raise InputError(f"{place} has more cells than the header. {advice}")
        cells += [""] * (len(header) - len(cells))
        pairs = zip(header, cells, strict=False)
        yield Row(place, {name: _unguard_formula(cell) for name, cell in pairs if name})


def _unguard_formula(cell: str) -> str:
    """Remove the apostrophe that kept a cell from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell[1:]) else cell
