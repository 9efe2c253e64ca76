"""The steps of one run, whichever agent led it."""

import base64
import tarfile

import pytest

from earthrecord.agent.transcripts import read_transcript
from earthrecord.errors import InputError
from earthrecord.records import RunLimits
from support.model_server import NOTES, Reply, call, seven, text_of
from support.shared import CHECKOUT

DRAW = "python3 -c \"from PIL import Image; Image.new('L', (1, 1)).save('a.png')\""

# It asks a sub-agent, looks at a picture, blanks out an old result, and then starts afresh.
FORGETFUL_PROGRAM = """
import json, os, urllib.request

def step(messages, meanwhile=lambda: None):
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "inspect", "messages": messages}).encode(),
        {"Content-Type": "application/json"},
    )
    reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
    messages.append(reply)
    meanwhile()
    for call in reply.get("tool_calls") or ():
        said = "did " + json.loads(call["function"]["arguments"])["command"]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": said})

def sub_agent():
    messages = [{"role": "user", "content": "Help."}]
    step(messages), step(messages)

messages = [{"role": "user", "content": "Begin."}]
step(messages, sub_agent), step(messages)
picture = {"type": "image_url", "image_url": {"url": "%s"}}
messages.append({"role": "user", "content": [picture]})
step(messages)
messages[2]["content"] = "[cleared]"
step(messages)
messages = [{"role": "user", "content": "A summary."}]
step(messages), step(messages), step(messages)
"""
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


@pytest.fixture
def steps_of(study_dir):
    return lambda run: read_transcript({"transcript": str(study_dir / run.transcript)}).steps


def test_words_commands_errors_and_images_come_in_order(scripted_run, steps_of):
    run = scripted_run(
        Reply("First a picture.", [("bash", {"command": f"{DRAW}; echo drawn"})]),
        Reply(calls=[("view_image", {"path": name}) for name in ("a.png", "absent.png")]),
        Reply("Hm."),
        call("submit", **NOTES | {"count": "7"}),
        seven,
    )
    draws, looks, fails, thinks, refused = steps_of(run)
    assert (draws.said, draws.tool, draws.result) == ("First a picture.", "bash", "drawn\n")
    assert (looks.tool, looks.text, looks.result) == ("view_image", "a.png", "a.png")
    assert base64.b64decode(looks.images[0].partition(",")[2]).startswith(b"\x89PNG")
    assert ("No such file" in fails.error, fails.images) == (True, ())
    assert (thinks.tool, thinks.said) == ("", "Hm.")
    assert "'7' is not valid" in refused.error


def test_compaction_hides_no_step_and_repeats_none(scripted_study, model_server, steps_of):
    commands = ["echo 0", "echo 1; seq 2500", "echo 2", "echo 3"]
    replies = iter([*(call("bash", command=command) for command in commands), None])

    def script(request):
        if "summar" in text_of(request.messages[-1]).lower() and request.turn:
            return Reply("So far, numbers.")
        return next(replies) or seven(request)

    model_server.script = script
    limits = RunLimits(compact_at_tokens=2500)
    (run,) = scripted_study(ids=["q-1"], passes=1, limits=limits).runs.values()
    assert run.compactions
    calls = [step for step in steps_of(run) if step.tool]
    assert [(step.text, step.result[0]) for step in calls] == [(c, c[5]) for c in commands]


@pytest.mark.slow
def test_a_program_that_forgets_shows_all_its_steps(
    scripted_study, model_server, steps_of, require_backend, tmp_path
):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/agent.py").write_text(FORGETFUL_PROGRAM % PIXEL)
    script = ["delegate", "help", None, "look", "count", None, "recount", "check", None]
    replies = (call("bash", command=each) if each else Reply("Done.") for each in script)
    model_server.script = lambda request: next(replies)
    (run,) = scripted_study(
        ids=["q-1"],
        passes=1,
        sandbox=require_backend("bubblewrap"),
        agent_dir=tmp_path / "agent",
        agent_command="python3 /agent/agent.py",
    ).runs.values()
    calls = [step for step in steps_of(run) if step.tool]
    assert [(step.text, step.result) for step in calls] == [(c, f"did {c}") for c in script if c]
    assert [step.text for step in calls if step.images == (PIXEL,)] == ["look"]


def test_transcripts_of_the_release_are_read(tmp_path):
    with tarfile.open(CHECKOUT / "tests/released/folders.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    paths = list(tmp_path.glob("results/transcripts/*/record/*/*.eval"))
    assert len(paths) == 3
    for path in paths:
        transcript = read_transcript({"transcript": str(path)})
        assert (transcript.steps, transcript.said.split()[-3:]) == ([], ["Scripted.", "None.", "7"])


def test_a_transcript_that_is_absent_or_damaged_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no transcript\. The disk was full"):
        read_transcript({"transcript": None, "missing": {"transcript": "The disk was full."}})
    (tmp_path / "cut.eval").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=r"Cannot read the transcript .*cut\.eval"):
        read_transcript({"transcript": str(tmp_path / "cut.eval")})
