"""What calamine does not tell of a workbook's cells: errors, percentages and missing results."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile, is_zipfile

_BUILT_IN_PERCENT_FORMATS = {"9", "10"}
_LITERAL_IN_A_FORMAT = re.compile(r'"[^"]*"|[\\_*].')


class Mark(Enum):
    PERCENTAGE = auto()
    NO_RESULT = auto()
    """A formula that a program wrote, and no spreadsheet has computed."""


class MarkedCell(NamedTuple):
    """Rows and columns count from 0."""

    row: int
    column: int
    mark: Mark | str
    """Text is an error, such as `#DIV/0!`."""


def marked_cells(path: Path, worksheet: str) -> Iterator[MarkedCell]:
    """Find the marked cells of a worksheet. In the binary .xls format, none can be found."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            yield from _in_xlsx(archive, worksheet)
        elif "content.xml" in archive.namelist():
            yield from _in_ods(archive, worksheet)


def _in_xlsx(archive: ZipFile, worksheet: str) -> Iterator[MarkedCell]:
    percent_styles = _percent_styles(archive)
    row = -1
    for _, element in iterparse(archive.open(_part_of(archive, worksheet))):
        if _local_name(element.tag) != "row":
            continue
        # A row or a cell without a position follows the one before it.
        row = int(element.get("r", row + 2)) - 1
        column = -1
        for cell in element.iterfind("{*}c"):
            column = _column_of(cell.attrib["r"]) if "r" in cell.attrib else column + 1
            kind, value = cell.get("t", "n"), cell.findtext("{*}v")
            if kind == "e":
                yield MarkedCell(row, column, value or "#VALUE!")
            elif kind == "n" and not value and cell.find("{*}f") is not None:
                yield MarkedCell(row, column, Mark.NO_RESULT)
            elif kind == "n" and value and int(cell.get("s", 0)) in percent_styles:
                yield MarkedCell(row, column, Mark.PERCENTAGE)
        element.clear()


def _part_of(archive: ZipFile, worksheet: str) -> str:
    """Find the member of an .xlsx archive that holds a worksheet."""
    tabs = fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    ids = {tab.get("name"): _attributes(tab)["id"] for tab in tabs}
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.attrib["Target"] for link in links}[ids[worksheet]]
    return "xl/" + target.lstrip("/").removeprefix("xl/")


def _percent_styles(archive: ZipFile) -> set[int]:
    """Find the numbers of the cell styles that show a number as a percentage."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = set(_BUILT_IN_PERCENT_FORMATS)
    for own in styles.iterfind("{*}numFmts/{*}numFmt"):
        if "%" in _LITERAL_IN_A_FORMAT.sub("", own.get("formatCode", "")):
            formats.add(own.attrib["numFmtId"])
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {number for number, style in cell_styles if style.get("numFmtId") in formats}


def _column_of(position: str) -> int:
    """Find the column of a position such as `AB12`."""
    number = 0
    for letter in position.upper().rstrip("0123456789"):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _in_ods(archive: ZipFile, worksheet: str) -> Iterator[MarkedCell]:
    table, row = None, 0
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        name = _local_name(element.tag)
        if (event, name) == ("start", "table"):
            table, row = _attributes(element).get("name"), 0
        elif (event, name) == ("end", "table-row"):
            repeats = int(_attributes(element).get("number-rows-repeated", 1))
            if table == worksheet:
                for column, mark in _in_ods_row(element):
                    yield from (MarkedCell(row + more, column, mark) for more in range(repeats))
            row += repeats
            element.clear()


def _in_ods_row(row: Element) -> Iterator[tuple[int, Mark | str]]:
    column = 0
    for cell in row:
        repeats = int(_attributes(cell).get("number-columns-repeated", 1))
        # LibreOffice adds a second type, in a namespace of its own.
        kinds = {value for key, value in cell.items() if _local_name(key) == "value-type"}
        columns = range(column, column + repeats)
        if "error" in kinds:
            yield from ((each, "#VALUE!") for each in columns)
        elif "percentage" in kinds:
            yield from ((each, Mark.PERCENTAGE) for each in columns)
        column += repeats


def _attributes(element: Element) -> dict[str, str]:
    return {_local_name(key): value for key, value in element.items()}


def _local_name(name: str) -> str:
    """Remove the namespace from the name of an element or an attribute."""
    return name.rpartition("}")[2]
