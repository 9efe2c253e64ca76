"""A reply is scored only if it is known to be the model's."""

import json

import pytest
from PIL import Image

from earthrecord.agent.provider_errors import error_in_body
from earthrecord.agent.wordings import CALL_MARKS, ERRORS, MODEL_ENDINGS
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.study import ModelEntry
from earthrecord.suites import SuiteOptions, run_suite, write_suite_sample
from support.model_server import MODEL, Body, HttpError, Reply, call, seven, steps
from support.replies import NO_OUTPUT, SEVEN, chat, first, function, stream
from support.suites import QUIET

pytestmark = pytest.mark.usefixtures("providers")

ONE = {"ids": ["q-1"], "passes": 1, "setting": "closed_book"}
STREAMING = ModelEntry(name="Streaming", model=MODEL, model_args={"stream": True})
RESPONSES, ANTHROPIC, GEMINI = "GPT-6 Sol", "Sonnet 5.5", "Gemini 3 Flash"
OUTAGE = {"code": 502, "message": "Upstream went away"}
FRAGMENT = {"content": {"role": "model", "parts": [{"text": "The ar"}]}}

# The model, its reply, and the tokens that this reports.
PROVIDERS_REPLIES = {
    "error": (MODEL, chat("", "error", error=OUTAGE), 110),
    "error beside stop": (MODEL, chat("The ar", "stop", error=OUTAGE), 110),
    "resources": (MODEL, chat("The ar", "insufficient_system_resource"), 110),
    "never seen": (MODEL, chat("The ar", "gpu_on_fire"), 110),
    "null": (MODEL, chat("The ar", None), 110),
    "nothing": (MODEL, chat(usage=NO_OUTPUT), 100),
    "nothing, no usage": (MODEL, chat(None, usage=None), 0),
    "lost call": (MODEL, chat("", "tool_calls"), 110),
    "cut call": (MODEL, chat("", "abort", calls=[function("submit", '{"count": ', id="a")]), 110),
    "no choice": (MODEL, Reply(changes={"choices": []}), 110),
    "unreadable choice": (MODEL, Reply(changes={"choices": [{"index": 0}]}), 110),
    "error as the body": (MODEL, Body({"error": {"code": 429, "message": "Busy"}}), 0),
    "error without a code": (MODEL, Body({"error": "Busy"}), 0),
    "another body": (MODEL, Body({"base_resp": {"status_code": 1002}}), 0),
    "a page": (MODEL, Body("<html>Sign in</html>", content_type="text/html"), 0),
    "cut JSON": (MODEL, Body('{"id": "1", "choi', content_type="application/json"), 0),
    "cut stream": (STREAMING, stream({"content": "The ar"}), 110),
    "error in a stream": (STREAMING, stream({"content": "The"}, last={"error": OUTAGE}), 110),
    "cancelled": (RESPONSES, Reply("The ar", changes={"status": "cancelled"}), 110),
    "failed": (RESPONSES, Reply(changes={"error": {"code": "odd", "message": "Odd"}}), 110),
    "no stop reason": (ANTHROPIC, Reply("The ar", changes={"stop_reason": None}), 110),
    "other": (GEMINI, Reply(changes={"candidates": [FRAGMENT | {"finishReason": "OTHER"}]}), 110),
    "no finish reason": (GEMINI, Reply(changes={"candidates": [FRAGMENT]}), 110),
    "no candidate": (GEMINI, Reply(changes={"candidates": []}), 110),
    "Gemini's error as the body": (GEMINI, Body({"error": OUTAGE}), 0),
}


@pytest.mark.parametrize("case", PROVIDERS_REPLIES)
def test_the_providers_reply_is_paid_for_and_only_its_request_is_repeated(
    scripted_study, model_server, study_dir, case
):
    name, reply, tokens = PROVIDERS_REPLIES[case]
    submitted = {"tool_calls": [function("submit", json.dumps(SEVEN), id="a", index=0)]}
    good = (lambda _: stream(submitted, finish="tool_calls")) if name is STREAMING else seven
    model_server.script = first(reply, reply, then=good)
    result = scripted_study(name, **ONE)
    (run,) = result.runs.values()
    assert (run.answer, run.replies, run.repeated_requests, run.messages) == (SEVEN, 1, 1, 4)
    assert sum(run.tokens) == result.spent.tokens == 2 * tokens + 110
    assert not list(StudyFolder(study_dir).faults())


