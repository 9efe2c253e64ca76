"""`doctor --model` says what an endpoint can do."""

import json

import pytest

from earthrecord.doctor import diagnose_model
from support.command import earthrecord
from support.model_server import MODEL, NOTES, HttpError, Reply, call
from support.replies import chat

ANSWER = NOTES | {"year": 2009, "area_ha": 12.5, "direction": "increase"}
ANSWER |= {"years": [2001, 2011], "interval": [1, 2]}


def sound(request):
    if request.images:
        return Reply("Yellow, green.")
    if not request.body.get("tools"):
        return Reply("OK")
    return call("bash", command="ls") if "bash" in request.tools else call("submit", **ANSWER)


def findings(name=MODEL):
    return {topic: (state, text) for topic, state, text in diagnose_model(name)}


@pytest.mark.parametrize(
    ("name", "models"),
    [
        (MODEL, {"data": [{"id": "other"}, {"id": "player", "max_model_len": 131072}]}),
        ("GPT-6 Sol", {"data": [{"id": "gpt-6-sol", "context_length": 131072}]}),
        ("Sonnet 5.5", {"data": [{"id": "claude-sonnet-5-5", "max_input_tokens": 131072}]}),
        ("Gemini 3 Flash", {"inputTokenLimit": 131072}),
    ],
)
def test_a_sound_endpoint_passes_in_four_requests(model_server, providers, name, models):
    model_server.script, model_server.models = sound, models
    found = findings(name)
    assert {topic: state for topic, (state, _) in found.items()} == dict.fromkeys(
        ("endpoint", "usage", "tools", "schemas", "images", "context"), "ok"
    )
    assert ("131,072" in found["context"][1], len(model_server.requests)) == (True, 4)


def has_tools(request):
    return request.body.get("tools")


def has_submit(request):
    return has_tools(request) and "submit" in request.tools


def is_asked_to_submit(request):
    return has_submit(request) and "bash" not in request.tools


AS_TEXT = json.dumps({"name": "bash", "arguments": {"command": "ls"}})
MANY_TOKENS = {"prompt_tokens": 1500, "completion_tokens": 5}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("applies", "reply", "topic", "state", "said"),
    [
        (bool, HttpError(401, "Bad sk-scripted-key"), "endpoint", "FAILED", "Bad [key]"),
        (bool, chat("OK", usage=None), "usage", "note", "no cap"),
        (has_tools, Reply("I cannot."), "tools", "FAILED", "chat template drops the tools"),
        (has_tools, chat("I cannot.", usage=MANY_TOKENS), "tools", "FAILED", "called no tool"),
        (has_tools, Reply(AS_TEXT), "tools", "FAILED", "--tool-call-parser"),
        (has_tools, HttpError(400, "Odd."), "tools", "FAILED", "Odd."),
        (has_submit, HttpError(400, "No anyOf."), "schemas", "FAILED", "No anyOf."),
        (
            is_asked_to_submit,
            call("submit", **ANSWER | {"year": "2009"}),
            *("schemas", "FAILED", "values as text"),
        ),
        (lambda r: r.images, HttpError(400, "No image."), "images", "note", "No image."),
        (lambda r: r.images, Reply("Red."), "images", "note", "may not see"),
        (bool, Reply("OK"), "context", "note", "does not tell"),
    ],
)
def test_each_defect_is_named(model_server, applies, reply, topic, state, said):
    model_server.script = lambda request: reply if applies(request) else sound(request)
    found_state, text = findings()[topic]
    assert (found_state, said in text) == (state, True), text


@pytest.mark.slow
def test_the_command_exits_with_1_only_if_runs_could_not_work(model_server):
    model_server.script = lambda request: Reply("Red.") if request.images else sound(request)
    assert "images: note" in earthrecord("doctor", "--model", MODEL).stdout
    model_server.script = lambda request: Reply("OK")
    assert "tools: FAILED" in earthrecord("doctor", "--model", MODEL, status=1).stdout
    earthrecord("doctor", "--model", "baseline/naive", status=2)
