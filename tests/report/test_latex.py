"""LaTeX, compiled by a real TeX."""

import os
import re
import shutil
import subprocess

import pytest

from earthrecord.render.blocks import Table
from earthrecord.render.markup import as_markup
from earthrecord.report import load_report
from support.benchmarks import runs_of, write_lines

NAMES = [
    r"\input{/no/such/file}%",
    "*star [a] $x^2$ #1 ~ & _ } {",
    "[1pt] ^^5cbye",
    "--flag ''a'' !` \"o <|>",
    "通义千问 🤖 Ąðé ≥",
    "a\x00b\u202e\n\nc",
    "x" * 150,
]


@pytest.fixture
def compiled(tmp_path):
    """Compile twice, as for cross-references. Gives the PDF's text and TeX's log."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("TeX is not installed")

    def compiled(body, packages="booktabs,graphicx", options="", engine="pdflatex"):
        document = (
            f"\\documentclass[{options}]{{article}}\\usepackage{{{packages}}}\n"
            f"\\begin{{document}}\n{body}\n\\end{{document}}\n"
        )
        (tmp_path / "paper.tex").write_text(document)
        for _ in range(2):
            command = [engine, "-no-shell-escape", "-halt-on-error", "-interaction=batchmode"]
            done = subprocess.run([*command, "paper.tex"], cwd=tmp_path, capture_output=True)
            log = (tmp_path / "paper.log").read_text(errors="replace")
            assert done.returncode == 0, log[-1500:]
        text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path)
        return text.decode(), log

    return compiled


@pytest.fixture
def report(scripted_study, data_dir, study_dir, tmp_path):
    scripted_study("openai-api/scripted/a_b%{c}#1", setting="closed_book", passes=1)
    runs = [run for name in NAMES for q in ("q-1", "q-2") for run in runs_of(name, q, [7, 7, 7])]
    write_lines(tmp_path / "runs.jsonl", runs)
    return load_report(study_dir, tmp_path / "runs.jsonl", data_dir=data_dir)


def test_each_table_has_a_label_of_its_name(data_dir, tmp_path):
    write_lines(tmp_path / "runs.jsonl", runs_of("m", "q-1", [7]) + runs_of("m", "q-2", [7]))
    report = load_report(tmp_path / "runs.jsonl", data_dir=data_dir)
    labels = re.findall(r"\\label\{tab:(.*)\}", as_markup(report.blocks(), "latex"))
    assert labels == ["coverage", "scores", "behaviour", "controls", "robustness", "methods"]
    assert r"\label{tab:by-task}" in as_markup([Table(["a"], [["b"]], "By {task}")], "latex")


def test_a_table_without_a_title_keeps_its_note():
    assert r"\caption{Take care.}" in as_markup([Table(["a"], [["b"]], note="Take care.")], "latex")


@pytest.mark.real
@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_a_report_with_hostile_names_compiles_and_fits_the_page(compiled, report, options):
    tables = as_markup(report.tables().values(), "latex")
    text, log = compiled(rf"See Table~\ref{{tab:methods}}. {tables}", options=options)
    assert re.search(r"See Table \d", text)
    for name in (r"\input{/no/such/file}%", "*star [a] $x", "--flag", "[U+901A U+4E49"):
        assert name in text
    assert not re.findall(r"undefined|multiply.defined|Float too large|Overfull .*", log)


@pytest.mark.real
@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_booktabs_is_the_only_package_that_is_needed(compiled, report, engine):
    text, _ = compiled(as_markup(report.blocks(), "latex"), "booktabs", engine=engine)
    assert "Model asked for" in text
    assert ("U+0104" in text) == (engine == "pdflatex")


@pytest.mark.real
def test_every_character_compiles(compiled):
    characters = "".join(map(chr, range(0x2100)))
    rows = [["row", characters[start : start + 16]] for start in range(0, len(characters), 16)]
    text, log = compiled(as_markup([Table(["name", "text"], rows, "All")], "latex"))
    assert text.count("row") == len(rows)
    assert "Float too large" not in log
    assert "Missing character" not in log
