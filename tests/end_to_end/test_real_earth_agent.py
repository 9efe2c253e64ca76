"""Earth-Bench on a real clone of Earth-Agent, which EARTHRECORD_TEST_EARTH_AGENT names."""

import json
import os
import shutil
from pathlib import Path

import pytest

from earthrecord.suites import SuiteOptions, run_suite, score_suite
from earthrecord.suites.earth_bench.metrics import TOOL_METRICS
from support.earth_agent import fill_with_real_pixels, replaying
from support.model_server import MODEL
from support.suites import QUIET

pytestmark = pytest.mark.real


@pytest.fixture
def clone():
    if not (folder := os.environ.get("EARTHRECORD_TEST_EARTH_AGENT")):
        pytest.skip("EARTHRECORD_TEST_EARTH_AGENT names no clone")
    return Path(folder)


def test_every_published_run_has_the_scores_that_are_stored_beside_it(clone):
    runs = sorted(clone.glob("evaluate_langchain/*/"))
    assert len(runs) >= 26
    for run in runs:
        ours = score_suite("earth-bench", run, SuiteOptions(data_dir=clone), QUIET)
        rgb = ours.breakdowns["modality"]["RGB"].figures
        answers = json.loads((run / "end_to_end_evaluation_results.json").read_text())
        calls = json.loads((run / "step_by_step_evaluation_results.json").read_text())
        scored = [each for each in calls["individual_results"].values() if TOOL_METRICS[0] in each]
        theirs = {n: sum(each[n]["score"] for each in scored) / len(scored) for n in TOOL_METRICS}
        theirs["accuracy"] = answers["accuracy"]["accuracy"]
        assert {name: rgb[name] for name in theirs} == pytest.approx(theirs, abs=1e-6), run


def test_gold_calls_work_on_the_authors_servers(clone, model_server, require_backend, tmp_path):
    skipped = shutil.ignore_patterns(".git", "evaluate_langchain", "data", "config*.json")
    copy, ids = shutil.copytree(clone, tmp_path / "clone", ignore=skipped), ["110", "190"]
    fill_with_real_pixels(copy, ids)
    model_server.script = replaying(copy)
    chosen = {"ids": ids, "settings": {"prompts": "authors"}, "sandbox": require_backend("docker")}
    result = run_suite(
        "earth-bench", MODEL, SuiteOptions(data_dir=copy, out=tmp_path, **chosen), QUIET
    )
    assert (result.overall["accuracy"], result.overall["parameter_accuracy"]) == (1, 1)
    assert len(model_server.requests[0].tools) == 104
    results = " ".join(text for request in model_server.requests for text in request.results)
    assert "871.353" in results  # the mean of the patch's red band
    assert "'predicted_class': 'Park'" in results  # looked up at the authors' own path
