"""`earthrecord build`: from benchmark.yaml to a data folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from earthrecord.authoring.area import Area
from earthrecord.authoring.assemble import Part, assemble, is_current
from earthrecord.authoring.catalogue import NOT_IN_THE_CATALOGUE, check_collection
from earthrecord.authoring.clipping import Clipper
from earthrecord.authoring.description import Asked, BenchmarkFile, Place
from earthrecord.authoring.edits import Edits, link_or_copy
from earthrecord.authoring.placebo import placebo_edits
from earthrecord.authoring.rewrite import rewrite_pixels
from earthrecord.authoring.sites import SiteFiles, files_in, site_files
from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.data.references import REFERENCES_FILE
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.files import StrPath, write_json_lines, write_whole
from earthrecord.support.formatting import format_list, format_size, pluralize
from earthrecord.views.store import Store

_MARKER = "built.json"


@dataclass
class BuildResult:
    questions: int
    views: dict[str, str] = field(default_factory=dict)
    """What was done to each."""
    warnings: list[str] = field(default_factory=list)


def build(
    path: StrPath,
    data_dir: StrPath = "data",
    *,
    dry_run: bool = False,
    refresh: bool = False,
    progress: Progress | None = None,
) -> BuildResult:
    """Make or update a data folder. The user's own files are only read.

    Args:
        dry_run: Check the file, and estimate what the catalogue would send.
        refresh: Search the catalogue again, for scenes that are new.
    """
    builder = _Builder(BenchmarkFile(Path(path)), Store(data_dir), progress or Progress())
    return builder.run(dry_run=dry_run, refresh=refresh)


class _Builder:
    def __init__(self, file: BenchmarkFile, store: Store, progress: Progress) -> None:
        self._file, self._store, self._progress = file, store, progress
        self._questions = file.description.questions
        used = {asked.site for asked in self._questions}
        self._sites = {n: site for n, site in file.description.sites.items() if n in used}
        self._result = BuildResult(len(self._questions))
        if unused := [name for name in file.description.sites if name not in used]:
            self._result.warnings.append(
                f"No question asks about {format_list(unused)}: not built."
            )

    def run(self, *, dry_run: bool, refresh: bool) -> BuildResult:
        sources = {name: self._sources(name) for name in self._sites}
        self._claim_folder()
        lines: dict[str, list[dict[str, Any]]] = {}
        for name, (own, area) in sources.items():
            clipped, site = None, self._sites[name]
            if site.collections and area:
                clipper = Clipper(
                    self._store.data_dir / ".catalogue" / name, site, area, self._progress
                )
                listing = clipper.list_files(name, refresh=refresh)
                files, size_bytes = clipper.estimate(listing)
                estimate = (
                    f"{pluralize(files, 'file')} to fetch, up to about {format_size(size_bytes)}"
                )
                self._result.views[name] = estimate
                if files and not dry_run:
                    self._progress.note(f"{name}: {estimate}.")
                clipped = None if dry_run else (clipper.folder, clipper.fetch(name, listing))
            if not dry_run:
                with self._at(("sites", name)):
                    found = site_files(own, clipped, area, site.credit)
                lines |= self._build_site(name, found)
        if any(site.collections and not site.folder for site in self._sites.values()):
            self._result.warnings.append(
                "The catalogue lacks these published collections: "
                f"{', '.join(NOT_IN_THE_CATALOGUE)}. A site can add them from a `folder`."
            )
        if not dry_run:
            self._finish([line for asked in self._questions for line in lines[asked.id]])
        return self._result

    @contextmanager
    def _at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._file.place(place)}: {error}") from None

    def _sources(self, name: str) -> tuple[tuple[Path, list[str]] | None, Area | None]:
        site, own = self._sites[name], None
        with self._at(("sites", name)):
            for collection in site.collections:
                check_collection(collection)
            if site.folder:
                folder = self._file.resolve(site.folder)
                for secret in (self._store.data_dir, self._file.path):
                    if secret.resolve().is_relative_to(folder.resolve()):
                        raise InputError(f"{folder} holds {secret}, which has the references.")
                own = folder, files_in(folder, site.exclude)
            return own, Area.read(self._file.resolve(site.area)) if site.area else None

    def _claim_folder(self) -> None:
        folder = self._store.data_dir
        taken = [n for n in (QUESTIONS_FILE, REFERENCES_FILE, "views") if (folder / n).exists()]
        if (taken and not (folder / _MARKER).exists()) or self._store.pin():
            raise InputError(
                f"{folder} holds a benchmark that `build` did not make, and is left as it is. "
                "Name another --data-dir."
            )
        if not (folder / _MARKER).exists():
            write_whole(folder / _MARKER, '{"format": 1}\n')

    def _build_site(self, name: str, site: SiteFiles) -> dict[str, list[dict[str, Any]]]:
        store = self._store
        inputs = _hash(sorted((path, part.inputs) for path, part in site.parts.items()))
        done = "unchanged"
        if not is_current(store, name, inputs):
            written = assemble(store, name, name, site.parts, inputs, self._progress)
            done = f"{written:,} of {pluralize(len(site.parts), 'file')} written"
        scenes = pluralize(len({layer.scene for layer in site.layers}), "scene")
        collections = ", ".join(sorted({layer.collection for layer in site.layers}))
        self._result.views[name] = f"{scenes}{' of ' * bool(collections)}{collections}; {done}"
        if site.unplaced:
            self._result.warnings.append(
                f"{name}: kept, though not placed: {format_list(site.unplaced, 8)}. The agent can "
                "read them, so `exclude` any that tells the answer."
            )
        lines = {}
        for number, asked in enumerate(self._questions):
            if asked.site == name:
                lines[asked.id] = list(self._versions(number, asked, site))
        return lines

    def _versions(self, number: int, asked: Asked, site: SiteFiles) -> Iterator[dict[str, Any]]:
        seed, folder = self._file.description.seed, self._store.views / asked.site
        canary = f"ERC-{_hash((seed, asked.id, asked.question))[:16]}"
        common = asked.shared_keys() | {"location": site.area.location, "canary": canary}
        yield common | {"version": "original", "view": asked.site, "alteration": None}
        pairs: dict[str, tuple[dict[str, Any], Any]] = {}
        if asked.altered:
            alteration = asked.altered.alteration()
            pairs["altered"] = alteration.line(), alteration.edits
        if asked.placebo:
            pairs["placebo"] = (
                {"type": "placebo"},
                partial(placebo_edits, seed=f"{seed} {asked.id}"),
            )
        for version, (line, plan) in pairs.items():
            view, listed = f"{asked.id}-{version}", self._store.checksums(asked.site) or {}
            # With inodes, since a pair must share the site's very files.
            stamps = {
                path: f"{listed[path].sha256} {(folder / path).stat().st_ino}" for path in listed
            }
            inputs = _hash((seed, line, sorted(stamps.items())))
            self._result.views[view] = "unchanged"
            if not is_current(self._store, view, inputs):
                with self._at(("questions", number, version)):
                    edits: Edits = plan(folder, site.layers, listed)
                    if stale := [path for path in edits.rewritten if f"{path}.ovr" in listed]:
                        raise InputError(f"{stale[0]}.ovr would keep the old values. `exclude` it.")
                    parts = {
                        path: Part(inputs, partial(rewrite_pixels, folder / path, changes=changes))
                        if (changes := edits.rewritten.get(path))
                        else Part(stamps[path], partial(link_or_copy, folder / path), listed[path])
                        for path in listed.keys() - edits.dropped
                    }
                    assemble(self._store, view, asked.site, parts, inputs, self._progress)
                self._result.views[view] = edits.effect
                self._result.warnings += [f"{view}: {edits.warning}."] * bool(edits.warning)
            yield common | {"version": version, "view": view, "alteration": line}

    def _finish(self, lines: list[dict[str, Any]]) -> None:
        store = self._store
        references = [asked.reference_line() for asked in self._questions]
        for name, content in ((REFERENCES_FILE, references), (QUESTIONS_FILE, lines)):
            write_json_lines(store.data_dir / name, content)
        for receipt in store.receipts():
            if receipt.view not in self._result.views and store.made_path(receipt.view).exists():
                with store.lock(receipt.site), store.changing(receipt.view):
                    store.remove(receipt)


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
