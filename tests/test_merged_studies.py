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


def test_two_prompts_stay_apart_and_are_not_added_to(study, model, data, out, tmp_path, prompt):
    study(ids=["q-1"])
    study(ids=["q-2"], out=tmp_path / "other", system_prompt=prompt)
    copy_over(tmp_path / "other", out)
    found = scores(out, data=data)
    assert list(found.values()) == [None, None]
    assert {run["model"] for run in load_runs(out)} == set(found)
    (warning,) = load_report(out, data_dir=data).warnings()
    assert "is kept apart from player: they differ in system prompt (record)" in warning
    with pytest.raises(InputError, match=r"3 runs of player made with another system prompt"):
        study(system_prompt=prompt, passes=4)
    assert len(model.requests) == 6


def test_parts_of_one_protocol_join_whatever_each_added_to_it(study, data, out, tmp_path):
    study(ids=["q-1"])
    study(setting="closed_book")
    study(ids=["q-2"], out=tmp_path / "other")
    copy_over(tmp_path / "other", out)
    assert scores(out, data=data) == {"player": 100}
    assert not study().missing


def test_records_that_came_without_their_protocol_stay_apart(study, data, out, tmp_path, prompt):
    study(ids=["q-1"])
    study(ids=["q-2"], out=tmp_path / "other", system_prompt=prompt)
    copy_over(tmp_path / "other/runs", out / "runs")
    assert list(scores(out, data=data).values()) == [None, None]


def test_shards_inside_a_study_are_read_with_it_and_once(study, data, out):
    study(setting="closed_book")
    for name in ("q-1", "q-2"):
        study(ids=[name], out=out / "shards" / name)
    assert scores(out, data=data) == {"player": 100}
    report = load_report(out, out / "shards" / "q-1", data_dir=data)
    assert (len(list(report.runs())), list(report.warnings())) == (12, [])


def test_the_shards_of_a_second_protocol_share_one_name(study, data, out, prompt):
    study(out=out / "a")
    for name in ("q-1", "q-2"):
        study(ids=[name], out=out / f"b-{name}", system_prompt=prompt)
    assert scores(out, data=data) == {"player": 100, f"player ({out}/b-q-1)": 100}
