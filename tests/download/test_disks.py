"""Data folders on real disks: browsed from a Mac, purged by access time, or without locks."""

import errno
import fcntl
import hashlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from earthrecord.authoring.packing import pack
from earthrecord.download import DownloadOptions, download, remove_views, verify
from earthrecord.errors import PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.views.checksums import Checksum, digest
from earthrecord.views.disguise import VERIFIED_TIME_S
from earthrecord.views.opening import open_views
from support.datasets import contents, unpack_plainly, write_dataset
from support.hub_server import Throttle

CLUTTER = (".DS_Store", "._README.md")
DAY_S = 24 * 3600


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


def fetch(data, source=None, **options):
    return download(DownloadOptions(data_dir=data, source=source, **options))


def opened(data, view, recorded=None):
    with open_views(data, [view], Progress(), recorded) as views:
        return views[view]


def browse(data):
    """Leave in each view the files that the Finder of macOS would."""
    for view in data.glob("views/[!.]*"):
        for name in CLUTTER:
            (view / name).write_bytes(os.urandom(20))
            (view / name).chmod(0o600)


def hash_of(files):
    return digest({p: Checksum(len(c), hashlib.sha256(c).hexdigest()) for p, c in files.items()})


@pytest.mark.parametrize("by_hand", [True, False])
def test_clutter_changes_neither_a_views_hash_nor_its_pack(
    data_dir, view_files, dataset_dir, tmp_path, by_hand
):
    if by_hand:
        unpack_plainly(dataset_dir, data_dir)
    else:
        fetch(data_dir, dataset_dir)
    browse(data_dir)
    view = opened(data_dir, "a-1-altered")
    assert view.sha256 == hash_of(view_files["a-1-altered"])
    assert view.private_file not in CLUTTER
    assert view.verified != by_hand
    pack(tmp_path / "pack", data_dir)
    fetch(tmp_path / "again", tmp_path / "pack")
    assert contents(tmp_path / "again") == view_files


def test_clutter_is_nothing_to_verify_or_repair(data_dir, view_files, dataset_dir):
    fetch(data_dir, dataset_dir)
    browse(data_dir)
    assert verify(data_dir).passed
    assert not fetch(data_dir).plan.to_do
    (data_dir / "views/b/README.md").unlink()
    assert fetch(data_dir).installed == ["b"]
    assert contents(data_dir)["b"] == view_files["b"]
    assert not (data_dir / "set-aside").exists()


def test_clutter_that_a_list_names_is_a_file_like_any_other(data_dir, view_files, dataset_dir):
    view_files["b"][".DS_Store"] = b"the authors'"
    fetch(data_dir, write_dataset(dataset_dir, view_files))
    assert contents(data_dir) == view_files
    assert opened(data_dir, "b").sha256 == hash_of(view_files["b"])
    browse(data_dir)
    assert verify(data_dir).damaged["b"].changed == [".DS_Store"]
    with pytest.raises(PrerequisiteError, match="no longer as it was"):
        opened(data_dir, "b")


def test_a_hand_made_view_keeps_a_recorded_hash_that_counted_its_clutter(data_dir, dataset_dir):
    browse(unpack_plainly(dataset_dir, data_dir))
    recorded = {"b": hash_of(contents(data_dir)["b"])}
    assert opened(data_dir, "b", recorded).sha256 == recorded["b"]
    (data_dir / "views/b/README.md").write_text("changed")
    assert opened(data_dir, "b", recorded).sha256 != recorded["b"]


def files_of(data, pattern="a*"):
    return [path for view in data.glob(f"views/{pattern}") for path in view.rglob("*.*")]


def assert_accessed_alike_and_lately(paths):
    (accessed,) = {path.stat().st_atime for path in paths}
    assert 0 <= time.time() - accessed < DAY_S + 60


def test_a_download_is_new_to_a_purge(data_dir, dataset_dir):
    fetch(data_dir, dataset_dir)
    assert_accessed_alike_and_lately(files_of(data_dir))


@pytest.mark.parametrize("use", [fetch, verify, lambda data: opened(data, "a")])
def test_any_use_renews_the_access_times_of_a_site_and_all_its_pairs(data_dir, dataset_dir, use):
    fetch(data_dir, dataset_dir)
    kept = [data_dir / "views/.store/checksums/a-1-altered.jsonl.gz", *files_of(data_dir)]
    for path in kept:
        os.utime(path, (VERIFIED_TIME_S, VERIFIED_TIME_S))
    use(data_dir)
    assert_accessed_alike_and_lately(files_of(data_dir))
    assert time.time() - kept[0].stat().st_atime < DAY_S
    assert not fetch(data_dir).plan.to_do


def test_neither_time_of_access_nor_of_change_singles_out_altered_files(data_dir, dataset_dir):
    fetch(data_dir, dataset_dir)
    (data_dir / "views/a-1-altered/modis/2009/36.tif").read_bytes()
    os.utime(data_dir / "views/a-1-altered/modis/2009/37.tif", (time.time(), VERIFIED_TIME_S))
    opened(data_dir, "a-1-altered")
    paths = sorted(files_of(data_dir, "a-1-altered"), key=str)
    assert_accessed_alike_and_lately(paths)
    changed = [path.stat().st_ctime_ns for path in paths]
    assert changed == sorted(changed)
    opened(data_dir, "a-1-altered")
    assert changed == [path.stat().st_ctime_ns for path in paths]  # once a day is enough


def test_hashing_an_unverified_site_does_not_single_out_its_pairs_files(data_dir, dataset_dir):
    fetch(data_dir, dataset_dir, verify=False)
    opened(data_dir, "a")
    assert_accessed_alike_and_lately(files_of(data_dir))


def test_renewing_does_not_hide_that_a_file_was_written(data_dir, dataset_dir):
    fetch(data_dir, dataset_dir)
    (data_dir / "views/a-1-altered/modis/2009/36.tif").write_bytes(bytes(20_000 + 36 * 4001))
    fetch(data_dir, versions=["original"])
    with pytest.raises(PrerequisiteError, match="written to"):
        opened(data_dir, "a-1-altered")


def refuse_locks(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_without_locks_two_downloads_still_take_turns(
    data_dir, view_files, dataset_dir, hub, monkeypatch, code
):
    refuse_locks(monkeypatch, code)
    hub.link = Throttle(20e6)
    with ThreadPoolExecutor(2) as pool:
        assert not any(result.failed for result in pool.map(fetch, [data_dir, data_dir]))
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() == sum(path.stat().st_size for path in dataset_dir.glob("*/*.tar"))
    assert verify(data_dir).passed
    assert opened(data_dir, "b").verified
    remove_views(data_dir, ["b"])


HOLD_AND_DIE = """
import os, socket, sys
socket.gethostname = lambda: "another-node"
from filelock import SoftFileLease
lease = SoftFileLease(sys.argv[1], lease_duration=1)
lease.acquire()
os._exit(0)
"""


def test_without_locks_a_job_killed_on_another_node_is_outwaited(
    data_dir, view_files, dataset_dir, monkeypatch, capsys
):
    refuse_locks(monkeypatch, errno.ENOLCK)
    monkeypatch.setattr("earthrecord.views.store._LEASE_S", 1)
    lease = data_dir / "views/.store/locks/a.lease"
    subprocess.run([sys.executable, "-c", HOLD_AND_DIE, lease], check=True)
    fetch(data_dir, dataset_dir)
    assert "Another download is working on a." in capsys.readouterr().err
    assert contents(data_dir) == view_files
