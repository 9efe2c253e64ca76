"""Running Earth-Bench, on a clone whose servers are small ones of ours."""

import json
import shutil
import socket

import pytest

from earthrecord.errors import InputError, MissingDataError, PrerequisiteError
from earthrecord.suites import SuiteOptions, fetch_suite, preview_suite, run_suite, score_suite
from earthrecord.suites.earth_bench import EarthBench
from earthrecord.suites.earth_bench.clone import SERVERS
from support import mcp_server
from support.benchmarks import write_lines
from support.cluster import running_cluster
from support.hub_server import REPOSITORY, Hub, Trouble
from support.model_server import MODEL, HttpError, Reply, call, steps, text_of
from support.suites import QUIET

LOOKUP = "/mnt/their machine/benchmark/model_results.csv"
ANSWER = Reply("<Answer>B<Answer>")


def scene(number):
    return f"benchmark/data/question{number}/scene.txt"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """Three questions. The gold of the second calls a tool that no server has."""
    monkeypatch.setattr(EarthBench, "packages", ())
    folder, gold, questions = tmp_path / "clone", [], {}
    (folder / "agent/tools").mkdir(parents=True)
    for server in SERVERS:
        shutil.copy(mcp_server.__file__, folder / f"agent/tools/{server.name}.py")
    with (folder / "agent/tools/Perception.py").open("a") as file:
        file.write(f"TABLE = {LOOKUP!r}\n")
    for number in (1, 2, 190):
        calls = [{"name": "index_read", "input": {"path": scene(number)}}]
        if number == 2:
            calls.append({"name": "calculate_ndwi", "input": {}})
        gold.append(
            {"question_index": f"question{number}", "tool_calls": calls, "final_answer": "B"}
        )
        data = f"benchmark/data/question{number}"
        wordings = [
            {"type": "Instruction Following", "question": "First read it. Which?", "data": data},
            {"type": "autonomous planning", "question": "Which?"},
        ]
        questions[number] = {"choices": ["dry", 7], "evaluation": wordings}
        (folder / data).mkdir(parents=True)
        (folder / scene(number)).write_text(f"pixels of {number}")
    (folder / "extracted_tool_calls_GT.json").write_text(json.dumps(gold))
    (folder / "benchmark/question.json").write_text(json.dumps(questions))
    (folder / "benchmark/model_results.csv").write_text("looked up")
    (folder / "agent/config.json").write_text("a key")
    return folder


@pytest.fixture
def one_server(monkeypatch):
    """Each server takes seconds to start."""
    monkeypatch.setattr("earthrecord.suites.earth_bench.clone.SERVERS", SERVERS[1:2])


@pytest.fixture
def run(clone, model_server, study_dir, require_backend):
    def run(*replies, ids=("1",), sandbox="bubblewrap", **options):
        if replies:
            model_server.script = steps(*replies)
        options |= {"data_dir": clone, "out": study_dir, "sandbox": require_backend(sandbox)}
        return run_suite("earth-bench", MODEL, SuiteOptions(ids=ids, **options), QUIET)

    return run


def reads_its_scene(request):
    number = text_of(request.messages[0]).partition("data/question")[2].split()[0]
    return call("index_read", path=scene(number))


