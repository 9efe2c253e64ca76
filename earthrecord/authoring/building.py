"""`earthrecord build`: from benchmark.yaml to a data folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.authoring.assemble import assemble, fingerprint, is_current
from earthrecord.authoring.catalogue.clipping import Clipper
from earthrecord.authoring.catalogue.search import NOT_IN_THE_CATALOGUE, check_collection
from earthrecord.authoring.cutting import cut_folder
from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.pair_views import (
    BuiltPair,
    PairBuilder,
    PairVersion,
    pair_versions,
    preview_pair,
)
from earthrecord.authoring.sites import SiteFiles, site_files
from earthrecord.authoring.sources import Source, files_in, read_source, require_right_reading
from earthrecord.authoring.spec.benchmark_file import BenchmarkFile
from earthrecord.authoring.spec.questions import KeyPath, QuestionSpec
from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.data.references import REFERENCES_FILE
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.rasters.rules import RULES_FILE, Rule, rule_tables_in
from earthrecord.rasters.samples import describe_samples
from earthrecord.render.terminal import render
from earthrecord.support.files import StrPath, write_json_lines, write_whole
from earthrecord.support.formatting import format_list, format_size, pluralize
from earthrecord.views.store import Store

_MARKER = "built.json"
"""Says that `build` made the folder, and so may change it."""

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


class _GivenSite(NamedTuple):
    """What the user gave for a site."""

    own_files: Source | None
    area: Area | None
    rule_tables: list[dict[str, Any]]
    rules: list[Rule]


class _Builder:
    def __init__(self, file: BenchmarkFile, store: Store, progress: Progress) -> None:
        self._file = file
        self._store = store
        self._progress = progress
        self._questions = file.description.questions
        self._seed = file.description.seed
        used = {question.site for question in self._questions}
        self._sites = {name: site for name, site in file.description.sites.items() if name in used}
        self._result = BuildResult(len(self._questions))
        self._folders_read: dict[str, _GivenSite] = {}

    def run(self, *, dry_run: bool, refresh: bool) -> BuildResult:
        unused = [name for name in self._file.description.sites if name not in self._sites]
        if unused:
            self._warn(f"No question asks about {format_list(unused)}: not built.")
        # Every site is checked before any is fetched.
        given = {name: self._read_given_site(name) for name in self._sites}
        self._claim_folder()
        given = {name: self._with_checked_files(name, site) for name, site in given.items()}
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

    @contextmanager
    def _errors_at(self, keys: KeyPath) -> Iterator[None]:
        """Put the line of benchmark.yaml that `keys` lead to in front of any InputError."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._file.place(keys)}: {error}") from None

    def _read_given_site(self, name: str) -> _GivenSite:
        site = self._sites[name]
        with self._errors_at(("sites", name)):
            for collection in site.collections:
                check_collection(collection)
            # Many sites can be cut from one folder, which is then read once.
            key = repr((site.folder, site.exclude, site.rules))
            if key not in self._folders_read:
                self._folders_read[key] = self._read_folder(name)
            own = self._folders_read[key].own_files
            shown = [own.folder / path for path in own.paths] if own else []
            area = self._file.area(name, shown)
        return self._folders_read[key]._replace(area=area)

    def _read_folder(self, name: str) -> _GivenSite:
        """Read a site's rules, and the files of its folder by them. The area is left open."""
        site = self._sites[name]
        tables = [rule.table() for rule in site.rules]
        if not site.folder:
            return _GivenSite(None, None, tables, list(map(Rule.from_table, tables)))
        folder = self._file.resolve(site.folder)
        for secret in (self._store.data_dir, *self._file.files_with_references):
            if secret.resolve().is_relative_to(folder.resolve()):
                raise InputError(
                    f"{folder} holds {secret}, which has the references. The agent would "
                    "see them, so keep the site's files in a folder of their own."
                )
        paths = files_in(folder, site.exclude)
        if RULES_FILE in paths:  # the folder is a view that was built before
            tables += rule_tables_in(folder)
        rules = list(map(Rule.from_table, tables))
        return _GivenSite(read_source(folder, paths, rules, is_the_users=True), None, tables, rules)

    def _claim_folder(self) -> None:
        """Mark the data folder as made by `build`, unless it holds another benchmark."""
        folder = self._store.data_dir
        is_ours = (folder / _MARKER).exists()
        names = (QUESTIONS_FILE, REFERENCES_FILE, "views")
        has_benchmark = any((folder / name).exists() for name in names)
        if (has_benchmark and not is_ours) or self._store.pin():
            raise InputError(
                f"{folder} holds a benchmark that `build` did not make, and is left as it is. "
                "Name another --data-dir."
            )
        if not is_ours:
            write_whole(folder / _MARKER, '{"format": 1}\n')

    def _fetch(self, name: str, given: _GivenSite, *, dry_run: bool, refresh: bool) -> list[Source]:
        """Fetch the site's files from its catalogue, if it uses one. A dry run only estimates."""
        site = self._sites[name]
        if not (site.collections and given.area):
            return []
        cache = self._store.data_dir / ".catalogue" / name
        clipper = Clipper(cache, site, given.area, self._progress)
        listing = clipper.list_files(name, refresh=refresh)
        files, size_bytes = clipper.estimate(listing)
        estimate = f"{pluralize(files, 'file')} to fetch, up to about {format_size(size_bytes)}"
        self._result.views[name] = estimate
        if dry_run:
            return []
        if files:
            self._progress.note(f"{name}: {estimate}.")
        paths = clipper.fetch(name, listing)
        self._result.warnings += clipper.warnings
        with self._errors_at(("sites", name)):
            source = read_source(clipper.folder, paths, given.rules, is_the_users=False)
            require_right_reading(source)
        return [source]

    def _with_checked_files(self, name: str, given: _GivenSite) -> _GivenSite:
        """Cut or convert the site's own files if it asks for that, and check how they are read."""
        site, own = self._sites[name], given.own_files
        if own is None:
            return given
        if rows := own.survey.unused_rows:  # before a clip leaves rasters out
            self._warn(
                f"{name}: these rows describe no raster, and are not used: {format_list(rows, 3)}. "
                "Check their `file`, or that there is a row for each band of the stack."
            )
        with self._errors_at(("sites", name)):
            if site.clip or site.convert:
                cache = self._store.data_dir / ".cuts" / name
                folder = cut_folder(own, given.area if site.clip else None, cache)
                own = read_source(folder, files_in(folder, []), given.rules, is_the_users=False)
            require_right_reading(own)
        return given._replace(own_files=own)

    def _plan_site(self, name: str, given: _GivenSite, sources: list[Source]) -> SiteFiles:
        """Plan a site's view, and report how its files are read."""
        site = self._sites[name]
        is_altered = any(q.site == name and q.altered and q.altered.scale for q in self._questions)
        with self._errors_at(("sites", name)):
            files = site_files(
                sources, given.area, site.credit, given.rule_tables, is_altered=is_altered
            )
        samples = [sample for source in sources for sample in source.check.samples]
        if samples:
            self._result.readings[name] = render(describe_samples(samples)).rstrip()
        used = set()
        for source in sources:
            used |= source.survey.used_rules
            for warning in (*source.check.guesses, *source.check.remarks):
                self._warn(f"{name}: {warning}")
        for number, rule in enumerate(given.rules[: len(site.rules)]):
            if rule not in used:
                place = self._file.place(("sites", name, "rules", number))
                self._warn(f"{place}: this rule fits no raster of {name}, and has no effect.")
        for warning in files.warnings:
            self._warn(f"{name}: {warning}")
        return files

    def _preview_site(self, name: str, given: _GivenSite, *, refresh: bool) -> None:
        """Check all of a site that can be checked with nothing fetched and no view written."""
        site, own = self._sites[name], given.own_files
        self._fetch(name, given, dry_run=True, refresh=refresh)
        if own is None:
            return
        files = self._plan_site(name, given, [own])
        self._result.views.setdefault(name, _describe_scenes(files))
        if site.collections:
            return  # its pairs are made from files that do not exist yet
        for keys, view, pair in self._pairs_of(name):
            with self._errors_at(keys):
                self._report_pair(view, preview_pair(own.folder, own.paths, files, pair))

    def _build_site(self, name: str, given: _GivenSite, *, refresh: bool) -> dict[str, list[_Line]]:
        """Build a site's view and its pair views. Return the lines of each question about it."""
        own_files = [given.own_files] if given.own_files else []
        fetched = self._fetch(name, given, dry_run=False, refresh=refresh)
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
            with self._errors_at(keys):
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
