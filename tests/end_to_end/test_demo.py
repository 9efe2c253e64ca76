import pytest

from earthrecord.study import StudyOptions, run_study
from support.command import earthrecord


def test_the_demo_leaves_other_data_alone(data_dir, tmp_path):
    before = (data_dir / "questions.jsonl").read_text()
    refused = earthrecord("demo", "--data-dir", data_dir, "--out", tmp_path / "out", status=2)
    assert "other than the sample" in refused.stderr
    assert (data_dir / "questions.jsonl").read_text() == before


@pytest.mark.slow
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
