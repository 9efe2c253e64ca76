"""Tables that are read from a sheet, and tables that are printed."""

import csv

import pytest

from earthrecord.render.blocks import Table
from earthrecord.render.markup import as_markup
from earthrecord.render.terminal import render
from earthrecord.support.sheets import read_sheet


def test_a_long_cell_is_read_and_the_csv_modules_limit_stays_as_it_was(tmp_path):
    limit = csv.field_size_limit()
    (tmp_path / "long.csv").write_text(f"id,text\na,{'x' * (limit + 1)}\n")
    (row,) = read_sheet(tmp_path / "long.csv", ["id"]).rows
    assert len(row.cells["text"]) == limit + 1
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("form", ["text", "markdown", "latex"])
def test_figures_are_printed_exactly_as_given(form):
    figures = ["1.50", "007", "1e5", "+0.0", "1,000", "12345678.900"]
    table = Table(["name", "value"], [["a", figure] for figure in figures])
    text = render([table]) if form == "text" else as_markup([table], form)
    assert [word for word in text.split() if word in figures] == figures


def test_a_column_is_as_wide_as_its_widest_cell_and_figures_stand_right():
    table = Table(["model", "score"], [["a", "7.0"], ["longer", "-"]])
    assert render([table]).splitlines() == [
        "model   score",
        "------  -----",
        "a         7.0",
        "longer      -",
    ]


def test_a_hidden_character_cannot_smuggle_a_link_into_markdown():
    assert as_markup(["[x]\x01(y)"], "markdown") == r"[x\](y)"
