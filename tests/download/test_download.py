"""From a source to verified views, and what `run` and `verify` make of them."""

import errno
import itertools
import os
import random
import shutil
import subprocess
import sys
import tarfile

import pytest

from earthrecord.data import Question
from earthrecord.download import DownloadOptions, download, remove_views, verify
from earthrecord.download.selection import best_sites
from earthrecord.errors import Fault, InputError, PrerequisiteError
from earthrecord.progress import Progress
from earthrecord.support.formatting import format_size
from earthrecord.views.opening import open_views
from support.benchmarks import question, write_lines
from support.command import earthrecord
from support.datasets import (
    checksum_line,
    contents,
    member,
    unpack_plainly,
    write_dataset,
    write_list,
    write_tar,
)
from support.model_server import MODEL, submit
from support.shared import CHECKOUT, shared


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


def fetch(data, source=None, **options):
    return download(DownloadOptions(data_dir=data, source=source, **options))


def opened(data, view):
    with open_views(data, [view], Progress()) as views:
        return views[view]


def hard_link(name, target):
    return member(name, type=tarfile.LNKTYPE, linkname=target)


def long_listing(view):
    """Collect what `ls -l` shows, but for names, sizes and the link counts of folders."""
    lines = set()
    for path in view.rglob("*"):
        state = path.stat()
        links = None if path.is_dir() else state.st_nlink
        lines.add((state.st_mode, state.st_uid, state.st_gid, state.st_mtime_ns, links))
    return lines


def stored_bytes(data):
    states = [path.stat() for path in (data / "views/.store").glob("[fs]*/**/*") if path.is_file()]
    return sum({state.st_ino: state.st_size for state in states}.values())


def unique_bytes(views):
    distinct = set()
    for files in views.values():
        distinct.update(files.items())
    return sum(len(content) for _, content in distinct)


@pytest.mark.slow
def test_the_real_benchmark_comes_out_as_the_plain_method_gives_it(data_dir, tmp_path):
    source = shared("real-benchmark")
    script = [sys.executable, CHECKOUT / "scripts/download_data.py"]
    flags = ["--data-dir", data_dir, "--versions", "original,altered,placebo", "--keep-archives"]
    subprocess.run([*script, *flags, "--source", source], check=True)
    assert contents(data_dir) == contents(unpack_plainly(source, tmp_path / "plain"))
    for archive in source.glob("*/*.tar"):
        kept = data_dir / ".download" / archive.relative_to(source)
        assert kept.read_bytes() == archive.read_bytes()
    assert "Intact: 5 of 5 views." in earthrecord("verify", "--data-dir", data_dir).stdout


