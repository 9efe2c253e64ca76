"""Summaries and reports hide nothing of how runs ended, and `--redo` deletes nothing."""

import csv
import json

import pytest

from earthrecord.cli.summaries.run import summary
from earthrecord.errors import InputError
from earthrecord.records import RunLimits, StudyFolder
from earthrecord.render.markup import as_markup
from earthrecord.render.terminal import render
from earthrecord.report import export_scores, load_report
from earthrecord.suites import write_suite_sample
from support.command import earthrecord
from support.model_server import MODEL, HttpError, Reply, seven, steps, submit
from support.replies import chat, first

FULL = HttpError(400, "This model's maximum context length is 4096 tokens.")
SINCE_THE_FIRST_RELEASE = ("replies", "called_tools", "refused_submits", "served_models")


def said(result):
    return render(summary(result))


def as_first_release_wrote(path, **changes):
    record = json.loads(path.read_text())
    kept = {name: record[name] for name in record if name not in SINCE_THE_FIRST_RELEASE}
    path.write_text(json.dumps(kept | changes))


def test_a_repeated_attempt_gives_a_lower_bound_in_every_form(
    scripted_study, model_server, data_dir, study_dir, tmp_path
):
    model_server.script = first(Reply("Hm."), HttpError(400, "Odd."))
    result = scripted_study(max_samples=1)
    assert "Endings: 6 submitted.\nFaults: 1. Runs scored on a later attempt: 1." in said(result)
    assert "100.0% (2 of 2 solved)" in said(result)
    assert "pass^3 is at least 50.0%" in said(result)

    report = load_report(study_dir, data_dir=data_dir)
    figures = report.to_dict()["endings"]["player"]
    assert (figures["endings"], figures["lower_bound"]) == ({"submitted": 6}, 50)
    assert report.tables()["Attempts that are not scored"].rows == [
        ("player", "1", "0", "1", "0", "50.0")
    ]
    report.write_html(tmp_path / "page.html")
    forms = [as_markup(report.blocks(), name) for name in ("markdown", "latex")]
    for text in (*forms, render(report.blocks()), (tmp_path / "page.html").read_text()):
        assert all(part in text for part in ("How the runs ended", "is at least 50.0"))
    export_scores(report, tmp_path / "runs.csv")
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig") as file:
        assert [row["earlier_attempts"] for row in csv.DictReader(file)] == list("100000")
    others = load_report(study_dir, data_dir=data_dir, ids=["q-2"]).to_dict()["endings"]["player"]
    assert (others["faults"], others["lower_bound"]) == (0, None)


def test_a_run_that_a_cap_cut_is_counted_but_lowers_no_bound(scripted_study, model_server):
    model_server.script = steps(Reply("Hm."), seven)
    scripted_study(max_tokens=100, max_samples=1, setting="closed_book")
    text = said(scripted_study(setting="closed_book"))
    assert ("Attempts called off: 1." in text, "at least" in text) == (True, False)


@pytest.mark.parametrize(("count", "quoted"), [("7", 2), ("seven", 0)])
def test_answers_refused_for_their_format_are_not_time_outs(
    scripted_study, model_server, data_dir, study_dir, count, quoted
):
    model_server.script = lambda request: submit(request, count=count)
    result = scripted_study(ids=["q-1"], passes=1, limits=RunLimits(messages=6))
    (run,) = result.runs.values()
    assert (run.answer, run.refused_submits, run.quoted_submits) == (None, 2, quoted)
    assert "Endings: 1 refused format.\nRefused submits: 2." in said(result)
    report = load_report(study_dir, data_dir=data_dir)
    for text in (said(result), " ".join(report.warnings())):
        assert ("without the quotes" in text, "chat template" in text) == (bool(quoted), False)
    firmness = report.to_dict()["robustness"]["player"]
    assert (firmness["time_outs"]["runs"], firmness["refused_format"]["runs"]) == (0, 1)


