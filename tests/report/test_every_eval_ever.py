"""Exporting scores for Every Eval Ever. Its own validator reads them in test_real_stacks.py."""

import json

import pytest

from earthrecord.errors import InputError
from earthrecord.report import export_every_eval_ever, load_report
from support.benchmarks import question, reference, runs_of, write_benchmark, write_lines
from support.command import earthrecord

SECRET = 48151623


@pytest.fixture
def root(tmp_path):
    """`half` solves two of four questions, `all` solves all, and `begun` has done only one."""
    names = [f"q-{number}" for number in range(4)]
    write_benchmark(
        tmp_path / "data", list(map(question, names)), [reference(n, SECRET) for n in names]
    )
    runs = runs_of("begun", "q-0", [SECRET] * 3)
    for number, name in enumerate(names):
        runs += runs_of("half", name, [SECRET, SECRET, SECRET if number < 2 else 1])
        runs += runs_of("all", name, [SECRET] * 3) + runs_of("all", name, [1] * 3, "closed_book")
    write_lines(tmp_path / "results/runs.jsonl", runs)
    return tmp_path


def scores_in(path):
    results = json.loads(path.read_text())["evaluation_results"]
    return {each["evaluation_name"]: each["score_details"] for each in results}


def test_complete_models_get_the_reports_scores_and_no_reference(root):
    said = earthrecord("export", "--format", "every-eval-ever", "--to", "out", cwd=root).stdout
    assert "Left out, for lack of runs: 1 model." in said
    assert "Name it with --developer" in said
    files = {path.parent.name: path for path in root.glob("out/data/*/unknown/*/*.json")}
    assert files.keys() == {"all", "half"}
    half = scores_in(files["half"])["earthrecord-custom"]
    report = load_report(root / "results", data_dir=root / "data")
    interval = half["uncertainty"]["confidence_interval"]
    assert half["score"] == 0.5
    assert [100 * interval["lower"], 100 * interval["upper"]] == pytest.approx(
        report.to_dict()["table2"]["models"]["half"]["interval"]
    )
    perfect = scores_in(files["all"])
    assert perfect["earthrecord-custom"] == {"score": 1, "uncertainty": {"num_samples": 4}}
    assert perfect["earthrecord-custom (closed book)"]["score"] == 0
    for path in files.values():
        assert all(each not in path.read_text() for each in (str(SECRET), "q-0", str(root)))


def test_a_few_chosen_questions_are_refused(root):
    report = load_report(root / "results", data_dir=root / "data", ids=["q-0"])
    with pytest.raises(InputError, match="would give references away"):
        export_every_eval_ever(report, root / "out")
