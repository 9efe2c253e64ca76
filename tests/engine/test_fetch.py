"""`run --fetch` under a disk cap, shards, and machines without a network."""

import json
import re
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import pytest

from earthrecord.download import DownloadOptions, download
from earthrecord.download.fetcher import Origin, ViewFetcher
from earthrecord.errors import Fault, InputError
from earthrecord.progress import Progress
from earthrecord.records import StudyFolder
from earthrecord.report import load_report
from earthrecord.study import StudyOptions, run_models, run_study
from earthrecord.study.plan import make_plan
from earthrecord.views.opening import open_views
from earthrecord.views.store import Store
from support.command import Command, earthrecord, eventually
from support.datasets import disk_bytes, equal_sites, usual_views, write_dataset
from support.hub_server import FIRST_COMMIT, REPOSITORY, Trouble
from support.model_server import MODEL, counting
from support.shared import CHECKOUT

CAP = 1_500_000  # two sites


@pytest.fixture
def view_files():
    return equal_sites(5)


@pytest.fixture
def options(model_server, require_backend, tmp_path, study_dir):
    model_server.script = counting
    return StudyOptions(
        data_dir=tmp_path / "data",
        out=study_dir,
        sandbox=require_backend("bubblewrap"),
        passes=1,
        full=True,
        fetch=True,
        max_disk_bytes=CAP,
        max_samples=4,
    )


def flags(options):
    place = ("--data-dir", options.data_dir, "--out", options.out, "--sandbox", options.sandbox)
    return ("run", "--model", MODEL, *place, "--full", "--passes", 1, "--fetch", "--max-disk", CAP)


def held(options):
    return sorted(receipt.view for receipt in Store(options.data_dir).receipts())


def essence(out):
    timed = {"working_time_s", "model_time_s", "tool_time_s", "transcript", "finished_at"}
    return [run.model_dump(exclude=timed) for run in StudyFolder(out).runs()]


@pytest.fixture
def peak(options):
    sizes, done = [0], threading.Event()

    def watch():
        while not done.wait(0.01):
            sizes.append(disk_bytes(options.data_dir))

    threading.Thread(target=watch, daemon=True).start()
    yield lambda: max(sizes)
    done.set()


@pytest.mark.slow
def test_from_an_empty_folder_under_the_cap_to_the_same_records(
    options, hub, dataset_dir, peak, tmp_path
):
    models = [MODEL, "openai-api/scripted/second"]
    assert [result.score().percent for result in run_models(models, options)] == [100, 100]
    assert CAP / 2 < peak() <= CAP
    assert hub.archive_bytes() == sum(path.stat().st_size for path in dataset_dir.glob("*/*.tar"))
    assert held(options) == []
    whole = replace(options, data_dir=tmp_path / "whole", out=tmp_path / "plain")
    download(DownloadOptions(data_dir=whole.data_dir))
    run_models(models, replace(whole, fetch=False, max_disk_bytes=None))
    assert essence(options.out) == essence(whole.out)


@pytest.mark.slow
def test_runs_begin_before_the_next_view_has_come_and_a_kill_loses_none(
    options, hub, model_server, peak
):
    hub.once("sites/s1.tar", Trouble(stall_at=300_000))
    with Command(*flags(options)):
        eventually(lambda: len(essence(options.out)) == 7)  # the closed book, and s0 with its pair
    hub.released.set()
    asked = len(model_server.requests)
    assert "100.0% (5 of 5 solved)" in earthrecord(*flags(options)).stdout
    assert len(model_server.requests) - asked == 2 * 4
    assert (held(options), peak() <= CAP) == ([], True)


@pytest.mark.slow
def test_two_studies_share_one_cap(options, hub, peak, tmp_path):
    other = replace(options, out=tmp_path / "other")
    with Command(*flags(options)) as first, Command(*flags(other)) as second:
        assert (first.wait(), second.wait()) == (0, 0), first.stderr + second.stderr
    assert peak() <= CAP


@pytest.mark.slow
def test_it_frees_neither_the_users_views_nor_one_in_use(options, hub, model_server):
    download(DownloadOptions(data_dir=options.data_dir, ids=["s1-1"]))
    user = open_views(options.data_dir, ["s2"], Progress())
    entered = []

    def use_and_count(request):
        if "s2-1" in request.question and "bash" in request.tools and not entered:
            entered.append(user.__enter__())
        return counting(request)

    model_server.script = use_and_count
    assert not run_study(MODEL, replace(options, max_disk_bytes=2_000_000)).missing
    assert held(options) == ["s1", "s2"]
    user.__exit__(None, None, None)
    download(DownloadOptions(data_dir=options.data_dir, ids=["s2-1"]))
    run_study(MODEL, replace(options, max_disk_bytes=2_000_000, passes=2))
    assert held(options) == ["s1", "s2"]


