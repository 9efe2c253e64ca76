"""Paragraphs and tables as plain text, fitted to a terminal or left whole for a pipe."""

import shutil
import sys
from collections.abc import Iterable, Iterator

from earthrecord.progress import fit_to_terminal
from earthrecord.render.blocks import Block, Table

_GAP = "  "
_NARROWEST_CUT_COLUMN = 12


def show(blocks: Iterable[Block]) -> None:
    print(render(blocks, is_terminal=sys.stdout.isatty()))


def render(blocks: Iterable[Block], *, is_terminal: bool = False) -> str:
    return "\n\n".join(
        fit_to_terminal(block, is_terminal)
        if isinstance(block, str)
        else "\n".join(_table(block, is_terminal))
        for block in blocks
    )


def _table(table: Table, is_terminal: bool) -> Iterator[str]:
    header, *rows = (
        [" ".join(fit_to_terminal(cell, False).split()) for cell in row]
        for row in (table.header, *table.rows)
    )
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    room = shutil.get_terminal_size().columns if is_terminal else sys.maxsize
    if table.ends_in_prose:
        left = room - sum(width + len(_GAP) for width in widths[:-1])
        widths[-1] = min(widths[-1], max(left, _NARROWEST_CUT_COLUMN))
        room = sys.maxsize
    if table.title:
        yield fit_to_terminal(table.title, is_terminal)
    figures = table.are_figures
    for number, columns in enumerate(_parts(widths, room)):
        yield from [""] * bool(number)
        for row in (header, ["-" * width for width in widths], *rows):
            yield _GAP.join(_fitted(row[i], widths[i], figures[i]) for i in columns).rstrip()
    if table.note:
        yield fit_to_terminal(table.note, is_terminal)


def _parts(widths: list[int], room: int) -> list[list[int]]:
    """A table that is too wide comes in parts, each with the first column."""
    parts = [[0]]
    for index in range(1, len(widths)):
        needed = sum(widths[i] + len(_GAP) for i in parts[-1]) + widths[index]
        if needed > room and len(parts[-1]) > 1:
            parts.append([0])
        parts[-1].append(index)
    return parts


def _fitted(cell: str, width: int, is_figure: bool) -> str:
    if len(cell) > width:
        return cell[: width - 3] + "..."
    return cell.rjust(width) if is_figure else cell.ljust(width)
