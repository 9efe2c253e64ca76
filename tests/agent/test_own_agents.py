"""Agents and prompts of one's own, and the ways in of the authors' tool."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import inspect_ai
import pytest

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.report import export_runs, load_report
from support.benchmarks import question, reference, write_benchmark
from support.model_server import MODEL, NOTES, HttpError, Reply, call, seven, steps, submit
from support.shared import CHECKOUT

EXAMPLES = CHECKOUT / "examples"
PROGRAM = {"agent_dir": EXAMPLES / "program", "agent_command": "python3 /agent/agent.py"}
AGENTS = """
from inspect_ai.agent import agent
from inspect_ai.model import get_model
from inspect_ai.solver import solver

@solver
def plain():
    async def solve(state, generate):
        return await generate(state)
    return solve

@agent
def guessing():
    async def execute(state, tools):
        try:
            await get_model().generate(state.messages)
        except Exception:
            notes = {"confidence": 1, "method_summary": "", "caveats": ""}
            await tools[-1](count=1, **notes)
        return state
    return execute

async def crashing(state, tools):
    output = await get_model().generate(state.messages)
    raise (SystemExit if output.completion == "exit" else KeyError)(output.completion)

async def broken(state):
    import absent

async def impatient(state):
    import anyio
    await get_model().generate(state.messages)
    with anyio.fail_after(1):
        await get_model().generate(state.messages)

async def idle(state):
    return state

async def bypassing(state):
    for model in (get_model(), get_model(f"{get_model()}", memoize=False)):
        await model.generate(state.messages)
    return state
