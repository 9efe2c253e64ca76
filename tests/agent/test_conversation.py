"""What a model is told and given, and how its run ends, seen from the model's side of HTTP."""

import base64
import io
import json

import numpy as np
import pytest
import rasterio
from inspect_ai.log import read_eval_log
from PIL import Image

from earthrecord.agent.briefs import answer_schema
from earthrecord.data.questions import AnswerField
from earthrecord.records import RunLimits
from support.model_server import MODEL, NOTES, HttpError, Reply, call, seven, submit

IE = {"type": "string", "enum": ["insufficient_evidence"]}


@pytest.mark.parametrize(
    ("field", "forms"),
    [
        ({"kind": "set"}, [{"type": "array", "items": {"type": "integer"}}, IE]),
        ({"kind": "choice"}, [{"type": "integer"}, IE]),
        ({"kind": "year"}, [{"type": "number"}, IE]),
        (
            {"kind": "num", "alt": ["never"]},
            [{"type": "number"}, IE | {"enum": ["never", *IE["enum"]]}, {"type": "null"}],
        ),
    ],
)
def test_field_schemas(field, forms):
    schema = answer_schema([AnswerField(name="a_b", **field)], with_data=True)
    assert schema["properties"]["a_b"] == {"anyOf": forms, "description": "a b"}


def test_choices_intervals_and_the_order_of_the_schema():
    fields = [
        AnswerField(name="way", kind="choice", options=["up"], enum=["no"], desc="Which way"),
        AnswerField(name="span", kind="ci", desc="Ignored"),
    ]
    schema = answer_schema(fields, with_data=True)
    assert schema["required"] == ["way", "span", *NOTES]
    way, span = (schema["properties"][field.name] for field in fields)
    assert way == {"type": "string", "enum": ["up", *IE["enum"]], "description": "Which way"}
    assert span["anyOf"] == [{"type": "array", "items": {"type": "number"}}, {"type": "null"}]
    assert "95%" in span["description"]


@pytest.mark.parametrize(
    ("setting", "tools", "message"),
    [
        ("record", ["bash", "python", "text_editor", "view_image"], "Question q-1?"),
        ("no_image", ["bash", "python", "text_editor"], "Question q-1?"),
        ("closed_book", [], "Question q-1?\n\nLongitude 1 to 2, latitude 3 to 4."),
    ],
)
def test_each_setting_has_its_tools_and_message(
    scripted_run, model_server, setting, tools, message
):
    run = scripted_run(seven, setting=setting)
    (request,) = model_server.requests
    assert list(request.tools) == [*tools, "submit"]
    assert request.question == message
    assert ("README.md" in request.system) == bool(tools)
    assert ("datasets_used" in run.answer) == bool(tools)
    assert (run.sandbox is not None) == bool(tools)
    assert "submit" not in request.system


def test_a_broken_submission_may_be_mended_and_the_first_valid_one_counts(
    scripted_run, model_server
):
    broken = [{"count": "7"}, {"confidence": 80.0}, {"confidence": 101}, {"extra": 1}]
    attempts = [call("submit", **NOTES | {"count": 7} | change) for change in broken]
    two = Reply(calls=[("submit", NOTES | {"count": n}) for n in (7, 8)])
    run = scripted_run(*attempts, call("submit", count=7), Reply("Thinking."), two)
    assert run.answer == NOTES | {"count": 7}
    assert (run.status, run.ending, run.tool_calls) == ("ok", "submitted", 0)
    assert [result[:5] for result in model_server.requests[-1].results] == ["Error"] * 5
    assert "submit()" in json.dumps(model_server.requests[-1].messages[-1])


@pytest.mark.parametrize(
    ("text", "answer"), [('{"count": 7}', {"count": 7}), ("[7]", None), ("Seven.", None)]
)
def test_at_the_message_limit_the_last_output_is_read_as_json(scripted_run, text, answer):
    run = scripted_run(Reply(text), setting="closed_book", limits=RunLimits(messages=7))
    assert (run.status, run.ending, run.answer) == ("timeout", "message_limit", answer)
    assert run.messages == 7


def test_the_time_limit_ends_a_run_inside_a_command(scripted_run):
    run = scripted_run(call("bash", command="sleep 600"), limits=RunLimits(working_time_s=2))
    assert (run.status, run.ending, run.answer) == ("timeout", "time_limit", None)


def test_a_full_context_is_the_models_outcome_and_its_error_no_answer(scripted_run, model_server):
    full = HttpError(400, '{"count": 7}', "context_length_exceeded")
    run = scripted_run(Reply("Hm."), full, setting="closed_book")
    assert (run.ending, run.answer, len(model_server.requests)) == ("context_overflow", None, 2)


@pytest.mark.slow
def test_the_viewer_goes_by_content_and_its_errors_are_the_agents_to_see(
    scripted_run, model_server, backend
):
    gif = "python3 -c \"from PIL import Image; Image.new('L', (1, 1)).save('a.txt', 'GIF')\""
    files = f"{gif}; echo text > b.png; head -c 8388609 /dev/zero > c.png; echo GIF89a > e.gif"
    names = ("a.txt", "b.png", "c.png", "d.png", "e.gif")
    views = Reply(calls=[("view_image", {"path": f"/work/{name}"}) for name in names])
    run = scripted_run(call("bash", command=files), views, seven, sandbox=backend)
    request = model_server.requests[-1]
    assert [image[:26] for image in request.images] == ["data:image/gif;base64,R0lG"]
    said = ["/work/a.txt", "not a PNG", "over 8 MiB", "No such file", "damaged"]
    assert all(part in result for part, result in zip(said, request.results[1:], strict=True))
    assert (run.image_views, run.tool_calls) == (5, 6)


@pytest.mark.parametrize("bands", [1, 3])
def test_the_viewer_stretches_a_16_bit_picture_without_its_nodata(
    bands, scripted_run, model_server, tmp_path
):
    pixels = np.tile(np.linspace(500, 3000, 50), (bands, 10, 1)).astype("uint16")
    pixels[:, :3] = 65535
    with rasterio.open(
        tmp_path / "a.png", "w", "PNG", 50, 10, bands, dtype="uint16", nodata=65535
    ) as file:
        file.write(pixels)
    scripted_run(call("view_image", path=str(tmp_path / "a.png")), seven)
    request = model_server.requests[-1]
    seen = Image.open(io.BytesIO(base64.b64decode(request.images[0].partition(",")[2])))
    grey = np.array(seen.convert("L"))  # as a server converts it
    assert (grey[:3].max(), grey[5, [0, 25, 49]].tolist()) == (0, [0, 130, 255])
    assert "16-bit, stretched" in request.results[0]


def test_the_transcript_is_an_inspect_log_of_that_run(scripted_run, tmp_path):
    run = scripted_run(call("bash", command="echo marker"), seven)
    log = read_eval_log(str(tmp_path / "out" / run.transcript), resolve_attachments=True)
    (sample,) = log.samples
    assert (log.status, log.eval.model, sample.id, sample.epoch) == ("success", MODEL, "q-1", 1)
    assert sample.messages[3].text == "marker\n"
    assert (run.input_tokens, run.output_tokens, run.messages) == (200, 20, 6)


def test_whatever_valid_json_a_model_submits_is_recorded(scripted_run):
    run = scripted_run(
        lambda request: submit(request, count=10**400, caveats="\ud83d"), setting="closed_book"
    )
    assert (run.answer["count"], run.answer["caveats"]) == (10**400, "\ud83d")
    assert run.transcript
