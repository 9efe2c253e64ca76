"""`earthrecord pack`: a data folder in the hub's layout. The same views give the same bytes."""

import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from earthrecord.data import Benchmark
from earthrecord.data.questions import sites_of
from earthrecord.download.source import METADATA_FILES, archive_name, list_name, removals_name
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.files import StrPath, whole_file, write_whole
from earthrecord.views.checksums import Checksums, hash_files, pack_checksums, scan, without_clutter
from earthrecord.views.opening import View, open_views
from earthrecord.views.published import gated_terms
from earthrecord.views.store import Store

_PATTERNS = ("sites/*.tar", "altered/*.tar", "altered/*.removed.txt", "checksums/*.jsonl.gz")


def pack(folder: StrPath, data_dir: StrPath = "data", progress: Progress | None = None) -> int:
    """Pack a benchmark into a new or empty folder, or over an earlier pack.

    Returns the number of views.
    """
    folder = Path(folder)
    store = Store(data_dir)
    progress = progress or Progress()
    questions = load_whole_benchmark(data_dir).questions
    is_a_pack = (folder / "checksums").is_dir() and not (folder / "views").exists()
    if any(folder.glob("[!.]*")) and not is_a_pack:
        raise InputError(f"{folder} holds something other than a pack. Name a new or empty folder.")

    if terms := gated_terms(data_dir, questions):
        progress.note(terms)
    sites = sites_of(questions, questions)
    with open_views(data_dir, sites, progress) as views:
        (folder / "checksums").mkdir(parents=True, exist_ok=True)
        # Without its questions, a pack that is cut short cannot be taken for a whole one.
        (folder / METADATA_FILES[0]).unlink(missing_ok=True)
        # Each site comes just before its pair views, which are packed as differences from it.
        in_order = sorted(sites, key=lambda view: (sites[view], view != sites[view]))
        with progress.bar("Packing", len(sites), unit="views") as bar:
            for name in in_order:
                checksums = checksums_of(store, views[name])
                if name == sites[name]:
                    site_checksums = checksums
                    paths = list(checksums)
                else:
                    paths = [p for p in checksums if site_checksums.get(p) != checksums[p]]
                    removed = sorted(site_checksums.keys() - checksums.keys())
                    write_whole(folder / removals_name(name), "".join(f"{p}\n" for p in removed))
                _write_tar(folder / archive_name(name, sites[name]), views[name].folder, paths)
                write_whole(folder / list_name(name), pack_checksums(checksums))
                bar.advance()
    _remove_other_views(folder, sites)
    for name in reversed(METADATA_FILES):  # the questions last
        write_whole(folder / name, (store.data_dir / name).read_bytes())
    return len(sites)


def load_whole_benchmark(data_dir: StrPath) -> Benchmark:
    """Read a benchmark that is to be passed on, and so may have no bad line."""
    benchmark = Benchmark.load(data_dir)
    if benchmark.bad_lines:
        problems = [bad_line.problem for bad_line in benchmark.bad_lines]
        raise InputError("\n".join([f"Mend these lines in {data_dir} first:", *problems]))
    benchmark.check_scorable(benchmark.questions)
    return benchmark


def _remove_other_views(folder: Path, sites: Mapping[str, str]) -> None:
    """Remove what an earlier pack wrote for any view that is not a key of `sites`."""
    wanted = set()
    for view, site in sites.items():
        wanted |= {archive_name(view, site), removals_name(view), list_name(view)}
    for pattern in _PATTERNS:
        for path in folder.glob(pattern):
            if path.relative_to(folder).as_posix() not in wanted:
                path.unlink()


def checksums_of(store: Store, view: View) -> Checksums:
    known = store.checksums(view.name) if view.verified else None
    return known or dict(hash_files(view.folder, without_clutter(scan(view.folder))))


def _write_tar(path: Path, folder: Path, paths: Iterable[str]) -> None:
    with whole_file(path) as draft, tarfile.open(draft, "w", format=tarfile.PAX_FORMAT) as tar:
        for name in sorted(paths):
            member = tarfile.TarInfo(name)  # with no time and no owner
            member.size = (folder / name).stat().st_size
            with (folder / name).open("rb") as file:
                tar.addfile(member, file)
