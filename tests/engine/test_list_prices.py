"""Studies at list prices, and reports that price runs afterwards."""

import json
import shutil

import pytest

from earthrecord.agent.list_prices import list_price
from earthrecord.agent.rates import Rate
from earthrecord.data import Benchmark
from earthrecord.errors import InputError
from earthrecord.records import RunLimits
from earthrecord.report.pricing import parse_prices
from earthrecord.report.scored_runs import ScoredRuns
from earthrecord.report.sources import read_sources
from earthrecord.study import Price
from support.benchmarks import runs_of, write_lines
from support.list_prices import LISTED, list_loopback_as
from support.model_server import HttpError, Reply, seven, steps

ONE = {"setting": "closed_book", "ids": ["q-1"], "passes": 1}
SHORT_USD = (100 * 2 + 10 * 10) / 1e6


def prompt_of(tokens):
    usage = {"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens}
    return Reply("Hm.", changes={"usage": usage})


THREE_REQUESTS = (prompt_of(200_000), prompt_of(300_000), seven)
THREE_REQUESTS_USD = 0.2 * 2 + 0.3 * 4 + SHORT_USD


@pytest.fixture
def listed(monkeypatch):
    list_loopback_as("openai", monkeypatch)


@pytest.fixture
def scored(data_dir, study_dir):
    def scored(path=study_dir, **options):
        report = ScoredRuns(read_sources([path]), Benchmark.load(data_dir), **options)
        said = " / ".join(str(used) for each in report.prices.values() for used in each)
        return [run.get("cost_usd") for run in report.runs()], said

    return scored


@pytest.fixture
def as_released(study_dir):
    """The first release stored no notes on prices."""
    return lambda: shutil.rmtree(study_dir / "prices")


def test_each_request_is_priced_at_its_own_tier(listed, scripted_run, scored, capsys):
    run = scripted_run(*THREE_REQUESTS, name=LISTED, **ONE)
    assert run.cost_usd == pytest.approx(THREE_REQUESTS_USD)
    assert "Price of Sol: $2 input, $10 output, $0.2 cache read" in capsys.readouterr().err
    costs, said = scored()
    assert costs == [run.cost_usd]
    assert "OpenAI's list price on 20" in said


def test_a_local_server_gets_no_price_then_or_afterwards(scripted_run, scored, capsys):
    assert scripted_run(seven, name=LISTED, **ONE).cost_usd is None
    assert "Price of Sol: none, since its server is not one" in capsys.readouterr().err
    reason = "no cost for 1 run: its server is not one whose prices are listed"
    assert scored(list_prices=True) == ([None], reason)


def test_a_study_without_a_price_resumes_and_its_past_counts_against_a_cap(
    scripted_study, model_server, monkeypatch
):
    model_server.script = steps(*THREE_REQUESTS)
    scripted_study(LISTED, **ONE)
    list_loopback_as("openai", monkeypatch)
    result = scripted_study(LISTED, setting="closed_book", max_samples=1, max_cost_usd=3.2005)
    assert (len(result.runs), len(model_server.requests), result.cap) == (2, 6, "--max-cost $3.20")
    assert result.spent.cost_usd == pytest.approx(2 * THREE_REQUESTS_USD)


def test_a_cost_limit_keeps_its_list_price_when_the_list_changes(
    listed, scripted_study, model_server, monkeypatch, capsys
):
    model_server.script = steps(prompt_of(200_000))
    options = {**ONE, "limits": RunLimits(cost_usd=0.7)}
    scripted_study(LISTED, **options)

    def dearer(*arguments):
        rate = Rate(from_minute=0, above_tokens=0, price=Price(input=99, output=99))
        return list_price(*arguments).model_copy(update={"input": 99, "rates": [rate]})

    monkeypatch.setattr("earthrecord.agent.list_prices.list_price", dearer)
    runs = scripted_study(LISTED, **options | {"passes": 2}).runs.values()
    assert [(run.ending, run.cost_usd) for run in runs] == [("cost_limit", 0.8)] * 2
    assert "with which the study began" in capsys.readouterr().err


def test_a_report_applies_list_prices_to_an_older_study_only_when_asked(
    providers, scripted_study, model_server, scored, as_released, study_dir
):
    model = LISTED.changed("", model="openai/gpt-6-sol", model_args={"responses_api": False})
    model_server.script = steps(prompt_of(900_000), HttpError(400))  # attempts that do not count
    assert scripted_study(model, **ONE).faults
    model_server.script = steps(*THREE_REQUESTS)
    scripted_study(model, **ONE)
    as_released()
    costs, said = scored()
    assert costs == [None]
    assert "--list-prices" in said
    costs, said = scored(list_prices=True)
    assert costs == [pytest.approx(THREE_REQUESTS_USD)]
    assert said.endswith("applied afterwards)")
    shutil.rmtree(study_dir / "spending")
    costs, said = scored(list_prices=True)
    assert costs == [None]
    assert "the ledger lacks them" in said


def test_a_price_given_to_a_report_replaces_the_recorded_costs(listed, scripted_run, scored):
    scripted_run(Reply("Hm.", cached_tokens=60), seven, name=LISTED, **ONE)
    for text in ("3,15,0.3", "gpt-6-sol=3,15,0.3", "GPT-6 Sol=input=3,output=15,cache_read=0.3"):
        costs, said = scored(prices=parse_prices([text]))
        assert costs == [pytest.approx((140 * 3 + 20 * 15 + 60 * 0.3) / 1e6)]
        assert said == "$3 input, $15 output, $0.3 cache read per million tokens (given afterwards)"


def test_a_report_takes_a_missing_price_from_models_yaml(scripted_run, scored, tmp_path):
    scripted_run(seven, name=LISTED, **ONE)
    entry = {"name": "Sol", "model": LISTED.model, "price": {"input": 1e4, "output": 0}}
    (tmp_path / "models.yaml").write_text(json.dumps({"models": [entry]}))
    assert scored(config=tmp_path / "models.yaml")[0] == [1]


def test_lines_of_runs_are_priced_only_with_their_tokens_and_by_name(scored, tmp_path):
    counted = runs_of("a", "q-1", [7], input_tokens=10**6, output_tokens=0)
    path = write_lines(tmp_path / "runs.jsonl", counted + runs_of("b", "q-1", [7]))
    costs, said = scored(path, prices=parse_prices(["a=2,3", "b=2,3"]))
    assert costs == [2, None]
    assert "do not state their cached tokens" in said
    with pytest.raises(InputError, match="Say which model"):
        scored(path, prices=parse_prices(["2,3"]))
    with pytest.raises(InputError, match="model 'c'"):
        scored(path, prices=parse_prices(["c=2,3"]))
