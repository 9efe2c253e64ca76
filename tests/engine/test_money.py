"""Tokens, cost, caps and the dry run."""

import json
import shutil

import pytest

from earthrecord.cli.summaries.run import summary
from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import StudyFolder
from earthrecord.records.ledger import Ledger
from earthrecord.study import ModelEntry, Price
from support.command import earthrecord
from support.model_server import MODEL, HttpError, Reply, seven, steps
from support.replies import SEVEN, chat, first, function

# A dollar for each request of 100 tokens in and 10 out.
PRICED = ModelEntry(name="Priced", model=MODEL, price=Price(input=5000, output=50_000))
CLOSED = {"setting": "closed_book"}


def test_cost_follows_the_given_price_and_none_is_invented(scripted_run, study_dir):
    script = (Reply("Hm.", cached_tokens=60), seven)
    assert scripted_run(*script, **CLOSED).cost_usd is None
    entry = ModelEntry(name="B", model=MODEL, record_as="b", price=Price.parse("3,15,0.3"))
    run = scripted_run(*script, name=entry, **CLOSED)
    assert run.cost_usd == pytest.approx((140 * 3 + 20 * 15 + 60 * 0.3) / 1e6)


@pytest.mark.parametrize("text", ["3", "3,x", "1,2,3,4,5", "-1,2", "nan,1", "in=3,output=4", ""])
def test_an_unreadable_price_is_refused(text):
    with pytest.raises(InputError, match="price"):
        Price.parse(text)


@pytest.mark.parametrize("at_once", [1, 4])
def test_a_cap_holds_across_resumes_and_cuts_no_run_to_a_wrong_one(
    scripted_study, model_server, at_once
):
    model_server.script = steps(Reply("Hm."), Reply("Hm."), seven)
    for _ in range(2):
        result = scripted_study(PRICED, max_cost_usd=7, max_samples=at_once, **CLOSED)
        assert 7 <= len(model_server.requests) < 7 + at_once
        assert result.cap == "--max-cost $7.00"
        assert result.spent.cost_usd == pytest.approx(len(model_server.requests))
    assert {run.ending for run in result.runs.values()} <= {"submitted"}
    assert (result.faults, result.score("closed_book").percent) == ({}, None)
    assert scripted_study(PRICED, max_cost_usd=99, **CLOSED).score("closed_book").percent == 100


def test_the_answer_that_reaches_the_cap_is_kept(scripted_study, model_server):
    result = scripted_study(max_tokens=220, max_samples=1, **CLOSED)
    assert (len(result.runs), len(model_server.requests)) == (2, 2)


def test_faults_and_earlier_unpriced_requests_count(scripted_study, model_server):
    model_server.script = steps(Reply("Hm."), HttpError(400))
    assert scripted_study(ids=["q-1"], passes=1, **CLOSED).spent == (330, None)
    model_server.script = seven
    assert len(scripted_study(PRICED, max_cost_usd=4, max_samples=1, **CLOSED).runs) == 1


def test_a_cost_cap_without_a_price_is_refused(scripted_study, model_server):
    with pytest.raises(InputError, match="needs a price"):
        scripted_study(max_cost_usd=5)
    assert model_server.requests == []
    scripted_study(passes=1, **CLOSED)
    with pytest.raises(InputError, match="spent on player at no known price"):
        scripted_study(PRICED.changed("", record_as="other"), max_cost_usd=5, **CLOSED)


def test_a_torn_line_of_the_ledger_is_passed_over(scripted_study, study_dir):
    scripted_study(passes=1, **CLOSED)
    (file,) = study_dir.glob("spending/*")
    file.write_bytes(file.read_bytes()[:-9])
    assert len(list(Ledger(StudyFolder(study_dir)).news())) == 1


def reporting(**usage):
    return chat("", calls=[function("submit", json.dumps(SEVEN), id="a")], usage=usage)


@pytest.mark.parametrize(
    ("prompt", "completion", "total", "details", "tokens"),
    [
        (1000, 100, 101_100, {}, (1000, 100_100, 0, 0)),
        (1000, 100, None, {}, (1000, 100, 0, 0)),
        (None, None, 500, {}, (0, 500, 0, 0)),
        (1000, 100, 1100, {"reasoning_tokens": 60}, (1000, 100, 0, 0)),
        (1000, 100, 1100, {"reasoning_tokens": 900}, (1000, 1000, 0, 0)),
        (1000, 100, 2000, {"reasoning_tokens": 900}, (1000, 1000, 0, 0)),
        (10, 100, 110, {"cached_tokens": 990}, (10, 100, 990, 0)),
    ],
)
def test_all_the_tokens_that_a_reply_reports_are_counted(
    scripted_run, prompt, completion, total, details, tokens
):
    counts = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}
    reply = reporting(**counts, prompt_tokens_details=details, completion_tokens_details=details)
    run = scripted_run(reply, **CLOSED)
    assert (run.tokens, run.reasoning_tokens) == (tokens, details.get("reasoning_tokens"))


