"""Which price holds for a model. No test here sends a request."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers
from inspect_ai.model import ModelCost, ModelInfo

from earthrecord.agent.connect import connect
from earthrecord.agent.hosts import PROVIDERS
from earthrecord.agent.list_prices import list_price
from earthrecord.agent.models import load_models
from earthrecord.agent.prices import quote, with_price
from earthrecord.errors import PrerequisiteError
from earthrecord.records import Tokens
from earthrecord.study import ModelEntry, Price

DAY = date(2026, 12, 1)
LOCAL = "http://127.0.0.1:9/v1"


def entry(model, **fields):
    return ModelEntry(name="M", model=model, **fields)


def test_every_listed_price_charges_what_genai_prices_computes():
    draw, ours, compared = random.Random(0), {each.listed_as for each in PROVIDERS.values()}, 0
    for provider in (each for each in providers if each.id in ours):
        for model in provider.models:
            moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=draw.randrange(600_000))
            if (price := list_price(provider.id, model.id, moment.date())) is None:
                continue
            edges = [rate.above_tokens + more for rate in price.rates[1:] for more in (0, 1)]
            for prompt in filter(None, [draw.randrange(1, 900_000), *edges]):
                read, written = prompt // 2, prompt // 4
                for_an_hour = written // 2 if provider.id == "anthropic" else 0
                if model.id in ("claude-2", "claude-v1"):  # they had no cache
                    for_an_hour = 0
                usage = Usage(
                    input_tokens=prompt,
                    output_tokens=700,
                    cache_read_tokens=read,
                    cache_write_tokens=written,
                    cache_write_1h_tokens=for_an_hour,
                )
                theirs = calc_price(
                    usage, model.id, provider_id=provider.id, genai_request_timestamp=moment
                )
                tokens = Tokens(prompt - read - written, 700, read, written)
                cost_usd = price.at(moment, tokens, for_an_hour)
                assert cost_usd == pytest.approx(float(theirs.total_price)), model.id
                compared += 1
    assert compared > 1000


def test_a_price_follows_its_date_its_hour_and_the_length_of_the_prompt():
    days = (date(2026, 11, 30), DAY)
    assert [list_price("google", "gemini-2.5-pro", day).input for day in days] == [1.25, 0.75]
    flash, million = list_price("deepseek", "deepseek-flash", DAY), Tokens(input=10**6)
    hours = [flash.at(datetime(2026, 12, 1, hour), million) for hour in (0, 1, 4, 9, 10)]
    assert hours == [0.15, 0.3, 0.15, 0.3, 0.15]
    assert flash.describe().endswith("; $0.3 input, $1.2 output, $0.006 cache read at peak hours")
    sol = list_price("openai", "gpt-6-sol", DAY)
    assert (sol.bounds(Tokens(input=100_000)), sol.bounds(million)) == ((0.2, 0.2), (2, 4))
    assert sol.describe().endswith("$5 cache write for prompts over 272,000 tokens")


def test_the_published_models_have_list_prices_at_their_makers_addresses(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", "https://api.deepseek.com")
    monkeypatch.setenv("MOONSHOT_BASE_URL", "https://api.moonshot.ai/v1")
    assert [each.name for each in load_models() if not quote(each).price] == ["Qwen 3.7 Flash"]


@pytest.mark.parametrize(
    ("model", "is_priced"),
    [
        ("anthropic/claude-sonnet-4-5-20250929", True),
        ("openai/gpt-5-2025-08-07", True),
        ("openrouter/anthropic/claude-sonnet-4.5", True),
        ("anthropic/claude-sonnet-4-5-turbo", False),
        ("anthropic/claude-opus-4-10", False),  # it begins like claude-opus-4-1
        ("moonshot/kimi-k2.5-highspeed", False),
        ("mistral/mistral-large-latest", False),
        ("openai/gpt-image-1", False),
        ("openai/ft:gpt-4o-mini:lab", False),
        ("openai/azure/gpt-5", False),
        ("anthropic/bedrock/claude-sonnet-4-5", False),
        ("google/vertex/gemini-2.5-pro", False),
        ("vllm/gpt-5", False),
        ("ollama/deepseek-chat", False),
        ("openai-api/deepseek/deepseek-flash", False),  # its address is not set
    ],
)
def test_only_an_exact_name_at_a_known_provider_is_priced(model, is_priced):
    assert (quote(entry(model)).price is not None) == is_priced


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "INSPECT_EVAL_MODEL_BASE_URL"])
@pytest.mark.parametrize("address", [LOCAL, "https://api.openai.com.example/v1", "http://[x"])
def test_a_server_of_another_owner_has_no_price(variable, address, monkeypatch):
    assert quote(entry("openai/gpt-5", model_args={"base_url": address})).price is None
    monkeypatch.setenv(variable, address)
    assert "its server is not one" in str(quote(entry("openai/gpt-5")))


def test_an_address_in_a_dotenv_file_counts(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"ANTHROPIC_BASE_URL={LOCAL}\n")
    assert quote(entry("anthropic/claude-opus-5-5")).price is None


@pytest.mark.parametrize(
    "fields",
    [
        {"model_args": {"service_tier": "priority"}},
        {"generate": {"extra_body": {"service_tier": "flex"}}},
        {"generate": {"batch": True}},
    ],
)
def test_an_option_that_changes_the_price_leaves_it_unknown(fields):
    assert "may change the list price" in str(quote(entry("openai/gpt-5", **fields)))


def test_a_given_price_comes_before_the_list(monkeypatch):
    found = quote(entry("openai/gpt-5", price=Price(input=1, output=2)))
    assert str(found) == "$1 input, $2 output per million tokens (as given)"
    cost = ModelCost(input=7, output=8, input_cache_read=1, input_cache_write=9)
    monkeypatch.setattr("inspect_ai.model.get_model_info", lambda _: ModelInfo(cost=cost))
    assert quote(entry("openai/gpt-5")).price.input == 7


def test_a_list_price_does_not_outlast_a_change_of_the_entry():
    assert with_price(entry("openai/gpt-5")).changed("", model="vllm/gpt-5").price is None


def test_a_worker_with_another_address_does_not_use_the_list_price(monkeypatch):
    optional, required = (with_price(entry("openai/gpt-5"), is_required=r) for r in (False, True))
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    assert optional.price
    assert connect(optional).price is None
    with pytest.raises(PrerequisiteError, match="Give --price"):
        connect(required)