@pytest.mark.parametrize("tar_format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("prefix", ["", "./"])
def test_each_usual_kind_of_archive_is_read(data_dir, view_files, tmp_path, tar_format, prefix):
    source = write_dataset(tmp_path / "source", view_files, tar_format=tar_format, prefix=prefix)
    assert not fetch(data_dir, source).failed
    assert contents(data_dir) == view_files
    assert not (data_dir / "views/a-1-placebo/modis/2003").exists()
    assert not list(data_dir.rglob("*.tar"))


def test_a_pair_archive_of_no_bytes_is_empty(data_dir, view_files, dataset_dir):
    (dataset_dir / "altered/a-1-placebo.tar").write_bytes(b"")
    fetch(data_dir, dataset_dir)
    assert contents(data_dir) == view_files


def test_a_pair_brings_its_site_and_nothing_else(data_dir, dataset_dir):
    fetch(data_dir, dataset_dir, ids=["a-1"], versions=["altered"])
    assert set(contents(data_dir)) == {"a", "a-1-altered"}


def test_pairs_share_bytes_and_ls_singles_out_no_file(data_dir, view_files, dataset_dir):
    mask = os.umask(0o077)
    try:
        for versions in (["original"], ["placebo"], ["altered"]):
            fetch(data_dir, dataset_dir, versions=versions)
            listings = [long_listing(view) for view in data_dir.glob("views/a*")]
            assert all(listing == listings[0] for listing in listings)
            assert sorted(mode for mode, *_ in listings[0]) == [0o40755, 0o100644]
    finally:
        os.umask(mask)
    assert contents(data_dir) == view_files
    assert stored_bytes(data_dir) == unique_bytes(view_files)
    assert "altered" not in str(opened(data_dir, "a-1-altered").folder)

    remove_views(data_dir, ["a-1-altered"])
    del view_files["a-1-altered"]
    assert stored_bytes(data_dir) == unique_bytes(view_files)
    assert len(long_listing(data_dir / "views/a")) == 2


def test_a_disk_without_links_gets_copies_and_plain_folders(
    data_dir, view_files, dataset_dir, monkeypatch, capsys
):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(os, "symlink", refuse)
    plan = fetch(data_dir, dataset_dir).plan
    assert "full copies" in capsys.readouterr().err
    assert plan.cost.disk_bytes > sum(len(c) for view in view_files.values() for c in view.values())
    assert opened(data_dir, "a-1-altered").verified
    (data_dir / "views/a/README.md").unlink()
    assert fetch(data_dir).installed == ["a"]
    assert contents(data_dir) == view_files


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        (member("../../../../../escaped"), "'../../../../../escaped' is not a path inside"),
        (member("/absolute"), "'/absolute' is not a path inside"),
        (member("out", type=tarfile.SYMTYPE, linkname=".."), "'out' is a link"),
        (member("._out", type=tarfile.SYMTYPE, linkname=".."), "'._out' is a link"),
        (hard_link("twin", "README.md"), "'twin', which its checksum list lacks"),
        (hard_link("count.txt", "../b/README.md"), "'../b/README.md' is not a path inside"),
        (hard_link("count.txt", "/absolute"), "'/absolute' is not a path inside"),
        (hard_link("count.txt", "modis"), "is a link to 'modis', which is no earlier file"),
        (hard_link("count.txt", "README.md"), "'count.txt' has 8 bytes, but its checksum line"),
        (member("count.txt", size=2), "count.txt in sites/a.tar failed its SHA-256 check"),
        (member("zero", type=tarfile.CHRTYPE), "'zero' is a device"),
        (member("pipe", type=tarfile.FIFOTYPE), "'pipe' is a device or a pipe"),
        (
            member("README.md", size=5000),
            "'README.md' has 5,000 bytes, but its checksum line says 8",
        ),
        (member("surplus.tif"), "'surplus.tif', which its checksum list lacks"),
        (member("x", pax_headers={"comment": "x" * 2_000_000}), "has a header of 2,000,"),
    ],
)
def test_a_bad_member_is_refused_by_name_each_time(
    data_dir, view_files, dataset_dir, tmp_path, extra, said
):
    write_tar(dataset_dir / "sites/a.tar", view_files["a"], [extra])
    for _ in range(2):
        result = fetch(data_dir, dataset_dir)
        assert said in result.failed["a"]
        assert contents(data_dir) == {"b": view_files["b"]}
    assert not list(tmp_path.rglob("escaped"))


def test_paths_that_leave_the_view_are_refused_in_every_list(data_dir, view_files, dataset_dir):
    (dataset_dir / "altered/a-1-placebo.removed.txt").write_text("\n../a/README.md\n")
    with pytest.raises(InputError, match=r"removed.txt, line 2: '../a/README.md' is not a path"):
        fetch(data_dir, dataset_dir)
    write_list(dataset_dir / "checksums/b.jsonl.gz", [checksum_line("../x", b"")])
    with pytest.raises(InputError, match=r"b.jsonl.gz, line 1: '../x' is not a path"):
        fetch(data_dir, dataset_dir, ids=["b-1"])
    write_lines(dataset_dir / "questions.jsonl", [question("q", view="../up")])
    with pytest.raises(
        InputError, match=r"(?s)source/questions.jsonl.*line 1, field view: '../up'"
    ):
        fetch(data_dir, dataset_dir)
    assert not data_dir.exists()