def test_reasoning_that_only_the_total_shows_reaches_the_cap(scripted_study, model_server):
    model_server.script = steps(
        reporting(prompt_tokens=1000, completion_tokens=100, total_tokens=101_100)
    )
    entry = ModelEntry(name="M", model=MODEL, price=Price(input=10, output=50))
    result = scripted_study(entry, max_cost_usd=0.5, max_samples=1, **CLOSED)
    assert (len(model_server.requests), result.spent.cost_usd) == (1, pytest.approx(5.015))


@pytest.mark.parametrize("usage", [{}, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_zero_usage_is_unknown_usage(scripted_study, model_server, usage):
    model_server.script = steps(reporting(**usage))
    with pytest.raises(PrerequisiteError, match="reports no tokens"):
        scripted_study(PRICED, max_cost_usd=5, max_samples=1, **CLOSED)
    assert len(model_server.requests) == 1
    result = scripted_study(PRICED, **CLOSED)
    assert {(run.input_tokens, run.cost_usd) for run in result.runs.values()} == {(None, None)}
    assert result.spent.cost_usd is None
    assert "tokens not reported" in next(summary(result))


def test_an_outage_that_reports_no_usage_does_not_stop_a_capped_study(scripted_study, model_server):
    model_server.script = first(chat("", usage=None))
    assert scripted_study(PRICED, max_cost_usd=99, **CLOSED).spent.cost_usd == pytest.approx(6)


@pytest.mark.parametrize(
    ("arguments", "details", "cost_usd"),
    [
        ({}, None, 12.5),
        ({"cache_ttl": "1h"}, None, 20),
        ({}, {"ephemeral_1h_input_tokens": 400_000, "ephemeral_5m_input_tokens": 600_000}, 15.5),
    ],
)
def test_cache_writes_for_an_hour_cost_twice_the_input(
    scripted_study, model_server, providers, arguments, details, cost_usd
):
    def script(request):
        usage = {"input_tokens": 0, "output_tokens": 10, "cache_creation_input_tokens": 1_000_000}
        reply = seven(request)
        reply.changes = {"usage": usage | {"cache_creation": details}}
        return reply

    model_server.script = script
    entry = ModelEntry(name="M", model="anthropic/claude-opus-5-5", model_args=arguments)
    priced = entry.changed("", price=Price.parse("10,0,1,12.5"))
    scripted_study(entry, ids=["q-1"], passes=1, **CLOSED)
    result = scripted_study(priced, passes=1, **CLOSED)  # prices the first run too
    assert [run.cost_usd for run in result.runs.values()] == [None, pytest.approx(cost_usd)]
    assert result.spent.cost_usd == pytest.approx(2 * cost_usd)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(('"cost_usd": 1.0', f'"cost_usd": {text}') for text in ("NaN", "-9", '"1"', "true")),
        *(('"input": 100', f'"input": {text}') for text in ("NaN", "-900", '"100"', "null")),
        ('"input"', '"in"'),
        ("{", "oops {"),
    ],
)
def test_a_damaged_line_of_the_ledger_is_named(scripted_study, model_server, study_dir, old, new):
    scripted_study(PRICED, passes=1, **CLOSED)
    (file,) = study_dir.glob("spending/*")
    one, two = file.read_text().splitlines()
    file.write_text(f"{one}\n{two.replace(old, new)}\n")
    with pytest.raises(InputError, match=f"{file.name}, line 2, is damaged"):
        scripted_study(PRICED, max_cost_usd=3, **CLOSED)
    file.write_text(f"{one}\r\n\r\n")
    assert scripted_study(PRICED, max_cost_usd=3, max_samples=1, **CLOSED).cap
    assert len(model_server.requests) == 3


def test_an_emptied_ledger_does_not_reset_the_cap(scripted_study, model_server, study_dir, capsys):
    model_server.script = first(Reply("Hm."), HttpError(400))
    scripted_study(PRICED, passes=1, max_samples=1, **CLOSED)
    for cap_usd in (3, 4, 5):
        shutil.rmtree(study_dir / "spending", ignore_errors=True)
        result = scripted_study(PRICED, max_cost_usd=cap_usd, max_samples=1, **CLOSED)
        assert result.spent.cost_usd == pytest.approx(cap_usd)
    assert len(model_server.requests) == 5 + 1
    assert "lacks 440 tokens that the records show" in capsys.readouterr().err


def test_a_dry_run_projects_from_the_finished_runs_and_asks_nothing(
    scripted_study, model_server, data_dir, study_dir
):
    command = (
        "run",
        "--model",
        MODEL,
        "--data-dir",
        data_dir,
        "--out",
        study_dir,
        "--sandbox",
        "none",
    )
    assert "once some runs exist" in earthrecord(*command, "--dry-run").stdout
    assert not study_dir.exists()
    scripted_study(ids=["q-1"], passes=2)
    shutil.rmtree(data_dir / "views")
    flags = ("--full", "--dry-run", "--price", "5000,50000")
    said = earthrecord(*command, *flags, env={"SCRIPTED_API_KEY": ""}).stdout
    rows = [line.split()[1:6] for line in said.splitlines()[2:4]]
    assert rows == [
        ["record", "2", "4", "440", "$4.00"],
        ["closed_book", "0", "6", *["unknown"] * 2],
    ]
    assert "cost over $4.00" in said
    assert "Missing: 1 view (site)" in said
    assert len(model_server.requests) == 2
