import re

from earthrecord.study import StudyOptions, run_study
from support.command import earthrecord, without_sandboxes


def test_the_demo_makes_its_point_with_no_key_and_no_sandbox(tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    env = without_sandboxes(tmp_path)
    first = earthrecord("demo", cwd=folder, env=env)
    assert re.search(r"naive: pass\^3 .*, moved by 3 of 3", first.stdout)
    assert re.search(r"careful: pass\^3 100.0% .*, moved by 0 of 3", first.stdout)
    assert re.search(r"placebo +not moved +not moved", first.stdout)
    assert "synthetic" in first.stdout
    assert "no isolation" in first.stdout
    again = earthrecord("demo", cwd=folder, env=env)
    assert again.stdout == first.stdout
    assert "Nothing to do" in again.stderr
    assert "Private: this page holds" in (folder / "demo/results/report.html").read_text()


def test_the_demo_leaves_other_data_alone(data, tmp_path):
    before = (data / "questions.jsonl").read_text()
    refused = earthrecord("demo", "--data-dir", data, "--out", tmp_path / "out", status=2)
    assert "other than the sample" in refused.stderr
    assert (data / "questions.jsonl").read_text() == before


def test_a_baseline_sees_through_an_alteration_in_each_sandbox(backend, sample_folder, tmp_path):
    options = StudyOptions(
        data_dir=sample_folder,
        out=tmp_path,
        ids=["plain-1"],
        versions=["altered"],
        passes=1,
        sandbox=backend,
    )
    result = run_study("baseline/careful", options)
    assert result.score(version="altered").percent == 100
    (run,) = result.runs.values()
    assert "Terra" in run.answer["method_summary"]
    assert run.sandbox.backend == backend
