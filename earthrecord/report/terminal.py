"""Paragraphs and tables as plain text, fitted to a terminal or left whole for a pipe."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from earthrecord.progress import fit_to_terminal

_GAP = "  "
_NARROWEST_CUT_COLUMN = 12


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | Table


def show(blocks: Iterable[Block]) -> None:
    print(render(blocks, is_terminal=sys.stdout.isatty()))


def render(blocks: Iterable[Block], *, is_terminal: bool = False) -> str:
    return "\n\n".join(
        fit_to_terminal(block, is_terminal)
        if isinstance(block, str)
        else _table(block, is_terminal)
        for block in blocks
    )


def _table(table: Table, is_terminal: bool) -> str:
    """In a terminal, the last column is cut to keep each row on one line."""
    header, *rows = (
        [" ".join(fit_to_terminal(cell, False).split()) for cell in row]
        for row in (table.header, *table.rows)
    )
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    if is_terminal:
        room = shutil.get_terminal_size().columns - sum(width + len(_GAP) for width in widths[:-1])
        widths[-1] = min(widths[-1], max(room, _NARROWEST_CUT_COLUMN))
    return "\n".join(
        _GAP.join(map(_fitted, row, widths)).rstrip()
        for row in (header, ["-" * width for width in widths], *rows)
    )


def _fitted(cell: str, width: int) -> str:
    return cell.ljust(width) if len(cell) <= width else cell[: width - 3] + "..."
