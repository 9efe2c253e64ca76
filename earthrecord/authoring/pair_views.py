"""Building the altered and the placebo views of a site."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from earthrecord.authoring.assemble import PlannedFile, assemble, fingerprint, is_current
from earthrecord.authoring.pairs.edits import Edits, plan_changed_files
from earthrecord.authoring.pairs.placebo import placebo_edits
from earthrecord.authoring.sites import SiteFiles
from earthrecord.authoring.spec.questions import QuestionSpec
from earthrecord.progress import Progress
from earthrecord.rasters.layers import Layer
from earthrecord.support.links import link_or_copy
from earthrecord.views.store import Store

_METHOD = 2
"""Raise it when pairs are made differently, so that `build` makes the old ones again."""


class PairVersion(NamedTuple):
    """The altered or the placebo version of a question."""

    name: str
    alteration: dict[str, Any]
    """As questions.jsonl describes it."""
    plan_edits: Callable[[Path, list[Layer], Collection[str]], Edits]
    identity: str
    """Equal for two versions of a site that hold the same files."""


class BuiltPair(NamedTuple):
    """What was done to a pair view, in words."""

    effect: str
    warning: str | None = None


def pair_versions(question: QuestionSpec, seed: int) -> Iterator[PairVersion]:
    """List the pair versions that a question asks for."""
    if question.altered:
        alteration = question.altered.alteration()
        yield PairVersion("altered", alteration.line(), alteration.edits, repr(alteration))
    if question.placebo:
        own_seed = placebo_seed(seed, question.id)
        plan_edits = partial(placebo_edits, seed=own_seed)
        yield PairVersion("placebo", {"type": "placebo"}, plan_edits, own_seed)


def placebo_seed(seed: int, question_id: str) -> str:
    """Make the seed of one question's placebo from the seed of its benchmark."""
    return f"{seed} {question_id}"


class PairBuilder:
    """Builds the pair views of one site, whose own view is in place."""

    def __init__(self, store: Store, site: str, files: SiteFiles, progress: Progress) -> None:
        self._store = store
        self._site = site
        self._layers = files.layers + files.unread
        self._progress = progress
        self._views_by_identity: dict[str, str] = {}

    def build(self, view: str, pair: PairVersion) -> BuiltPair:
        """Make or update a pair view. It shares every file that another view has too."""
        twin = self._views_by_identity.setdefault(pair.identity, view)
        model = self._site if twin == view else twin
        files = self._plan_links(model)
        inputs = fingerprint(
            (_METHOD, pair.identity, sorted((p, f.inputs) for p, f in files.items()))
        )
        if is_current(self._store, view, inputs):
            return BuiltPair("unchanged")
        if model == twin:
            assemble(self._store, view, self._site, files, inputs, self._progress)
            return BuiltPair(f"the same files as {twin}")

        folder = self._store.views / self._site
        edits = pair.plan_edits(folder, self._layers, files.keys())
        for path, write in plan_changed_files(folder, files.keys(), edits).items():
            files[path] = PlannedFile(inputs, write)
        files = {path: file for path, file in files.items() if path not in edits.dropped}
        assemble(self._store, view, self._site, files, inputs, self._progress)
        return BuiltPair(edits.effect, edits.warning)

    def _plan_links(self, view: str) -> dict[str, PlannedFile]:
        folder = self._store.views / view
        files = {}
        for path, checksum in (self._store.checksums(view) or {}).items():
            # With the inode, since the views must share the very file.
            identity = f"{checksum.sha256} {(folder / path).stat().st_ino}"
            files[path] = PlannedFile(identity, partial(link_or_copy, folder / path), checksum)
        return files


def preview_pair(folder: Path, paths: list[str], files: SiteFiles, pair: PairVersion) -> BuiltPair:
    """Plan a pair view from the user's own folder, and write nothing."""
    edits = pair.plan_edits(folder, files.layers + files.unread, paths)
    plan_changed_files(folder, set(paths), edits)
    return BuiltPair(edits.effect, edits.warning)
