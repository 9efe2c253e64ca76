"""Archives as GNU tar really makes them: with hard links, corrections and files from macOS."""

import json
import os
import random
import shutil
import subprocess
import tarfile

import pytest

from earthrecord.download import DownloadOptions, download, verify
from support.datasets import contents, write_dataset
from support.hub_server import Trouble

SITE, PAIR = "sites/a.tar", "altered/a-1-altered.tar"
FIRST, SECOND, THIRD = "masks/1.tif", "masks/2.tif", f"masks/{'long ' * 30}.tif"


@pytest.fixture
def view_files():
    """The masks are alike, in the site and in its pair."""
    chance = random.Random(0)
    site = dict.fromkeys([FIRST, SECOND, THIRD], chance.randbytes(600_000))
    site |= {f"scenes/{n}.tif": chance.randbytes(300_000) for n in range(8)}
    altered = site | dict.fromkeys([FIRST, SECOND], chance.randbytes(600_000))
    return {"a": site, "a-1-altered": altered}


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def tar(dataset_dir, tmp_path):
    """Create or append to an archive of the source. Files that are alike get one inode."""
    if b"GNU tar" not in subprocess.check_output(["tar", "--version"]):
        pytest.skip("GNU tar is not installed")

    def run(action, archive, files, *more):
        folder, inodes = tmp_path / "files", {}
        shutil.rmtree(folder, ignore_errors=True)
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if content in inodes:
                os.link(inodes[content], folder / name)
            else:
                inodes.setdefault(content, folder / name).write_bytes(content)
        command = [
            "tar",
            action,
            "--sort=name",
            "-f",
            dataset_dir / archive,
            "-C",
            folder,
            ".",
            *more,
        ]
        subprocess.run(command, check=True)

    return run


@pytest.fixture
def linked(tar, view_files, dataset_dir):
    tar("--create", SITE, view_files["a"])
    tar("--create", PAIR, {path: view_files["a-1-altered"][path] for path in (FIRST, SECOND)})
    for archive, count in ((SITE, 2), (PAIR, 1)):
        with tarfile.open(dataset_dir / archive) as opened:
            assert sum(member.islnk() for member in opened) == count


def fetch(data, **options):
    return download(DownloadOptions(data_dir=data, **options))


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_hard_links_unpack_and_no_byte_comes_twice(
    data_dir, view_files, dataset_dir, hub, linked, honours_ranges
):
    hub.honours_ranges = honours_ranges
    assert not fetch(data_dir, keep_archives=True).failed
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() == sum((dataset_dir / path).stat().st_size for path in (SITE, PAIR))
    for path in (SITE, PAIR):
        assert (data_dir / ".download" / path).read_bytes() == (dataset_dir / path).read_bytes()
    assert len({path.stat().st_nlink for path in data_dir.glob("views/a*/*/*")}) == 1


@pytest.mark.parametrize("lost", [[FIRST], [THIRD], [FIRST, SECOND, THIRD]])
def test_a_repair_of_linked_files_fetches_their_bytes_once(data_dir, view_files, hub, linked, lost):
    fetch(data_dir)
    for path in lost:
        (data_dir / "views/a" / path).unlink()
    hub.archive_bytes()
    assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() < 610_000


def test_a_resume_knows_the_links_that_it_has_passed(data_dir, view_files, hub, linked):
    hub.trouble = lambda origin, path, start, end: Trouble(500) if start > 2_000_000 else None
    assert fetch(data_dir).failed
    hub.trouble = lambda *_: None
    hub.archive_bytes()
    assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() < 2_500_000


def test_a_pair_may_link_to_a_member_that_it_shares_with_its_site(
    data_dir, view_files, dataset_dir, hub, tar
):
    view_files["a-1-altered"] = view_files["a"] | {"scenes/7.tif": view_files["a"]["scenes/0.tif"]}
    write_dataset(dataset_dir, view_files)
    tar("--create", PAIR, view_files["a-1-altered"])
    assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files


def test_a_file_given_to_tar_twice_is_a_link_to_itself(data_dir, view_files, hub, tar):
    tar("--create", SITE, view_files["a"], "./scenes/0.tif")
    assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files


@pytest.mark.slow
@pytest.mark.parametrize("hashed", [True, False])
@pytest.mark.parametrize("size_bytes", [5, 600_000, 700_000])
@pytest.mark.parametrize(("archive", "view"), [(SITE, "a"), (PAIR, "a-1-altered")])
def test_the_last_copy_of_a_file_wins(
    data_dir, view_files, hub, tar, archive, view, size_bytes, hashed
):
    tar("--create", archive, view_files[view] | {FIRST: bytes(size_bytes)})
    tar("--append", archive, {FIRST: view_files[view][FIRST]})
    assert not fetch(data_dir, verify=hashed, keep_archives=True).failed
    assert contents(data_dir) == view_files
    for has_index in (True, False):
        (data_dir / "views" / view / FIRST).unlink()
        if not has_index:
            shutil.rmtree(data_dir / "views/.store/index")
        assert not fetch(data_dir, verify=hashed).failed
        assert contents(data_dir) == view_files


def test_a_link_keeps_its_bytes_when_its_target_is_corrected(
    data_dir, view_files, dataset_dir, hub, tar
):
    before = dict(view_files["a"])
    view_files["a"][FIRST] = b"corrected"
    write_dataset(dataset_dir, view_files)
    tar("--create", SITE, before)
    tar("--append", SITE, {FIRST: b"corrected"})
    assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files


def test_a_repair_looks_past_the_end_of_its_index_for_a_correction(data_dir, view_files, hub, tar):
    tar("--create", SITE, view_files["a"] | {FIRST: bytes(600_000)})
    tar("--append", SITE, {FIRST: view_files["a"][FIRST]})
    fetch(data_dir)
    shutil.rmtree(data_dir / "views/.store/index")
    for path in ("scenes/1.tif", FIRST):  # the first repair reads only as far as it must
        (data_dir / "views/a" / path).unlink()
        assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files


def test_an_index_without_sizes_still_serves_a_repair(data_dir, view_files, hub):
    fetch(data_dir)
    index = data_dir / "views/.store/index/a.jsonl"
    identity, *members = map(json.loads, index.read_text().splitlines())
    index.write_text("".join(f"{json.dumps(x)}\n" for x in [identity, *(m[:3] for m in members)]))
    (data_dir / "views/a/scenes/6.tif").unlink()
    hub.archive_bytes()
    fetch(data_dir)
    assert contents(data_dir) == view_files
    assert hub.archive_bytes() < 310_000


def test_members_from_macos_that_the_list_lacks_are_left_out(data_dir, view_files, hub, tar):
    clutter = dict.fromkeys([".DS_Store", "masks/._1.tif", "__MACOSX/._masks"], b"\0\5\26\7")
    tar("--create", SITE, view_files["a"] | clutter)
    assert not fetch(data_dir).failed
    assert contents(data_dir) == view_files
    assert verify(data_dir).passed
