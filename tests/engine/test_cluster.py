"""A study on a real Dask scheduler, with worker processes and real sandboxes."""

import socket
import threading
from collections import Counter
from dataclasses import replace

import pytest
from inspect_ai.log import read_eval_log

from earthrecord.download import DownloadOptions, download
from earthrecord.errors import PrerequisiteError
from earthrecord.records import StudyFolder
from earthrecord.study import StudyOptions, run_study
from support.cluster import running_cluster
from support.command import Command, earthrecord, eventually, without_sandboxes
from support.datasets import equal_sites
from support.model_server import MODEL, HttpError, counting


@pytest.fixture
def view_files():
    return equal_sites(6, 80_000)


@pytest.fixture
def cluster(model_server, require_backend, tmp_path, monkeypatch):
    model_server.script = counting
    monkeypatch.setenv("EARTHRECORD_SANDBOX", require_backend("bubblewrap"))
    with running_cluster(tmp_path) as cluster:
        yield cluster


@pytest.mark.real
def test_workers_fetch_their_own_sites_and_keep_to_one_budget(
    cluster, hub, dataset_dir, model_server, study_dir, tmp_path, monkeypatch
):
    for name in "ab":
        cluster.add_worker(name, EARTHRECORD_DATA_DIR=tmp_path / name)
    cluster.addresses()
    monkeypatch.delenv("SCRIPTED_API_KEY")
    options = StudyOptions(
        data_dir=tmp_path / "data",
        out=study_dir,
        full=True,
        fetch=True,
        keep_work=True,
        cluster=cluster.client,
    )
    capped = run_study(MODEL, replace(options, max_tokens=20 * 110))
    assert 20 <= len(model_server.requests) < 20 + 4
    assert (capped.spent.tokens, capped.faults) == (110 * len(model_server.requests), {})

    result = run_study(MODEL, options)
    assert (result.missing, result.score().percent, result.score(version="altered").percent) == (
        [],
        100,
        0,
    )
    sites = [{path.name for path in (tmp_path / name).glob("views/s?")} for name in "ab"]
    assert all(sites)
    assert hub.archive_bytes() == sum(path.stat().st_size for path in dataset_dir.glob("*/*.tar"))
    assert not [*tmp_path.glob("[ab]/references.jsonl"), *tmp_path.glob("data/views/s*")]
    run = next(run for run in result.runs.values() if run.sandbox)
    assert "7" in read_eval_log(str(study_dir / run.transcript)).samples[0].messages[3].text
    assert ((study_dir / run.work).exists(), run.view_name_hidden) == (True, True)

    model_server.script = lambda request: HttpError(401, "Bad key.")
    with pytest.raises(PrerequisiteError, match=r"On tcp://.*refused the key"):
        run_study(MODEL, replace(options, passes=4))


@pytest.mark.real
def test_a_killed_worker_and_a_killed_coordinator_cost_only_the_runs_in_flight(
    cluster, dataset_dir, model_server, study_dir, tmp_path
):
    data = tmp_path / "data"
    download(DownloadOptions(data_dir=data, source=dataset_dir))
    for name in "ab":
        cluster.add_worker(name)
    cluster.addresses()
    gate = threading.Semaphore(8)
    model_server.script = lambda request: gate.acquire(timeout=100) and counting(request)
    command = (
        "run",
        "--model",
        MODEL,
        "--data-dir",
        data,
        "--out",
        study_dir,
        "--cluster",
        cluster.address,
    )
    with Command(*command):
        eventually(lambda: len(model_server.requests) == 8 + 4)
        cluster.workers["a"].kill()
        eventually(lambda: len(list(StudyFolder(study_dir).faults())) == 2)
        gate.release(10)
        eventually(lambda: len(model_server.requests) == 18 + 2)
    finished, asked = len(list(StudyFolder(study_dir).runs())), len(model_server.requests)
    gate.release(1000)
    assert "100.0% (6 of 6 solved)" in earthrecord(*command).stdout
    assert 0 < finished < 18
    assert len(model_server.requests) - asked == 2 * (18 - finished)
    assert Counter(path.name.split(".")[0] for path in study_dir.glob("transcripts/**/*.eval")) == {
        f"s{number}-1": 3 for number in range(6)
    }


@pytest.mark.slow
def test_an_unfit_worker_is_named_and_given_nothing(
    cluster, data_dir, model_server, study_dir, tmp_path, capsys
):
    (tmp_path / "old/earthrecord-0.0.1.dist-info").mkdir(parents=True)
    (tmp_path / "old/earthrecord-0.0.1.dist-info/METADATA").write_text(
        "Name: earthrecord\nVersion: 0.0.1\n"
    )
    cluster.add_worker("old", PYTHONPATH=tmp_path / "old")
    cluster.add_worker("bare", **without_sandboxes(tmp_path))
    cluster.add_worker("unbuilt", EARTHRECORD_CACHE=tmp_path / "empty")
    addresses = cluster.addresses()
    (study_dir / "protocols").mkdir(parents=True)
    (study_dir / "protocols/player.json").write_text('{"environment": "pinned:0123"}')
    with pytest.raises(PrerequisiteError, match="None of the 3 workers"):
        run_study(MODEL, StudyOptions(data_dir=data_dir, out=study_dir, cluster=cluster.address))
    said = capsys.readouterr().err
    for name, why in {
        "old": "It has earthrecord 0.0.1",
        "bare": "That sandbox",
        "unbuilt": "Its environment is host",
    }.items():
        assert f"{addresses[name]} gets nothing. {why}" in said
    assert model_server.requests == []


def test_a_tls_address_without_keys_is_explained(data_dir, model_server, study_dir):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"tls://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(PrerequisiteError, match=r"keys under distributed\.comm\.tls"):
            run_study(MODEL, StudyOptions(data_dir=data_dir, out=study_dir, cluster=address))