def test_a_providers_reply_that_never_clears_is_a_fault_in_a_study_and_in_a_suite(
    scripted_study, model_server, tmp_path
):
    model_server.script = lambda request: chat("Ye", "error", error=OUTAGE)
    result = scripted_study(**ONE)
    assert (result.runs, result.spent.tokens, len(model_server.requests)) == ({}, 12 * 110, 12)
    assert ["HTTP 502: Upstream went away" in f.cause for f in result.faults.values()] == [True]
    folder = write_suite_sample("bigearthnet-txt", tmp_path / "patches").parent
    options = SuiteOptions(data_dir=folder, out=tmp_path / "suite", limit=1)
    asked = run_suite("bigearthnet-txt", MODEL, options, QUIET)
    assert (asked.is_complete, asked.overall, asked.endings.faults) == (False, {}, 3)


def test_repeating_a_request_stops_at_the_cap(scripted_study, model_server):
    model_server.script = lambda request: chat("The ar", "error")
    result = scripted_study(max_tokens=200, **ONE)
    assert (len(model_server.requests), result.cap, result.faults) == (2, "--max-tokens 200", {})


@pytest.mark.parametrize("finish", [None, "gpu_on_fire", "error", "stop"])
def test_a_usable_call_is_the_models_whatever_its_ending_and_needs_no_id(
    scripted_run, model_server, finish
):
    run = scripted_run(chat(None, finish, calls=[function("submit", json.dumps(SEVEN))]), **ONE)
    assert (run.answer, len(model_server.requests), sum(run.tokens)) == (SEVEN, 1, 110)


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        (MODEL, chat("Hm.", "eos_token")),
        (MODEL, chat("Hm.", "END_TURN")),
        (MODEL, chat("", "length")),
        (MODEL, chat("", "stop")),
        (MODEL, chat("", "tool_calls", calls=[function("submit", "{oops", id="a")])),
        (ANTHROPIC, Reply()),
        (RESPONSES, Reply()),
        (GEMINI, Reply(changes={"candidates": [{"finishReason": "UNEXPECTED_TOOL_CALL"}]})),
    ],
)
def test_a_poor_reply_of_the_model_is_never_asked_for_again(scripted_run, name, reply):
    run = scripted_run(reply, seven, name=name, **ONE)
    assert (run.ending, run.replies, run.repeated_requests) == ("submitted", 2, 0)


def test_an_empty_turn_is_filled_before_it_is_sent_back(scripted_run, model_server):
    scripted_run(chat(""), seven, **ONE)
    assert model_server.requests[1].messages[2] == {"role": "assistant", "content": "(no content)"}


def test_a_number_too_long_to_read_is_a_tool_error(scripted_run, model_server, study_dir):
    arguments = json.dumps(SEVEN).replace("7", "9" * 5000)
    run = scripted_run(chat("", calls=[function("submit", arguments, id="a")]), seven, **ONE)
    assert (run.answer, run.refused_submits, run.repeated_requests) == (SEVEN, 1, 0)
    assert "5,000 digits" in model_server.requests[1].results[0]


def test_a_streamed_call_is_mended_across_its_pieces(scripted_run, model_server):
    def in_pieces(text):
        pieces = [{"function": {"arguments": text[n : n + 900]}} for n in range(0, len(text), 900)]
        calls = [function("submit", ""), *pieces]
        return stream(*({"tool_calls": [{"index": 0} | c]} for c in calls), finish="tool_calls")

    right = json.dumps(SEVEN)
    run = scripted_run(
        in_pieces(right.replace("7", "9" * 5000)), in_pieces(right), name=STREAMING, **ONE
    )
    assert (run.answer, run.refused_submits, run.repeated_requests) == (SEVEN, 1, 0)


