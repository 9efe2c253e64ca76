"""Each named agent as its makers publish it, in real sandboxes, with a scripted model."""

import base64
import json
import os
import re
from pathlib import Path

import pytest

from earthrecord.records import RunLimits, StudyFolder
from earthrecord.records.protocol import read_protocol
from earthrecord.sandbox.agents.table import recipes
from earthrecord.verifier import VerifierOptions, make_task, run_task
from support.cluster import running_cluster
from support.coding_agents import all_text, finish, shell, view, write_answer
from support.command import earthrecord
from support.datasets import unpack_plainly
from support.model_server import MODEL, NOTES, HttpError, Reply, steps
from support.shared import shared
from support.suites import QUIET

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        "EARTHRECORD_TEST_AGENTS" not in os.environ, reason="run `make test-real ONLY=agents`"
    ),
]

WATER_AREA = """python3 - <<'END'
import glob
import matplotlib.pyplot as plt
import rasterio

def reflectance(band):
    (path,) = glob.glob(f"/data/landsat-c2-l2/LT05_*_199009??_*_SR_B{band}_clipped.TIF")
    with rasterio.open(path) as source:
        return source.read(1) * 0.0000275 - 0.2

water = reflectance(2) > reflectance(4)
plt.imshow(water)
plt.savefig("/work/water.png")
print(f"area={water.sum() * 0.09:.2f}")
END"""
DRAW = "python3 -c \"from PIL import Image; Image.new('RGB', (9, 9)).save('/work/a.png')\""
SEVEN = NOTES | {"count": 7}
MAKERS_MODELS = {
    "claude-code": "anthropic/claude-opus-4-6",
    "codex": "openai/gpt-5",
    "gemini-cli": "google/gemini-3-pro-preview",
    "mini-swe-agent": "anthropic/claude-opus-4-6",
}


@pytest.fixture(scope="module", autouse=True)
def _kept_agents():
    """The agents are large, so all tests share one copy of each."""
    kept = Path(os.environ["EARTHRECORD_TEST_AGENTS"])
    kept.mkdir(exist_ok=True)
    link = Path(os.environ["EARTHRECORD_CACHE"]) / "agents"
    link.symlink_to(kept)
    yield
    link.unlink()


@pytest.fixture(params=list(recipes()))
def agent(request):
    return request.param


@pytest.fixture
def agent_run(agent, scripted_run, require_backend):
    def agent_run(*replies, **options):
        return scripted_run(*replies, agent=agent, sandbox=require_backend("bubblewrap"), **options)

    return agent_run


def test_it_computes_from_real_pixels_views_an_image_and_is_scored(
    agent, backend, model_server, tmp_path
):
    def answer(request):
        area_ha = float(re.search(r"area=(\d+\.\d+)", all_text(request))[1])
        return write_answer(agent, NOTES | {"area_ha": area_ha})

    data = unpack_plainly(shared("real-benchmark"), tmp_path / "data")
    model_server.script = steps(
        shell(agent, WATER_AREA), view(agent, "/work/water.png"), answer, finish(agent)
    )
    out = tmp_path / "out"
    flags = ("--ids", "meke-1", "--passes", 1, "--sandbox", backend, "--agent", agent)
    said = earthrecord("run", "--model", MODEL, "--data-dir", data, "--out", out, *flags).stdout

    assert "100.0% (1 of 1 solved)" in said
    (run,) = StudyFolder(out).runs()
    assert (run.tool_calls, run.image_views) == (4 if agent == "mini-swe-agent" else 3, 1)
    assert 0 < run.tool_time_s < run.working_time_s
    last = model_server.requests[-1]
    assert base64.b64decode(last.images[0].partition(",")[2])[:4] in (b"\x89PNG", b"RIFF")
    assert not [name for name in last.tools if re.search("web|fetch", name, re.IGNORECASE)]
    protocol = read_protocol(StudyFolder(out), "player")
    assert protocol["agent version"] == recipes()[agent].version
    assert len(protocol["agent sha256"]) == 64
    shown = earthrecord("show", "meke-1", out, "--data-dir", data).stdout
    assert "Verdict: right." in shown
    assert "It looks at 1 image." in shown
    assert "worth a look: 0" in earthrecord("audit", out, "--data-dir", data).stdout


def test_it_works_with_its_makers_model(agent, agent_run, providers, model_server):
    replies = shell(agent, "cat /data/count.txt"), write_answer(agent, SEVEN), finish(agent)
    run = agent_run(*replies, name=MAKERS_MODELS[agent])
    assert (run.answer, model_server.refusals) == (SEVEN, [])
    assert "7" in model_server.requests[-1].results[0]