def test_a_wrong_file_in_an_archive_keeps_its_view_from_its_name(data_dir, view_files, dataset_dir):
    write_tar(dataset_dir / "sites/a.tar", view_files["a"] | {"count.txt": b"8\n"})
    said = earthrecord("download", "--data-dir", data_dir, "--source", dataset_dir, status=1).stdout
    assert "count.txt in sites/a.tar failed its SHA-256 check (expected" in said
    assert set(contents(data_dir)) == {"b"}
    assert " partial " in earthrecord("list", "--data-dir", data_dir).stdout


def test_no_damage_to_an_archive_gives_a_wrong_view(view_files, tmp_path):
    view_files = {"b": view_files["b"] | {"small.txt": b"small"}}
    source, chance = write_dataset(tmp_path / "source", view_files), random.Random(3)
    whole = (source / "sites/b.tar").read_bytes()
    outcomes = set()
    for number in range(60):
        at = chance.choice([chance.randrange(4096), chance.randrange(len(whole))])
        spoilt = whole[:at] + chance.choice([b"", chance.randbytes(3) + whole[at + 3 :]])
        (source / "sites/b.tar").write_bytes(spoilt)
        failed = bool(fetch(tmp_path / str(number), source).failed)
        assert contents(tmp_path / str(number)) == ({} if failed else view_files)
        outcomes.add(failed)
    assert outcomes == {True, False}


def test_verify_names_each_wrong_file_and_download_repairs_only_those(data_dir, view_files, hub):
    fetch(data_dir)
    rotten = data_dir / "views/a/modis/2001/5.tif"
    before = rotten.stat()
    rotten.write_bytes(bytes(before.st_size))
    os.utime(rotten, ns=(before.st_atime_ns, before.st_mtime_ns))
    (data_dir / "views/a/count.txt").unlink()
    (data_dir / "views/b/notes.txt").write_text("mine")

    said = earthrecord("verify", "--data-dir", data_dir, status=1).stdout
    for line in ("changed: a/modis/2001/5.tif", "missing: a/count.txt", "extra: b/notes.txt"):
        assert line in said.splitlines()
    assert "changed: a-1-altered/modis/2001/5.tif" in said
    for view in view_files:
        with pytest.raises(PrerequisiteError, match="no longer as it was"):
            opened(data_dir, view)

    hub.archive_bytes()
    fetch(data_dir)
    assert hub.archive_bytes() < 150_000
    assert contents(data_dir) == view_files
    assert verify(data_dir).passed
    assert (
        len(long_listing(data_dir / "views/a") | long_listing(data_dir / "views/a-1-altered")) == 2
    )
    assert [path.read_text() for path in data_dir.glob("set-aside/*/notes.txt")] == ["mine"]


def test_a_copy_of_the_folder_with_new_times_is_still_verified(data_dir, dataset_dir, tmp_path):
    fetch(data_dir, dataset_dir)
    copy = shutil.copytree(data_dir, tmp_path / "copy", symlinks=True, copy_function=shutil.copy)
    assert opened(copy, "a").verified
    assert opened(copy, "a").sha256 == opened(data_dir, "a").sha256


def test_the_authors_folder_is_adopted_without_its_archives(
    data_dir, view_files, dataset_dir, hub, capsys
):
    unpack_plainly(dataset_dir, data_dir)
    by_hand = opened(data_dir, "a-1-altered")
    assert not by_hand.verified
    assert verify(data_dir).unchecked == dict.fromkeys(view_files, "no checksum list")
    assert fetch(data_dir).plan.cost.fetch_bytes == hub.archive_bytes() == 0
    assert contents(data_dir) == view_files
    assert stored_bytes(data_dir) == unique_bytes(view_files)
    assert len(long_listing(data_dir / "views/a-1-altered")) == 2
    assert opened(data_dir, "a-1-altered").verified
    assert opened(data_dir, "a-1-altered").sha256 == by_hand.sha256


