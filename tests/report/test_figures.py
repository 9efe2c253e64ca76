"""The charts as files."""

import re
from xml.etree import ElementTree

import matplotlib
import pytest

from earthrecord.report import load_report
from support.benchmarks import question, runs_of, write_benchmark, write_lines
from support.command import earthrecord

NAME = "$\\frac{$ <b> --> \x01"


def texts_in(path):
    """Matplotlib draws letters as shapes, and puts each text in a comment before them."""
    ElementTree.parse(path)
    return re.findall(r"<!-- (.*?) -->", path.read_text())


@pytest.mark.slow
def test_each_chart_of_the_page_is_written_as_pdf_and_svg(golden_study, tmp_path):
    said = earthrecord("report", golden_study, "--data-dir", golden_study, "--figures", tmp_path)
    assert "Wrote 6 charts" in said.stderr
    names = ("leaderboard", "tasks", "closed-book", "pairs", "confidence", "cost")
    for name in names:
        pdf = (tmp_path / f"{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
        assert "model-a" in texts_in(tmp_path / f"{name}.svg")
    assert {"78.8", "95% interval"} <= set(texts_in(tmp_path / "leaderboard.svg"))


def test_names_stay_text_and_a_chart_says_no_more_than_the_page_to_share(tmp_path, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "text.usetex", True)  # as in a user's matplotlibrc
    data = write_benchmark(tmp_path / "data", [question(q, synthetic=True) for q in "abc"])
    runs = runs_of(NAME, "a", [7] * 3) + runs_of(NAME, "b", [7] * 3) + runs_of("part", "a", [7])
    write_lines(tmp_path / "runs.jsonl", runs)
    report = load_report(tmp_path / "runs.jsonl", data_dir=data, ids=["a", "b"])
    paths = report.write_figures(tmp_path / "charts")
    assert {path.stem for path in paths} == {"leaderboard", "tasks", "closed-book"}
    texts = texts_in(tmp_path / "charts/leaderboard.svg")
    assert any(text.startswith("$\\frac{$ &lt;b&gt;") for text in texts)
    assert {"100.0", "incomplete", "Synthetic data: not EarthRecord scores"} <= set(texts)
    assert not {"95% interval", "Majority class"} & set(texts)
    assert "part" not in texts_in(tmp_path / "charts/tasks.svg")