"""


@pytest.fixture
def agents(tmp_path):
    (tmp_path / "agents.py").write_text(AGENTS)
    return tmp_path / "agents.py"


def test_the_example_agent_gets_the_sandbox_the_tools_and_submit(
    scripted_run, scripted_study, model_server
):
    run = scripted_run(
        call("bash", command="echo marker"), seven, agent=f"{EXAMPLES}/planner.py:planner"
    )
    assert (run.answer["count"], run.tool_calls, run.input_tokens) == (7, 1, 200)
    assert list(model_server.requests[0].tools) == [
        "bash",
        "python",
        "text_editor",
        "view_image",
        "submit",
    ]
    assert model_server.requests[1].results == ["marker\n"]
    with pytest.raises(InputError, match=r'agent: was "planner in a file .*, now "built-in"'):
        scripted_study()


def test_a_solver_may_submit_or_end_without_an_answer(scripted_run, agents):
    assert scripted_run(seven, agent=f"{agents}:plain").answer["count"] == 7
    run = scripted_run(Reply('{"count": 7}'), agent=f"{agents}:plain", ids=["q-2"])
    assert (run.ending, run.answer) == ("no_answer", None)


def test_an_agent_cannot_turn_a_providers_failure_into_an_answer(
    scripted_study, model_server, agents
):
    model_server.script = lambda request: HttpError(400, "Odd.")
    result = scripted_study(
        agent=f"{agents}:guessing", ids=["q-1"], passes=1, setting="closed_book"
    )
    assert (result.runs, ["Odd." in f.cause for f in result.faults.values()]) == ({}, [True])


def test_an_agent_that_cannot_be_used_is_refused_first(
    scripted_study, model_server, agents, tmp_path
):
    command = {"agent_command": "true", "sandbox": "auto"}
    for options, said in [
        ({"agent": f"{agents}:plane"}, "Did you mean 'plain'"),
        ({"agent": "absent.py:a"}, "no such file"),
        ({**command, "agent_dir": tmp_path}, "would show .*data to the agent"),
        ({"agent_command": "true"}, "needs a sandbox"),
    ]:
        with pytest.raises(InputError, match=said):
            scripted_study(**options)
    assert model_server.requests == []


@pytest.mark.slow
def test_the_example_program_reaches_the_model_through_the_bridge(
    scripted_run, model_server, backend, study_dir
):
    run = scripted_run(seven, sandbox=backend, **PROGRAM)
    assert (run.answer["count"], run.input_tokens, run.ending) == (7, 100, "submitted")
    assert "count.txt holds the count" in model_server.requests[0].question
    (sample,) = inspect_ai.log.read_eval_log(str(study_dir / run.transcript)).samples
    assert sample.messages[-1].tool_calls[0].arguments["count"] == 7


@pytest.mark.slow
def test_a_programs_answer_is_validated_like_a_submission(scripted_run, require_backend):
    options = {"sandbox": require_backend("bubblewrap"), "setting": "closed_book", **PROGRAM}
    run = scripted_run(lambda request: submit(request, count="7"), **options)
    assert (run.ending, run.answer) == ("no_answer", None)
    assert "count" in run.reason


@pytest.mark.slow
def test_a_program_has_no_key_and_cannot_write_its_folder(scripted_run, require_backend):
    answer = json.dumps(NOTES | {"count": 7, "caveats": "%s"})
    seen = "$(env | grep -c sk-scripted; touch /agent/a 2>&1 | grep -c Read-only)"
    command = f"printf '{answer}' \"$(echo {seen})\" > $EARTHRECORD_ANSWER; sleep 600"
    options = PROGRAM | {"agent_command": command, "limits": RunLimits(working_time_s=12)}
    assert (
        scripted_run(seven, sandbox=require_backend("bubblewrap"), **options).answer["caveats"]
        == "0 1"
    )


@pytest.mark.slow
def test_a_program_that_fails_before_any_request_stops_the_study(
    scripted_study, require_backend, study_dir
):
    with pytest.raises(PrerequisiteError, match=r"before it asked.*command not found"):
        scripted_study(sandbox=require_backend("bubblewrap"), agent_command="absent", max_samples=1)
    assert (list(StudyFolder(study_dir).runs()), len(list(StudyFolder(study_dir).faults()))) == (
        [],
        1,
    )


@pytest.mark.slow
def test_a_program_that_crashes_after_the_models_reply_has_failed(
    scripted_run, model_server, require_backend
):
    command = "python3 /agent/agent.py; echo Broken >&2; exit 3"
    options = PROGRAM | {"agent_command": command, "sandbox": require_backend("bubblewrap")}
    run = scripted_run(Reply("Hm."), **options)
    assert (run.ending, run.answer, len(model_server.requests)) == ("agent_error", None, 1)
    assert "ended with 3: Broken" in run.reason


@pytest.mark.parametrize("text", ["odd", "exit"])
def test_an_agent_that_crashes_after_the_models_reply_is_wrong_and_not_tried_again(
    scripted_study, model_server, agents, tmp_path, text
):
    # Under this rule, a run that merely gives no answer is right.
    fields = [{"name": "count", "kind": "year", "reference": "never"}]
    references = [reference("q-1", conclusion=["recovered", "count"], fields=fields)]
    data = write_benchmark(tmp_path / "data", [question("q-1")], references)
    model_server.script = steps(Reply(text))
    for _ in range(2):
        result = scripted_study(agent=f"{agents}:crashing")
        assert (result.score().percent, len(model_server.requests)) == (0, 3)
    assert {(run.ending, text in run.reason) for run in result.runs.values()} == {
        ("agent_error", True)
    }
    export_runs(load_report(result.folder, data_dir=data).runs(), tmp_path / "runs.jsonl")
    for source in (result.folder, tmp_path / "runs.jsonl"):
        assert load_report(source, data_dir=data).standing("player").percent == 0


def test_an_agent_that_fails_before_any_request_stops_the_study(scripted_study, agents, study_dir):
    with pytest.raises(PrerequisiteError, match=r"before it asked.*No module named 'absent'"):
        scripted_study(agent=f"{agents}:broken", setting="closed_book")
    assert not list(StudyFolder(study_dir).runs())


def test_an_agent_that_gives_up_on_a_failing_provider_has_met_a_fault(
    scripted_study, model_server, agents, monkeypatch
):
    monkeypatch.setattr("earthrecord.engine.feed.ATTEMPTS_PER_RUN", 1)
    busy = HttpError(429, "Busy.", headers={"Retry-After": "30"})
    model_server.script = lambda request: busy if len(model_server.requests) > 1 else Reply("Hm.")
    result = scripted_study(
        agent=f"{agents}:impatient", ids=["q-1"], passes=1, setting="closed_book"
    )
    assert (result.runs, ["Busy." in f.cause for f in result.faults.values()]) == ({}, [True])


def test_an_agent_that_never_asks_the_model_is_pointed_out(
    scripted_study, agents, data_dir, study_dir
):
    scripted_study(agent=f"{agents}:idle", setting="closed_book")
    warnings = load_report(study_dir, data_dir=data_dir).warnings()
    assert "6 runs ended without any reply of the model" in " ".join(warnings)


def test_requests_through_an_agents_own_handle_on_the_model_are_counted(scripted_run, agents):
    assert (
        sum(scripted_run(Reply("Hm."), agent=f"{agents}:bypassing", setting="closed_book").tokens)
        == 220
    )


def test_a_prompt_of_ones_own_replaces_ours_but_not_in_the_closed_book_beside_it(
    scripted_study, model_server
):
    scripted_study(ids=["q-1"], passes=1, full=True, system_prompt=EXAMPLES / "prompt.txt")
    prompts = {"bash" in request.tools: request.system for request in model_server.requests}
    assert prompts[True].startswith("You are a remote-sensing analyst.")
    assert "/data" not in prompts[False]
    with pytest.raises(InputError, match=r"system prompt \(record\)"):
        scripted_study()


def test_keep_work_saves_each_runs_folder(scripted_run, study_dir):
    run = scripted_run(call("bash", command="echo kept > note"), seven, keep_work=True)
    with tarfile.open(study_dir / run.work) as tar:
        assert tar.extractfile("./note").read() == b"kept\n"


@pytest.mark.real
def test_the_authors_script_takes_their_flags_and_models(model_server, data_dir, tmp_path):
    model_server.script = seven
    config = tmp_path / "models.yaml"
    config.write_text(
        f"models:\n  - name: Mine\n    model: {MODEL}\n    reasoning_effort: default\n"
    )
    flags = [
        "--data-dir",
        data_dir,
        "--config",
        config,
        "--setting",
        "closed_book",
        "--passes",
        "1",
    ]
    flags += ["--versions", "original", "--max-samples", "2", "--log-dir", tmp_path / "logs"]
    subprocess.run([sys.executable, CHECKOUT / "scripts/run.py", *flags], check=True)
    assert len(list(StudyFolder(tmp_path / "logs/closed_book").runs())) == 2
    assert len(inspect_ai.log.list_eval_logs(str(tmp_path / "logs"))) == 2


@pytest.mark.real
def test_inspect_eval_takes_the_authors_parameters_and_lists(
    model_server, tmp_path, require_backend
):
    lines = [question("a"), question("b"), question("c"), question("a", version="altered")]
    references = [reference("a"), reference("b", 700), reference("c")]
    data = write_benchmark(tmp_path / "data", lines, references)
    model_server.script = steps(call("bash", command="cp /data/count.txt ."), seven)
    parameters = {"data_dir": data, "ids": "a,b", "versions": "original,altered", "passes": 2}
    parameters |= {"work_archive_dir": tmp_path / "work", "sandbox": require_backend("bubblewrap")}
    command = [Path(sys.executable).with_name("inspect"), "eval", "earthrecord/earthrecord"]
    command += [f"-T{name}={value}" for name, value in parameters.items()]
    env = os.environ | {"INSPECT_LOG_DIR": str(tmp_path / "logs")}
    subprocess.run([*command, "--model", MODEL, "--display", "none"], check=True, env=env)
    (file,) = inspect_ai.log.list_eval_logs(str(tmp_path / "logs"))
    log = inspect_ai.log.read_eval_log(file)
    scores = {(s.id, s.epoch): next(iter(s.scores.values())) for s in log.samples}
    assert {key: score.value for key, score in scores.items()} == {
        (name, epoch): int(name != "b") for name in ("a", "b", "a-altered") for epoch in (1, 2)
    }
    assert tarfile.is_tarfile(scores["a", 2].metadata["work_archive"])
    assert scores["a", 1].answer == "7"
    strict = log.results.scores[1]
    assert (strict.reducer, strict.metrics["answerable_originals"].value) == ("at_least_2", 0.5)
