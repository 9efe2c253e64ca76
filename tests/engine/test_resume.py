"""Nothing is lost and nothing is paid for twice, whatever happens to the process."""

import json
import random
import signal
import threading
import time
from collections import Counter

import pytest
from inspect_ai.log import read_eval_log

from earthrecord.errors import InputError
from earthrecord.records import StudyFolder
from earthrecord.study import StudyOptions, run_models
from support.benchmarks import mark_as_published, question, write_benchmark
from support.command import Command, earthrecord, eventually
from support.model_server import MODEL, ModelServer, Reply, seven, steps


def many(data, count):
    write_benchmark(data, [question(f"q-{n}", question=f"q-{n}") for n in range(count)])


def arguments(data, out, *flags):
    place = ("--data-dir", data, "--out", out)
    return ("run", "--model", MODEL, *place, "--setting", "closed_book", "--passes", 1, *flags)


def asked(requests):
    return [request.question.split()[0] for request in requests]


@pytest.mark.slow
def test_after_a_kill_at_any_moment_no_finished_run_is_asked_again(
    model_server, data_dir, study_dir
):
    many(data_dir, 60)
    model_server.script, chance = steps(Reply("Hm."), seven), random.Random(5)
    finished = {}
    for stop in [signal.SIGKILL, signal.SIGINT, *[signal.SIGKILL] * 6]:
        before = len(model_server.requests)
        goal = before + chance.choice([0, 4, 9, 13, 17])
        with Command(*arguments(data_dir, study_dir, "--max-samples", 4)) as command:
            eventually(lambda goal=goal: len(model_server.requests) >= goal)
            time.sleep(chance.uniform(0, 0.5 if goal == before else 0.03))
            command.send_signal(stop)
            command.wait()
        assert finished.keys().isdisjoint(asked(model_server.requests[before:]))
        now = {run.question: run for run in StudyFolder(study_dir).runs()}
        assert finished.items() <= now.items()
        finished = now
    assert 0 < len(finished) < 60
    before = len(model_server.requests)
    assert "100.0% (60 of 60 solved)" in earthrecord(*arguments(data_dir, study_dir)).stdout
    assert len(model_server.requests) - before == 2 * (60 - len(finished))
    # A kill may come between a record and its transcript. The record then says so.
    assert all(run.transcript or "transcript" in run.missing for run in finished.values())
    for run in (run for run in finished.values() if run.transcript):
        assert read_eval_log(str(study_dir / run.transcript)).samples[0].id == run.question


@pytest.mark.slow
def test_ctrl_c_between_an_answer_and_its_record_loses_nothing(
    model_server, data_dir, study_dir, require_backend
):
    def answer_and_stop(request):
        threading.Timer(0.5, command.send_signal, [signal.SIGINT]).start()
        return seven(request)

    # Saving these takes over a second.
    busy = Reply(calls=[("bash", {"command": "head -c 60000000 /dev/urandom > a"})])
    model_server.script = steps(busy, answer_and_stop)
    flags = (
        "--setting",
        "record",
        "--ids",
        "q-1",
        "--sandbox",
        require_backend("bubblewrap"),
        "--keep-work",
    )
    with Command(*arguments(data_dir, study_dir, *flags)) as command:
        command.wait()
    (run,) = StudyFolder(study_dir).runs()
    assert "Stopped" in command.stderr
    assert (run.answer["count"], run.tool_calls, run.input_tokens) == (7, 1, 200)
    assert len(read_eval_log(str(study_dir / run.transcript)).samples[0].messages) == 6


@pytest.mark.slow
def test_two_processes_share_the_work_and_one_finishes_that_of_a_killed_third(
    model_server, data_dir, study_dir
):
    many(data_dir, 24)
    held = threading.Event()
    model_server.script = lambda request: held.wait(60) and seven(request)
    flags = arguments(data_dir, study_dir, "--max-samples", 2)
    with Command(*flags) as first, Command(*flags) as second:
        eventually(lambda: len(model_server.requests) == 4)
        refused = earthrecord(*flags, "--message-limit", 9, status=2)
        with Command(*flags):
            eventually(lambda: len(model_server.requests) == 6)
        held.set()
        assert (first.wait(), second.wait()) == (0, 0)
    assert "message limit: was 300, now 9" in refused.stderr
    assert sorted(Counter(asked(model_server.requests)).values()) == [1] * 22 + [2] * 2
    assert (
        len(list(study_dir.glob("transcripts/**/*.eval")))
        == len(list(StudyFolder(study_dir).runs()))
        == 24
    )
    assert first.stdout == second.stdout


@pytest.mark.slow
def test_another_address_extends_a_study_and_another_option_needs_a_name(
    scripted_study, data_dir, study_dir
):
    scripted_study(setting="closed_book", passes=1, ids=["q-1"])
    with ModelServer() as moved:
        moved.script = seven
        earthrecord(*arguments(data_dir, study_dir), env=moved.environ)
        assert len(moved.requests) == 1
    low = arguments(data_dir, study_dir, "--reasoning-effort", "low")
    assert 'reasoning effort: was null, now "low"' in earthrecord(*low, status=2).stderr
    earthrecord(*low, "--name", "player-low")
    assert Counter(run.model for run in StudyFolder(study_dir).runs()) == {
        "player": 2,
        "player-low": 2,
    }


@pytest.mark.slow
def test_full_is_the_published_protocol_for_each_named_model(model_server, data_dir, study_dir):
    lines = [question("a"), question("b", **{"class": "recognition"})]
    lines += [question("a", version=version, view=version) for version in ("altered", "placebo")]
    write_benchmark(data_dir, lines)
    model_server.script = seven
    options = StudyOptions(
        data_dir=data_dir,
        out=study_dir,
        sandbox="none",
        passes=1,
        full=True,
        with_no_image=True,
        max_samples=4,
    )
    for result in run_models([MODEL, "openai-api/scripted/second"], options):
        assert sorted(" ".join(key[1:4]) for key in result.runs) == [
            *("closed_book original a", "closed_book original b", "no_image original b"),
            *("record altered a", "record original a", "record original b", "record placebo a"),
        ]
    assert Counter(r.body["model"] for r in model_server.requests) == {"player": 7, "second": 7}
    with pytest.raises(InputError, match="both be recorded as 'player'"):
        run_models([MODEL, "openai-api/other/player"], options)


@pytest.mark.slow
def test_it_says_first_whether_the_study_will_be_comparable(
    scripted_study, model_server, data_dir, study_dir, capsys
):
    said = []
    model_server.script = lambda request: said.append(capsys.readouterr().err) or seven(request)
    scripted_study(ids=["q-1"], passes=1)
    assert "not be comparable with the published one: the questions were not downloaded" in said[0]
    mark_as_published(data_dir)
    scripted_study(ids=["q-2"], passes=1)
    assert "2 answerable questions without three runs; no sandbox" in said[1]
    scripted_study(setting="closed_book")
    assert "will be comparable" in "".join(said[2:])
    (data_dir / "references.jsonl").write_text((data_dir / "references.jsonl").read_text() + "\n")
    assert "has been changed" in earthrecord(*arguments(data_dir, study_dir, "--dry-run")).stdout
    assert json.loads((study_dir / "protocols/player.json").read_text())["agent"] == "built-in"