def test_adoption_trusts_no_time_and_loses_no_work(data_dir, view_files, dataset_dir, tmp_path):
    fetch(tmp_path / "other", dataset_dir)
    shutil.copytree(tmp_path / "other/views/a", data_dir / "views/a")
    state = (data_dir / "views/a/count.txt").stat()
    (data_dir / "views/a/count.txt").write_text("8\n")
    os.utime(data_dir / "views/a/count.txt", ns=(state.st_atime_ns, state.st_mtime_ns))
    (data_dir / "questions.jsonl").write_text("my own")
    fetch(data_dir, dataset_dir)
    assert contents(data_dir) == view_files
    kept = {path.read_text() for path in (data_dir / "set-aside").rglob("*") if path.is_file()}
    assert kept == {"8\n", "my own"}


def test_a_users_own_link_is_left_alone(data_dir, view_files, dataset_dir, tmp_path):
    elsewhere = unpack_plainly(dataset_dir, tmp_path / "elsewhere") / "views/a"
    before = long_listing(elsewhere)
    (data_dir / "views").mkdir(parents=True)
    (data_dir / "views/a").symlink_to(elsewhere)
    fetch(data_dir, dataset_dir)
    assert contents(data_dir) == view_files
    assert long_listing(elsewhere) == before
    assert verify(data_dir).passed
    with pytest.raises(InputError, match="not downloaded"):
        remove_views(data_dir, ["a"])


def test_without_hashing_a_view_is_unverified_until_it_is_hashed(data_dir, view_files, dataset_dir):
    write_tar(dataset_dir / "sites/a.tar", view_files["a"] | {"count.txt": b"8\n"})
    assert not fetch(data_dir, dataset_dir, verify=False).failed
    assert not opened(data_dir, "a").verified
    assert not opened(data_dir, "a-1-placebo").verified
    write_tar(dataset_dir / "sites/a.tar", view_files["a"])
    fetch(data_dir)
    assert contents(data_dir) == view_files
    assert opened(data_dir, "a-1-placebo").verified


def test_a_view_in_use_is_not_changed(data_dir, dataset_dir):
    fetch(data_dir, dataset_dir)
    with open_views(data_dir, ["b"], Progress()), pytest.raises(Fault, match="A study is using b"):
        remove_views(data_dir, ["b"])
    remove_views(data_dir, ["b"])
    assert "b" not in contents(data_dir)


def test_a_changed_source_folder_is_taken_only_on_request(data_dir, view_files, dataset_dir):
    fetch(data_dir, dataset_dir)
    view_files["b"]["README.md"] = b"Site B.\n"
    write_dataset(dataset_dir, view_files)
    with pytest.raises(InputError, match="give --revision main"):
        fetch(data_dir)
    fetch(data_dir, revision="main")
    assert contents(data_dir) == view_files


def test_a_dry_run_gives_the_sizes_and_writes_nothing(data_dir, view_files, dataset_dir):
    said = earthrecord(
        "download", "--data-dir", data_dir, "--source", dataset_dir, "--dry-run"
    ).stdout
    archives = sum(path.stat().st_size for path in dataset_dir.glob("*/*.tar"))
    assert f"To fetch:    {format_size(archives)}" in said
    assert f"Files:       {sum(map(len, view_files.values()))}" in said
    assert not data_dir.exists()
    disk_bytes = fetch(data_dir, dataset_dir, dry_run=True).plan.cost.disk_bytes
    assert unique_bytes(view_files) <= disk_bytes <= 1.03 * unique_bytes(view_files)


def test_a_dry_run_of_the_published_runs_names_them_and_asks_for_nothing(data_dir, hub):
    command = ("download", "--data-dir", data_dir, "--published", "--dry-run")
    said = earthrecord(*command, env={"EARTHRECORD_RESULTS_URL": hub.url}).stdout
    assert all(part in said for part in (hub.url, "runs.jsonl.gz", str(data_dir / "published")))
    assert not hub.requests
    assert not data_dir.exists()


