"""Paragraphs and tables as LaTeX, to paste into a document. Whatever they hold stays text.

The document needs the package `booktabs`. If it has `graphicx` too, wide tables shrink to fit.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from earthrecord.render.blocks import Block, Table, printable_line
from earthrecord.render.wrapping import column_widths, wrap_row

_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, these would be read as arguments of the `\\` before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
}
_LIGATURE = re.compile(r"([-',])(?=\1)")

# What pdfLaTeX can print beyond ASCII, without any package.
_LAST_ACCENTED_LETTER = "\u017e"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_SYMBOLS = "ßæÆœŒøØłŁ°±µ\u00d7\u2013\u2014\u2018\u2019\u201c\u201d"

_CHARACTER_EM = 0.5
_LINE_CHARACTERS = 68
"""About what fits on a line of an article, in small type."""
_MOST_LINES_ON_A_PAGE = 36
_LONGEST_UNBROKEN_WORD = 12
_FIT_TO_LINE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def as_latex(block: Block) -> str:
    """Write a paragraph, or a table as one float for each page that it needs."""
    if isinstance(block, str):
        return "\n\n".join(map(_escape, block.split("\n")))
    first, *further = _pages(block)
    caption = ". ".join(filter(None, [block.title, block.note]))
    name = block.name or re.sub(r"[^a-z0-9]+", "-", block.title.lower()).strip("-")
    floats = [_float(block, first, caption, name)]
    for number, rows in enumerate(further, start=2):
        caption = f"{block.title} (continued)".strip()
        floats.append(_float(block, rows, caption, name and f"{name}-{number}"))
    return "\n\n".join(floats)


def _pages(table: Table) -> Iterator[list[Sequence[str]]]:
    """Divide the rows among pages, since LaTeX lets a long float run off the paper."""
    page: list[Sequence[str]] = []
    lines = 0
    widths = column_widths(table, _LINE_CHARACTERS)
    for row in table.rows:
        height = len(wrap_row(row, widths)) if table.wraps else 1
        if page and lines + height > _MOST_LINES_ON_A_PAGE:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += height
    yield page


def _float(table: Table, rows: Sequence[Sequence[str]], caption: str, name: str) -> str:
    # Not tabulate: its booktabs format does its own escaping, which lets `[` and `|` through.
    lines = [r"\begin{table}", r"\centering\small\setlength{\tabcolsep}{4pt}"]
    if caption:
        lines.append(rf"\caption{{{_escape(caption)}}}")
        if name:
            lines.append(rf"\label{{tab:{name}}}")
        lines.append(r"\smallskip")
    lines += [r"\providecommand{\resizebox}[3]{#3}% for a document without graphicx", _FIT_TO_LINE]
    lines += [rf"\begin{{tabular}}{{{_columns(table)}}}", r"\toprule"]
    if table.wraps:
        lines += [_wrapping_row(table.header), r"\midrule", *map(_wrapping_row, rows)]
    else:
        lines += [*map(_row, _header_lines(table)), r"\midrule", *map(_row, rows)]
    lines += [r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
    return "\n".join(lines)


def _columns(table: Table) -> str:
    if not table.wraps:
        return "".join("r" if is_figure else "l" for is_figure in table.are_figures)
    widths = column_widths(table, _LINE_CHARACTERS)
    return "".join(f"p{{{_CHARACTER_EM * (width + 1):.1f}em}}" for width in widths)


def _header_lines(table: Table) -> list[Sequence[str]]:
    """Break the headings of a wide table into lines, so that it need not shrink as much."""
    if sum(column_widths(table, _LINE_CHARACTERS)) <= _LINE_CHARACTERS:
        return [table.header]
    headings = []
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        width = max(map(len, [*heading.split(), *cells]), default=0) or 1
        headings.append(textwrap.wrap(heading, width))
    height = max(map(len, headings))
    return list(zip(*([""] * (height - len(lines)) + lines for lines in headings), strict=True))


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escape, cells)) + r" \\"


def _wrapping_row(cells: Sequence[str]) -> str:
    texts = [r"\raggedright " + " ".join(map(_breakable, cell.split())) for cell in cells]
    return " & ".join(texts) + r" \tabularnewline"


def _breakable(word: str) -> str:
    """Escape a word, and let a line end inside it if it is long, as a hash is."""
    parts = re.findall(rf"[^/]{{1,{_LONGEST_UNBROKEN_WORD}}}/?|/", word)
    return r"\allowbreak{}".join(map(_escape, parts))


def _escape(text: str) -> str:
    parts = []
    line = unicodedata.normalize("NFC", printable_line(text))
    for is_printed, group in groupby(line, _pdflatex_can_print):
        characters = "".join(group)
        if is_printed:
            escaped = "".join(_ESCAPES.get(each, each) for each in characters)
            parts.append(_LIGATURE.sub(r"\1{}", escaped))
        else:
            # XeLaTeX and LuaLaTeX, which have \Uchar, take any character. pdfLaTeX would stop.
            codes = " ".join(f"U+{ord(each):04X}" for each in characters)
            parts.append(rf"{{\ifdefined\Uchar{{}}{characters}\else[{codes}]\fi}}")
    return "".join(parts)


def _pdflatex_can_print(character: str) -> bool:
    if character.isascii() or character in _SYMBOLS:
        return True
    is_accented = unicodedata.normalize("NFD", character)[-1] in _ACCENTS
    return is_accented and character.isalpha() and character <= _LAST_ACCENTED_LETTER
