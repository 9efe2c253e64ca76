"""`suite run` with --dry-run, --shard and --cluster, as a user types them."""

import json

import pytest

from earthrecord.suites import write_suite_sample
from support.cluster import running_cluster
from support.command import Command, earthrecord
from support.model_server import MODEL, Reply, call
from support.suites import read_lines

SUITE = "bigearthnet-txt"
REPLY = "a) yes [0 0, 0.5 0.4] a lake"


@pytest.fixture
def patches(tmp_path):
    """Two patches, with four items each."""
    return write_suite_sample(SUITE, tmp_path / "patches").parent


@pytest.fixture
def run(model_server, patches, study_dir):
    model_server.script = lambda request: Reply(REPLY)
    return ["suite", "run", SUITE, "--model", MODEL, "--data-dir", patches, "--out", study_dir]


def done_and_to_do(dry_run):
    table = dry_run.stdout.partition("\n\n")[0]
    (row,) = [line for line in table.splitlines() if SUITE in line]
    return row.split()[2:4]


def test_a_dry_run_needs_no_key_asks_nothing_and_writes_nothing(run, model_server, study_dir):
    dry_run = earthrecord(*run, "--dry-run", env={"SCRIPTED_API_KEY": ""})
    assert done_and_to_do(dry_run) == ["0", "8"]
    assert model_server.requests == []
    assert not (study_dir / "suites").exists()


@pytest.mark.slow
def test_a_dry_run_counts_what_is_left_of_the_suite_or_of_a_shard(run, model_server):
    earthrecord(*run, "--shard", "1/2")
    assert done_and_to_do(earthrecord(*run, "--dry-run")) == ["4", "4"]
    assert done_and_to_do(earthrecord(*run, "--dry-run", "--shard", "2/2")) == ["0", "4"]
    assert len(model_server.requests) == 4


@pytest.mark.slow
def test_shards_in_one_folder_are_scored_together_without_asking_again(run, model_server, tmp_path):
    with (
        Command(*run, "--shard", "1/2", "--predictions", tmp_path / "1.jsonl") as first,
        Command(*run, "--shard", "2/2", "--predictions", tmp_path / "2.jsonl") as second,
    ):
        assert first.wait() == 0, first.stderr
        assert second.wait() == 0, second.stderr
    assert "4 of 8 items: not the benchmark's score" in first.stdout
    assert "without --shard" in " ".join(second.stdout.split())
    ids = [[row["ID"] for row in read_lines(tmp_path / f"{n}.jsonl")] for n in (1, 2)]
    assert ids == [["1", "2", "3", "4"], ["5", "6", "7", "8"]]  # a patch is never split
    assert len(model_server.requests) == 8

    earthrecord(*run, "--json", tmp_path / "all.json", env={"SCRIPTED_API_KEY": ""})
    whole = json.loads((tmp_path / "all.json").read_text())
    assert (whole["complete"], whole["items"], whole["overall"]["mIoU"]) == (True, 8, 40)
    assert not [warning for warning in whole["warnings"] if "shard" in warning]
    assert len(model_server.requests) == 8


@pytest.mark.slow
def test_the_verdicts_that_shards_paid_for_serve_the_whole_suite(run, model_server, tmp_path):
    def script(request):
        return Reply(REPLY) if request.images else call("submit", reason="So.", score=30)

    model_server.script = script
    for shard in ("1/2", "2/2"):
        earthrecord(*run, "--judge", MODEL, "--shard", shard)
    assert len(model_server.requests) == 8 + 2
    earthrecord(*run, "--judge", MODEL, "--json", tmp_path / "all.json")
    assert json.loads((tmp_path / "all.json").read_text())["overall"]["CLAIR"] == 30
    assert len(model_server.requests) == 8 + 2


@pytest.mark.slow
def test_a_shard_without_items_does_not_fail_its_job(run, model_server):
    assert "0 of 8 items" in earthrecord(*run, "--shard", "3/3").stdout
    assert "0 runs to do" in earthrecord(*run, "--shard", "3/3", "--dry-run").stdout
    assert model_server.requests == []


@pytest.mark.slow
def test_a_worker_asks_the_model_and_the_study_keeps_the_replies(
    run, model_server, patches, tmp_path
):
    without_key = {"SCRIPTED_API_KEY": ""}
    with running_cluster(tmp_path) as cluster:
        cluster.add_worker("a")
        cluster.addresses()
        on_cluster = ["--cluster", cluster.address, "--json", tmp_path / "all.json"]
        earthrecord(*run, *on_cluster, env=without_key, cwd=tmp_path)
    assert json.loads((tmp_path / "all.json").read_text())["overall"]["mIoU"] == 40
    assert [len(request.images) for request in model_server.requests] == [1] * 8

    earthrecord(*run, env=without_key)
    assert len(model_server.requests) == 8
    one, other = patches.rglob("*_B04.tif")
    one.write_bytes(other.read_bytes())
    assert "its images have changed" in earthrecord(*run, status=2).stderr
