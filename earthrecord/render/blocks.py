"""What a report is made of: paragraphs and tables, all of plain text."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

MISSING = "-"

_FIGURE = re.compile(r"[-+$]?[\d,.]*\d.*|-|")


@dataclass(frozen=True)
class Table:
    """Cells of text under a header, with a title above and a note below."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""
    ends_in_prose: bool = False
    """A terminal may cut the last column short."""
    name: str = ""
    """What a command calls it, and its label in LaTeX."""
    wraps: bool = False
    """Its cells are sentences, which may be broken into lines."""

    @property
    def are_figures(self) -> list[bool]:
        """For each column, whether it holds only figures. The first always holds names."""
        return [
            column > 0 and all(_FIGURE.fullmatch(row[column]) for row in self.rows)
            for column in range(len(self.header))
        ]

    def _repr_html_(self) -> str:
        classes = ["figure" if is_figure else "text" for is_figure in self.are_figures]
        if self.wraps:
            classes = ["prose"] * len(self.header)
        body = "".join(_html_row("td", cells, classes) for cells in self.rows)
        markup = (
            f"<table><caption>{html.escape(self.title)}</caption>"
            f"<thead>{_html_row('th', self.header, classes)}</thead>"
            f"<tbody>{body}</tbody></table>"
        )
        if self.note:
            markup += f'<p class="note">{html.escape(self.note)}</p>'
        return markup


Block = str | Table
"""A paragraph or a table."""


def without_rows_of_dashes(blocks: Iterable[Block]) -> Iterator[Block]:
    """Leave out each row that has a name and no figure, and a table that is left with no row."""
    for block in blocks:
        if isinstance(block, str):
            yield block
        elif rows := [row for row in block.rows if set(row[1:]) != {MISSING}]:
            yield replace(block, rows=rows)


def printable_line(text: str) -> str:
    """Put text on one line, without control characters."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _html_row(tag: str, cells: Sequence[str], classes: Sequence[str]) -> str:
    parts = [
        f'<{tag} class="{name}">{html.escape(cell)}</{tag}>'
        for name, cell in zip(classes, cells, strict=True)
    ]
    return f"<tr>{''.join(parts)}</tr>"


def as_html(blocks: Iterable[Block]) -> str:
    """Write the blocks as HTML, with all their text escaped."""
    return "".join(
        f"<p>{html.escape(block)}</p>" if isinstance(block, str) else block._repr_html_()
        for block in blocks
    )


def format_number(value: float | None, digits: int = 1) -> str:
    """Write a number with so many decimals, or a dash for None."""
    return MISSING if value is None else f"{value:.{digits}f}"


def format_signed(value: float | None) -> str:
    """Write a difference with its sign and one decimal, or a dash for None. Zero has no sign."""
    if value is None:
        return MISSING
    if round(value, 1) == 0:
        return "0.0"
    return f"{value:+.1f}"


def format_count(value: int | None) -> str:
    """Write a whole number with commas between thousands, or a dash for None."""
    return MISSING if value is None else f"{value:,}"


def format_interval(interval: Sequence[float] | None) -> str:
    """Write an interval as `[low, high]`, or a dash if it is None or has no width."""
    ends = with_width(interval)
    return f"[{ends[0]:.1f}, {ends[1]:.1f}]" if ends else MISSING


def with_width(interval: Sequence[float] | None) -> Sequence[float] | None:
    """Return the interval, or None if its ends print alike: it would claim a certain figure."""
    if interval and format_number(interval[0]) != format_number(interval[1]):
        return interval
    return None
