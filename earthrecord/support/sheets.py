"""Tables as people and spreadsheets save them: CSV, JSON, JSON Lines and Parquet."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.errors import InputError
from earthrecord.support.files import check_is_file, write_whole
from earthrecord.support.formatting import format_list, format_size
from earthrecord.support.text import LARGEST_TEXT_BYTES, read_json, read_json_lines, read_lines

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50
_FORMULA_START = re.compile(r"[\s']*[=+@-]|[\t\r]")


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]
    """By `column_key` of their headers."""


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    is_json: bool = False
    """In JSON, text is text. Elsewhere a number may be written as text."""
    delimiter: str | None = None


def column_key(header: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(header).strip("\ufeff \t\xa0").casefold())


def read_sheet(
    path: Path, key_columns: Collection[str], on_damage: Callable[[str], None] | None = None
) -> Sheet:
    """A CSV file's header is the first row that has one of `key_columns`.

    Args:
        on_damage: As for `read_json_lines`.
    """
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".parquet":
        return Sheet(list(_rows(_parquet(path))))
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save its sheet as CSV.")
    start = next((line.lstrip()[0] for line in read_lines(path) if line.strip()), "")
    if suffix in (".csv", ".tsv") or (start not in ("{", "[") and suffix != ".jsonl"):
        return _csv(path, key_columns)
    return Sheet(list(_rows(_json(path, key_columns, on_damage))), is_json=True)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """No cell becomes a formula, and the mark at the start tells Excel that it is UTF-8."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    write_whole(path, text.getvalue().encode("utf-8-sig", errors="replace"))


def _as_text(value: object) -> object:
    if not isinstance(value, str):
        return value
    # A spreadsheet that splits at semicolons would see a cell begin after each.
    value = re.sub(r"(?<=[;\t\n\r])(?=[\s\"]*[=+@-])", "'", value.replace("\0", ""))
    return f"'{value}" if _FORMULA_START.match(value) else value


def _rows(found: Iterable[tuple[str, Any]]) -> Iterator[Row]:
    for place, row in found:
        if not isinstance(row, dict):
            raise InputError(f"{place}: each row must be an object, in braces.")
        cells = {column_key(name): value for name, value in row.items()}
        if len(cells) < len(row):
            raise InputError(f"{place}: two names differ only in letter case or spacing.")
        yield Row(place, cells)


def _json(
    path: Path, key_columns: Collection[str], on_damage: Callable[[str], None] | None
) -> Iterator[tuple[str, Any]]:
    try:
        document = read_json(path)
    except InputError as error:
        has_more = getattr(error.__cause__, "msg", "") == "Extra data"
        if not has_more and ".jsonl" not in path.name.lower():
            raise
        document = None
    if document is None:  # outside the handler, whose error holds the whole text
        lines = read_json_lines(path, on_damage)
        yield from ((f"{path}, line {number}", row) for number, row in lines)
        return
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if not set(key_columns).isdisjoint(map(column_key, document)):
            document = [document]
        elif len(lists) == 1:
            document = lists[0]
        else:
            raise InputError(f"{path} must hold a list of rows, or one object on each line.")
    yield from ((f"{path}, item {number}", row) for number, row in enumerate(document, start=1))


def _parquet(path: Path) -> Iterator[tuple[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    too_large = InputError(f"{path} unpacks to more than {format_size(LARGEST_TEXT_BYTES)}.")
    try:
        check_is_file(path)
        file, number, size_bytes = parquet.ParquetFile(path), 0, 0
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if (
            sum(group.total_byte_size + 50 * group.num_rows for group in groups)
            > LARGEST_TEXT_BYTES
        ):
            raise too_large
        for batch in file.iter_batches(64):
            if (size_bytes := size_bytes + batch.nbytes + 100 * len(batch)) > LARGEST_TEXT_BYTES:
                raise too_large
            for row in batch.to_pylist(maps_as_pydicts="strict"):
                yield f"{path}, row {(number := number + 1)}", row
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


def _csv(path: Path, key_columns: Collection[str]) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    lines = list(read_lines(path))
    for start, line in enumerate(lines[:_MOST_LINES_ABOVE_HEADER]):
        if len(line) > csv.field_size_limit():
            raise InputError(f"{path}, line {start + 1} is too long to be a header or a title.")
        headers = {
            delimiter: [column_key(cell) for cell in next(_reader([line], delimiter), [])]
            for delimiter in _DELIMITERS
        }
        fitting = [d for d in headers if not set(key_columns).isdisjoint(headers[d])]
        if fitting:
            delimiter = max(fitting, key=lambda each: len(headers[each]))
            rows = _csv_rows(path, lines, start, headers[delimiter], delimiter)
            return Sheet(list(rows), delimiter=delimiter)
    raise InputError(f"{path} has no header with a column named {' or '.join(key_columns)}.")


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _csv_rows(
    path: Path, lines: list[str], start: int, header: list[str], delimiter: str
) -> Iterator[Row]:
    if twice := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"{path}, line {start + 1}: there are two columns {format_list(twice)}.")
    reader = _reader(lines[start + 1 :], delimiter, strict=True)
    try:
        for cells in reader:
            place = f"{path}, line {start + 1 + reader.line_num}"
            cells = [cell.strip().strip("\ufeff") for cell in cells]
            if not any(cells) or list(map(column_key, cells)) == header:
                continue
            last_named = max(index for index, name in enumerate(header) if name)
            if any(cells[last_named + 1 :]):
                raise InputError(
                    f"{place} has more cells than the header. "
                    f"Put quotes around any value that holds {json.dumps(delimiter)}."
                )
            cells += [""] * (len(header) - len(cells))
            yield Row(place, {n: _unguarded(c) for n, c in zip(header, cells, strict=False) if n})
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}.") from None


def _unguarded(cell: str) -> str:
    """Without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell[1:]) else cell
