"""Whole runs through the real SDKs, against mocks that hold each provider's rules."""

import random
import re

import pytest
from inspect_ai.log import read_eval_log
from PIL import Image

from earthrecord.errors import PrerequisiteError
from earthrecord.records import StudyFolder
from earthrecord.study import ModelEntry
from earthrecord.suites import SuiteOptions, run_suite, write_suite_sample
from support.benchmarks import question, write_benchmark
from support.model_server import MODEL, HttpError, Reply, call, seven, submit

CHAT = ModelEntry(name="Chat", model="openai/gpt-6-sol", model_args={"responses_api": False})
PROVIDERS = ["GPT-6 Sol", CHAT, MODEL, "Sonnet 5.5", "Gemini 3 Flash"]
NAMES = ["responses", "chat", "compatible", "anthropic", "google"]

FIELDS = {
    "count": ({"kind": "num"}, 7),
    "way": ({"kind": "choice", "options": ["up", "down"]}, "up"),
    "rank": ({"kind": "choice"}, 2),
    "year": ({"kind": "year", "alt": ["never"]}, None),
    "month": ({"kind": "month"}, "insufficient_evidence"),
    "years": ({"kind": "set"}, [2001, 2011]),
    "span": ({"kind": "ci"}, [0.5, 9.5]),
}


pytestmark = pytest.mark.usefixtures("providers")


def view(*names):
    """Under `none`, the prompt says where /data is."""

    def reply(request):
        folder = request.system.partition("under ")[2].partition(",")[0]
        return Reply(calls=[("view_image", {"path": f"{folder}/{name}"}) for name in names])

    return reply


@pytest.mark.slow
@pytest.mark.parametrize("name", PROVIDERS, ids=NAMES)
def test_a_run_with_images_and_every_kind_of_field(scripted_run, model_server, data_dir, name):
    fields = [{"name": field, **form} for field, (form, _) in FIELDS.items()]
    write_benchmark(data_dir, [question("q-1", fields=fields)])
    Image.new("RGB", (2500, 40)).save(data_dir / "views/site/a.png")
    frames = [Image.new("L", (9, 9), shade) for shade in (0, 255)]
    frames[0].save(data_dir / "views/site/b.gif", save_all=True, append_images=frames[1:])
    answer = {field: value for field, (_, value) in FIELDS.items()}
    cached = Reply(calls=[("bash", {"command": "echo marker"})], cached_tokens=60)
    run = scripted_run(cached, view("a.png", "b.gif"), lambda r: submit(r, **answer), name=name)
    assert run.answer.items() >= answer.items()
    assert "marker" in model_server.requests[-1].results[0]
    assert len(model_server.requests[-1].images) == 2
    assert run.tokens == (240, 30, 60, 0)
    assert (model_server.refusals, run.images_shrunk) == ([], int(name != "Sonnet 5.5"))


@pytest.mark.parametrize("name", ["Sonnet 5.5", "Gemini 3 Flash"])
@pytest.mark.slow
def test_a_hundred_large_images_do_not_end_a_run(scripted_run, model_server, data_dir, name):
    noise = random.Random(0).randbytes(2100 * 480)
    for number in range(2):
        Image.frombytes("L", (2100, 480), noise[::-1] if number else noise).save(
            data_dir / f"views/site/{number}.png"
        )
    run = scripted_run(view(*["0.png"] * 15), view(*["0.png"] * 89, "1.png"), seven, name=name)
    assert (run.ending, run.image_views, model_server.refusals) == ("submitted", 105, [])
    first, last = model_server.requests[1].images, model_server.requests[2].images
    assert len(first) == 15
    assert run.images_dropped == 105 - len(last) > 0
    assert last[-1] != last[-2]  # the newest is among those kept
    assert (last[0] != first[0]) == bool(run.images_shrunk) == (name == "Sonnet 5.5")


