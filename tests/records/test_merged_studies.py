"""Studies that were copied into one another. Runs under two protocols never share a score."""

import shutil

import pytest

from earthrecord.analysis import load_runs
from earthrecord.errors import InputError
from earthrecord.report import load_report


@pytest.fixture
def prompt(tmp_path):
    (file := tmp_path / "prompt.txt").write_text("Count.")
    return file


def copy_over(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True)


def scores(*paths, data):
    table = load_report(*paths, data_dir=data).to_dict()["table2"]["models"]
    return {model: row["overall"] for model, row in table.items()}


def test_two_prompts_stay_apart_and_are_not_added_to(
    scripted_study, model_server, data_dir, study_dir, tmp_path, prompt
):
    scripted_study(ids=["q-1"])
    scripted_study(ids=["q-2"], out=tmp_path / "other", system_prompt=prompt)
    copy_over(tmp_path / "other", study_dir)
    found = scores(study_dir, data=data_dir)
    assert list(found.values()) == [None, None]
    assert {run["model"] for run in load_runs(study_dir)} == set(found)
    (warning,) = load_report(study_dir, data_dir=data_dir).warnings()
    assert "is kept apart from player: they differ in system prompt (record)" in warning
    with pytest.raises(InputError, match=r"3 runs of player made with another system prompt"):
        scripted_study(system_prompt=prompt, passes=4)
    assert len(model_server.requests) == 6


def test_parts_of_one_protocol_join_whatever_each_added_to_it(
    scripted_study, data_dir, study_dir, tmp_path
):
    scripted_study(ids=["q-1"])
    scripted_study(setting="closed_book")
    scripted_study(ids=["q-2"], out=tmp_path / "other")
    copy_over(tmp_path / "other", study_dir)
    assert scores(study_dir, data=data_dir) == {"player": 100}
    assert not scripted_study().missing


def test_records_that_came_without_their_protocol_stay_apart(
    scripted_study, data_dir, study_dir, tmp_path, prompt
):
    scripted_study(ids=["q-1"])
    scripted_study(ids=["q-2"], out=tmp_path / "other", system_prompt=prompt)
    copy_over(tmp_path / "other/runs", study_dir / "runs")
    assert list(scores(study_dir, data=data_dir).values()) == [None, None]


def test_shards_inside_a_study_are_read_with_it_and_once(scripted_study, data_dir, study_dir):
    scripted_study(setting="closed_book")
    for name in ("q-1", "q-2"):
        scripted_study(ids=[name], out=study_dir / "shards" / name)
    assert scores(study_dir, data=data_dir) == {"player": 100}
    report = load_report(study_dir, study_dir / "shards" / "q-1", data_dir=data_dir)
    assert (len(list(report.runs())), list(report.warnings())) == (12, [])


@pytest.mark.slow
def test_the_shards_of_a_second_protocol_share_one_name(
    scripted_study, data_dir, study_dir, prompt
):
    scripted_study(out=study_dir / "a")
    for name in ("q-1", "q-2"):
        scripted_study(ids=[name], out=study_dir / f"b-{name}", system_prompt=prompt)
    assert scores(study_dir, data=data_dir) == {"player": 100, f"player ({study_dir}/b-q-1)": 100}
