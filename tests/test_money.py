"""Tokens, cost, caps and the dry run."""

import shutil

import pytest

from earthrecord.errors import InputError
from earthrecord.records import StudyFolder
from earthrecord.records.ledger import Ledger
from earthrecord.study import ModelEntry, Price
from support.command import earthrecord
from support.model_server import MODEL, HttpError, Reply, seven, steps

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
