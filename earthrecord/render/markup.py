"""Paragraphs and tables as Markdown and LaTeX. Whatever they hold stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from earthrecord.render.blocks import Block, Table
from earthrecord.support.checks import unknown

_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def as_markup(blocks: Iterable[Block], name: str) -> str:
    forms = {"markdown": _markdown, "latex": _latex}
    if name not in forms:
        raise unknown("format", name, ["text", *forms])
    return "\n\n".join("\n".join(forms[name](block)) for block in blocks)


def _markdown(block: Block) -> Iterator[str]:
    def text(words: str) -> str:
        words = re.sub(r"([\\`*_|<>&#~$]|\](?=[(\[:]))", r"\\\1", " ".join(words.split()))
        return "".join(filter(str.isprintable, words))

    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    if isinstance(block, str):
        yield "  \n".join(map(text, block.split("\n")))
        return
    yield from (f"**{text(block.title)}**", "") if block.title else ()
    yield row(map(text, block.header))
    yield row("---:" if is_figure else "---" for is_figure in block.are_figures)
    yield from (row(map(text, cells)) for cells in block.rows)
    yield from ("", text(block.note)) if block.note else ()


def _latex(block: Block) -> Iterator[str]:
    def escaped(found: re.Match[str]) -> str:
        mark = found[0]
        if mark in "[]":  # or a row could begin with an optional argument
            return f"{{{mark}}}"
        return f"\\{_LATEX_WORDS[mark]}{{}}" if mark in _LATEX_WORDS else f"\\{mark}"

    def text(words: str) -> str:
        plain = "".join(filter(str.isprintable, " ".join(words.split())))
        return re.sub(r"[\\~^<>|&%$#_{}\[\]]", escaped, plain)

    def row(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    if not isinstance(block, Table):
        yield "\n\n".join(map(text, block.split("\n")))
        return
    yield from (r"\begin{table}", r"\centering")
    if block.title:
        yield rf"\caption{{{text(f'{block.title}. {block.note}')}}}"
    yield rf"\begin{{tabular}}{{{''.join('lr'[is_figure] for is_figure in block.are_figures)}}}"
    yield from (r"\toprule", row(block.header), r"\midrule", *map(row, block.rows))
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table}")
