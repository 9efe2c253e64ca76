"""`earthrecord build`: from benchmark.yaml to a data folder."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earthrecord.authoring.assemble import assemble, fingerprint, is_current
from earthrecord.authoring.catalogue.search import NOT_IN_THE_CATALOGUE
from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.pair_views import (
    BuiltPair,
    PairBuilder,
    PairVersion,
    pair_versions,
    preview_pair,
)
from earthrecord.authoring.site_loader import GivenSite, SiteLoader, claim_data_folder, errors_at
from earthrecord.authoring.sites import SiteFiles
from earthrecord.authoring.sources import Source
from earthrecord.authoring.spec.benchmark_file import BenchmarkFile
from earthrecord.authoring.spec.questions import KeyPath, QuestionSpec
from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.data.references import REFERENCES_FILE
from earthrecord.progress import Progress
from earthrecord.support.files import StrPath, write_json_lines
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.views.store import Store

_Line = dict[str, Any]
"""One line of questions.jsonl."""


@dataclass
class BuildResult:
    """What a build did, or what a dry run would fetch."""

    questions: int
    views: dict[str, str] = field(default_factory=dict)
    """What was done to each view, in words."""
    warnings: list[str] = field(default_factory=list)
    readings: dict[str, str] = field(default_factory=dict)
    """For each site, a table of how its bands are read, and of what a sample of them holds."""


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
        dry_run: Check the file and the rasters, and estimate what the catalogue would send.
        refresh: Search the catalogue again, for scenes that are new.
    """
    builder = _Builder(BenchmarkFile(Path(path)), Store(data_dir), progress or Progress())
    return builder.run(dry_run=dry_run, refresh=refresh)


