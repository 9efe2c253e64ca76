"""Drafting one site, here or on a worker, and keeping the result for the next time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

import earthrecord
from earthrecord.authoring.assemble import fingerprint
from earthrecord.authoring.site_loader import CATALOGUE_CACHE, SiteLoader
from earthrecord.authoring.sources import files_in
from earthrecord.authoring.spec.sites import SiteList
from earthrecord.drafting.evidence import DraftedQuestion, SiteEvidence
from earthrecord.drafting.loading import load_record
from earthrecord.drafting.pairs import PairProver
from earthrecord.drafting.search import Search
from earthrecord.drafting.template import Template
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.files import write_whole
from earthrecord.views.checksums import hash_file


class SiteDraft(BaseModel, frozen=True):
    """Every question that was accepted of one site."""

    evidence: SiteEvidence
    questions: list[DraftedQuestion] = []
    may_have_more: bool = False
    """Whether the search stopped because it had enough."""


class _Saved(BaseModel, frozen=True):
    inputs: str
    draft: SiteDraft


@dataclass(frozen=True, kw_only=True)
class SiteJob:
    """All that it takes to draft one site. It can travel to a worker."""

    site_list: SiteList
    name: str
    templates: Mapping[str, Template]
    wanted: int
    seed: int
    data_dir: Path
    secrets: list[Path]
    """The files that will hold references."""
    saved_in: Path
    is_saved: bool
    """False with templates of the user's own, since nothing tells when their code changes."""

    def saved(self) -> SiteDraft | None:
        """Give the result of an earlier draft, if nothing that it depends on has changed."""
        with suppress(OSError, ValidationError, InputError):
            saved = _Saved.model_validate_json(self._file.read_bytes())
            if self.is_saved and saved.inputs == self._inputs():
                return saved.draft
        return None

    def run(self, progress: Progress) -> SiteDraft:
        """Draft the site, and keep the result. A site that cannot be used is refused in it."""
        name = self.name
        loader = SiteLoader(self.site_list, self.data_dir, self.secrets, progress)
        try:
            given = loader.with_checked_files(name, loader.read(name))
            sources = loader.fetch(name, given, dry_run=False, refresh=False)
            sources += [given.own_files] if given.own_files else []
            inputs = self._inputs()
            outline = loader.plan(name, given, sources, is_altered=False).area
            record = load_record(name, sources, outline, progress)
        except InputError as error:
            return SiteDraft(evidence=SiteEvidence(name=name, record=str(error), is_refused=True))

        prover = PairProver(sources, self.seed)
        with progress.bar(f"Drafting {name}", self.wanted, unit="questions") as bar:
            search = Search(
                name, record, self.templates, prover, self.seed, self.wanted, bar.advance
            )
            may_have_more = search.run()
        rejected = sum(reasons.total() for reasons in search.rejections.values())
        evidence = SiteEvidence(
            name=name,
            record=record.describe(),
            warnings=[each.removeprefix(f"{name}: ") for each in loader.warnings + prover.warnings],
            candidates=rejected + len(search.questions),
            accepted=len(search.questions),
            rejections={key: dict(each.most_common()) for key, each in search.rejections.items()},
        )
        draft = SiteDraft(
            evidence=evidence, questions=search.questions, may_have_more=may_have_more
        )
        if self.is_saved:
            saved = _Saved(inputs=inputs, draft=draft)
            write_whole(self._file, saved.model_dump_json(by_alias=True))
        return draft

    @property
    def _file(self) -> Path:
        return self.saved_in / f"{self.name}-{self.wanted}.json"

    def _inputs(self) -> str:
        """Fingerprint all that the result depends on."""
        code = earthrecord.__version__, _hashes_of_the_code(), list(self.templates)
        site = self.site_list.sites[self.name]
        folders = [(self.site_list.resolve(site.folder), site.exclude)] if site.folder else []
        if site.collections:
            folders.append((self.data_dir / CATALOGUE_CACHE / self.name, []))
        files = []
        for folder, exclude in folders:
            for path in files_in(folder, exclude):
                state = (folder / path).stat()
                files.append((path, state.st_size, state.st_mtime_ns))
        return fingerprint((code, site, self.site_list.area(self.name), self.seed, files))


@cache
def _hashes_of_the_code() -> list[str]:
    package = Path(earthrecord.__file__).parent
    patterns = ("drafting/**/*.py", "rasters/*.py", "rasters/*.toml")
    return sorted(hash_file(file).sha256 for each in patterns for file in package.glob(each))
