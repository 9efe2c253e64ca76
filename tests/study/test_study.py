"""`earthrecord run`: what it checks first, what it keeps, and what it says."""

import asyncio
import json
import shutil
import sys

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from earthrecord.agent.models import load_models, resolve_model
from earthrecord.analysis import Tally, pass_score
from earthrecord.cli.summaries.run import summary
from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.render.terminal import render
from support.benchmarks import question, reference, write_benchmark, write_lines
from support.command import earthrecord, without_sandboxes
from support.model_server import MODEL, HttpError, seven, submit


@pytest.mark.slow
def test_run_ends_with_pass_3_on_the_answerable_questions(model_server, tmp_path, study_dir):
    lines = [question("a"), question("b"), question("c", **{"class": "insufficient_evidence"})]
    references = [reference("a"), reference("b"), reference("c", "insufficient_evidence")]
    data = write_benchmark(tmp_path / "data", lines, references)
    answers = {"a": [7, 7, 7], "b": [7, 70, 7], "c": ["insufficient_evidence"] * 3}
    model_server.script = lambda request: submit(request, count=answers[request.question[-2]].pop())
    command = ("run", "--model", MODEL, "--data-dir", data, "--out", study_dir, "--sandbox", "none")
    first = earthrecord(*command)
    assert first.stdout.endswith("pass^3 on 2 answerable questions: 50.0% (1 of 2 solved)\n")
    assert "no isolation" in first.stdout
    assert "9/9 runs, 8 right, 990 tokens" in first.stderr
    assert earthrecord(*command).stdout == first.stdout
    assert len(model_server.requests) == 9


def test_only_missing_runs_are_done_and_no_record_is_touched(
    scripted_study, model_server, study_dir
):
    scripted_study(ids=["q-1"], passes=2)
    before = {path: path.stat().st_mtime_ns for path in study_dir.glob("runs/**/*.json")}
    result = scripted_study()
    assert (len(model_server.requests), len(result.runs), result.score().percent) == (6, 6, 100)
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_a_record_has_the_authors_fields_and_no_score(scripted_study, study_dir):
    scripted_study(ids=["q-1"], passes=1)
    record = json.loads((study_dir / "runs/player/record/original/q-1.pass1.json").read_text())
    assert " ".join(list(record)[:13]) == (
        "model setting version question pass status answer working_time_s tool_calls messages "
        "image_views input_tokens output_tokens"
    )
    assert "right" not in record
    assert record["sandbox"]["isolated"] is False
    assert len(record["view_sha256"]) == 64
    assert not any(b"sk-scripted" in p.read_bytes() for p in study_dir.rglob("*") if p.is_file())


def test_scores_follow_the_references_on_reading(scripted_study, data_dir):
    assert scripted_study(setting="closed_book").score("closed_book").percent == 100
    write_lines(data_dir / "references.jsonl", [reference("q-1"), reference("q-2", 1000)])
    assert scripted_study(setting="closed_book").score("closed_book").percent == 50


@pytest.mark.slow
def test_a_fault_is_never_scored_and_the_next_call_tries_again(
    scripted_study, model_server, study_dir
):
    working = model_server.script
    model_server.script = lambda r: (
        HttpError(400, "Odd request.") if "q-2" in r.question else working(r)
    )
    result = scripted_study(setting="closed_book")
    assert [key.question for key in result.missing] == ["q-2"] * 3
    assert result.score("closed_book").percent is None
    said = render(summary(result))
    assert "not known yet; it will be 50.0% to 100.0%" in said
    assert "Odd request." in said
    assert len(list(StudyFolder(study_dir).faults())) == 9
    model_server.script = working
    assert scripted_study(setting="closed_book").score("closed_book").percent == 100


def test_fewer_passes_or_questions_are_not_passed_off_as_the_whole(scripted_study):
    said = render(summary(scripted_study(ids=["q-2"], passes=1)))
    assert "pass^1 on 1 answerable question: 100.0% (1 of 1 solved)" in said
    assert "a part of the benchmark, which has 2" in said
    assert "pass^3 is unavailable" in said


@pytest.mark.parametrize(
    ("tallies", "percent", "bounds"),
    [
        ([Tally(3, 3), Tally(3, 2)], 50, (50, 50)),
        ([Tally(3, 3), Tally(2, 2)], None, (50, 100)),
        ([Tally(3, 3), Tally(2, 1)], None, (50, 50)),
        ([Tally(0, 0)], None, (0, 100)),
        ([Tally(4, 3)], 25, (25, 25)),
    ],
)
def test_pass_3_is_strict(tallies, percent, bounds):
    score = pass_score(tallies)
    assert (score.percent, score.percent_range) == (percent, bounds)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"ids": ["q1"]}, "Unknown question id 'q1'. Did you mean 'q-1'"),
        ({"ids": []}, "empty"),
        ({"ids": ["q-1"], "versions": ["altered"]}, "has no altered version"),
        ({"versions": ["orignal"]}, "Did you mean 'original'"),
        ({"setting": "closed-book"}, "Did you mean 'closed_book'"),
        ({"sandbox": "dokcer"}, "Did you mean 'docker'"),
        ({"name": "opus 5"}, "Did you mean 'Opus 5.5'"),
        ({"name": "baseline/carful"}, "Did you mean 'baseline/careful'"),
        ({"name": "opnai/gpt-6-sol"}, "Did you mean openai/gpt-6-sol"),
        ({"name": "Opus 5.5"}, "export ANTHROPIC_API_KEY="),
        ({"name": "GPT-6 Sol"}, "export OPENAI_API_KEY="),
        ({"name": "Gemini 3 Flash"}, "export GOOGLE_API_KEY="),
        ({"name": "Kimi K2.5"}, "export MOONSHOT_API_KEY="),
    ],
)
def test_a_mistake_stops_it_before_any_call_or_file(
    scripted_study, model_server, study_dir, options, said
):
    with pytest.raises((InputError, PrerequisiteError), match=said):
        scripted_study(**options)
    assert model_server.requests == []
    assert not study_dir.exists()


