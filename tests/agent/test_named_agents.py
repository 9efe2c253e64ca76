"""How a named agent is fetched, kept and run. A small program stands in for Claude Code.

The real agents are in tests/end_to_end/test_real_agents.py.
"""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.records.protocol import read_protocol
from earthrecord.sandbox.agents.table import recipes
from earthrecord.sandbox.registries import npm_cpu
from earthrecord.study import ModelEntry
from support.command import earthrecord
from support.model_server import MODEL, NOTES, Reply, call, steps
from support.npm_server import NpmServer

TESTED = recipes()["claude-code"].version
SEVEN = NOTES | {"count": 7}
FINAL = Reply(json.dumps(SEVEN))
PROGRAM = """#!/usr/bin/env python3
import json, os, subprocess, sys
from urllib.request import Request, urlopen

if "--version" in sys.argv:
    sys.exit()
schema = {"type": "object", "properties": {"command": {"type": "string", "description": "It."}}}
tool = {"name": "shell", "description": "Run a command.", "parameters": schema}
messages = [{"role": "user", "content": sys.stdin.read()}]
while True:
    request = {"model": "any", "messages": messages, "temperature": 0.9}
    request["tools"] = [{"type": "function", "function": tool}]
    address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    headers = {"Content-Type": "application/json"}
    with urlopen(Request(address, json.dumps(request).encode(), headers)) as reply:
        message = json.load(reply)["choices"][0]["message"]
    messages.append(message)
    if not message.get("tool_calls"):
        break
    for call in message["tool_calls"]:
        command = json.loads(call["function"]["arguments"])["command"]
        output = subprocess.getoutput(command)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
"""


class Registry(NpmServer):
    def release(self, version, program=PROGRAM):
        self.publish("@anthropic-ai/claude-code", version, {})
        build = f"@anthropic-ai/claude-code-linux-{npm_cpu()}"
        return self.publish(build, version, {"claude": program})


@pytest.fixture
def cache():
    folder = Path(os.environ["EARTHRECORD_CACHE"]) / "agents"
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def registry(cache, monkeypatch, tmp_path):
    if not shutil.which("npm") and os.environ.get("CI") != "true":
        pytest.skip("npm is not installed")
    with Registry() as server:
        for name in [name for name in os.environ if name.lower().startswith("npm_config_")]:
            monkeypatch.delenv(name)
        settings = {"registry": server.url, "cache": tmp_path / "npm", "fetch_retries": 0}
        settings |= {"userconfig": tmp_path / "npmrc", "update_notifier": "false"}
        for name, value in settings.items():
            monkeypatch.setenv(f"npm_config_{name}", str(value))
        server.archive = server.release(TESTED)
        yield server


@pytest.fixture
def named(registry, require_backend):
    return {"agent": "claude-code", "sandbox": require_backend("bubblewrap")}


@pytest.mark.slow
def test_it_is_fetched_once_and_its_work_is_counted(
    scripted_run, scripted_study, registry, named, model_server, study_dir
):
    run = scripted_run(call("shell", command="sleep 0.3; cat /data/count.txt"), FINAL, **named)
    assert (run.answer, run.tool_calls, run.image_views, run.messages) == (SEVEN, 1, 0, 4)
    assert 0.3 < run.tool_time_s < run.working_time_s
    prompt = model_server.requests[0].system
    assert all(part in prompt for part in ("under /data", "Question q-1?", "answer.json", "count"))
    protocol = read_protocol(StudyFolder(study_dir), "player")
    assert (protocol["agent version"], protocol["agent sha256"]) == (
        TESTED,
        hashlib.sha256(registry.archives[registry.archive]).hexdigest(),
    )
    registry.requests.clear()
    assert scripted_study(passes=1, **named).score().percent == 100
    assert registry.requests == []


@pytest.mark.slow
def test_a_study_keeps_its_version_unless_another_is_named(
    scripted_run, scripted_study, registry, named, study_dir
):
    registry.release("9.0.0")
    scripted_run(FINAL, **named | {"agent": "claude-code@latest"})
    registry.release("9.1.0")
    assert scripted_study(passes=1, **named | {"agent": "claude-code@latest"}).missing == []
    assert read_protocol(StudyFolder(study_dir), "player")["agent version"] == "9.0.0"
    with pytest.raises(InputError, match=r'agent version: was "9.0.0", now "9.1.0"'):
        scripted_study(**named | {"agent": "claude-code@9.1.0"})


@pytest.mark.slow
@pytest.mark.parametrize(("whose", "temperature"), [("study", 0.2), ("agent", 0.9)])
def test_the_user_chooses_whose_settings_hold(
    scripted_run, named, model_server, whose, temperature
):
    model = ModelEntry(name="m", model=MODEL, generate={"temperature": 0.2, "seed": 5})
    run = scripted_run(FINAL, name=model, agent_settings=whose, **named)
    assert model_server.requests[0].body["temperature"] == temperature
    assert run.model_settings == {"seed": [5], "temperature": [temperature]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last", "answer"),
    [
        (Reply(json.dumps(SEVEN | {"count": 1})), SEVEN),  # the file comes first
        (call("shell", command="kill -9 $PPID"), SEVEN),
    ],
)
def test_the_answer_file_counts_however_the_agent_ends(scripted_run, named, last, answer):
    write = call("shell", command=f"echo '{json.dumps(SEVEN)}' > $EARTHRECORD_ANSWER")
    assert scripted_run(write, last, **named).answer == answer