def test_a_server_that_takes_few_images_is_given_fewer(scripted_run, model_server, data_dir):
    Image.new("L", (9, 9)).save(data_dir / "views/site/a.png")
    too_many = HttpError(400, "At most 2 image(s) may be provided in one request.")
    run = scripted_run(view(*["a.png"] * 5), lambda r: too_many if len(r.images) > 2 else seven(r))
    assert (run.ending, run.images_dropped, run.images_shrunk) == ("submitted", 3, 0)


QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "error", "said"),
    [
        ("GPT-6 Sol", HttpError(401, "Incorrect API key: sk-scripted-key"), "refused the key"),
        ("GPT-6 Sol", HttpError(429, QUOTA, "insufficient_quota"), "quota .* is spent"),
        (MODEL, HttpError(429, QUOTA, "insufficient_quota"), "quota .* is spent"),
        (MODEL, HttpError(402, "Insufficient Balance"), "quota .* is spent"),
        (MODEL, HttpError(404, "No such model.", "model_not_found"), "does not know"),
        ("Opus 5.5", HttpError(400, "Your credit balance is too low."), "quota .* is spent"),
        ("Opus 5.5", HttpError(404, "model: claude-opus-5-5"), "does not know"),
        ("Gemini 3 Flash", HttpError(400, "API key not valid."), "refused the key"),
        ("Gemini 3 Flash", HttpError(429, f"{QUOTA} PerDay", "RESOURCE_EXHAUSTED"), "is spent"),
    ],
)
def test_an_error_that_will_not_clear_stops_the_study(
    scripted_study, model_server, study_dir, name, error, said
):
    model_server.script = lambda request: error
    with pytest.raises(PrerequisiteError, match=said) as caught:
        scripted_study(name, setting="closed_book", max_samples=2)
    assert len(model_server.requests) <= 2
    assert not list(StudyFolder(study_dir).runs())
    assert "sk-scripted" not in str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("Gemini 3 Flash", HttpError(429, QUOTA, "RESOURCE_EXHAUSTED")),
        ("Opus 5.5", HttpError(529, "Overloaded", "overloaded_error")),
        ("GPT-6 Sol", HttpError(503)),
    ],
)
def test_an_error_that_clears_is_waited_out(scripted_run, model_server, study_dir, name, error):
    errors = [error] * 2
    run = scripted_run(
        lambda r: errors.pop() if errors else seven(r), name=name, setting="closed_book"
    )
    assert (run.ending, len(model_server.requests)) == ("submitted", 3)
    assert not list(StudyFolder(study_dir).faults())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Opus 5.5", "prompt is too long: 210000 tokens > 200000 maximum"),
        ("Gemini 3 Flash", "The input token count exceeds the maximum number of tokens allowed"),
        (MODEL, "This model's maximum context length is 4096 tokens."),
        (MODEL, "the request exceeds the available context size, try increasing it"),
    ],
)
def test_a_full_context_is_the_models_outcome_in_any_wording(
    scripted_run, model_server, name, words
):
    run = scripted_run(call("bash", command="true"), HttpError(400, words), name=name)
    assert (run.ending, run.answer, len(model_server.requests)) == ("context_overflow", None, 2)
    assert words in run.reason


@pytest.mark.parametrize("name", PROVIDERS, ids=NAMES)
def test_a_suites_images_reach_the_model_and_not_the_transcript(name, model_server, tmp_path):
    options = SuiteOptions(data_dir=tmp_path / "data", out=tmp_path, ids=["SYN-Q4"])
    write_suite_sample("rsfaith", options.data_dir)
    model_server.script = lambda request: Reply("Answer: water")
    assert run_suite("rsfaith", name, options).overall["aa"] == 1
    assert ([len(request.images) for request in model_server.requests], model_server.refusals) == (
        [2],
        [],
    )
    (path,) = tmp_path.rglob("*.eval")
    transcript = read_eval_log(path).model_dump_json()
    assert "Answer: water" in transcript
    assert not re.search(r"[A-Za-z0-9+/_-]{300}", transcript)