@pytest.mark.parametrize("name", [MODEL, RESPONSES, ANTHROPIC])
def test_half_a_character_is_the_models_in_its_text_and_in_a_call(
    scripted_run, model_server, study_dir, name
):
    calls = [("bash", {"command": "echo \ud83d"}), ("view_image", {"path": "/\ud83d"})]
    run = scripted_run(Reply("Look \ud83d."), Reply(calls=calls), seven, name=name)
    assert (run.ending, run.replies, run.repeated_requests) == ("submitted", 3, 0)
    assert run.transcript
    assert "Look \\ufffd." in json.dumps(model_server.requests[1].messages)
    assert not list(StudyFolder(study_dir).faults())


@pytest.mark.parametrize(
    "error",
    [
        HttpError(400, "This account is blocked.", "invalid_request_error"),
        HttpError(400, "Bad input length prefix in field 3."),
    ],
)
def test_an_unknown_error_is_a_fault_though_inspect_takes_it_for_an_ending(
    scripted_study, model_server, error
):
    model_server.script = steps(Reply("Hm."), error)
    result = scripted_study(**ONE)
    assert (result.runs, [error.message in f.cause for f in result.faults.values()]) == ({}, [True])


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (HttpError(400, "max_tokens must be at least 1, got -808."), "context_overflow"),
        (HttpError(400, "Inappropriate content.", "data_inspection_failed"), "refusal"),
        (Body({"error": {"code": 400, "message": "maximum context length"}}), "context_overflow"),
        (chat("", "sensitive"), "refusal"),
    ],
)
def test_a_full_context_or_a_refusal_later_in_a_run_is_the_models_ending(
    scripted_run, error, ending
):
    assert scripted_run(Reply("Hm."), error, limits=RunLimits(messages=20), **ONE).ending == ending


@pytest.mark.parametrize(
    "error",
    [
        HttpError(500, "image input is not supported - hint: provide the mmproj"),
        HttpError(404, "No endpoints found that support image input"),
    ],
)
def test_a_model_that_cannot_see_goes_on_without_the_image(
    scripted_run, model_server, tmp_path, error
):
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    view = call("view_image", path=str(tmp_path / "a.png"))
    run = scripted_run(view, lambda request: error if request.images else seven(request))
    assert (run.ending, run.images_dropped, len(model_server.requests)) == ("submitted", 1, 3)


QUOTA = "You exceeded your current quota. See https://help.example/error-code#token-limit"


@pytest.mark.parametrize(
    ("status", "words", "code", "meaning"),
    [
        (429, QUOTA, "insufficient_quota", "rate"),
        (429, f"Free allocated quota exceeded. {QUOTA}", "insufficient_quota", "quota"),
        (429, "You have reached your API usage limits", "rate_limit_error", "quota"),
        (429, "No.", "enforced_spend_limit_reached", "quota"),
        (429, "It has exceeded its monthly spending cap", "RESOURCE_EXHAUSTED", "quota"),
        (429, "Request too large for m in org on tokens per min (TPM)", None, "over_limit"),
        (413, "Request too large for m on tokens per minute (TPM)", None, "over_limit"),
        (200, "Slow down", 429, "rate"),
        (200, "Slow down", "rate_limit_exceeded", "rate"),
        (200, "No", 401, "key"),
        (200, "No", "402", "quota"),
        (500, "tools param requires --jinja flag", None, "no_tools"),
        (500, "Context size has been exceeded.", None, "outage"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 32768", None, "overflow"),
        (403, 'm requires moderation. Your input was flagged for "x".', None, "refusal"),
        (400, "Bad schema for view_image", None, "rejected"),
        (418, "Never seen", None, "rejected"),
        (599, "Never seen", None, "outage"),
    ],
)
def test_what_an_error_means(status, words, code, meaning):
    assert error_in_body(status, {"error": {"message": words, "code": code}}, {}).meaning == meaning


def test_every_wording_has_its_source():
    assert all(row.source for row in (*ERRORS, *MODEL_ENDINGS.values(), *CALL_MARKS))
