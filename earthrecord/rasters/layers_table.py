"""layers.csv: a table of what the bands of the rasters beside it are."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from earthrecord.errors import InputError
from earthrecord.rasters.files import without_raster_ending

LAYERS_FILE = "layers.csv"

PlacedCells = tuple[str, Mapping[str, Any]]
"""A row's file and line, for messages, and its cells."""


class ListedBand(NamedTuple):
    """What the table says of one band."""

    day: date
    cells: Mapping[str, Any]


class LayersTable:
    """The rows of one layers.csv, which is about the rasters beside it and below it."""

    def __init__(self, rows: Iterable[PlacedCells]) -> None:
        self._by_file: dict[str, list[PlacedCells]] = defaultdict(list)
        for place, cells in rows:
            self._by_file[file_key(cells.get("file") or "")].append((place, cells))
        self._used: set[str] = set()

    def names(self, file_name: str) -> bool:
        """Say whether some row is about this very file, given by its path from the table."""
        return file_key(file_name) in self._by_file

    def unused_rows(self) -> list[str]:
        """Give the place of the first row about each file that `bands_of` has not described."""
        return [rows[0][0] for key, rows in self._by_file.items() if key not in self._used]

    def bands_of(self, file_name: str, descriptions: Sequence[str]) -> dict[int, ListedBand]:
        """Pick the rows that describe a raster, by the band's number."""
        count = len(descriptions)
        key = file_key(file_name) if self.names(file_name) else ""
        rows = self._by_file.get(key, [])
        if not self.names(file_name) and len(rows) != count:
            if rows and count > 1 and not any(descriptions):
                raise InputError(
                    f"{file_name} has {count:,} bands, but {LAYERS_FILE} has "
                    f"{len(rows):,} rows. Name each row's stack in a column `file`."
                )
            return {}  # the table is about another file in the folder
        self._used.add(key)
        if len(rows) == 1 < count and not rows[0][1].get("band"):
            place, cells = rows[0]
            whole = ListedBand(_listed_day(place, cells), {**cells, "is_for_whole_file": True})
            return dict.fromkeys(range(1, count + 1), whole)

        by_band: dict[int, ListedBand] = {}
        for number, (place, cells) in enumerate(rows, start=1):
            given = (cells.get("band") or str(number)).removesuffix(".0")
            if not (given.isdecimal() and 1 <= int(given) <= count):
                raise InputError(
                    f"{place}: `band` must be a number from 1 to {count}, not {given!r}."
                )
            if int(given) in by_band:
                raise InputError(f"{place}: band {given} of {file_name} is listed twice.")
            by_band[int(given)] = ListedBand(_listed_day(place, cells), cells)
        return by_band


def file_key(name: str) -> str:
    """Reduce a cell of the column `file` to what matters: not the ending, nor the letter case."""
    return without_raster_ending(name.strip().replace("\\", "/").removeprefix("./")).casefold()


def _listed_day(place: str, cells: Mapping[str, Any]) -> date:
    try:
        return date.fromisoformat(cells["date"][:10].replace("/", "-"))
    except ValueError:
        raise InputError(
            f"{place}: write the date as YYYY-MM-DD, not as {cells['date']!r}."
        ) from None
