"""The files that the authors' scripts write for a run, joined into one row for each question."""

from pathlib import Path
from typing import Any

from earthrecord.errors import InputError
from earthrecord.suites.earth_bench.dataset import Trace, rows_by_id
from earthrecord.suites.predictions import Predictions, first_filled, parse_cell
from earthrecord.support.formatting import format_list
from earthrecord.support.sheets import Row
from earthrecord.support.text import validated

CALLS_FILE = "extracted_tool_calls.json"
REPLIES_FILE = "results_summary.json"
REWRITTEN_FILE = "results_summary_polished.json"

_REPLY_COLUMNS = ("answer", "original_answer")
_REWRITTEN_COLUMNS = ("final_answer", "polished_answer")
_NEEDED_COLUMNS = {
    REPLIES_FILE: _REPLY_COLUMNS,
    REWRITTEN_FILE: _REWRITTEN_COLUMNS,
    CALLS_FILE: ("tool_calls",),
}


def read_results(path: Path) -> Predictions:
    """Read a run's folder, or one file.

    A row has those of `answer`, `final_answer`, `tool_calls` and `query` that the files give.
    """
    if path.is_dir():
        files = [path / name for name in _NEEDED_COLUMNS if (path / name).is_file()]
    else:
        files = [path]
    if not files:
        runs = sorted(str(file.parent) for file in path.glob(f"*/{REPLIES_FILE}"))
        advice = f" Name one run: {format_list(runs, 3)}." if runs else ""
        raise InputError(f"{path} holds neither {REPLIES_FILE} nor {CALLS_FILE}.{advice}")
    joined, stale = Predictions(), []
    for file in files:
        rows, notes = rows_by_id(file)
        any_column = (*_REPLY_COLUMNS, *_REWRITTEN_COLUMNS, "tool_calls")
        Predictions(rows).require(*_NEEDED_COLUMNS.get(file.name, any_column))
        joined.notes += notes
        for name, row in rows.items():
            cells = joined.rows.setdefault(name, Row(row.place, {})).cells
            for column, value in _cells(row).items():
                if cells.setdefault(column, value) != value:
                    stale.append(name)
    if stale:
        raise InputError(
            f"In {path}, {REWRITTEN_FILE} was made from other replies than {REPLIES_FILE} has, "
            f"for {format_list(stale, 3)}. Remove the one that is out of date."
        )
    return joined


def _cells(row: Row) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for columns in (_REPLY_COLUMNS, _REWRITTEN_COLUMNS):
        if not row.cells.keys().isdisjoint(columns):
            cells[columns[0]] = str(first_filled(row.cells, columns) or "")
    if "tool_calls" in row.cells:
        try:
            calls = parse_cell(row.cells["tool_calls"])
        except ValueError:
            raise InputError(f"{row.place}: `tool_calls` is no JSON list.") from None
        trace = validated(Trace, {"tool_calls": calls, "query": row.cells.get("query")}, row.place)
        cells |= {"tool_calls": trace.tool_calls or [], "query": trace.query}
    return cells
