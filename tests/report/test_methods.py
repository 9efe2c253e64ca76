"""The methods table, single tables, and what a report leaves out."""

import json
from datetime import UTC, datetime

import pytest

import earthrecord as package
from earthrecord.agent.models import ModelEntry
from earthrecord.errors import InputError
from earthrecord.records import RunLimits
from earthrecord.render.markup import as_markup
from earthrecord.render.terminal import render
from earthrecord.report import load_report
from earthrecord.views.opening import store_built_views
from earthrecord.views.store import Pin, Store
from support.benchmarks import mark_as_published, runs_of, write_lines
from support.command import earthrecord
from support.model_server import MODEL, HttpError, seven


@pytest.fixture
def loaded(data_dir, tmp_path):
    def loaded(runs, *paths):
        return load_report(write_lines(tmp_path / "runs.jsonl", runs), *paths, data_dir=data_dir)

    return loaded


def edit_all(folder, pattern, change):
    for path in folder.glob(pattern):
        path.write_text(json.dumps(change(json.loads(path.read_text()))))


def methods_of(study_dir, data_dir):
    return dict(load_report(study_dir, data_dir=data_dir).table("methods").rows)


def test_the_methods_say_what_a_study_recorded(scripted_study, model_server, data_dir, study_dir):
    def script(request):
        if len(model_server.requests) == 1:
            return HttpError(400, "Odd.")
        reply = seven(request)
        reply.changes = {"model": "player-0601" if "q-1" in request.question else "player-0901"}
        return reply

    model_server.script = script
    mark_as_published(data_dir)
    first_day = datetime.now(UTC).date().isoformat()
    model = ModelEntry(name="Player", model=MODEL, reasoning_effort="low")
    for _ in range(2):
        scripted_study(model, limits=RunLimits(messages=9, tokens=5000), passes=1)
    found = methods_of(study_dir, data_dir)
    assert found["Model asked for"] == "openai-api/scripted/player"
    assert found["Model served"] == "player-0601 (1 run); player-0901 (1 run)"
    assert found["Effort asked for"] == "low"
    assert "reasoning_effort low" in found["Settings sent"]
    assert found["Agent"] == "earthrecord's built-in loop"
    assert found["Prompts"].startswith("earthrecord's wording of the prompts (hashes: record ")
    assert found["Limits"] == (
        "3,600 s of working time, 9 messages, 1,800 s for a tool call, 5,000 tokens"
    )
    assert found["Sandbox"].startswith("none")
    assert found["Dataset"] == f"haoranranranran/EarthRecord, commit {'a' * 40}"
    assert found["Runs"] == "2 on 2 questions: 2 record"
    assert found["Dates"] >= first_day
    assert found["Endings"] == "2 submitted"
    assert found["Faults"] == "1; 1 run scored on a later attempt"
    assert f"earthrecord {package.__version__}" in found["Run with"]


def test_what_is_not_recorded_is_said_to_be_so(loaded):
    report = loaded(runs_of("m", "q-1", [7], harness="mine", finished_at=5, served_models=3))
    found = report.to_dict()["methods"]["m"]
    stated = {item for item, value in found.items() if value != "not recorded"}
    assert stated == {"Dataset", "Runs", "Price", "Scored with"}
    assert found["Dataset"].startswith("commit not recorded (hashes: questions.jsonl ")


def test_runs_from_a_file_do_not_borrow_a_studys_protocol(loaded, scripted_study, study_dir):
    scripted_study(ids=["q-1"], passes=1)
    found = dict(loaded(runs_of("player", "q-2", [7, 7]), study_dir).table("methods").rows)
    for item in ("Model asked for", "Agent", "Prompts", "Dates", "Endings"):
        assert found[item].endswith("; not recorded for 2 runs")


def test_models_share_a_row_where_they_agree(loaded, scripted_study, study_dir):
    scripted_study(ids=["q-1"], passes=1)
    rows = (
        loaded(runs_of("a", "q-1", [7]) + runs_of("b", "q-1", [7]), study_dir).table("methods").rows
    )
    assert rows[:2] == [
        ("Model asked for", "a, b", "not recorded"),
        ("", "player", "openai-api/scripted/player"),
    ]
    assert ("Runs", "all", "1 on 1 question: 1 record") in rows
    many = loaded([run for name in "abcd" for run in runs_of(name, "q-1", [7])], study_dir)
    assert [row[1] for row in many.table("methods").rows[:2]] == ["player", "the others"]


def test_every_form_ends_with_the_methods(loaded, tmp_path):
    report = loaded(runs_of("m", "q-1", [7]))
    report.write_html(tmp_path / "page.html")
    texts = [as_markup(report.blocks(), form) for form in ("markdown", "latex")]
    texts += [render(report.blocks()), report._repr_html_(), (tmp_path / "page.html").read_text()]
    for text in texts:
        assert text.rindex("Methods: m") > text.rindex("How firm the scores are")


