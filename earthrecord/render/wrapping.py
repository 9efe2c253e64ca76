"""Breaking the cells of a table that `wraps` into lines."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from earthrecord.render.blocks import Table


def column_widths(table: Table, characters: int) -> list[int]:
    """Measure the columns. If they may wrap, narrow the widest until all fit in a line."""
    columns = zip(table.header, *table.rows, strict=True)
    widths = [max(1, min(characters, max(map(len, column)))) for column in columns]
    while table.wraps and sum(widths) > max(characters, len(widths)):
        # The last column has the most to say, so it may be twice as wide as another.
        excess = [*widths[:-1], widths[-1] / 2]
        widths[excess.index(max(excess))] -= 1
    return widths


def wrap_row(row: Sequence[str], widths: Sequence[int]) -> list[Sequence[str]]:
    """Break a row into the lines that it takes in columns of these widths."""
    cells = [
        textwrap.wrap(cell, width, break_on_hyphens=False)
        for cell, width in zip(row, widths, strict=True)
    ]
    return list(zip_longest(*cells, fillvalue=""))