class _Builder:
    def __init__(self, file: BenchmarkFile, store: Store, progress: Progress) -> None:
        self._file = file
        self._store = store
        self._progress = progress
        self._questions = file.description.questions
        self._seed = file.description.seed
        used = {question.site for question in self._questions}
        self._sites = {name: site for name, site in file.description.sites.items() if name in used}
        self._loader = SiteLoader(
            file.site_list, store.data_dir, file.files_with_references, progress
        )
        self._result = BuildResult(
            len(self._questions), warnings=self._loader.warnings, readings=self._loader.readings
        )

    def run(self, *, dry_run: bool, refresh: bool) -> BuildResult:
        unused = [name for name in self._file.description.sites if name not in self._sites]
        if unused:
            self._warn(f"No question asks about {format_list(unused)}: not built.")
        # Every site is checked before any is fetched.
        given = {name: self._loader.read(name) for name in self._sites}
        claim_data_folder(self._store)
        given = {name: self._loader.with_checked_files(name, site) for name, site in given.items()}
        hashes_before = {receipt.view: receipt.sha256 for receipt in self._store.receipts()}
        lines: dict[str, list[_Line]] = {}
        for name, site in given.items():
            if dry_run:
                self._preview_site(name, site, refresh=refresh)
            else:
                lines |= self._build_site(name, site, refresh=refresh)
        if any(site.collections and not site.folder for site in self._sites.values()):
            self._warn(
                "The catalogue lacks these published collections: "
                f"{', '.join(NOT_IN_THE_CATALOGUE)}. A site can add them from a `folder`."
            )
        if not dry_run:
            self._write_questions(lines)
            self._remove_old_views()
            self._warn_of_changed_views(hashes_before)
        return self._result

    def _warn(self, warning: str) -> None:
        self._result.warnings.append(warning)

    def _plan_site(self, name: str, given: GivenSite, sources: list[Source]) -> SiteFiles:
        is_altered = any(q.site == name and q.altered and q.altered.scale for q in self._questions)
        return self._loader.plan(name, given, sources, is_altered=is_altered)

    def _preview_site(self, name: str, given: GivenSite, *, refresh: bool) -> None:
        """Check all of a site that can be checked with nothing fetched and no view written."""
        site, own = self._sites[name], given.own_files
        self._loader.fetch(name, given, dry_run=True, refresh=refresh)
        if name in self._loader.estimates:
            self._result.views[name] = self._loader.estimates[name]
        if own is None:
            return
        files = self._plan_site(name, given, [own])
        self._result.views.setdefault(name, _describe_scenes(files))
        if site.collections:
            return  # its pairs are made from files that do not exist yet
        for keys, view, pair in self._pairs_of(name):
            with errors_at(self._file.place(keys)):
                self._report_pair(view, preview_pair(own.folder, own.paths, files, pair))

    def _build_site(self, name: str, given: GivenSite, *, refresh: bool) -> dict[str, list[_Line]]:
        """Build a site's view and its pair views. Return the lines of each question about it."""
        own_files = [given.own_files] if given.own_files else []
        fetched = self._loader.fetch(name, given, dry_run=False, refresh=refresh)
        site = self._plan_site(name, given, fetched + own_files)
        inputs = fingerprint(sorted((path, file.inputs) for path, file in site.files.items()))
        if is_current(self._store, name, inputs):
            done = "unchanged"
        else:
            written = assemble(self._store, name, name, site.files, inputs, self._progress)
            done = f"{written:,} of {pluralize(len(site.files), 'file')} written"
        self._result.views[name] = f"{_describe_scenes(site)}; {done}"

        pair_builder = PairBuilder(self._store, name, site, self._progress)
        for keys, view, pair in self._pairs_of(name):
            with errors_at(self._file.place(keys)):
                self._report_pair(view, pair_builder.build(view, pair))
        return {q.id: self._lines_of(q, site.area) for q in self._questions if q.site == name}

    def _pairs_of(self, site: str) -> Iterator[tuple[KeyPath, str, PairVersion]]:
        """List a site's pair versions, each with its place in the file and the name of its view."""
        for number, question in enumerate(self._questions):
            if question.site == site:
                for pair in pair_versions(question, self._seed):
                    yield ("questions", number, pair.name), f"{question.id}-{pair.name}", pair

    def _report_pair(self, view: str, built: BuiltPair) -> None:
        self._result.views[view] = built.effect
        if built.warning:
            self._warn(f"{view}: {built.warning}.")

    def _lines_of(self, question: QuestionSpec, area: Area) -> list[_Line]:
        """Make the lines of all the versions of a question."""
        canary = f"ERC-{fingerprint((self._seed, question.id, question.question))[:16]}"
        common = question.shared_keys() | {"location": area.location, "canary": canary}
        lines = [common | {"version": "original", "view": question.site, "alteration": None}]
        for pair in pair_versions(question, self._seed):
            view = f"{question.id}-{pair.name}"
            lines.append(
                common | {"version": pair.name, "view": view, "alteration": pair.alteration}
            )
        return lines

    def _write_questions(self, lines_by_id: dict[str, list[_Line]]) -> None:
        references = [question.reference_line() for question in self._questions]
        lines = [line for question in self._questions for line in lines_by_id[question.id]]
        write_json_lines(self._store.data_dir / REFERENCES_FILE, references)
        write_json_lines(self._store.data_dir / QUESTIONS_FILE, lines)

    def _remove_old_views(self) -> None:
        """Remove the views that an earlier build made and no question uses now."""
        store = self._store
        for receipt in store.receipts():
            if receipt.view not in self._result.views and store.made_path(receipt.view).exists():
                with store.lock(receipt.site), store.changing(receipt.view):
                    store.remove(receipt)

    def _warn_of_changed_views(self, hashes_before: dict[str, str | None]) -> None:
        changed = [
            receipt.view
            for receipt in self._store.receipts()
            if hashes_before.get(receipt.view) not in (None, receipt.sha256)
        ]
        if changed:
            self._warn(
                f"These views differ from what was built before: {format_list(changed)}. A study "
                "that ran on the earlier ones keeps its runs, but cannot be continued on these."
            )


def _describe_scenes(site: SiteFiles) -> str:
    scenes = pluralize(len({layer.scene for layer in site.layers}), "scene")
    collections = sorted({layer.collection for layer in site.layers})
    return f"{scenes} of {', '.join(collections)}" if collections else scenes