def test_its_image_reaches_a_model_in_any_dialect(agent, agent_run, providers, model_server):
    other = "openai/gpt-5" if agent == "claude-code" else "anthropic/claude-opus-4-6"
    run = agent_run(shell(agent, DRAW), view(agent, "/work/a.png"), finish(agent), name=other)
    assert (run.image_views, run.replies, model_server.refusals) == (1, 3, [])
    assert len(model_server.requests[-1].images) == 1


def test_codex_runs_the_javascript_that_its_makers_newer_models_write(
    scripted_run, providers, model_server, require_backend
):
    code = 'text((await tools.exec_command({cmd: "echo n=$(cat /data/count.txt)"})).output)'
    item = {"type": "custom_tool_call", "call_id": "call_1", "name": "exec", "input": code}
    run = scripted_run(
        Reply(changes={"output": [item | {"id": "ctc_1", "namespace": "functions"}]}),
        Reply(json.dumps(SEVEN)),
        name="openai/gpt-6.1-sol",
        agent="codex",
        sandbox=require_backend("bubblewrap"),
    )
    assert "n=7" in model_server.requests[-1].results[0]
    assert (run.answer, run.tool_calls) == (SEVEN, 1)


def test_a_final_message_is_an_answer(agent, agent_run):
    if agent == "mini-swe-agent":
        pytest.skip("It asks again until the model calls its tool.")
    run = agent_run(Reply(f"```json\n{json.dumps(SEVEN)}\n```"))
    assert (run.ending, run.answer, run.tool_calls) == ("submitted", SEVEN, 0)


def test_it_has_no_key_and_in_the_closed_book_no_data(agent, agent_run, model_server):
    probe = "echo found=$(ls /data 2>/dev/null | wc -l),$(env | grep -c sk-scripted)"
    run = agent_run(shell(agent, probe), finish(agent), setting="closed_book")
    assert "found=0,0" in all_text(model_server.requests[-1])
    assert (run.ending, run.answer) == ("no_answer", None)


def test_without_the_image_viewer_no_image_reaches_the_model(agent, agent_run, model_server):
    replies = shell(agent, DRAW), view(agent, "/work/a.png"), finish(agent)
    run = agent_run(*replies, setting="no_image")
    assert (run.image_views, model_server.requests[-1].images) == (0, [])


@pytest.mark.parametrize(
    ("limits", "ending"),
    [({"messages": 10}, "message_limit"), ({"tokens": 300}, "token_limit")],
)
def test_it_stops_at_a_limit_and_its_file_still_counts(agent, agent_run, limits, ending):
    def busy(request):
        return shell(agent, f"echo {request.turn}")

    assert agent_run(busy, limits=RunLimits(**limits)).ending == ending
    written = agent_run(write_answer(agent, SEVEN), busy, limits=RunLimits(**limits), ids=["q-2"])
    assert written.answer == SEVEN


def test_a_providers_failure_is_a_fault(
    agent, scripted_study, model_server, require_backend, monkeypatch
):
    monkeypatch.setattr("earthrecord.engine.feed.ATTEMPTS_PER_RUN", 1)
    model_server.script = steps(shell(agent, "true"), HttpError(400, "Odd."))
    sandbox = require_backend("bubblewrap")
    result = scripted_study(agent=agent, sandbox=sandbox, ids=["q-1"], passes=1)
    assert (result.runs, ["Odd." in fault.cause for fault in result.faults.values()]) == (
        {},
        [True],
    )


def test_a_full_context_is_the_models_ending(agent, agent_run):
    full = HttpError(400, "Too long.", "context_length_exceeded")
    assert agent_run(shell(agent, "true"), full).ending == "context_overflow"


def test_it_has_verify_as_a_command_in_the_verifier(agent, model_server, require_backend, tmp_path):
    task = make_task("sample", None, tmp_path / "task", progress=QUIET)
    model_server.script = steps(shell(agent, "verify --note mine"), finish(agent))
    options = VerifierOptions(out=tmp_path / "out", sandbox=require_backend("docker"), agent=agent)
    result = run_task(task.folder, MODEL, options, QUIET)
    assert ([each.note for each in result.submissions], result.tested.status) == (
        ["mine"],
        "scored",
    )


def test_a_clusters_worker_runs_it(model_server, scripted_study, require_backend, tmp_path):
    model_server.script = steps(Reply(json.dumps(SEVEN)))
    with running_cluster(tmp_path) as cluster:
        cluster.add_worker("a")
        cluster.addresses()
        sandbox = require_backend("bubblewrap")
        result = scripted_study(agent="codex", sandbox=sandbox, cluster=cluster.client, passes=1)
    assert result.score().percent == 100
    assert "exec_command" in model_server.requests[0].tools
