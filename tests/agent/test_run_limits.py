"""A run's limits on tokens and cost, and the compaction of its context."""

import pytest

from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.records import RunLimits
from earthrecord.study import ModelEntry, Price
from support.command import earthrecord
from support.model_server import MODEL, HttpError, Reply, call, seven, text_of

# A dollar for each request of 100 tokens in and 10 out.
PRICED = ModelEntry(name="Priced", model=MODEL, price=Price(input=5000, output=50_000))
CLOSED = {"setting": "closed_book"}
THINKING = Reply("Hm.", cached_tokens=60)


@pytest.mark.parametrize(
    ("limits", "ending"),
    [(RunLimits(tokens=330), "token_limit"), (RunLimits(cost_usd=2.5), "cost_limit")],
)
def test_a_run_at_its_limit_is_scored_and_asks_no_more(scripted_run, model_server, limits, ending):
    run = scripted_run(Reply("Hm."), name=PRICED, limits=limits, **CLOSED)
    assert (run.ending, run.status, run.answer, run.limits) == (ending, "timeout", None, limits)
    assert len(model_server.requests) == 3


def test_cached_tokens_count_and_each_run_has_its_own_budget(scripted_study, model_server):
    model_server.script = lambda _: THINKING
    result = scripted_study(limits=RunLimits(tokens=220), **CLOSED)
    assert [run.replies for run in result.runs.values()] == [2] * 6
    assert result.score("closed_book").percent == 0


def test_the_answer_that_crosses_the_limit_counts(scripted_run):
    run = scripted_run(THINKING, seven, limits=RunLimits(tokens=111), **CLOSED)
    assert (run.ending, run.answer["count"]) == ("submitted", 7)


def test_an_agent_that_swallows_the_refusal_still_ends_at_the_limit(scripted_run, tmp_path):
    (tmp_path / "stubborn.py").write_text(
        "import anyio\n"
        "from inspect_ai.model import get_model\n"
        "async def agent(state):\n"
        "    while True:\n"
        "        try:\n"
        "            await get_model().generate(state.messages)\n"
        "        except Exception:\n"
        "            await anyio.sleep(0.05)\n"
    )
    agent = f"{tmp_path}/stubborn.py:agent"
    run = scripted_run(THINKING, agent=agent, limits=RunLimits(tokens=200), **CLOSED)
    assert (run.ending, run.replies) == ("token_limit", 2)


def test_a_limit_that_cannot_be_held_is_refused(scripted_run, model_server, study_dir):
    with pytest.raises(InputError, match="--cost-limit needs a price"):
        scripted_run(seven, limits=RunLimits(cost_usd=1), **CLOSED)
    assert model_server.requests == []
    with pytest.raises(PrerequisiteError, match="reports no tokens"):
        scripted_run(Reply("Hm.", changes={"usage": None}), limits=RunLimits(tokens=999), **CLOSED)
    assert not list(study_dir.glob("runs/**/*.json"))


@pytest.mark.parametrize(
    "limits", [RunLimits(tokens=999), RunLimits(cost_usd=9), RunLimits(compact_at_tokens=9000)]
)
@pytest.mark.parametrize("is_set_first", [True, False])
def test_runs_with_and_without_a_limit_never_mix(scripted_study, limits, is_set_first):
    first, second = (limits, RunLimits()) if is_set_first else (RunLimits(), limits)
    scripted_study(PRICED, passes=1, limits=first, **CLOSED)
    with pytest.raises(InputError, match=r"another protocol:\n  (token|cost|compaction)"):
        scripted_study(PRICED, passes=2, limits=second, **CLOSED)


def test_a_cost_limit_is_tied_to_its_price(scripted_study):
    options = {"limits": RunLimits(cost_usd=9), **CLOSED}
    scripted_study(PRICED, passes=1, **options)
    with pytest.raises(InputError, match="cost limit"):
        scripted_study(PRICED.changed("Priced", price=Price(input=1, output=1)), **options)


@pytest.mark.parametrize("dollars", ["0", "-1", "nan", "inf"])
def test_a_cost_limit_must_be_a_sum(data_dir, dollars):
    options = ["--model", MODEL, "--data-dir", data_dir, "--cost-limit", dollars]
    done = earthrecord("run", *options, status=2)
    assert "--cost-limit must be above 0" in done.stderr


LONG_OUTPUT = call("bash", command="seq 10000 12500")
FULL = HttpError(400, "The maximum context length is 10 tokens.", "context_length_exceeded")
COMPACT = {"limits": RunLimits(compact_at_tokens=4000)}


def summing_up(summary, otherwise=LONG_OUTPUT):
    """Fills its context, sums up when it is offered no tools, and submits after that."""

    def script(request):
        if not request.body.get("tools"):
            return summary
        if any("So far: 7." in text_of(message) for message in request.messages):
            return seven(request)
        return otherwise

    return script


def test_a_long_conversation_is_summed_up_and_that_is_counted(scripted_run, model_server):
    run = scripted_run(summing_up(Reply("So far: 7.")), **COMPACT)
    assert (run.ending, run.compactions, run.tool_calls) == ("submitted", 1, 1)
    assert (run.replies, run.input_tokens) == (3, 300)
    first, _, last = model_server.requests
    assert (last.system, last.results) == (first.system, [])
    assert first.question in last.question


def overflowing_once(summary):
    """Makes one short call, after which the server refuses the context."""
    later = summing_up(summary, otherwise=FULL)

    def script(request):
        is_first = len(request.messages) == 2 and "So far" not in request.question
        return call("bash", command="true") if is_first else later(request)

    return script


def test_a_context_that_the_server_refuses_is_summed_up_too(scripted_run):
    run = scripted_run(overflowing_once(Reply("So far: 7.")), **COMPACT)
    assert (run.ending, run.compactions) == ("submitted", 1)


@pytest.mark.parametrize("script", [summing_up, overflowing_once])
@pytest.mark.parametrize(
    ("summary", "ending"),
    [(FULL, "context_overflow"), (HttpError(400, "Flagged.", "content_filter"), "refusal")],
)
def test_a_summary_that_overflows_or_is_refused_ends_the_run(scripted_run, script, summary, ending):
    run = scripted_run(script(summary), **COMPACT)
    assert (run.ending, run.compactions) == (ending, 0)


@pytest.mark.parametrize("script", [summing_up, overflowing_once])
@pytest.mark.parametrize(
    ("summary", "cause"),
    [(HttpError(400), "The provider failed"), (Reply("On. " * 4000), "more than --compact-at")],
)
def test_a_failed_or_overlong_summary_is_a_fault(
    scripted_study, model_server, script, summary, cause
):
    model_server.script = script(summary)
    result = scripted_study(ids=["q-1"], passes=1, **COMPACT)
    (fault,) = result.faults.values()
    assert not result.runs
    assert cause in fault.cause


def test_a_threshold_below_the_prompt_stops_before_any_request(scripted_run, model_server):
    with pytest.raises(PrerequisiteError, match="alone are longer than --compact-at 100"):
        scripted_run(seven, limits=RunLimits(compact_at_tokens=100))
    assert model_server.requests == []


def test_the_message_limit_counts_what_was_summed_up(scripted_run):
    run = scripted_run(
        summing_up(Reply("Nothing yet.")), limits=RunLimits(compact_at_tokens=4000, messages=12)
    )
    assert (run.ending, run.messages) == ("message_limit", 12)


def test_only_the_built_in_loop_is_compacted(scripted_study):
    with pytest.raises(InputError, match="manages its own context"):
        scripted_study(agent_command="true", **COMPACT)