@pytest.mark.slow
def test_the_servers_see_the_tools_and_one_questions_data_and_nothing_else(
    run, backend, model_server
):
    hidden = ["extracted_tool_calls_GT.json", "question.json", "config.json"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        calls = [
            ("index_read", {"path": scene(1)}),
            ("perception_read", {"path": LOOKUP}),
            ("analysis_read", {"path": scene(2)}),
            ("analysis_write", {"path": scene(1)}),
            ("inversion_write", {"path": "benchmark/out/question1/a.tif"}),
            ("statistics_connect", {"port": str(listener.getsockname()[1])}),
            ("statistics_find", {"name": "scene.txt"}),
            *(("statistics_find", {"name": name}) for name in hidden),
        ]
        result = run(Reply(calls=calls), ANSWER, sandbox=backend)
    own, table, other, overwritten, written, connects, *found = model_server.requests[-1].results
    assert (own, table, written, connects) == ("pixels of 1", "looked up", "7", "false")
    assert ("No such file" in other, "Read-only" in overwritten) == (True, True)
    assert list(map(json.loads, found)) == [["/files/benchmark/data/question1"], [], [], []]
    assert (result.overall["accuracy"], result.overall["efficiency"]) == (1, 10)
    assert "The model had 50 tools" in " ".join(result.warnings)


@pytest.mark.slow
def test_calls_are_scored_and_both_regimes_resume_in_one_study(
    run, one_server, model_server, clone, tmp_path
):
    planned = run(reads_its_scene, Reply("So: <Answer>B</Answer>, as A is dry"), ids=["1", "2"])
    assert (planned.overall["accuracy"], planned.overall["parameter_accuracy"]) == (1, 0.75)
    assert "no server offers: calculate_ndwi (2)." in " ".join(planned.warnings)
    first = model_server.requests[0]
    assert (len(first.messages), first.body["temperature"]) == (1, 0.1)
    assert "\n\nQuestion: Which?benchmark/data/question" in text_of(first.messages[0])
    assert text_of(first.messages[0]).endswith("\nA.dry\nB.7")

    followed = run(Reply("<Answer>A<Answer>"), settings={"regime": "IF"})
    assert (followed.overall["accuracy"], len(model_server.requests)) == (0, 5)
    assert "Question: First read it." in text_of(model_server.requests[-1].messages[0])

    shutil.rmtree(clone / "benchmark/data")
    again = run(ids=["1", "2"])
    assert (again.overall, again.warnings) == (planned.overall, planned.warnings)
    assert len(model_server.requests) == 5
    written = write_lines(tmp_path / "run.jsonl", planned.predictions)
    options = SuiteOptions(data_dir=clone, ids=["1", "2"])
    assert score_suite("earth-bench", written, options, QUIET).overall == planned.overall


def test_changed_data_or_tools_do_not_join_a_study(run, one_server, clone):
    run(ANSWER)
    (clone / scene(1)).write_text("pixels of 3")
    with pytest.raises(InputError, match="item 1: its prompt or its images have changed"):
        run()
    with (clone / "agent/tools/Index.py").open("a") as file:
        file.write("# mended\n")
    with pytest.raises(InputError, match="tool files"):
        run(ids=["2"])


def test_questions_without_data_are_named_before_any_request(run, clone, model_server, study_dir):
    shutil.rmtree(clone / "benchmark/data/question2")
    (clone / scene(190)).rename(clone / "benchmark/data/question190/.DS_Store")
    with pytest.raises(MissingDataError, match=r"(?s)2 items are missing.*: 2, 190\..*suite fetch"):
        run(ANSWER, ids=None)
    preview = preview_suite("earth-bench", MODEL, SuiteOptions(data_dir=clone, out=study_dir))
    assert ": 2, 190." in preview.caveats[-1]
    assert not model_server.requests


def test_a_server_that_does_not_start_stops_the_run_before_any_request(run, clone, model_server):
    (clone / "agent/tools/Index.py").write_text("import osgeo_but_misspelt")
    with pytest.raises(PrerequisiteError, match=r"(?s)server Index does not start.*osgeo_but_mis"):
        run(ANSWER)
    assert not model_server.requests


def test_data_outside_a_questions_folder_and_no_sandbox_are_refused(run, clone, study_dir):
    with pytest.raises(InputError, match="needs a sandbox"):
        run_suite("earth-bench", MODEL, SuiteOptions(data_dir=clone, out=study_dir, sandbox="none"))
    path = clone / "benchmark/question.json"
    path.write_text(path.read_text().replace("data/question1", "data/.."))
    with pytest.raises(InputError, match="outside benchmark/data"):
        run(ANSWER)


@pytest.mark.slow
def test_a_run_at_the_turn_limit_has_no_answer_and_keeps_its_calls(run, one_server, monkeypatch):
    monkeypatch.setattr(EarthBench, "max_turns", 3)
    result = run(Reply("Maybe B", calls=[("index_read", {"path": scene(1)})]))
    figures = [result.overall[name] for name in ("accuracy", "parameter_accuracy", "efficiency")]
    assert figures == [0, 1, 2]
    assert "ended by message limit" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_server_keeps_its_state_until_a_call_crashes_it_and_is_then_started_again(
    run, one_server, model_server
):
    count = call("index_count", unused="")
    result = run(
        call("index_long", length="300000"),
        count,
        call("index_crash", unused=""),
        count,
        count,
        ANSWER,
    )
    long, before, crashed, *after = model_server.requests[-1].results
    assert (len(long), before, after) == (300_000, "2", ["1", "2"])
    assert "server Index" in crashed
    assert result.overall["accuracy"] == 1


@pytest.mark.slow
def test_what_a_tool_prints_does_not_swallow_its_result(run, one_server, model_server):
    run(call("index_chatter", length="10"), call("index_chatter", length="20000"), ANSWER)
    assert model_server.requests[-1].results == ["done", "done"]


@pytest.mark.slow
def test_a_result_that_is_no_number_is_told_as_that_and_the_server_stays(
    run, one_server, model_server
):
    run(call("index_mean", unused=""), call("index_count", unused=""), ANSWER)
    refused, calls_so_far = model_server.requests[-1].results
    assert "None is not of type 'number'" in refused
    assert calls_so_far == "2"


@pytest.mark.slow
def test_a_providers_failure_and_a_call_left_in_text_are_never_scored(run, one_server):
    result = run(reads_its_scene, HttpError(400))
    assert (result.overall, "The provider failed" in " ".join(result.warnings)) == ({}, True)
    in_text = '<tool_call>{"name": "index_read", "arguments": {"path": "a"}}</tool_call>'
    with pytest.raises(PrerequisiteError, match="tool"):
        run(Reply(in_text), ids=["2"])


@pytest.mark.slow
def test_a_cap_stops_a_run_between_turns(run, one_server, model_server):
    result = run(reads_its_scene, max_tokens=200)
    assert (len(model_server.requests), result.overall) == (2, {})
    assert "Stopped at --max-tokens" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_worker_uses_its_own_copy_of_the_clone_if_that_is_the_same(
    run, one_server, clone, model_server, tmp_path
):
    copy = shutil.copytree(clone, tmp_path / "copy")
    (copy / scene(2)).write_text("other pixels")
    with running_cluster(tmp_path) as cluster:
        cluster.add_worker("one", EARTHRECORD_DATA_DIR=copy)
        result = run(reads_its_scene, ANSWER, ids=["1", "2"], cluster=cluster.address)
    assert [request.results for request in model_server.requests] == [[], ["pixels of 1"]]
    assert "1 of 2" in result.standing
    assert "differ from those of the study's own data folder" in " ".join(result.warnings)


def test_the_authors_request_is_read_from_their_script_which_is_never_run(
    run, one_server, clone, model_server
):
    with pytest.raises(MissingDataError, match=r"scripts/langchain_\*\.py"):
        run(ANSWER, settings={"prompts": "authors"})
    (clone / "scripts").mkdir()
    script = "raise SystemExit\nsys_prompt = '''\nTheir {words}.\n'''\n"
    (clone / "scripts/langchain_a.py").write_text(script)
    result = run(ANSWER, settings={"prompts": "authors"})
    assert text_of(model_server.requests[0].messages[0]).startswith(
        "\nTheir {words}.\n\n\nQuestion"
    )
    assert "the request is the authors', from scripts/langchain_a.py" in " ".join(result.warnings)
    with pytest.raises(InputError, match='option prompts: was "authors", now "ours"'):
        run()


def test_fetched_rasters_appear_whole_and_a_broken_fetch_goes_on(clone, tmp_path, monkeypatch):
    data = clone / "benchmark/data"
    source = shutil.move(data, tmp_path / "hub")
    (source / "question1/second.txt").write_text("more")
    with Hub(source).serving() as hub:
        for name, value in hub.environ.items():
            monkeypatch.setenv(name, value)
        hub.trouble = lambda origin, path, *_: Trouble(403) if "second" in path else None
        with pytest.raises(MissingDataError, match="Cannot fetch"):
            fetch_suite("earth-bench", clone, REPOSITORY, QUIET, ids=["1", "2"])
        assert not (data / "question1").exists()
        hub.trouble = lambda *_: None
        assert fetch_suite("earth-bench", clone, REPOSITORY, QUIET, ids=["1", "2"]) == 2
        hub.requests.clear()
        fetch_suite("earth-bench", clone, REPOSITORY, QUIET, ids=["1"])
        assert not hub.requests
    names = sorted(str(path.relative_to(data)) for path in data.glob("q*/*"))
    assert names == ["question1/scene.txt", "question1/second.txt", "question2/scene.txt"]
