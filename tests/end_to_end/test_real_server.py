"""SmolLM2-360M behind llama.cpp, on real satellite data, in Docker. Run by `make test-real`."""

import json
import os
from contextlib import contextmanager

import pytest
from inspect_ai.log import read_eval_log
from PIL import Image

from earthrecord.records import StudyFolder
from support.benchmarks import question, write_benchmark
from support.command import earthrecord
from support.datasets import unpack_plainly
from support.llama_cpp import TEMPLATE_WITH_TOOLS, serving
from support.shared import shared

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif("EARTHRECORD_TEST_GGUF" not in os.environ, reason="run `make test-real`"),
]

MODEL = ("--model", "openai-api/local/smollm2")
RUN = ("run", *MODEL, "--sandbox", "docker", "--message-limit", 6, "--price", "1,2")
WITH_TOOLS = ("--chat-template-file", TEMPLATE_WITH_TOOLS)


@pytest.fixture
def server(require_backend, tmp_path, monkeypatch):
    require_backend("docker")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_API_KEY", "none")

    @contextmanager
    def server(*flags, context=8192):
        with serving(tmp_path / "server.log", context=context, flags=flags) as address:
            monkeypatch.setenv("LOCAL_BASE_URL", address)
            yield

    return server


@pytest.fixture
def real_data(tmp_path):
    return unpack_plainly(shared("real-benchmark"), tmp_path / "data")


def runs():
    return list(StudyFolder("results").runs())


def test_a_small_context_stops_the_study_and_a_larger_one_completes_it(server, real_data, tmp_path):
    ids = ("--ids", "meke-1,chile-1")
    with server(*WITH_TOOLS, context=768):
        said = earthrecord(*RUN, *ids, status=2).stderr
    assert "exceeds the available context size (768 tokens)" in said
    assert ("--ctx-size" in said, runs()) == (True, [])

    with server(*WITH_TOOLS):
        assert "6 of 6 runs done" in earthrecord(*RUN, *ids, timeout_s=1500).stdout
    for run in runs():
        assert (run.sandbox.backend, run.served_models) == ("docker", ("smollm2",))
        assert run.tool_calls > 0
        assert run.cost_usd > 0
        assert run.system_fingerprints
        (sample,) = read_eval_log(f"results/{run.transcript}").samples
        assert "README.md" in sample.messages[3].text  # it has listed the real view
        assert sum(run.tokens) == sum(usage.total_tokens for usage in sample.model_usage.values())

    said = earthrecord("report", *ids, "--json", "report.json", "--html", "report.html").stdout
    assert "How the runs ended" in said
    figures = json.loads((tmp_path / "report.json").read_text())
    endings = figures["endings"]["smollm2"]
    assert (endings["runs"], endings["faults"], endings["called_off"]) == (6, 0, 1)
    assert figures["table2"]["models"]["smollm2"]["overall"] is not None


def test_a_model_that_takes_only_text_finishes_a_run_in_which_it_views_an_image(server, tmp_path):
    asked = question("q-1", question="Look at the image /data/map.png.")
    data = write_benchmark(tmp_path / "data", [asked])
    Image.new("RGB", (64, 64), "blue").save(data / "views/site/map.png")
    with server(*WITH_TOOLS):
        said = earthrecord(*RUN, "--passes", 1).stdout
    (run,) = runs()
    assert (run.image_views > 0, run.images_dropped > 0, run.replies) == (True, True, 2)
    assert "images were shrunk or dropped" in said
    assert not list(StudyFolder("results").faults())


def test_a_template_without_tools_is_named(server, real_data):
    with server():
        assert "chat template drops the tools" in earthrecord("doctor", *MODEL, status=1).stdout
        assert "chat template" in earthrecord(*RUN, "--ids", "meke-1", "--passes", 1).stdout
    assert "chat template" in earthrecord("report").stdout


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((*WITH_TOOLS, "--skip-chat-parsing"), "leaves them in the text"),
        (("--no-jinja",), "tools param requires --jinja flag"),
    ],
)
def test_a_server_that_cannot_make_tool_calls_stops_the_study(server, real_data, flags, said):
    with server(*flags):
        assert said in earthrecord(*RUN, status=2).stderr
    assert runs() == []


def test_doctor_tells_what_the_server_can_do(server):
    with server(*WITH_TOOLS):
        said = earthrecord("doctor", *MODEL).stdout
    for part in ("usage: ok", "tools: ok", "schemas: ok", "takes no image", "8,192 tokens"):
        assert part in said
