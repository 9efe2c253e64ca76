"""What was released keeps working: its names and flags, and the folders that it wrote."""

import tarfile

import pytest

from earthrecord.download import verify
from earthrecord.report import audit, load_report
from earthrecord.study import StudyOptions, run_study
from earthrecord.suites import SuiteOptions, run_suite
from earthrecord.verifier import VerifierOptions, grade_pipeline, run_task
from support.interface import RELEASED, interface
from support.model_server import MODEL, seven
from support.suites import QUIET


def test_every_released_name_parameter_and_flag_is_still_there():
    now = interface()
    released = (RELEASED / "interface.txt").read_text().splitlines()
    assert len(released) > 500
    assert [line for line in released if now.isdisjoint([line, line[:-1] + ", optional)"])] == []


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with tarfile.open(RELEASED / "folders.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_a_data_folder_and_a_study_of_format_1_open_and_go_on(stored, model):
    assert verify("data").passed
    report = load_report("results")
    assert report.figures["table2"]["models"]["player"]["overall"] == 100
    assert len(audit(report).findings) == 3  # each answered without reading the record
    model.script = seven
    result = run_study(MODEL, StudyOptions(passes=4, sandbox="none"), QUIET)
    assert (len(model.requests), result.score().percent) == (1, 100)


def test_a_suites_study_and_a_task_of_format_1_open_without_a_model(stored):
    assert (
        run_suite("rsfaith", MODEL, SuiteOptions(data_dir="rsfaith"), QUIET).overall["aa"] == 0.25
    )
    options = VerifierOptions(sandbox="none", max_calls=1)
    result = run_task("task", "baseline/self-training", options, QUIET)
    again = grade_pipeline("task", "task/environment/data/starter", "test", options, QUIET)
    assert (len(result.submissions), result.test_score) == (1, again.score)