@pytest.mark.slow
@pytest.mark.parametrize("text", [f"I think {json.dumps(SEVEN)}", '{"count": "7"}'])
def test_a_final_message_counts_only_if_it_is_a_valid_answer_alone(scripted_run, named, text):
    run = scripted_run(Reply(text), **named)
    assert (run.ending, run.answer) == ("no_answer", None)


@pytest.mark.slow
def test_its_crash_is_a_fault_and_not_the_models_wrong_answer(
    scripted_study, registry, named, model_server, monkeypatch
):
    monkeypatch.setattr("earthrecord.engine.feed.ATTEMPTS_PER_RUN", 1)
    registry.release("9.0.0", PROGRAM + "sys.exit('Broken.')")
    model_server.script = steps(Reply("Hm."))
    result = scripted_study(ids=["q-1"], passes=1, **named | {"agent": "claude-code@9.0.0"})
    assert (result.runs, ["Broken." in f.cause for f in result.faults.values()]) == ({}, [True])


@pytest.mark.slow
def test_a_package_that_cannot_be_used_stops_the_study_before_any_request(
    scripted_study, registry, named, model_server, cache
):
    registry.release("9.0.0", "#!/bin/sh\necho Wrong processor. >&2; exit 1")
    registry.archives[registry.release("9.1.0")] = registry.archives[registry.archive]
    for version, said in [
        ("9.0.0", "does not start in this sandbox.*Wrong processor"),
        ("9.1.0", "(?s)could not be fetched.*(?i:integrity)"),
        ("9.2.0", "(?s)could not be fetched.*sandbox build --agent claude-code@9.2.0"),
    ]:
        with pytest.raises(PrerequisiteError, match=said):
            scripted_study(**named | {"agent": f"claude-code@{version}"})
    (program,) = cache.glob("claude-code@9.0.0/*/package/claude")
    program.write_text(PROGRAM)
    with pytest.raises(PrerequisiteError, match="changed since they were fetched"):
        scripted_study(**named | {"agent": "claude-code@9.0.0"})
    assert model_server.requests == []


@pytest.mark.slow
def test_sandbox_build_fetches_it_for_a_shell_that_has_no_registry(registry, named, data_dir):
    flags = ("--sandbox", named["sandbox"], "--agent", "claude-code")
    assert f"claude-code@{TESTED}: " in earthrecord("sandbox", "build", *flags).stdout
    registry.packages.clear()
    script = "ls /opt/agent/package; cat $EARTHRECORD_PROMPT"
    said = earthrecord("sandbox", "shell", "q-1", "--data-dir", data_dir, *flags, "-c", script)
    assert "claude\n" in said.stdout
    assert "Question q-1?" in said.stdout


def test_a_dry_run_fetches_nothing(registry, data_dir, study_dir, model_server):
    flags = ("--data-dir", data_dir, "--out", study_dir, "--agent", "claude-code", "--dry-run")
    earthrecord("run", "--model", MODEL, *flags)
    assert registry.requests == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"agent": "claude"}, "Did you mean 'claude-code'"),
        ({"agent": "codex@^1"}, "names no exact version"),
        ({"agent": "codex@../../x"}, "names no exact version"),
        ({"agent": "codex", "sandbox": "none"}, "needs a sandbox"),
        ({"agent": "codex", "agent_dir": "."}, "--agent-dir goes with"),
        ({"agent_settings": "agent"}, "goes with a named agent"),
    ],
)
def test_options_that_name_no_usable_agent_are_refused(scripted_study, options, said):
    with pytest.raises(InputError, match=said):
        scripted_study(**{"sandbox": "auto"} | options)


@pytest.mark.slow
def test_a_program_of_ones_own_can_take_the_standard_prompt(
    scripted_run, require_backend, tmp_path
):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/agent.py").write_text(PROGRAM)
    run = scripted_run(
        call("shell", command="true"),
        FINAL,
        sandbox=require_backend("bubblewrap"),
        agent_dir=tmp_path / "mine",
        agent_command="python3 /agent/agent.py < $EARTHRECORD_PROMPT",
    )
    assert (run.answer, run.tool_calls) == (SEVEN, 1)


@pytest.mark.slow
@pytest.mark.parametrize("is_named", [True, False])
def test_a_program_that_reaches_the_message_limit_has_an_ending(
    scripted_run, named, model_server, tmp_path, is_named
):
    if not is_named:
        (tmp_path / "mine").mkdir()
        (tmp_path / "mine/agent.py").write_text(PROGRAM)
        named |= {"agent": None, "agent_dir": tmp_path / "mine"}
        named["agent_command"] = "python3 /agent/agent.py < $EARTHRECORD_PROMPT"
    run = scripted_run(call("shell", command="true"), limits=RunLimits(messages=6), **named)
    assert (run.ending, len(model_server.requests)) == ("message_limit", 3)
