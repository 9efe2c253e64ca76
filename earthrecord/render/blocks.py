"""What a report is made of: paragraphs and tables, all of plain text."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

MISSING = "-"

_FIGURE = re.compile(r"[-+$]?[\d,.]*\d.*|-|")


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""
    ends_in_prose: bool = False
    """A terminal may cut the last column short."""

    @property
    def are_figures(self) -> list[bool]:
        columns = zip(*self.rows, strict=True) if self.rows else [()] * len(self.header)
        return [bool(i) and all(map(_FIGURE.fullmatch, cells)) for i, cells in enumerate(columns)]

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            kinds = ["figure" if is_figure else "text" for is_figure in figures]
            pairs = zip(kinds, map(html.escape, cells), strict=True)
            return "<tr>" + "".join(f'<{tag} class="{k}">{c}</{tag}>' for k, c in pairs) + "</tr>"

        figures = self.are_figures
        return (
            f"<table><caption>{html.escape(self.title)}</caption>"
            f"<thead>{row('th', self.header)}</thead>"
            f"<tbody>{''.join(row('td', cells) for cells in self.rows)}</tbody></table>"
        ) + f'<p class="note">{html.escape(self.note)}</p>' * bool(self.note)


Block = str | Table


def as_html(blocks: Iterable[Block]) -> str:
    return "".join(
        f"<p>{html.escape(block)}</p>" if isinstance(block, str) else block._repr_html_()
        for block in blocks
    )


def fixed(value: float | None, digits: int = 1) -> str:
    return MISSING if value is None else f"{value:.{digits}f}"


def signed(value: float | None) -> str:
    return (
        "0.0"
        if value is not None and not round(value, 1)
        else (MISSING if value is None else f"{value:+.1f}")
    )


def count(value: int | None) -> str:
    return MISSING if value is None else f"{value:,}"


def bracketed(interval: Sequence[float] | None) -> str:
    return f"[{interval[0]:.1f}, {interval[1]:.1f}]" if interval else MISSING
