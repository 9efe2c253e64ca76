"""`earthrecord build`: from benchmark.yaml to a data folder."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.authoring.area import Area
from earthrecord.authoring.assemble import PlannedFile, assemble, is_current
from earthrecord.authoring.catalogue import NOT_IN_THE_CATALOGUE, check_collection
from earthrecord.authoring.clipping import Clipper
from earthrecord.authoring.description import BenchmarkFile
from earthrecord.authoring.edits import Edits
from earthrecord.authoring.placebo import placebo_edits
from earthrecord.authoring.question_spec import KeyPath, QuestionSpec
from earthrecord.authoring.rewrite import rewrite_pixels
from earthrecord.authoring.sites import SiteFiles, SourceFiles, files_in, site_files
from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.data.references import REFERENCES_FILE
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.rasters.layers import Layer
from earthrecord.support.files import StrPath, write_json_lines, write_whole
from earthrecord.support.formatting import format_list, format_size, pluralize
from earthrecord.support.links import link_or_copy
from earthrecord.views.checksums import Checksums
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


class _SiteSources(NamedTuple):
    """What the user gave for a site."""

    own_files: SourceFiles | None
    area: Area | None


class _PairVersion(NamedTuple):
    """The altered or the placebo version of a question."""

    name: str
    alteration: dict[str, Any]
    """As questions.jsonl describes it."""
    plan_edits: Callable[[Path, list[Layer], Collection[str]], Edits]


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

    def run(self, *, dry_run: bool, refresh: bool) -> BuildResult:
        unused = [name for name in self._file.description.sites if name not in self._sites]
        if unused:
            self._warn(f"No question asks about {format_list(unused)}: not built.")
        # Every site is checked before any is fetched.
        sources = {name: self._find_sources(name) for name in self._sites}
        self._claim_folder()
        lines: dict[str, list[_Line]] = {}
        for name, (own_files, area) in sources.items():
            clips = self._clip(name, area, dry_run=dry_run, refresh=refresh)
            if dry_run:
                continue
            with self._errors_at(("sites", name)):
                site = site_files(own_files, clips, area, self._sites[name].credit)
            self._build_site(name, site)
            for number, question in enumerate(self._questions):
                if question.site == name:
                    lines[question.id] = self._build_versions(number, question, site)
        if any(site.collections and not site.folder for site in self._sites.values()):
            self._warn(
                "The catalogue lacks these published collections: "
                f"{', '.join(NOT_IN_THE_CATALOGUE)}. A site can add them from a `folder`."
            )
        if not dry_run:
            self._write_questions(lines)
            self._remove_old_views()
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

    def _find_sources(self, name: str) -> _SiteSources:
        site = self._sites[name]
        own_files = None
        with self._errors_at(("sites", name)):
            for collection in site.collections:
                check_collection(collection)
            if site.folder:
                folder = self._file.resolve(site.folder)
                for secret in (self._store.data_dir, *self._file.files_with_references):
                    if secret.resolve().is_relative_to(folder.resolve()):
                        raise InputError(
                            f"{folder} holds {secret}, which has the references. The agent would "
                            "see them, so keep the site's files in a folder of their own."
                        )
                own_files = SourceFiles(folder, files_in(folder, site.exclude))
            shown = [own_files.folder / path for path in own_files.paths] if own_files else []
            area = self._file.area(name, shown)
        return _SiteSources(own_files, area)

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

    def _clip(
        self, name: str, area: Area | None, *, dry_run: bool, refresh: bool
    ) -> SourceFiles | None:
        """Fetch the site's files from its catalogue, if it uses one. A dry run only estimates."""
        site = self._sites[name]
        if not (site.collections and area):
            return None
        clipper = Clipper(self._store.data_dir / ".catalogue" / name, site, area, self._progress)
        listing = clipper.list_files(name, refresh=refresh)
        files, size_bytes = clipper.estimate(listing)
        estimate = f"{pluralize(files, 'file')} to fetch, up to about {format_size(size_bytes)}"
        self._result.views[name] = estimate
        if dry_run:
            return None
        if files:
            self._progress.note(f"{name}: {estimate}.")
        return SourceFiles(clipper.folder, clipper.fetch(name, listing))

    def _build_site(self, name: str, site: SiteFiles) -> None:
        inputs = _hash(sorted((path, file.inputs) for path, file in site.files.items()))
        if is_current(self._store, name, inputs):
            done = "unchanged"
        else:
            written = assemble(self._store, name, name, site.files, inputs, self._progress)
            done = f"{written:,} of {pluralize(len(site.files), 'file')} written"
        contents = pluralize(len({layer.scene for layer in site.layers}), "scene")
        collections = sorted({layer.collection for layer in site.layers})
        if collections:
            contents += f" of {', '.join(collections)}"
        self._result.views[name] = f"{contents}; {done}"
        if site.unidentified:
            self._warn(
                f"{name}: these files are kept, though their product and date cannot be told: "
                f"{format_list(site.unidentified, 8)}. The agent can read them, so `exclude` any "
                "that tells the answer."
            )

    def _build_versions(self, number: int, question: QuestionSpec, site: SiteFiles) -> list[_Line]:
        """Build the question's pair views, and return the lines of all its versions."""
        canary = f"ERC-{_hash((self._seed, question.id, question.question))[:16]}"
        common = question.shared_keys() | {"location": site.area.location, "canary": canary}
        lines = [common | {"version": "original", "view": question.site, "alteration": None}]
        for pair in self._pair_versions(question):
            view = f"{question.id}-{pair.name}"
            with self._errors_at(("questions", number, pair.name)):
                self._build_pair_view(view, pair, question.site, site.layers)
            lines.append(
                common | {"version": pair.name, "view": view, "alteration": pair.alteration}
            )
        return lines

    def _pair_versions(self, question: QuestionSpec) -> Iterator[_PairVersion]:
        if question.altered:
            alteration = question.altered.alteration()
            yield _PairVersion("altered", alteration.line(), alteration.edits)
        if question.placebo:
            plan_edits = partial(placebo_edits, seed=f"{self._seed} {question.id}")
            yield _PairVersion("placebo", {"type": "placebo"}, plan_edits)

    def _build_pair_view(
        self, view: str, pair: _PairVersion, site: str, layers: list[Layer]
    ) -> None:
        folder = self._store.views / site
        checksums: Checksums = self._store.checksums(site) or {}
        # With inodes, since a pair must share the site's very files.
        identities = {
            path: f"{checksum.sha256} {(folder / path).stat().st_ino}"
            for path, checksum in checksums.items()
        }
        inputs = _hash((self._seed, pair.alteration, sorted(identities.items())))
        if is_current(self._store, view, inputs):
            self._result.views[view] = "unchanged"
            return

        edits = pair.plan_edits(folder, layers, checksums)
        for path in edits.rewritten:
            if f"{path}.ovr" in checksums:
                raise InputError(f"{path}.ovr would keep the old values. `exclude` it.")
        files = {}
        for path in checksums.keys() - edits.dropped:
            if changes := edits.rewritten.get(path):
                rewrite = partial(rewrite_pixels, folder / path, changes=changes)
                files[path] = PlannedFile(inputs, rewrite)
            else:
                link = partial(link_or_copy, folder / path)
                files[path] = PlannedFile(identities[path], link, checksums[path])
        assemble(self._store, view, site, files, inputs, self._progress)
        self._result.views[view] = edits.effect
        if edits.warning:
            self._warn(f"{view}: {edits.warning}.")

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


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
