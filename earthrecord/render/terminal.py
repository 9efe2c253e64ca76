"""Paragraphs and tables as plain text, fitted to a terminal or left whole for a pipe."""

import shutil
import sys
from collections.abc import Iterable, Sequence

from earthrecord.progress import fit_to_terminal
from earthrecord.render.blocks import Block, Table
from earthrecord.render.wrapping import column_widths, wrap_row

_GAP_WIDTH = 2
"""The spaces that tabulate puts between columns."""
_NARROWEST_CUT_COLUMN = 12


class Verbatim(str):
    """A paragraph whose lines are never wrapped, such as code. Control characters are spelt out."""


def show(blocks: Iterable[Block]) -> None:
    """Print the blocks on stdout."""
    print(render(blocks, is_terminal=sys.stdout.isatty()))


def render(blocks: Iterable[Block], *, is_terminal: bool = False) -> str:
    """Write the blocks as plain text, with a blank line between them."""
    texts = []
    for block in blocks:
        if isinstance(block, Verbatim):
            texts.append("".join(map(_visible, block.expandtabs(4))))
        elif isinstance(block, str):
            texts.append(fit_to_terminal(block, is_terminal))
        else:
            texts.append(_render_table(block, is_terminal))
    return "\n\n".join(texts)


def _visible(character: str) -> str:
    return character if character.isprintable() or character == "\n" else ascii(character)[1:-1]


def _render_table(table: Table, is_terminal: bool) -> str:
    line_width = shutil.get_terminal_size().columns if is_terminal else sys.maxsize
    body = table.rows
    if table.wraps and is_terminal:
        widths = column_widths(table, line_width - _GAP_WIDTH * len(table.header))
        body = [line for row in body for line in wrap_row(row, widths)]
    rows = [list(map(_on_one_line, row)) for row in (table.header, *body)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if table.ends_in_prose:
        last_width = max(line_width - _width_with_gaps(widths[:-1]), _NARROWEST_CUT_COLUMN)
        for row in rows:
            row[-1] = _cut(row[-1], last_width)
        groups = [list(range(len(widths)))]
    else:
        groups = _group_columns(widths, line_width)

    alignments = ["right" if is_figure else "left" for is_figure in table.are_figures]
    parts = [_align(rows, alignments, columns) for columns in groups]
    lines = ["\n\n".join(parts)]
    if table.title:
        lines.insert(0, fit_to_terminal(table.title, is_terminal))
    if table.note:
        lines.append(fit_to_terminal(table.note, is_terminal))
    return "\n".join(lines)


def _group_columns(widths: list[int], line_width: int) -> list[list[int]]:
    """Split the columns into groups that each fit on a line. Each repeats the first column."""
    groups = [[0]]
    for column in range(1, len(widths)):
        needed = _width_with_gaps(widths[earlier] for earlier in groups[-1]) + widths[column]
        if needed > line_width and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _align(rows: list[list[str]], alignments: Sequence[str], columns: list[int]) -> str:
    """Lay out some columns of the rows, of which the first is the header."""
    from tabulate import tabulate

    # The header goes in as a row, since tabulate widens each column by two for a real one.
    text = tabulate(
        [[row[column] for column in columns] for row in rows],
        tablefmt="simple",
        colalign=[alignments[column] for column in columns],
        disable_numparse=True,  # or 1.50 would be printed as 1.5
    )
    rule, header, *body, _closing_rule = text.split("\n")
    return "\n".join([header, rule, *body])


def _on_one_line(cell: str) -> str:
    return " ".join(fit_to_terminal(cell, is_terminal=False).split())


def _width_with_gaps(widths: Iterable[int]) -> int:
    return sum(width + _GAP_WIDTH for width in widths)


def _cut(cell: str, width: int) -> str:
    if len(cell) <= width:
        return cell
    return cell[: width - 3] + "..."