def test_a_change_of_the_served_model_is_reported(
    scripted_study, model_server, data_dir, study_dir, capsys
):
    def serving(name):
        def script(request):
            reply = seven(request)
            reply.changes = {"model": name, "system_fingerprint": f"fp-{name}"}
            return reply

        return script

    model_server.script = lambda r: serving("big" if "q-1" in r.question else "small")(r)
    result = scripted_study(setting="closed_book", max_samples=1)
    assert {(*r.served_models, *r.system_fingerprints) for r in result.runs.values()} == {
        ("big", "fp-big"),
        ("small", "fp-small"),
    }
    assert "now serves small, not big" in capsys.readouterr().err
    for text in (said(result), " ".join(load_report(study_dir, data_dir=data_dir).warnings())):
        assert "served model changed within the study: big (3 runs), small (3 runs)" in text


@pytest.mark.slow
def test_old_records_of_a_small_context_are_flagged_and_redone(
    scripted_study, model_server, data_dir, study_dir
):
    scripted_study(setting="closed_book")
    spoilt = {"ending": "context_overflow", "answer": None, "input_tokens": 0, "output_tokens": 0}
    for path in study_dir.glob("runs/**/q-1.*"):
        as_first_release_wrote(path, **spoilt)
    before = sorted(path.read_text() for path in study_dir.glob("runs/**/q-1.*"))
    warnings = " ".join(load_report(study_dir, data_dir=data_dir).warnings())
    assert "3 runs ended with a full context and no tokens" in warnings
    assert "--redo context_overflow" in warnings

    command = ("run", "--model", MODEL, "--data-dir", data_dir, "--out", study_dir)
    command += ("--setting", "closed_book", "--redo", "context_overflow")
    assert "3 runs to do" in earthrecord(*command, "--dry-run").stdout
    earthrecord(*command, env={"SCRIPTED_API_KEY": ""}, status=2)
    assert not (study_dir / "redone").exists()
    assert "Redone with --redo: 3 runs" in earthrecord(*command).stdout
    assert sorted(path.read_text() for path in study_dir.glob("redone/**/*.json")) == before
    assert "Nothing to do" in earthrecord(*command).stderr
    assert len(model_server.requests) == 9
    warnings = " ".join(load_report(study_dir, data_dir=data_dir).warnings())
    assert ("Redone with --redo: 3 runs" in warnings, "no tokens" in warnings) == (True, False)


def test_redo_keeps_to_the_chosen_runs_and_keeps_their_transcripts_and_cost(
    scripted_study, model_server, study_dir
):
    model_server.script = steps(Reply("Hm."), FULL)
    scripted_study(passes=1, setting="closed_book")
    model_server.script = seven
    result = scripted_study(passes=1, setting="closed_book", ids=["q-2"], redo=["context_overflow"])
    assert [run.ending for run in StudyFolder(study_dir).runs()] == [
        "context_overflow",
        "submitted",
    ]
    (earlier,) = StudyFolder(study_dir).runs_set_aside()
    assert (study_dir / earlier.transcript).exists()
    assert (result.spent.tokens, "pass^1 is at least 0.0%" in said(result)) == (330, True)


@pytest.mark.parametrize(
    ("ending", "message"), [("submitted", "without an answer"), ("overflow", "context_overflow")]
)
def test_redo_refuses_answers_and_unknown_endings(scripted_study, model_server, ending, message):
    with pytest.raises(InputError, match=message):
        scripted_study(redo=[ending])
    assert model_server.requests == []


@pytest.mark.slow
def test_a_suite_counts_its_endings_and_redoes_its_empty_replies(model_server, study_dir, tmp_path):
    folder = write_suite_sample("bigearthnet-txt", tmp_path / "patches").parent
    model_server.script = first(chat(""), chat("", "content_filter"), then=lambda _: Reply("Yes."))
    command = ("suite", "run", "bigearthnet-txt", "--model", MODEL, "--data-dir", folder)
    command += ("--out", study_dir, "--limit", 3, "--json", tmp_path / "a.json")
    assert "Endings: 1 submitted, 1 refusal, 1 empty reply." in earthrecord(*command).stdout
    assert "Redone with --redo: 1 run" in earthrecord(*command, "--redo", "empty_reply").stdout
    endings = json.loads((tmp_path / "a.json").read_text())["endings"]
    assert (endings["endings"], len(model_server.requests)) == ({"submitted": 2, "refusal": 1}, 4)
