"""Tokens, cost, caps and the dry run."""

import json
import shutil

import pytest

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import StudyFolder
from earthrecord.records.ledger import Ledger
from earthrecord.report.summary import summary
from earthrecord.study import ModelEntry, Price
from support.command import earthrecord
from support.model_server import MODEL, HttpError, Reply, seven, steps
from support.replies import SEVEN, chat, first, function

# A dollar for each request of 100 tokens in and 10 out.
PRICED = ModelEntry(name="Priced", model=MODEL, price=Price(input=5000, output=50_000))
CLOSED = {"setting": "closed_book"}


def test_cost_follows_the_given_price_and_none_is_invented(play, out):
    script = (Reply("Hm.", cached_tokens=60), seven)
    assert play(*script, **CLOSED).cost_usd is None
    entry = ModelEntry(name="B", model=MODEL, record_as="b", price=Price.parse("3,15,0.3"))
    run = play(*script, name=entry, **CLOSED)
    assert run.cost_usd == pytest.approx((140 * 3 + 20 * 15 + 60 * 0.3) / 1e6)


@pytest.mark.parametrize("text", ["3", "3,x", "1,2,3,4,5", "-1,2", "nan,1", "in=3,output=4", ""])
def test_an_unreadable_price_is_refused(text):
    with pytest.raises(InputError, match="price"):
        Price.parse(text)


@pytest.mark.parametrize("at_once", [1, 4])
def test_a_cap_holds_across_resumes_and_cuts_no_run_to_a_wrong_one(study, model, at_once):
    model.script = steps(Reply("Hm."), Reply("Hm."), seven)
    for _ in range(2):
        result = study(PRICED, max_cost_usd=7, max_samples=at_once, **CLOSED)
        assert 7 <= len(model.requests) < 7 + at_once
        assert result.cap == "--max-cost $7.00"
        assert result.spent.cost_usd == pytest.approx(len(model.requests))
    assert {run.ending for run in result.runs.values()} <= {"submitted"}
    assert (result.faults, result.score("closed_book").percent) == ({}, None)
    assert study(PRICED, max_cost_usd=99, **CLOSED).score("closed_book").percent == 100


def test_the_answer_that_reaches_the_cap_is_kept(study, model):
    result = study(max_tokens=220, max_samples=1, **CLOSED)
    assert (len(result.runs), len(model.requests)) == (2, 2)


def test_faults_and_earlier_unpriced_requests_count(study, model):
    model.script = steps(Reply("Hm."), HttpError(400))
    assert study(ids=["q-1"], passes=1, **CLOSED).spent == (330, None)
    model.script = seven
    assert len(study(PRICED, max_cost_usd=4, max_samples=1, **CLOSED).runs) == 1


def test_a_cost_cap_without_a_price_is_refused(study, model):
    with pytest.raises(InputError, match="needs a price"):
        study(max_cost_usd=5)
    assert model.requests == []
    study(passes=1, **CLOSED)
    with pytest.raises(InputError, match="spent on player at no known price"):
        study(PRICED.changed("", record_as="other"), max_cost_usd=5, **CLOSED)


def test_a_torn_line_of_the_ledger_is_passed_over(study, out):
    study(passes=1, **CLOSED)
    (file,) = out.glob("spending/*")
    file.write_bytes(file.read_bytes()[:-9])
    assert len(list(Ledger(StudyFolder(out)).news())) == 1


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
    play, prompt, completion, total, details, tokens
):
    counts = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}
    reply = reporting(**counts, prompt_tokens_details=details, completion_tokens_details=details)
    run = play(reply, **CLOSED)
    assert (run.tokens, run.reasoning_tokens) == (tokens, details.get("reasoning_tokens"))


def test_reasoning_that_only_the_total_shows_reaches_the_cap(study, model):
    model.script = steps(reporting(prompt_tokens=1000, completion_tokens=100, total_tokens=101_100))
    entry = ModelEntry(name="M", model=MODEL, price=Price(input=10, output=50))
    result = study(entry, max_cost_usd=0.5, max_samples=1, **CLOSED)
    assert (len(model.requests), result.spent.cost_usd) == (1, pytest.approx(5.015))


