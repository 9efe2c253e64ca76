"""What was paid for is written first, and whatever is written can be read."""

import json
import os
import signal
import subprocess
import tarfile

import pytest

from earthrecord.analysis import load_runs
from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.report import export_runs, export_scores, label, load_report, score_file
from support.command import Command, earthrecord, eventually
from support.model_server import MODEL, Reply, call, seven, steps, submit

LARGE_WORK = call("bash", command="head -c 12000000 /dev/urandom > noise")


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 8 MB."""
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]).returncode:
        pytest.skip("a small disk cannot be mounted")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    subprocess.run(["sh", "-c", "cat /dev/zero >> filler"], cwd=disk, capture_output=True)


def test_a_run_is_kept_when_its_work_does_not_fit(scripted_run, model_server, small_disk, capsys):
    run = scripted_run(LARGE_WORK, seven, keep_work=True, out=small_disk)
    assert (run.answer["count"], run.work) == (7, None)
    assert (small_disk / run.transcript).exists()
    assert run.missing == {"work": "It could not be written to the study: No space left on device."}
    assert f"recorded in {small_disk} without its /work folder" in capsys.readouterr().err
    assert scripted_run(seven, keep_work=True, out=small_disk) == run
    assert len(model_server.requests) == 2


def test_a_run_is_kept_when_its_work_does_not_fit_among_the_temporary_files(
    scripted_run, require_backend, small_disk, monkeypatch
):
    backend = require_backend("docker")
    monkeypatch.setattr("tempfile.tempdir", str(small_disk))
    run = scripted_run(LARGE_WORK, seven, keep_work=True, sandbox=backend)
    assert (run.answer["count"], list(run.missing)) == (7, ["work"])
    assert str(small_disk) in run.missing["work"]
    assert "No space left" in run.missing["work"]


def test_with_no_room_for_records_nothing_is_asked(scripted_study, model_server, small_disk):
    scripted_study(out=small_disk, passes=1, ids=["q-1"])
    fill(small_disk)
    with pytest.raises(PrerequisiteError, match=f"{small_disk} has no room.*Nothing was asked"):
        scripted_study(out=small_disk)
    assert len(model_server.requests) == 1


def test_a_disk_that_fills_up_stops_the_study_and_loses_no_answer(
    scripted_study, model_server, small_disk
):
    model_server.script = lambda request: fill(small_disk) or seven(request)
    with pytest.raises(PrerequisiteError, match=f"{small_disk} has no room"):
        scripted_study(out=small_disk, max_samples=1)
    assert len(list(StudyFolder(small_disk).runs())) == len(model_server.requests) == 1
    (small_disk / "filler").unlink()
    model_server.script = seven
    result = scripted_study(out=small_disk)
    assert (len(model_server.requests), result.spent.tokens) == (6, 660)


def test_a_kill_while_work_is_being_packed_loses_only_that(model_server, data_dir, study_dir):
    model_server.script = steps(call("bash", command="truncate -s 40G sparse"), seven)
    options = [
        "--data-dir",
        data_dir,
        "--out",
        study_dir,
        "--ids",
        "q-1",
        "--passes",
        1,
        "--keep-work",
    ]
    with Command("run", "--model", MODEL, *options, "--sandbox", "none") as command:
        eventually(lambda: any(study_dir.glob("runs/**/[!.]*.json")))
        command.send_signal(signal.SIGKILL)
    (run,) = StudyFolder(study_dir).runs()
    assert (run.answer["count"], run.work) == (7, None)
    assert "stopped before it was saved" in run.missing["work"]


def test_a_whole_run_names_its_files_and_lacks_nothing(scripted_run, study_dir):
    run = scripted_run(call("bash", command="echo kept > note"), seven, keep_work=True)
    assert StudyFolder(study_dir).run(run.key) == run
    assert (run.missing, run.answer_shortened) == ({}, False)
    with tarfile.open(study_dir / run.work) as archive:
        assert archive.getnames() == ["./note"]


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def read_back_all_that_is_written(data, out, tmp_path):
    report = load_report(out, data_dir=data)
    export_runs(report.runs(), tmp_path / "runs.jsonl")
    export_scores(report, tmp_path / "scores.csv")
    label("failures", report, tmp_path / "labels")
    load_report(tmp_path / "runs.jsonl", data_dir=data, labels=tmp_path / "labels")
    return [run["answer"] for run in score_file(tmp_path / "scores.csv", data).runs]


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply",
    [
        lambda request: submit(request, count=3, method_summary="ab" * 10_000_000),
        lambda request: Reply(json.dumps({"deep": nested(150), "count": 3})),
        lambda request: Reply(
            json.dumps({f"key{n}": "x" * 99 for n in range(9999)} | {"count": 3})
        ),
    ],
    ids=["long", "deep", "wide"],
)
def test_an_outsized_answer_is_bounded_and_keeps_its_score(
    scripted_run, data_dir, study_dir, tmp_path, reply
):
    run = scripted_run(reply, limits=RunLimits(messages=3))
    assert run.answer_shortened
    assert len(json.dumps(run.answer)) < 125_000
    assert [
        each["count"] for each in read_back_all_that_is_written(data_dir, study_dir, tmp_path)
    ] == [3]


def test_an_outsized_answer_that_the_first_release_stored_can_be_exported(
    scripted_run, data_dir, study_dir, tmp_path
):
    scripted_run(seven)
    (path,) = study_dir.glob("runs/**/*.json")
    answer = {"count": 3, "deep": nested(150), "caveats": "x" * 20_000_000}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"answer": answer}))
    assert load_runs(study_dir)[0]["answer"] == answer
    assert [
        each["count"] for each in read_back_all_that_is_written(data_dir, study_dir, tmp_path)
    ] == [3]


@pytest.mark.slow
@pytest.mark.parametrize(
    "content", ["", '{"model": "pla', "[" * 100_000, '{"model": 3}', "\0" * 9], ids=range(5)
)
@pytest.mark.parametrize("file", ["runs/**/*.json", "protocols/player.json", "study.json"])
def test_a_damaged_file_is_named(scripted_run, scripted_study, data_dir, study_dir, file, content):
    scripted_run(seven)
    (path,) = study_dir.glob(file)
    path.write_text(content)
    with pytest.raises(
        (InputError, PrerequisiteError), match="player" if "pro" in file else path.name
    ):
        scripted_study()


def test_a_study_without_its_marker_is_named(scripted_run, data_dir, study_dir):
    scripted_run(seven)
    (study_dir / "study.json").unlink()
    for named in (study_dir, study_dir.parent):
        said = earthrecord("report", named, "--data-dir", data_dir, status=2).stderr
        assert f"{study_dir} holds records of runs, but no study.json" in " ".join(said.split())


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "name",
    [
        "out/runs/player/record/original/q-2.pass1.json",
        "out/spending/a.jsonl",
        "out/study.json",
        "data/references.jsonl",
        "runs.jsonl",
        "runs.jsonl.gz",
        "log.eval",
        "answers.parquet",
    ],
)
def test_a_named_pipe_is_named_and_not_waited_for(
    scripted_run, scripted_study, data_dir, tmp_path, name
):
    scripted_run(seven)
    (pipe := tmp_path / name).unlink(missing_ok=True)
    os.mkfifo(pipe)
    read = {".parquet": lambda: score_file(pipe, data_dir)}.get(pipe.suffix)
    read = read or (scripted_study if "/" in name else lambda: load_report(pipe, data_dir=data_dir))
    with pytest.raises(InputError, match=f"{pipe.name} is a pipe"):
        read()