def test_what_does_not_fit_is_refused_before_it_starts(data_dir, dataset_dir):
    write_list(dataset_dir / "checksums/b.jsonl.gz", [checksum_line("x", b"") | {"bytes": 10**16}])
    with pytest.raises(PrerequisiteError, match=r"does not fit: .* needs 10,000 TB"):
        fetch(data_dir, dataset_dir)
    assert not data_dir.exists()


def test_metadata_alone_is_two_files(data_dir, hub):
    earthrecord("download", "--data-dir", data_dir, "--metadata-only")
    assert len({path for _, path in hub.requests if not path.endswith(".jsonl")}) == 0
    assert "Views here: 0 of 4" in earthrecord("list", "--data-dir", data_dir).stdout


@pytest.mark.slow
def test_within_and_available_run_what_fits(data_dir, dataset_dir, model_server, tmp_path):
    with pytest.raises(InputError, match=r"No site fits in 1 kB. The smallest, b, takes 307.2 kB"):
        fetch(data_dir, dataset_dir, within_bytes=1000)
    earthrecord("download", "--data-dir", data_dir, "--source", dataset_dir, "--within", "1M")
    assert set(contents(data_dir)) == {"b"}
    model_server.script = lambda request: submit(request, count=7)
    run = ("run", "--model", MODEL, "--data-dir", data_dir, "--out", tmp_path, "--sandbox", "none")
    assert f"download --data-dir {data_dir} --ids a-1" in earthrecord(*run, status=2).stderr
    done = earthrecord(*run, "--available")
    assert "pass^3 on 1 answerable question: 100.0%" in done.stdout
    assert "a part of the benchmark, which has 2 answerable" in done.stdout
    assert "unverified" not in done.stderr


def test_the_choice_of_sites_is_the_best_of_all_choices():
    chance = random.Random(0)
    for _ in range(40):
        sizes = {f"s{n}": chance.randint(1, 30) for n in range(8)}
        questions = {
            site: [
                Question.model_validate(question(site, task=chance.choice("ABCDEFGHIJ")))
                for _ in range(chance.randint(1, 5))
            ]
            for site in sizes
        }
        space = chance.randint(0, 90)

        def worth(sites, questions=questions):
            tasks = [q.task for site in sites for q in questions[site]]
            return len(set(tasks)), len(tasks)

        choices = (c for n in range(9) for c in itertools.combinations(sizes, n))
        chosen = best_sites(questions, sizes, space)
        assert sum(map(sizes.get, chosen)) <= space
        assert worth(chosen) == max(worth(c) for c in choices if sum(map(sizes.get, c)) <= space)
        assert chosen == best_sites(questions, dict(reversed(sizes.items())), space)


def test_a_hand_made_view_is_called_unverified_once_and_may_not_link_out(
    dataset_dir, data_dir, capsys
):
    unpack_plainly(dataset_dir, data_dir)
    with open_views(data_dir, ["a", "b"], Progress()):
        assert capsys.readouterr().err.count("unverified") == 1
    (data_dir / "views/b/count.txt").symlink_to("../a/count.txt")
    with pytest.raises(PrerequisiteError, match=r"count.txt in the view 'b' .* leads out"):
        opened(data_dir, "b")


def test_bookkeeping_lost_to_a_power_cut_is_made_again(data_dir, dataset_dir, view_files):
    fetch(data_dir, dataset_dir)
    folders = set(data_dir.glob("views/.store/files/*"))
    for kind in ("receipts", "checksums", "index"):
        for path in data_dir.glob(f"views/.store/{kind}/*"):
            path.write_bytes(b"")
    assert not opened(data_dir, "a").verified
    assert fetch(data_dir).plan.cost.fetch_bytes < 1_000_000
    assert contents(data_dir) == view_files
    assert opened(data_dir, "a-1-altered").verified
    assert set(data_dir.glob("views/.store/files/*")) == folders