def test_the_methods_hold_no_command_and_no_folder(scripted_study, data_dir, study_dir):
    scripted_study(ids=["q-1"], passes=1)
    private = {
        "agent": "command 'TOKEN=hunter2 run', with files that have the hash 0123456789ab",
        "model": "hf//home/ada lovelace/tuned",
        "model options": {"tokenizer_path": "/home/ada/tokens", "revision": "refs/pr/1"},
    }
    edit_all(study_dir, "protocols/**/*.json", lambda protocol: protocol | private)
    edit_all(study_dir, "runs/**/*.json", lambda run: run | {"served_models": ["/home/ada/m.gguf"]})
    Store(data_dir).set_pin(Pin(source="/home/ada/lakes", commit="abc", metadata={}))
    found = methods_of(study_dir, data_dir)
    assert not any(word in str(found) for word in ("hunter2", "ada"))
    assert found["Agent"].endswith("with files that have the hash 0123456789ab")
    assert found["Model asked for"] == "hf/.../tuned, tokenizer_path .../tokens, revision refs/pr/1"
    assert found["Model served"] == ".../m.gguf"
    assert found["Dataset"].startswith(".../lakes, commit abc, changed since")


def test_runs_on_other_data_than_the_commits_are_counted(scripted_study, data_dir, study_dir):
    scripted_study(passes=1)
    (data_dir / "views/site/count.txt").write_text("8\n")
    store_built_views(data_dir, load_report(study_dir, data_dir=data_dir).benchmark.questions)
    assert "2 runs saw other data" in methods_of(study_dir, data_dir)["Dataset"]


def test_runs_are_priced_afterwards_and_the_price_is_named(scripted_study, data_dir, study_dir):
    scripted_study()
    flags = ["report", study_dir, "--data-dir", data_dir, "--table"]
    assert "has no table 'costs'" in earthrecord(*flags, "costs", status=2).stderr
    said = earthrecord(*flags, "costs", "--price", "player=1000,10000").stdout
    assert "$1.20" in said
    assert "given afterwards" in said
    assert "given afterwards" in earthrecord(*flags, "methods", "--price", "3,15").stdout


def test_one_table_comes_alone_and_the_warnings_go_to_stderr(loaded, data_dir, tmp_path):
    report = loaded(runs_of("m", "q-1", [7]) + runs_of("m", "q-2", [1]))
    flags = ["--data-dir", data_dir, "--table", "scores", "--format", "latex"]
    said = earthrecord("report", tmp_path / "runs.jsonl", *flags)
    assert said.stdout == as_markup([report.table("scores")], "latex") + "\n"
    assert "pass^3 is unavailable" in said.stderr
    with pytest.raises(InputError, match="Did you mean 'behaviour'"):
        report.table("behavior")
    with pytest.raises(InputError, match="only if the runs come from a study folder"):
        report.table("endings")


def test_an_interval_of_no_width_and_rows_of_dashes_are_left_out(loaded, tmp_path):
    runs = runs_of("all", "q-1", [7] * 3) + runs_of("all", "q-2", [7] * 3)
    report = loaded(runs + runs_of("begun", "q-1", [7]))
    scores = report.table("scores")
    assert scores.rows[0] == ["all", "100.0", "100.0"]
    assert "begun" not in [row[0] for row in scores.rows]
    assert "has no interval" in scores.note
    assert report.to_dict()["table2"]["models"]["all"]["interval"] == [100, 100]
    report.write_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "[100.0, 100.0]" not in page
    assert 'class="whisker' not in page
    assert '<th class="own">begun' not in page


def test_counts_that_are_not_known_are_never_taken_for_0(scripted_study, data_dir, study_dir):
    def behaviour(change):
        edit_all(study_dir, "runs/**/*.json", lambda run: run | change(run))
        table = load_report(study_dir, data_dir=data_dir).table("behaviour")
        return dict(zip(table.header, table.rows[0], strict=True)), table.note

    scripted_study(passes=1)
    row, note = behaviour(
        lambda run: {"tool_calls": 8 if run["question"] == "q-1" else None, "image_views": None}
    )
    assert (row["tool calls"], row["images"]) == ("8.0", "unknown")
    assert "The means leave out what is unknown of 1 run." in note

    edit_all(study_dir, "protocols/**/*.json", lambda protocol: protocol | {"agent": "command x"})
    row, _ = behaviour(lambda run: {"tool_calls": 0, "image_views": 0, "model_settings": {}})
    assert (row["tool calls"], row["images"]) == ("0.0", "0.00")
    # As an earlier release stored it, which counted no call of an agent's own.
    row, _ = behaviour(lambda run: {"model_settings": None})
    assert (row["tool calls"], row["images"]) == ("unknown", "unknown")
