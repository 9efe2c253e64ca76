"""Paragraphs and tables as Markdown and LaTeX. Whatever they hold stays text."""

import re
from collections.abc import Iterable, Sequence

from earthrecord.render.blocks import Block, Table
from earthrecord.support.checks import unknown_name_error

_MARKDOWN_MARKS = re.compile(r"[\\`*_|<>&#~$]|\](?=[(\[:])")
_LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # A row that began with a bracket would be read as an argument of the `\\` before it.
        "[": "{[}",
        "]": "{]}",
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    }
)


def as_markup(blocks: Iterable[Block], name: str) -> str:
    """Write the blocks in the format `markdown` or `latex`."""
    writers = {"markdown": _as_markdown, "latex": _as_latex}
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
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", _printable_line(text))


def _as_latex(block: Block) -> str:
    if isinstance(block, Table):
        return _latex_table(block)
    return "\n\n".join(map(_escape_latex, block.split("\n")))


def _latex_table(table: Table) -> str:
    # Not tabulate: its booktabs format does its own escaping, which lets `[` and `|` through.
    columns = "".join("r" if is_figure else "l" for is_figure in table.are_figures)
    lines = [r"\begin{table}", r"\centering"]
    if table.title:
        caption = _escape_latex(f"{table.title}. {table.note}")
        lines.append(rf"\caption{{{caption}}}")
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
    lines += [_latex_row(table.header), r"\midrule"]
    lines += map(_latex_row, table.rows)
    lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines)


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escape_latex, cells)) + r" \\"


def _escape_latex(text: str) -> str:
    return _printable_line(text).translate(_LATEX_ESCAPES)


def _printable_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