def test_a_missing_view_stops_the_record_but_not_the_closed_book(
    scripted_study, model_server, data_dir
):
    shutil.rmtree(data_dir / "views")
    with pytest.raises(PrerequisiteError, match=r"lacks site \(missing\), needed by q-1, q-2"):
        scripted_study()
    assert model_server.requests == []
    assert not scripted_study(setting="closed_book").missing


def test_a_question_that_cannot_be_scored_is_not_paid_for(scripted_study, model_server, data_dir):
    write_lines(data_dir / "references.jsonl", [reference("q-1")])
    with pytest.raises(InputError, match="no usable line with the id 'q-2'"):
        scripted_study(ids=["q-2"])
    scripted_study()
    assert {request.question for request in model_server.requests} == {"Question q-1?"}


def test_another_protocol_or_other_data_is_not_mixed_in(scripted_study, model_server, data_dir):
    scripted_study(passes=1)
    with pytest.raises(InputError, match="message limit: was 300, now 20"):
        scripted_study(limits=RunLimits(messages=20))
    with pytest.raises(InputError, match=r"model: was .*scripted/player.*, now .*other/player"):
        scripted_study("openai-api/other/player")
    (data_dir / "views/site/count.txt").write_text("8\n")
    with pytest.raises(InputError, match="view site: its files have changed"):
        scripted_study()
    (data_dir / "views/site/count.txt").write_text("7\n")
    write_lines(data_dir / "questions.jsonl", [question("q-1", question="Another?")])
    with pytest.raises(InputError, match="question q-1: its text"):
        scripted_study()
    assert len(model_server.requests) == 2


def test_a_study_of_a_later_format_is_refused(scripted_study, study_dir):
    write_lines(study_dir / "study.json", [{"format": 99}])
    with pytest.raises(PrerequisiteError, match="upgrade"):
        scripted_study()


def test_ids_that_are_no_safe_file_names_get_records_of_their_own(
    scripted_study, data_dir, study_dir
):
    names = ["../../x", "A", "a", "é/ü", "x" * 300]
    write_benchmark(data_dir, [question(name) for name in names])
    scripted_study(setting="closed_book", passes=1)
    assert {run.question for run in StudyFolder(study_dir).runs()} == set(names)
    assert len({path.name.lower() for path in study_dir.glob("runs/*/*/*/*.json")}) == len(names)


@pytest.mark.slow
def test_with_no_sandbox_a_model_is_refused_and_a_baseline_is_marked(
    model_server, data_dir, study_dir, tmp_path
):
    env = without_sandboxes(tmp_path)
    common = ("--data-dir", data_dir, "--out", study_dir, "--ids", "q-1", "--passes", 1)
    refused = earthrecord("run", "--model", MODEL, *common, env=env, status=2).stderr
    assert all(part in refused for part in ("start Docker", "`bubblewrap`", "--sandbox none"))
    assert model_server.requests == []
    earthrecord("run", "--model", "baseline/careful", *common, env=env)
    (run,) = StudyFolder(study_dir).runs()
    assert (run.sandbox.backend, run.sandbox.isolated) == ("none", False)
    assert run.answer["count"] == "insufficient_evidence"


def test_the_twelve_published_models_resolve_by_any_of_their_names():
    assert len(load_models()) == 12
    for name in ("sonnet 5.5", "anthropic/claude-sonnet-5-5", "claude-sonnet-5-5"):
        entry = resolve_model(name)
        assert (entry.id, entry.reasoning_effort) == ("claude-sonnet-5-5", "medium")


def test_an_entrys_options_reach_the_provider_and_its_key_stays_out(
    scripted_study, model_server, study_dir, tmp_path
):
    config = tmp_path / "models.yaml"
    config.write_text(
        f"models:\n- name: Mine\n  model: {MODEL}\n  reasoning_effort: low\n"
        "  model_args: {api_key: sk-private}\n"
    )
    scripted_study("Mine", config=config, setting="closed_book", passes=1)
    assert model_server.requests[0].body["reasoning_effort"] == "low"
    assert "sk-private" not in (study_dir / "protocols/player.json").read_text()
    config.write_text("models:\n- {name: A, model: a/b}\n- {name: B, model: a/c, effort: low}\n")
    with pytest.raises(InputError, match=r"models\.yaml, line 3, field effort"):
        load_models(config)


def test_in_async_code_a_study_says_to_use_a_thread_and_runs_in_one(scripted_study, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)

    async def main():
        with pytest.raises(PrerequisiteError, match="to_thread"):
            scripted_study(setting="closed_book")
        return await asyncio.to_thread(scripted_study, setting="closed_book")

    assert asyncio.run(main()).score("closed_book").percent == 100


@pytest.mark.real
def test_a_study_runs_in_a_notebook(model_server, data_dir, study_dir):
    model_server.script = seven
    cell = (
        "from earthrecord.study import StudyOptions, run_study\n"
        f"options = StudyOptions(data_dir={str(data_dir)!r}, out={str(study_dir)!r}, "
        f"sandbox='none')\nrun_study({MODEL!r}, options).score().percent"
    )
    notebook = NotebookClient(new_notebook(cells=[new_code_cell(cell)])).execute()
    assert notebook.cells[0].outputs[-1]["data"]["text/plain"] == "100.0"