@pytest.mark.parametrize("usage", [{}, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_zero_usage_is_unknown_usage(study, model, usage):
    model.script = steps(reporting(**usage))
    with pytest.raises(PrerequisiteError, match="reports no tokens"):
        study(PRICED, max_cost_usd=5, max_samples=1, **CLOSED)
    assert len(model.requests) == 1
    result = study(PRICED, **CLOSED)
    assert {(run.input_tokens, run.cost_usd) for run in result.runs.values()} == {(None, None)}
    assert result.spent.cost_usd is None
    assert "tokens not reported" in next(summary(result))


def test_an_outage_that_reports_no_usage_does_not_stop_a_capped_study(study, model):
    model.script = first(chat("", usage=None))
    assert study(PRICED, max_cost_usd=99, **CLOSED).spent.cost_usd == pytest.approx(6)


@pytest.mark.parametrize(
    ("arguments", "details", "cost_usd"),
    [
        ({}, None, 12.5),
        ({"cache_ttl": "1h"}, None, 20),
        ({}, {"ephemeral_1h_input_tokens": 400_000, "ephemeral_5m_input_tokens": 600_000}, 15.5),
    ],
)
def test_cache_writes_for_an_hour_cost_twice_the_input(
    study, model, providers, arguments, details, cost_usd
):
    def script(request):
        usage = {"input_tokens": 0, "output_tokens": 10, "cache_creation_input_tokens": 1_000_000}
        reply = seven(request)
        reply.changes = {"usage": usage | {"cache_creation": details}}
        return reply

    model.script = script
    entry = ModelEntry(name="M", model="anthropic/claude-opus-5-5", model_args=arguments)
    priced = entry.changed("", price=Price.parse("10,0,1,12.5"))
    study(entry, ids=["q-1"], passes=1, **CLOSED)
    result = study(priced, passes=1, **CLOSED)  # prices the first run too
    assert [run.cost_usd for run in result.runs.values()] == [None, pytest.approx(cost_usd)]
    assert result.spent.cost_usd == pytest.approx(2 * cost_usd)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(('"cost_usd": 1.0', f'"cost_usd": {text}') for text in ("NaN", "-9", '"1"', "true")),
        *(('"input": 100', f'"input": {text}') for text in ("NaN", "-900", '"100"', "null")),
        ('"input"', '"in"'),
        ("{", "oops {"),
    ],
)
def test_a_damaged_line_of_the_ledger_is_named(study, model, out, old, new):
    study(PRICED, passes=1, **CLOSED)
    (file,) = out.glob("spending/*")
    one, two = file.read_text().splitlines()
    file.write_text(f"{one}\n{two.replace(old, new)}\n")
    with pytest.raises(InputError, match=f"{file.name}, line 2, is damaged"):
        study(PRICED, max_cost_usd=3, **CLOSED)
    file.write_text(f"{one}\r\n\r\n")
    assert study(PRICED, max_cost_usd=3, max_samples=1, **CLOSED).cap
    assert len(model.requests) == 3


def test_an_emptied_ledger_does_not_reset_the_cap(study, model, out, capsys):
    model.script = first(Reply("Hm."), HttpError(400))
    study(PRICED, passes=1, max_samples=1, **CLOSED)
    for cap_usd in (3, 4, 5):
        shutil.rmtree(out / "spending", ignore_errors=True)
        result = study(PRICED, max_cost_usd=cap_usd, max_samples=1, **CLOSED)
        assert result.spent.cost_usd == pytest.approx(cap_usd)
    assert len(model.requests) == 5 + 1
    assert "lacks 440 tokens that the records show" in capsys.readouterr().err


def test_a_dry_run_projects_from_the_finished_runs_and_asks_nothing(study, model, data, out):
    command = ("run", "--model", MODEL, "--data-dir", data, "--out", out, "--sandbox", "none")
    assert "once some runs exist" in earthrecord(*command, "--dry-run").stdout
    assert not out.exists()
    study(ids=["q-1"], passes=2)
    shutil.rmtree(data / "views")
    flags = ("--full", "--dry-run", "--price", "5000,50000")
    said = earthrecord(*command, *flags, env={"SCRIPTED_API_KEY": ""}).stdout
    rows = [line.split()[1:6] for line in said.splitlines()[2:4]]
    assert rows == [
        ["record", "2", "4", "440", "$4.00"],
        ["closed_book", "0", "6", *["unknown"] * 2],
    ]
    assert "cost over $4.00" in said
    assert "Missing: 1 view (site)" in said
    assert len(model.requests) == 2
