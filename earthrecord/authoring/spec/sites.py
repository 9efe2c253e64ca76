"""The `sites` of benchmark.yaml: where each one's files come from, and its outline."""

import copy
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.outlines.files import read_outline
from earthrecord.authoring.outlines.outline import Outline
from earthrecord.authoring.outlines.splitting import split_outline
from earthrecord.authoring.spec.sections import RuleSpec, Section
from earthrecord.errors import InputError
from earthrecord.support.yaml_file import line_of

PLANETARY_COMPUTER = "https://planetarycomputer.microsoft.com/api/stac/v1"


class SiteSpec(Section, frozen=True):
    """Where a site's files come from: the user's folder, a catalogue, or both."""

    folder: str | None = None
    exclude: list[str] = Field(default_factory=list)
    area: str | None = None
    area_layer: str | None = None
    area_crs: str | None = None
    split_by: str | None = None
    clip: bool = False
    convert: bool = False
    rules: list[RuleSpec] = Field(default_factory=list)
    collections: list[str] = Field(default_factory=list)
    years: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    catalogue: str = PLANETARY_COMPUTER
    max_cloud: float | None = None
    credit: str = ""

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.folder or self.collections):
            raise ValueError("give a `folder`, or an `area` with `years` and `collections`")
        if self.collections and not (self.area and self.years):
            raise ValueError("`collections` needs an `area` and `years`")
        if self.clip and not (self.folder and self.area):
            raise ValueError("`clip` needs a `folder` and an `area`")
        for key in ("area_layer", "area_crs", "split_by"):
            if getattr(self, key) and not self.area:
                raise ValueError(f"`{key}` needs an `area`")
        if self.years and not 1972 <= self.years[0] <= self.years[1] <= 9999:
            raise ValueError("`years` is the first and the last, such as [1984, 2026]")
        return self


class _Part(NamedTuple):
    """A site that is one feature of the area of a site in the file."""

    parent: str
    outline: Outline


class SiteList:
    """The sites that a file describes. In `sites`, one with `split_by` has become its many.

    Args:
        document: The file as it was read, which knows its lines. None if `path` is not a YAML
            file, but the folder or the outline of the only site.
    """

    def __init__(self, path: Path, document: Any, written: dict[str, SiteSpec]) -> None:
        self.path = path
        self._document = document
        self._parts: dict[str, _Part] = {}
        self.sites = self._split(written)

    def with_absolute_paths(self) -> Self:
        """Make a copy whose paths hold in any working directory."""
        other = copy.copy(self)
        other.path = self.path.absolute()
        return other

    def place(self, keys: Sequence[str | int]) -> str:
        """Name the file and the line that `keys` lead to, for the start of a message."""
        if self._document is None:
            return str(self.path)
        match keys:
            case ["sites", str(name), *inner] if name in self._parts:
                line = line_of(self._document, ["sites", self._parts[name].parent, *inner])
                return f"{self.path}, line {line}, site {name}"
        return f"{self.path}, line {line_of(self._document, keys)}"

    def resolve(self, given: str) -> Path:
        """Resolve a path that the file gives, which is relative to the file's folder."""
        return self.path.parent / os.path.expanduser(given)

    def area(self, name: str, shown: Collection[Path] = ()) -> Area | None:
        """Read the area of a site. None if it has none.

        Args:
            shown: The files that the agent will see. The outline's own may not be among them.
        """
        site = self.sites[name]
        if not site.area:
            return None
        outline = self._parts[name].outline if name in self._parts else self._outline(site)
        outline.check_is_not_among(shown)
        return Area.of(outline)

    def _outline(self, site: SiteSpec) -> Outline:
        path = self.resolve(site.area or "")
        return read_outline(path, layer=site.area_layer, crs=site.area_crs, column=site.split_by)

    def _split(self, written: dict[str, SiteSpec]) -> dict[str, SiteSpec]:
        """Replace each site that has `split_by` by a site for each feature of its area."""
        sites = {}
        for parent, site in written.items():
            if not site.split_by:
                sites[parent] = site
                continue
            place = self.place(["sites", parent, "split_by"])
            try:
                outlines = split_outline(self._outline(site), parent, site.split_by)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            for name, outline in outlines.items():
                if name in written or name in sites:
                    raise InputError(f"{place}: there is another site {name!r}. Rename one.")
                sites[name] = site.model_copy(update={"clip": bool(site.folder)})
                self._parts[name] = _Part(parent, outline)
        return sites
