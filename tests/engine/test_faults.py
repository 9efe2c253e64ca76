"""A fault is never an answer, and a model's own outcome is never rolled again."""

import socket
import threading
import time
import zipfile

import pytest
from inspect_ai.log import read_eval_log

from earthrecord.errors import PrerequisiteError
from earthrecord.records import RunLimits, StudyFolder
from support.model_server import HttpError, ModelServer, Reply, call, seven, steps

ONE = {"ids": ["q-1"], "passes": 1, "setting": "closed_book"}


def test_retries_are_bounded_and_the_other_runs_go_on(scripted_study, model_server):
    model_server.script = lambda r: HttpError(500) if "q-1" in r.question else seven(r)
    result = scripted_study(setting="closed_book", passes=1)
    assert [key.question for key in (*result.faults, *result.runs)] == ["q-1", "q-2"]
    assert len(model_server.requests) == 3 * 4 + 1


def test_a_run_that_has_cost_money_is_given_more_tries(scripted_run, model_server, study_dir):
    errors = [HttpError(500)] * 6
    scripted_run(Reply("Thinking."), lambda r: errors.pop() if errors else seven(r), **ONE)
    assert not list(StudyFolder(study_dir).faults())


@pytest.mark.slow
def test_waiting_on_a_rate_limit_is_visible_and_costs_no_working_time(
    scripted_run, model_server, capsys
):
    errors = [HttpError(429, "Slow down.", headers={"Retry-After": "4"})]
    started = time.monotonic()
    run = scripted_run(
        lambda r: errors.pop() if errors else seven(r), limits=RunLimits(working_time_s=2), **ONE
    )
    assert time.monotonic() - started > 4
    assert (run.ending, len(model_server.requests)) == ("submitted", 2)
    assert run.working_time_s < 2
    assert "waiting 4 s for a rate limit (429)" in capsys.readouterr().err


@pytest.mark.slow
def test_a_time_limit_in_a_stalled_request_is_a_fault(scripted_run, model_server, study_dir):
    def stall_once(request):
        time.sleep(6 if len(model_server.requests) == 2 else 0)
        return seven(request)

    run = scripted_run(Reply('{"count": 1}'), stall_once, limits=RunLimits(working_time_s=3), **ONE)
    (fault,) = StudyFolder(study_dir).faults()
    assert ("stalled" in fault.cause, run.answer["count"]) == (True, 7)


@pytest.mark.slow
def test_a_time_limit_among_slow_answers_is_the_models_own(scripted_run, study_dir):
    run = scripted_run(
        lambda _: time.sleep(0.9) or Reply("Hm."), limits=RunLimits(working_time_s=2), **ONE
    )
    assert run.ending == "time_limit"
    assert not list(StudyFolder(study_dir).faults())


@pytest.mark.parametrize(("limit", "ending"), [(300, "refusal"), (4, "message_limit")])
def test_a_refusal_is_recorded_once_and_its_text_is_no_answer(
    scripted_run, scripted_study, model_server, limit, ending
):
    limits = RunLimits(messages=limit)
    run = scripted_run(
        HttpError(400, '{"count": 7}', "content_policy_violation"), limits=limits, **ONE
    )
    assert (run.ending, run.answer, run.reason) == (ending, None, '{"count": 7}')
    asked = len(model_server.requests)
    scripted_study(limits=limits, **ONE)
    assert len(model_server.requests) == asked


@pytest.mark.slow
def test_a_spent_quota_calls_off_a_run_in_a_long_command_and_no_file_holds_the_key(
    scripted_study, model_server, study_dir
):
    def script(request):
        if "q-1" in request.question:
            return call("bash", command="sleep 600")
        time.sleep(0.5)
        return HttpError(429, "No credit on sk-scripted-key.", "insufficient_quota")

    model_server.script = script
    with pytest.raises(PrerequisiteError, match="is spent"):
        scripted_study(passes=1, max_samples=2)
    faults = list(StudyFolder(study_dir).faults())
    assert [fault.called_off for fault in faults] == [True, True]
    for fault in faults:
        assert zipfile.is_zipfile(study_dir / fault.transcript)
        log = read_eval_log(str(study_dir / fault.transcript), resolve_attachments=True)
        assert "sk-scripted" not in log.model_dump_json() + fault.cause
    assert "No credit on [key]" in log.model_dump_json()


@pytest.mark.slow
def test_a_server_that_is_starting_is_waited_for_but_not_for_ever(
    scripted_study, monkeypatch, capsys
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("SCRIPTED_BASE_URL", f"http://127.0.0.1:{port}/v1")
    with pytest.raises(PrerequisiteError, match="cannot be reached"):
        scripted_study(server_wait_s=0.3, **ONE)
    done = threading.Event()

    def serve_late():
        time.sleep(2)
        with ModelServer(port) as server:
            server.script = seven
            done.wait(60)

    threading.Thread(target=serve_late, daemon=True).start()
    assert not scripted_study(**ONE).missing
    done.set()
    assert "its server, which does not answer" in capsys.readouterr().err


def test_a_record_splits_model_time_from_tool_time(scripted_study, model_server):
    both = Reply(calls=[("bash", {"command": "sleep 1"})] * 2)
    model_server.script = steps(both, lambda request: time.sleep(0.5) or seven(request))
    (run,) = scripted_study(ids=["q-1"], passes=1).runs.values()
    assert run.tool_time_s >= 1
    assert run.model_time_s >= 0.5
    assert run.model_time_s + run.tool_time_s <= run.working_time_s
