"""Excel and OpenDocument workbooks, with each cell as the text that a CSV file would hold."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import check_is_file
from earthrecord.support.formatting import format_size
from earthrecord.support.text import LARGEST_TEXT_BYTES, MOST_VALUES, check_unpacked_size
from earthrecord.support.workbook_marks import Mark, marked_cells

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


class Worksheet(NamedTuple):
    """One tab of a workbook."""

    name: str
    rows: list[list[str]]
    """From the cell A1 on."""


def read_worksheets(path: Path, name: str | None = None) -> list[Worksheet]:
    """Read the worksheet of that name, or else all that are not hidden."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _errors_in_words(path):
        check_is_file(path)
        check_unpacked_size(path)
        # From an open file, its content tells its format. From a path, its suffix would.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            tabs = [tab for tab in workbook.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
            if name is None:
                names = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
            elif name in workbook.sheet_names:
                names = [name]
            else:
                raise unknown_name_error(f"worksheet in {path}:", name, workbook.sheet_names)
            return _as_text(path, map(workbook.get_sheet_by_name, names))


def show_marked_cells(path: Path, worksheet: Worksheet) -> None:
    """Write a worksheet's errors and percentages into its rows, as a spreadsheet shows them.

    Otherwise an error would pass for an empty cell, and 5% for 0.05.
    """
    rows = worksheet.rows
    with _errors_in_words(path):
        for row, column, mark in marked_cells(path, worksheet.name):
            is_inside = row < len(rows) and column < len(rows[row])
            if mark is Mark.NO_RESULT:
                raise InputError(
                    f"{row_place(path, worksheet, row)}: a formula has no stored result. "
                    "Open the workbook in a spreadsheet, and save it again."
                )
            if mark is Mark.PERCENTAGE:
                if is_inside and rows[row][column]:
                    rows[row][column] = f"{100 * float(rows[row][column]):.15g}%"
            elif is_inside:
                rows[row][column] = mark
            else:
                raise InputError(f"{row_place(path, worksheet, row)} holds the error {mark}.")


def row_place(path: Path, worksheet: Worksheet, index: int) -> str:
    """Name a row as the spreadsheet numbers it, for the start of a message."""
    return f"{path}, worksheet {worksheet.name!r}, row {index + 1}"


@contextmanager
def _errors_in_words(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (CalamineError, BadZipFile, ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as a workbook ({error}). Save it again, as .xlsx or as CSV."
        ) from None


def _as_text(path: Path, sheets: Iterator["CalamineSheet"]) -> list[Worksheet]:
    worksheets = []
    cells = characters = 0
    for sheet in sheets:
        last_row, last_column = sheet.end or (0, 0)
        cells += (last_row + 1) * (last_column + 1)
        if cells > MOST_VALUES:
            raise InputError(f"{path} holds more than the {MOST_VALUES:,} values allowed.")
        rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        # A merged cell has its value in its first row alone, but stands for all of them.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
            if column <= last_column:
                for row in rows[top + 1 : bottom + 1]:
                    row[column] = rows[top][column]
        characters += sum(len(cell) for row in rows for cell in row)
        if characters > LARGEST_TEXT_BYTES:
            raise InputError(f"{path} unpacks to more than {format_size(LARGEST_TEXT_BYTES)}.")
        worksheets.append(Worksheet(sheet.name, rows))
    return worksheets


def _cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        # A spreadsheet keeps every number as a float, and shows 15 digits of it.
        return f"{value:.0f}" if value.is_integer() else f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value).replace("\r\n", "\n")
