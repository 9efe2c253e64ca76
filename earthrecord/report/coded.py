"""Sheets of coded runs, as the authors published them and as `earthrecord label` draws them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.analysis.codes import REPORTS, STEP_CODES
from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.sheets import Row, column_key, read_sheet

FAILURES, SENSORS, NO_IMAGE = "failure_steps.csv", "sensor_reports.csv", "no_image.csv"
MODEL_LABELLED = "model-labelled"
STEP_OF = {code: step for step, codes in STEP_CODES.items() for code in codes}

_FLAGS = ("right_with_image", "right_without_image", "right_closed_book")


class RowKey(NamedTuple):
    """Which run a row of a sheet is about."""

    model: str
    question: str
    pass_: str


@dataclass
class CodedRuns:
    """Rows that have their code. Those still empty are only counted."""

    failures: list[dict[str, Any]] = field(default_factory=list)
    sensors: list[dict[str, Any]] = field(default_factory=list)
    no_image: dict[str, dict[str, int | None]] = field(default_factory=dict)
    empty_rows: int = 0

    def add(self, folder: Path, names: Mapping[str, str]) -> None:
        """Read a folder's sheets. `names` has each model to take, with its name in the report."""
        for file, rows, code in (
            (FAILURES, self.failures, step_of),
            (SENSORS, self.sensors, report_of),
        ):
            known = {row_key(row) for row in rows}
            for row in _rows(folder / file, names):
                if not (codes := code(row)):
                    self.empty_rows += 1
                elif row_key(row.cells) not in known:
                    rows.append(row.cells | codes)
        self._add_no_image(folder, names)

    def _add_no_image(self, folder: Path, names: Mapping[str, str]) -> None:
        counts: dict[str, list[list[int]]] = {}
        for row in _rows(folder / NO_IMAGE, names):
            if not all(row.cells.get(flag) in ("0", "1") for flag in _FLAGS):
                raise InputError(f"{row.place}: {', '.join(_FLAGS)} must each be 0 or 1.")
            counts.setdefault(row.cells["model"], []).append([int(row.cells[f]) for f in _FLAGS])
        for model, flags in counts.items():
            sums = zip(_FLAGS, map(sum, zip(*flags, strict=True)), strict=True)
            self.no_image[model] = {"questions": len(flags), **dict(sums)}


def row_key(row: Mapping[str, Any]) -> RowKey:
    return RowKey(*(str(row.get(name) or "") for name in ("model", "question", "pass")))


def step_of(row: Row) -> dict[str, str]:
    """Read a row's step from its code or its step. Empty if it has neither yet."""
    code, step = _word(row, "code", STEP_OF), _word(row, "step", STEP_CODES)
    if code and step and STEP_OF[code] != step:
        raise InputError(f"{row.place}: the code {code} belongs to {STEP_OF[code]}, not to {step}.")
    return {"step": STEP_OF.get(code, step)} if code or step else {}


def report_of(row: Row) -> dict[str, str]:
    case, report = _word(row, "case", ("moved", "beyond")), _word(row, "report", REPORTS)
    if not case:
        raise InputError(f"{row.place}: its case, moved or beyond, is missing.")
    return {"case": case, "report": report} if report else {}


def _word(row: Row, column: str, words: Iterable[str]) -> str:
    given, known = column_key(row.cells.get(column) or ""), {column_key(w): w for w in words}
    if given and given not in known:
        raise InputError(
            f"{row.place}: {unknown_name_error(column, row.cells[column], list(words))}"
        )
    return known.get(given, "")


def _rows(path: Path, names: Mapping[str, str]) -> list[Row]:
    rows = read_sheet(path, ["model"]).rows if path.is_file() else []
    return [
        Row(place, cells | {"model": names[cells["model"]]})
        for place, cells in rows
        if cells["model"] in names
    ]
