"""The hub as it really behaves, and downloads that are cut short."""

import json
import os
import random
import signal
import socket
import subprocess
import time

import pytest

from earthrecord.download import DownloadOptions, download, verify
from earthrecord.download.source import Unreachable
from earthrecord.errors import Fault, InputError
from earthrecord.views.opening import view_status
from support.command import COMMAND, earthrecord
from support.datasets import contents, write_dataset
from support.hub_server import (
    FIRST_COMMIT,
    NARROW_TOKEN,
    SECOND_COMMIT,
    WAITING_TOKEN,
    Throttle,
    Trouble,
)

SITE = "sites/a.tar"


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def archives(dataset_dir):
    return sum(path.stat().st_size for path in dataset_dir.glob("*/*.tar"))


def fetch(data, **options):
    return download(DownloadOptions(data_dir=data, **options))


def start(data, *flags):
    command = [*COMMAND, "download", "--data-dir", data, *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def whole_files(data):
    return sum(len(names) for _, _, names in os.walk(data / "views/.store/files"))


def wait_until(condition, process):
    while not condition() and process.poll() is None:
        time.sleep(0.002)


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_each_byte_comes_once_and_a_rerun_asks_nothing(
    data_dir, view_files, hub, archives, honours_ranges
):
    hub.honours_ranges = honours_ranges
    assert fetch(data_dir).plan.cost.fetch_bytes == hub.archive_bytes() == archives
    assert contents(data_dir) == view_files
    hub.requests.clear()
    assert not fetch(data_dir).plan.to_do
    assert not hub.requests


@pytest.mark.parametrize(
    ("token", "arguments", "remedy"),
    [
        ("", [], "not logged in. Accept its terms at http://127.0.0.1"),
        ("hf_mistypedSecret", [], "rejected your token"),
        (WAITING_TOKEN, [], "has not been granted access"),
        (NARROW_TOKEN, [], "may not read gated repositories"),
        (None, ["--source", "lab/other"], "neither a folder here nor a dataset"),
        (None, ["--revision", "v9"], "no such revision"),
    ],
)
def test_each_refusal_gets_its_remedy_without_a_retry(data_dir, hub, token, arguments, remedy):
    env = {} if token is None else {"HF_TOKEN": token}
    said = earthrecord("download", "--data-dir", data_dir, *arguments, env=env, status=2).stderr
    assert remedy in said
    assert "Secret" not in said
    assert len(hub.requests) == 1


@pytest.mark.parametrize(
    ("path", "trouble", "origin"),
    [
        (SITE, Trouble(cut_at=1_500_001), "storage"),
        (SITE, Trouble(flip_at=1_500_001), "storage"),
        (SITE, Trouble(flip_at=150), "storage"),
        (SITE, Trouble(status=503), "storage"),
        (SITE, Trouble(status=500), "hub"),
        ("references.jsonl", Trouble(flip_at=90), "hub"),
        ("references.jsonl", Trouble(cut_at=90), "hub"),
    ],
)
def test_passing_trouble_costs_little(
    data_dir, view_files, dataset_dir, hub, archives, path, trouble, origin
):
    hub.once(path, trouble, origin)
    assert not fetch(data_dir, keep_archives=True).failed
    assert contents(data_dir) == view_files
    assert (data_dir / "references.jsonl").read_bytes() == (
        dataset_dir / "references.jsonl"
    ).read_bytes()
    assert (data_dir / ".download" / SITE).read_bytes() == (dataset_dir / SITE).read_bytes()
    assert hub.archive_bytes() < archives + (2_600_000 if trouble.flip_at == 150 else 200_000)


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_link_that_keeps_breaking_but_makes_progress_is_enough(
    data_dir, view_files, hub, honours_ranges
):
    hub.honours_ranges, cuts = honours_ranges, list(range(90_000, 4_000_000, 150_000))

    def cut(origin, path, start, end):
        here = [at for at in cuts if start < at < end and path == SITE]
        if not here:
            return None
        cuts.remove(here[0])
        return Trouble(cut_at=here[0])

    hub.trouble = cut
    fetch(data_dir)
    assert contents(data_dir) == view_files
    assert not cuts


def test_ranges_may_stop_working_and_urls_expire_midway(data_dir, view_files, hub):
    def change(origin, path, start, end):
        if start > 500_000:
            hub.signature = "signedSecret2"
        if start > 3_000_000:
            hub.honours_ranges = False

    hub.trouble = change
    fetch(data_dir)
    assert contents(data_dir) == view_files
    assert not hub.honours_ranges


@pytest.mark.parametrize("headers", [{"RateLimit": '"resolvers";r=0;t=1'}, {"Retry-After": "1"}])
def test_a_rate_limit_is_waited_out_in_plain_sight(data_dir, view_files, hub, capsys, headers):
    until = []

    def limit(origin, path, start, end):
        if (origin, path) == ("hub", SITE):
            until.append(time.monotonic() + 0.9)
            return Trouble(429, headers) if time.monotonic() < until[0] else None
        return None

    hub.trouble = limit
    fetch(data_dir)
    assert contents(data_dir) == view_files
    assert "Waiting 1 s before the next try: the hub limits the rate" in capsys.readouterr().err


def test_a_lost_link_ends_it_without_secrets_and_the_next_try_goes_on(
    data_dir, view_files, hub, archives
):
    def lose(origin, path, start, end):
        if start > 3_000_000:
            hub.trouble = lambda origin, *_: Trouble(403) if origin == "storage" else None
            return Trouble(403)
        return None

    hub.trouble = lose
    with pytest.raises(Unreachable, match=r"sites/a.tar \(storage answered 403\)") as caught:
        fetch(data_dir, connections=1, versions=["original"], ids=["a-1"])
    assert "Secret" not in str(caught.value)
    hub.trouble = lambda *_: None
    hub.archive_bytes()
    fetch(data_dir)
    assert hub.archive_bytes() < archives - 2_800_000
    assert contents(data_dir) == view_files


@pytest.mark.parametrize(
    ("path", "origin", "status", "lost"),
    [
        (SITE, "storage", 500, {"a", "a-1-altered", "a-1-placebo"}),
        (SITE, "hub", 500, {"a", "a-1-altered", "a-1-placebo"}),
        ("sites/b.tar", "storage", 403, {"b"}),
        ("sites/b.tar", "hub", 451, {"b"}),
        ("altered/a-1-altered.tar", "storage", 500, {"a-1-altered"}),
        ("checksums/a-1-altered.jsonl.gz", "storage", 500, {"a-1-altered"}),
    ],
)
def test_a_file_that_keeps_failing_costs_only_its_own_views(
    data_dir, view_files, hub, path, origin, status, lost
):
    hub.once(path, Trouble(status), origin, times=1000)
    failed = fetch(data_dir).failed
    assert failed.keys() == lost
    assert path in failed[min(lost)]
    assert contents(data_dir) == {view: view_files[view] for view in view_files.keys() - lost}
    hub.trouble = lambda *_: None
    assert set(fetch(data_dir).installed) == lost


@pytest.mark.parametrize("from_folder", [True, False])
def test_a_missing_archive_is_named_and_the_others_come(data_dir, dataset_dir, hub, from_folder):
    (dataset_dir / "sites/b.tar").unlink()
    command = ["download", "--data-dir", data_dir]
    if from_folder:
        command += ["--source", dataset_dir]
    assert "b failed: " in earthrecord(*command, "--dry-run", status=1).stdout
    said = earthrecord(*command, status=1).stdout
    assert "sites/b.tar" in said
    assert "Verified 3 of 4 views." in said
    assert "Verified 0 of 1 view." in earthrecord(*command, status=1).stdout


def test_storage_that_is_gone_ends_it_though_the_hub_answers(data_dir, hub):
    def refuse(origin, path, start, end):
        return Trouble(503) if origin == "storage" and path.endswith(".tar") else None

    hub.trouble = refuse
    with pytest.raises(Unreachable, match="firewall"):
        fetch(data_dir)


@pytest.mark.parametrize("status", [400, 403, 413, 416, 502])
def test_ranges_shrink_to_what_the_server_grants(data_dir, view_files, hub, archives, status):
    refused = []

    def limit(origin, path, start, end):
        if path.endswith(".tar") and end - start > 40_000:
            refused.append(path)
            return Trouble(status)
        return None

    hub.trouble = limit
    assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() == archives
    assert refused.count(SITE) < 10


def test_an_error_that_passes_does_not_shrink_the_ranges(data_dir, hub):
    sizes, errors = [], [Trouble(503)] * 3

    def stumble(origin, path, start, end):
        if path == SITE and start > 2_000_000:
            sizes.append(end - start)
            return errors.pop() if errors else None
        return None

    hub.trouble = stumble
    assert not fetch(data_dir).failed
    assert sorted(sizes)[1] == max(sizes)  # all but the archive's last


def test_a_reply_shorter_than_its_range_is_no_break(data_dir, view_files, hub, archives):
    hub.longest_reply_bytes = 30_000
    fetch(data_dir)
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() == archives
    assert sum(path.endswith(SITE) for _, path in hub.requests) == 2  # the hub limits their rate


def test_a_proxy_named_in_the_environment_is_used(data_dir, hub, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(Unreachable, match="refused"):
            fetch(data_dir)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert not fetch(data_dir).failed


def test_a_stalled_connection_is_given_up(data_dir, view_files, hub, monkeypatch):
    monkeypatch.setattr("earthrecord.download.hub_client.TIMEOUT_S", 1)
    hub.once(SITE, Trouble(stall_at=1_000_000))
    fetch(data_dir)
    assert hub.stalled.is_set()
    assert contents(data_dir) == view_files


def test_the_commit_is_pinned_and_moving_is_explicit(
    data_dir, view_files, dataset_dir, hub, tmp_path
):
    newer = view_files | {"b": {"README.md": b"Site B.\n"}}
    hub.commits[SECOND_COMMIT] = write_dataset(tmp_path / "newer", newer)
    hub.trouble = lambda *_: hub.branches.update(main=SECOND_COMMIT)
    fetch(data_dir, ids=["a-1"])
    fetch(data_dir)
    assert contents(data_dir) == view_files
    assert json.loads((data_dir / "source.json").read_text())["commit"] == FIRST_COMMIT
    with pytest.raises(InputError, match="move this one with --revision main"):
        fetch(data_dir, source=dataset_dir)

    hub.archive_bytes()
    fetch(data_dir, revision="main", ids=["b-1"])
    assert view_status(data_dir, "a") == "outdated"
    fetch(data_dir)
    assert contents(data_dir) == newer
    assert hub.archive_bytes() == (tmp_path / "newer/sites/b.tar").stat().st_size
    assert not (data_dir / "set-aside").exists()


@pytest.mark.slow
def test_kill_9_at_any_moment_leaves_no_half_view_and_loses_no_file(data_dir, view_files, hub):
    chance, hub.link = random.Random(1), Throttle(4e6)
    total, kills = sum(map(len, view_files.values())), 0
    while contents(data_dir) != view_files:
        before = whole_files(data_dir)
        goal = min(before + chance.randint(1, 25), total)
        with start(data_dir) as process:
            wait_until(lambda goal=goal: whole_files(data_dir) >= goal, process)
            time.sleep(chance.uniform(0, 0.03))
            process.kill()
        if process.returncode == -signal.SIGKILL:
            kills += 1
        assert whole_files(data_dir) >= before
        assert contents(data_dir).items() <= view_files.items()
        if goal == total:
            fetch(data_dir)
    assert kills >= 3
    assert verify(data_dir).passed
    assert not list(data_dir.glob("views/.store/drafts/*/*"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stop_goes_on_from_the_last_whole_file(data_dir, view_files, hub, dataset_dir, stop):
    hub.once(SITE, Trouble(stall_at=3_300_000))
    with start(data_dir, "--connections", "64") as process:  # so that ranges are small
        wait_until(lambda: whole_files(data_dir) >= 36, process)
        process.send_signal(stop)
        said, _ = process.communicate(timeout=20)
    if stop == signal.SIGINT:
        assert "the same command goes on" in said
    assert "a" not in contents(data_dir)
    hub.archive_bytes()
    fetch(data_dir, versions=["original"])
    assert hub.archive_bytes() < (dataset_dir / SITE).stat().st_size - 2_000_000
    assert contents(data_dir)["a"] == view_files["a"]


def test_a_full_disk_stops_it_and_loses_nothing(view_files, hub, archives, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]).returncode:
        pytest.skip("a small disk cannot be mounted")
    try:

        def fill(origin, path, start, end):
            if (origin, path, start) == ("storage", SITE, 0):
                (disk / "filler").write_bytes(bytes(5 << 20))

        hub.trouble = fill
        with pytest.raises(Fault, match="is full"):
            fetch(disk / "data")
        (disk / "filler").unlink()
        hub.archive_bytes()
        fetch(disk / "data")
        assert contents(disk / "data") == view_files
        assert hub.archive_bytes() < archives - 2_000_000
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.slow
def test_two_downloads_into_one_folder_fetch_each_byte_once(data_dir, view_files, hub, archives):
    hub.link = Throttle(4e6)
    for process in [start(data_dir), start(data_dir)]:
        said, _ = process.communicate()
        assert process.returncode == 0, said
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() == archives
