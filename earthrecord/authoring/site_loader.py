"""From a site's description to its files: read, fetched, cut and checked."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.authoring.catalogue.clipping import Clipper
from earthrecord.authoring.catalogue.search import check_collection
from earthrecord.authoring.cutting import cut_folder
from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.sites import SiteFiles, site_files
from earthrecord.authoring.sources import Source, files_in, read_source, require_right_reading
from earthrecord.authoring.spec.sites import SiteList
from earthrecord.data.questions import QUESTIONS_FILE
from earthrecord.data.references import REFERENCES_FILE
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.rasters.rules import RULES_FILE, Rule, rule_tables_in
from earthrecord.rasters.samples import describe_samples
from earthrecord.render.terminal import render
from earthrecord.support.files import write_whole
from earthrecord.support.formatting import format_list, format_size, pluralize
from earthrecord.views.store import Store

CATALOGUE_CACHE = ".catalogue"
"""In the data folder. It keeps what was fetched, in a folder for each site."""

_MARKER = "built.json"
"""Says that `build` made the folder, and so may change it."""


class GivenSite(NamedTuple):
    """What the user gave for a site."""

    own_files: Source | None
    area: Area | None
    rule_tables: list[dict[str, Any]]
    rules: list[Rule]


class SiteLoader:
    """Finds the files of the listed sites, and collects what there is to say about them.

    Args:
        secrets: The files that hold references. No site's folder may hold one.
    """

    def __init__(
        self, site_list: SiteList, data_dir: Path, secrets: Sequence[Path], progress: Progress
    ) -> None:
        self.warnings: list[str] = []
        self.readings: dict[str, str] = {}
        """For each site, a table of how its bands are read."""
        self.estimates: dict[str, str] = {}
        """For each site that uses a catalogue, what was left to fetch."""
        self._list = site_list
        self._data_dir = data_dir
        self._secrets = secrets
        self._progress = progress
        self._folders_read: dict[str, GivenSite] = {}

    def _errors_of(self, name: str) -> AbstractContextManager[None]:
        return errors_at(self._list.place(("sites", name)))

    def read(self, name: str) -> GivenSite:
        """Read a site's outline and rules, and the headers of its own files."""
        site = self._list.sites[name]
        with self._errors_of(name):
            for collection in site.collections:
                check_collection(collection)
            # Many sites can be cut from one folder, which is then read once.
            key = repr((site.folder, site.exclude, site.rules))
            if key not in self._folders_read:
                self._folders_read[key] = self._read_folder(name)
            own = self._folders_read[key].own_files
            shown = [own.folder / path for path in own.paths] if own else []
            area = self._list.area(name, shown)
        return self._folders_read[key]._replace(area=area)

    def _read_folder(self, name: str) -> GivenSite:
        """Read a site's rules, and the files of its folder by them. The area is left open."""
        site = self._list.sites[name]
        tables = [rule.table() for rule in site.rules]
        if not site.folder:
            return GivenSite(None, None, tables, list(map(Rule.from_table, tables)))
        folder = self._list.resolve(site.folder)
        for secret in (self._data_dir, *self._secrets):
            if secret.resolve().is_relative_to(folder.resolve()):
                raise InputError(
                    f"{folder} holds {secret}, which has the references. The agent would "
                    "see them, so keep the site's files in a folder of their own."
                )
        paths = files_in(folder, site.exclude)
        if RULES_FILE in paths:  # the folder is a view that was built before
            tables += rule_tables_in(folder)
        rules = list(map(Rule.from_table, tables))
        return GivenSite(read_source(folder, paths, rules, is_the_users=True), None, tables, rules)

    def fetch(self, name: str, given: GivenSite, *, dry_run: bool, refresh: bool) -> list[Source]:
        """Fetch the site's files from its catalogue, if it uses one. A dry run only estimates."""
        site = self._list.sites[name]
        if not (site.collections and given.area):
            return []
        cache = self._data_dir / CATALOGUE_CACHE / name
        clipper = Clipper(cache, site, given.area, self._progress)
        listing = clipper.list_files(name, refresh=refresh)
        files, size_bytes = clipper.estimate(listing)
        estimate = f"{pluralize(files, 'file')} to fetch, up to about {format_size(size_bytes)}"
        self.estimates[name] = estimate
        if dry_run:
            return []
        if files:
            self._progress.note(f"{name}: {estimate}.")
        paths = clipper.fetch(name, listing)
        self.warnings += clipper.warnings
        with self._errors_of(name):
            source = read_source(clipper.folder, paths, given.rules, is_the_users=False)
            require_right_reading(source)
        return [source]

    def with_checked_files(self, name: str, given: GivenSite) -> GivenSite:
        """Cut or convert the site's own files if it asks for that, and check how they are read."""
        site, own = self._list.sites[name], given.own_files
        if own is None:
            return given
        if rows := own.survey.unused_rows:  # before a clip leaves rasters out
            self.warnings.append(
                f"{name}: these rows describe no raster, and are not used: {format_list(rows, 3)}. "
                "Check their `file`, or that there is a row for each band of the stack."
            )
        with self._errors_of(name):
            if site.clip or site.convert:
                cache = self._data_dir / ".cuts" / name
                folder = cut_folder(own, given.area if site.clip else None, cache)
                own = read_source(folder, files_in(folder, []), given.rules, is_the_users=False)
            require_right_reading(own)
        return given._replace(own_files=own)

    def plan(
        self, name: str, given: GivenSite, sources: list[Source], *, is_altered: bool
    ) -> SiteFiles:
        """Plan a site's view, and report how its files are read."""
        site = self._list.sites[name]
        with self._errors_of(name):
            files = site_files(
                sources, given.area, site.credit, given.rule_tables, is_altered=is_altered
            )
        samples = [sample for source in sources for sample in source.check.samples]
        if samples:
            self.readings[name] = render(describe_samples(samples)).rstrip()
        used = set()
        for source in sources:
            used |= source.survey.used_rules
            for warning in (*source.check.guesses, *source.check.remarks):
                self.warnings.append(f"{name}: {warning}")
        for number, rule in enumerate(given.rules[: len(site.rules)]):
            if rule not in used:
                place = self._list.place(("sites", name, "rules", number))
                self.warnings.append(
                    f"{place}: this rule fits no raster of {name}, and has no effect."
                )
        for warning in files.warnings:
            self.warnings.append(f"{name}: {warning}")
        return files


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Put a place, such as a file and its line, in front of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def claim_data_folder(store: Store) -> None:
    """Mark the data folder as made by `build`, unless it holds another benchmark."""
    folder = store.data_dir
    is_ours = (folder / _MARKER).exists()
    names = (QUESTIONS_FILE, REFERENCES_FILE, "views")
    has_benchmark = any((folder / name).exists() for name in names)
    if (has_benchmark and not is_ours) or store.pin():
        raise InputError(
            f"{folder} holds a benchmark that `build` did not make, and is left as it is. "
            "Name another --data-dir."
        )
    if not is_ours:
        write_whole(folder / _MARKER, '{"format": 1}\n')