def test_a_cap_below_the_largest_site_is_refused_with_the_figure(options, hub, model_server):
    with pytest.raises(InputError, match=r"largest site, s0, takes 5\d\d.* at least 1M"):
        run_study(MODEL, replace(options, max_disk_bytes=450_000))
    assert (model_server.requests, hub.archive_bytes()) == ([], 0)


@pytest.mark.slow
def test_a_site_that_cannot_be_fetched_costs_only_its_own_runs(options, dataset_dir):
    archive = dataset_dir / "sites/s3.tar"
    archive.write_bytes(archive.read_bytes()[:100_000] + bytes(8) + archive.read_bytes()[100_008:])
    result = run_study(MODEL, replace(options, source=dataset_dir))
    assert [(key.question, key.setting) for key in result.missing] == [("s3-1", "record")]
    assert "SHA-256" in result.faults[result.missing[0]].cause


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["hub", "storage"])
def test_an_archive_that_keeps_failing_costs_only_its_own_runs(options, hub, origin):
    hub.once("sites/s1.tar", Trouble(500), origin, times=1000)
    result = run_study(MODEL, options)
    assert [(key.question, key.setting) for key in result.missing] == [("s1-1", "record")]
    assert "answered 500" in result.faults[result.missing[0]].cause


def test_a_pair_that_keeps_failing_does_not_hold_back_the_next_pair(hub, dataset_dir, tmp_path):
    write_dataset(dataset_dir, usual_views())
    data, views = tmp_path / "data", ["a-1-altered", "a-1-placebo"]
    download(DownloadOptions(data_dir=data, metadata_only=True))
    hub.once("altered/a-1-altered.tar", Trouble(500), times=1000)
    origin = Origin(REPOSITORY, FIRST_COMMIT, dict.fromkeys(["a", *views], "a"))
    shelf = ViewFetcher(data, origin, None, Progress())
    with ExitStack() as stack:
        stack.callback(shelf.stop)
        borrowed = shelf.fetch_and_hold(views, stack)
        assert next(borrowed).name == "a-1-placebo"
        with pytest.raises(Fault, match=r"a-1-altered\.tar"):
            next(borrowed)


def test_shards_are_whole_sites_balanced_by_runs(golden_study):
    plans = [
        make_plan(StudyOptions(data_dir=golden_study, full=True, shard=(i, 7))) for i in range(1, 8)
    ]
    assert Counter(key for plan in plans for key, _ in plan.runs("m")) == Counter(
        key for key, _ in make_plan(StudyOptions(data_dir=golden_study, full=True)).runs("m")
    )
    assert sum(len({item.question.site for item in plan.items}) for plan in plans) == 56
    assert max(len(plan.items) for plan in plans) <= 1.08 * 506 / 7
    with pytest.raises(InputError, match="1/7 to 7/7"):
        make_plan(StudyOptions(data_dir=golden_study, shard=(0, 7)))


def test_report_reads_the_shards_together(options, dataset_dir, tmp_path):
    for number in (1, 2, 9):
        shard = (number, 2 if number < 9 else 9)
        run_study(
            MODEL, replace(options, source=dataset_dir, shard=shard, out=options.out / f"{number}")
        )
    report = load_report(options.out, data_dir=options.data_dir)
    assert (report.standing("player").percent, report.results.duplicates) == (100, [])


OFFLINE = """
import json, os, sys
contacts = set()
def note(event, given):
    if event in ("socket.connect", "socket.getaddrinfo"):
        contacts.add(str(given[1] if event == "socket.connect" else given[:2]))
sys.addaudithook(note)
from support.model_server import ModelServer, counting
from earthrecord.cli import main
with ModelServer() as server:
    server.script = counting
    os.environ.update(server.environ)
    try:
        main(sys.argv[1:])
    finally:
        print(json.dumps([server.server_port, sorted(contacts)]))
"""


@pytest.mark.slow
def test_without_a_network_it_contacts_nothing_but_the_model(options, hub):
    download(DownloadOptions(data_dir=options.data_dir))
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--chdir", CHECKOUT / "tests"]
    arguments = [*map(str, flags(options)[:-3]), "--ids", "s0-1"]
    said = subprocess.check_output([*offline, sys.executable, "-c", OFFLINE, *arguments], text=True)
    assert "100.0% (1 of 1 solved)" in said
    port, contacts = json.loads(said.splitlines()[-1])
    assert contacts
    assert all(re.fullmatch(rf"\(b?'127.0.0.1', {port}\)", contact) for contact in contacts), (
        contacts
    )
