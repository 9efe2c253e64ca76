"""A wrong set-up stops its model within a few requests, and nothing is recorded."""

import json
import ssl
import subprocess
from itertools import count

import pytest

from earthrecord.cli.summaries.run import summary
from earthrecord.errors import PrerequisiteError
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.report import load_report
from earthrecord.study import StudyOptions, run_models
from earthrecord.suites import SuiteOptions, run_suite, write_suite_sample
from support.benchmarks import question, write_benchmark
from support.command import earthrecord
from support.model_server import MODEL, HttpError, ModelServer, Reply, call, seven, steps
from support.replies import SEVEN, first
from support.suites import QUIET

CLOSED = {"setting": "closed_book"}
TOO_SMALL = HttpError(400, "request (1329 tokens) exceeds the available context size (768 tokens)")
AS_TEXT = f"<tool_call>{json.dumps({'name': 'submit', 'arguments': SEVEN})}</tool_call>"
_numbers = count()

WRONG = {
    "context": (TOO_SMALL, r"too small for a run's first request.*\(768 tokens\).*--ctx-size"),
    "calls as text": (Reply(AS_TEXT), "leaves them in the text.*<tool_call>.*--tool-call-parser"),
    "no parser": (
        HttpError(400, '"auto" tool choice requires --enable-auto-tool-choice'),
        "takes no tools.*--tool-call-parser",
    ),
    "never seen": (
        lambda request: HttpError(400, f"Odd frobnication in request a{next(_numbers)}f."),
        "refused 5 requests in a row.*Odd frobnication",
    ),
    "over the limit": (
        HttpError(429, "Request too large for m on tokens per min (TPM): Limit 30, Requested 90."),
        "waiting cannot help.*Requested 90",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", WRONG)
def test_a_thousand_runs_find_it_out_at_once_and_go_on_after_the_repair(
    scripted_study, model_server, data_dir, study_dir, case
):
    reply, said = WRONG[case]
    model_server.script = steps(reply)
    with pytest.raises(PrerequisiteError, match=said):
        scripted_study(passes=500, **CLOSED)
    assert len(model_server.requests) <= 12
    assert not list(StudyFolder(study_dir).runs())
    model_server.script = seven
    assert scripted_study(**CLOSED).score("closed_book").percent == 100
    endings = load_report(study_dir, data_dir=data_dir).to_dict()["endings"]["player"]
    assert (endings["faults"], endings["repeated_runs"]) == (0, 0)


def test_a_refusal_of_every_second_request_is_found_too(scripted_study, model_server):
    model_server.script = steps(Reply("Hm."), HttpError(400, "Roles must alternate."))
    with pytest.raises(PrerequisiteError, match="Roles must alternate"):
        scripted_study(passes=500, max_samples=1, **CLOSED)
    assert len(model_server.requests) == 10


@pytest.mark.slow
def test_a_server_that_has_never_worked_is_given_up_after_ten_runs(scripted_study, model_server):
    model_server.script = steps(HttpError(500, "Template error."))
    with pytest.raises(PrerequisiteError, match="Template error"):
        scripted_study(passes=500, max_samples=1, **CLOSED)
    assert len(model_server.requests) == 10 * 4


def test_a_content_filter_that_lets_nothing_through_is_no_score(
    scripted_study, model_server, data_dir, study_dir
):
    write_benchmark(data_dir, [question(f"q-{n}") for n in range(99)])
    model_server.script = steps(HttpError(400, "Filtered by policy.", "content_filter"))
    with pytest.raises(PrerequisiteError, match=r"refused every question.*Filtered by policy"):
        scripted_study(**CLOSED)
    assert not list(StudyFolder(study_dir).runs())


@pytest.mark.slow
def test_a_question_that_is_always_refused_holds_up_no_other(scripted_study, model_server):
    model_server.script = lambda r: HttpError(400, "Odd.") if "q-1" in r.question else seven(r)
    result = scripted_study(max_samples=1, **CLOSED)
    assert ({key.question for key in result.faults}, len(result.runs)) == ({"q-1"}, 3)


@pytest.mark.slow
def test_refused_questions_go_last_when_the_study_goes_on(
    scripted_study, model_server, data_dir, study_dir
):
    write_benchmark(data_dir, [question(f"q-{n}") for n in range(1, 8)])
    model_server.script = lambda r: seven(r) if "q-7" in r.question else HttpError(400, "Odd.")
    for recorded in ([], ["q-7"]):
        with pytest.raises(PrerequisiteError):
            scripted_study(passes=1, max_samples=1, **CLOSED)
        assert [run.question for run in StudyFolder(study_dir).runs()] == recorded


@pytest.mark.parametrize(
    "text",
    [
        '[TOOL_CALLS] [{"name": "submit", "arguments": {"count": 7}}]',
        '[TOOL_CALLS]submit[ARGS]{"count": 7}',
        '<|python_tag|>{"name": "submit", "parameters": {"count": 7}}',
        "<tool_call>\n<function=submit>\n<parameter=count>7</parameter>",
        '<\uff5ctool▁call▁begin\uff5c>function<\uff5ctool▁sep\uff5c>submit\n```json\n{"count": 7}',
        '<|tool_call_begin|>functions.submit:0<|tool_call_argument_begin|>{"count": 7}',
        "<tool_call>submit<arg_key>count</arg_key>",
        '<|channel|>commentary to=functions.submit <|message|>{"count": 7}',
        '<minimax:tool_call><invoke name="submit">',
        "<|tool_call>call:submit{count:7}<tool_call|>",
        "[submit(count=7)]",
        '<never-seen>{"tool": "submit", "input": {"count": 7}}</never-seen>',
    ],
)
def test_a_run_too_short_for_a_second_call_in_text_is_not_scored_either(
    scripted_study, model_server, study_dir, text
):
    model_server.script = steps(Reply(text))
    with pytest.raises(PrerequisiteError, match="leaves them in the text"):
        scripted_study(ids=["q-1"], passes=1, limits=RunLimits(messages=3), **CLOSED)
    assert not list(StudyFolder(study_dir).runs())


def test_calls_in_text_are_the_models_once_the_server_has_made_a_real_one(scripted_run):
    run = scripted_run(call("bash", command="true"), Reply(AS_TEXT), limits=RunLimits(messages=14))
    assert (run.ending, run.called_tools) == ("message_limit", True)


def test_a_model_that_never_calls_a_tool_is_scored_with_a_warning(
    scripted_study, model_server, data_dir, study_dir, capsys
):
    model_server.script = steps(Reply('I would submit {"count": 1}, or {"name": "submit"}.'))
    result = scripted_study(limits=RunLimits(messages=6), **CLOSED)
    assert result.score("closed_book").percent == 0
    assert "chat template" in capsys.readouterr().err
    assert "chat template" in next(summary(result))
    assert "chat template" in " ".join(load_report(study_dir, data_dir=data_dir).warnings())


def test_the_other_models_go_on(model_server, data_dir, study_dir):
    model_server.script = lambda r: TOO_SMALL if r.body["model"] == "player" else seven(r)
    options = StudyOptions(data_dir=data_dir, out=study_dir, **CLOSED)
    with pytest.raises(PrerequisiteError, match="player is too small"):
        run_models([MODEL, f"{MODEL}2"], options, QUIET)
    assert [run.model for run in StudyFolder(study_dir).runs()] == ["player2"] * 6


@pytest.mark.parametrize(
    ("error", "said"),
    [(TOO_SMALL, "--reply-tokens"), (HttpError(500, "image input is not supported"), "can see")],
)
def test_a_suite_stops_too(model_server, tmp_path, error, said):
    model_server.script = steps(error)
    folder = write_suite_sample("bigearthnet-txt", tmp_path / "patches").parent
    with pytest.raises(PrerequisiteError, match=said):
        run_suite("bigearthnet-txt", MODEL, SuiteOptions(data_dir=folder, out=tmp_path), QUIET)
    assert not list(tmp_path.rglob("runs"))


def test_one_bad_request_among_good_ones_stops_nothing(scripted_study, model_server):
    model_server.script = first(*[HttpError(400, "Odd.")] * 4)
    assert not scripted_study(max_samples=1, **CLOSED).missing


@pytest.mark.slow
def test_an_untrusted_certificate_is_named_at_once_and_its_remedy_works(
    data_dir, study_dir, tmp_path
):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ModelServer()
    server.socket, server.script = context.wrap_socket(server.socket, server_side=True), seven
    env = {name: value.replace("http:", "https:") for name, value in server.environ.items()}
    run = (
        "run",
        "--model",
        MODEL,
        "--data-dir",
        data_dir,
        "--out",
        study_dir,
        "--setting",
        "closed_book",
    )
    with server:
        said = earthrecord(*run, env=env, status=2).stderr
        assert "self-signed certificate" in said
        assert "SSL_CERT_FILE" in said
        assert "waiting" not in said
        earthrecord(*run, env=env | {"SSL_CERT_FILE": str(certificate)})
