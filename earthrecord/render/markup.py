"""Paragraphs and tables as Markdown and LaTeX. Whatever they hold stays text."""

import re
from collections.abc import Iterable, Sequence

from earthrecord.render.blocks import Block, Table, printable_line
from earthrecord.render.latex import as_latex
from earthrecord.support.checks import unknown_name_error

_MARKDOWN_MARKS = re.compile(r"[\\`*_|<>&#~$]|\](?=[(\[:])")


def as_markup(blocks: Iterable[Block], name: str) -> str:
    """Write the blocks in the format `markdown` or `latex`."""
    writers = {"markdown": _as_markdown, "latex": as_latex}
    if name not in writers:
        raise unknown_name_error("format", name, ["text", *writers])
    return "\n\n".join(map(writers[name], blocks))


def _as_markdown(block: Block) -> str:
    if isinstance(block, Table):
        return _markdown_table(block)
    return "  \n".join(map(_escape_markdown, block.split("\n")))


def _markdown_table(table: Table) -> str:
    # Not tabulate: it cannot mark a column's alignment without padding every cell, which would
    # change the rows that scripts/reproduce.py prints. It does not escape Markdown either.
    lines = []
    if table.title:
        lines += [f"**{_escape_markdown(table.title)}**", ""]
    lines.append(_markdown_row(table.header))
    lines.append(_markdown_row(["---:" if is_figure else "---" for is_figure in table.are_figures]))
    lines += map(_markdown_row, table.rows)
    if table.note:
        lines += ["", _escape_markdown(table.note)]
    return "\n".join(lines)


def _markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escape_markdown, cells))} |"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", printable_line(text))
