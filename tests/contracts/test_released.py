"""What was released keeps working: its names and flags, and the folders that it wrote."""

import json
import runpy
import shutil
import tarfile

import pytest

from earthrecord.download import verify
from earthrecord.report import audit, load_report
from earthrecord.study import StudyOptions, run_study
from earthrecord.suites import SuiteOptions, run_suite
from earthrecord.verifier import VerifierOptions, grade_pipeline, run_task
from support import stored_work
from support.command import earthrecord
from support.interface import RELEASED, interface
from support.model_server import MODEL, seven
from support.suites import QUIET


def test_every_released_name_parameter_and_flag_is_still_there():
    now = interface()
    released = (RELEASED / "interface.txt").read_text().splitlines()
    assert len(released) > 2000
    assert [line for line in released if now.isdisjoint([line, line[:-1] + ", optional)"])] == []


def unpack(name, folder):
    with tarfile.open(RELEASED / name) as archive:
        archive.extractall(folder, filter="data")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    unpack("folders.tar.gz", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def paid_work(tmp_path, monkeypatch):
    unpack("paid-work.tar.gz", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_data_folder_and_a_study_of_format_1_open_and_go_on(stored, model_server):
    assert verify("data").passed
    report = load_report("results")
    assert report.figures["table2"]["models"]["player"]["overall"] == 100
    assert len(audit(report).findings) == 3  # each answered without reading the record
    model_server.script = seven
    result = run_study(MODEL, StudyOptions(passes=4, sandbox="none"), QUIET)
    assert (len(model_server.requests), result.score().percent) == (1, 100)


def test_a_suites_study_and_a_task_of_format_1_open_without_a_model(stored):
    assert (
        run_suite("rsfaith", MODEL, SuiteOptions(data_dir="rsfaith"), QUIET).overall["aa"] == 0.25
    )
    options = VerifierOptions(sandbox="none", max_calls=1)
    result = run_task("task", "baseline/self-training", options, QUIET)
    again = grade_pipeline("task", "task/environment/data/starter", "test", options, QUIET)
    assert (len(result.submissions), result.test_score) == (1, again.score)


WORDS = {"warnings", "notes", "conventions"}
"""Keys of the JSON files whose values are sentences, which a release may improve."""


def departures(was, now, place):
    """Name what a released JSON value had, and today's lacks or has otherwise."""
    if isinstance(was, dict) and isinstance(now, dict):
        yield from (f"{place}.{key} is gone" for key in was.keys() - now.keys())
        for key in was.keys() & now.keys() - WORDS:
            yield from departures(was[key], now[key], f"{place}.{key}")
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for number, pair in enumerate(zip(was, now, strict=True)):
            yield from departures(*pair, f"{place}[{number}]")
    elif was != now and not place.endswith(".transcript"):  # a path on the maker's machine
        yield f"{place} was {was!r}, and is {now!r}"


@pytest.mark.slow
def test_released_commands_ask_nothing_again_and_write_the_same_figures(paid_work, model_server):
    (paid_work / "json").rename(released := paid_work / "released-json")
    sheets = {
        path: path.read_text().count("model-labelled") for path in paid_work.glob("labels/*.csv")
    }
    for path in sheets:  # so that their verdicts must be found again
        path.unlink()
    for command in stored_work.COMMANDS:
        earthrecord(*command)
    assert model_server.requests == []
    assert {path: path.read_text().count("model-labelled") for path in sheets} == sheets
    assert min(sheets.values()) > 0
    for path in released.iterdir():
        texts = [(folder / path.name).read_text() for folder in (released, paid_work / "json")]
        if path.suffix == ".jsonl":
            assert texts[0] == texts[1]
        else:
            assert list(departures(*map(json.loads, texts), path.name)) == []


@pytest.mark.slow
def test_a_released_study_goes_on_with_its_options_and_its_own_agent(paid_work, model_server):
    model_server.script = stored_work.script
    for command in stored_work.COMMANDS[:2]:
        earthrecord(*command, "--passes", 4)
    report = load_report("results")
    assert report.models == ["planned", "prompted", "tuned"]
    assert len(list(report.runs())) == 5 * 4 + 2 * 4 + 2 * 3


def test_the_released_examples_find_all_that_they_import(paid_work):
    assert "Clouds" in str(runpy.run_path("examples/cloud_suite.py").keys())
    notebook = json.loads((paid_work / "examples/analysis.ipynb").read_text())
    shutil.copytree("data", "demo/data")
    shutil.copytree("results", "demo/results")
    code = "\n".join("".join(c["source"]) for c in notebook["cells"] if c["cell_type"] == "code")
    names = {}
    exec(code.replace("../demo", "demo"), names)
    assert len(names["report"].models) == 3
