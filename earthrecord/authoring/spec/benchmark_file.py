"""benchmark.yaml: sites and questions, with every mistake named by its line."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    Field,
    ValidationError,
    model_validator,
)

from earthrecord.authoring.outlines.area import Area
from earthrecord.authoring.outlines.files import read_outline
from earthrecord.authoring.outlines.outline import Outline
from earthrecord.authoring.outlines.splitting import split_outline
from earthrecord.authoring.spec.question_sheet import QuestionSheet
from earthrecord.authoring.spec.questions import Mistake, Name, QuestionSpec
from earthrecord.authoring.spec.sections import RuleSpec, Section
from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.text import describe_problem, read_lines
from earthrecord.support.workbooks import WORKBOOK_SUFFIXES
from earthrecord.support.yaml_file import line_of, read_yaml, to_plain_values

PLANETARY_COMPUTER = "https://planetarycomputer.microsoft.com/api/stac/v1"

_TEXT_CUT_BY_A_COMMENT = re.compile(r"[ -]*(question|desc): +[^'\">|#\s][^#]*\s#")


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


class BenchmarkSpec(Section, frozen=True):
    """The whole file."""

    sites: dict[Name, SiteSpec]
    questions: Annotated[list[QuestionSpec], Field(min_length=1)]
    worksheet: str | None = None
    """Where the questions are, if they are in a workbook."""
    seed: int = 0

    def mistakes(self) -> Iterator[Mistake]:
        """Find what is wrong within each question, and between the questions and the sites."""
        # In lower case, since views are folders and some disks ignore it.
        site_names = {site.casefold() for site in self.sites}
        if len(site_names) < len(self.sites):
            yield Mistake(("sites",), "two sites differ only in letter case")
        ids = set()
        for number, question in enumerate(self.questions):
            keys = ("questions", number)
            for mistake in question.mistakes():
                yield Mistake((*keys, *mistake.keys), mistake.text)
            name = question.id.casefold()
            if name in ids:
                yield Mistake((*keys, "id"), f"the id {question.id!r} is used twice")
            ids.add(name)
            if f"{name}-altered" in site_names or f"{name}-placebo" in site_names:
                yield Mistake((*keys, "id"), "a site has the name of this question's pair view")
            if question.site not in self.sites:
                error = unknown_name_error("site", question.site, self.sites)
                yield Mistake((*keys, "site"), str(error).rstrip("."))


class _Part(NamedTuple):
    """A site that is one feature of the area of a site in the file."""

    parent: str
    outline: Outline


class BenchmarkFile:
    """A benchmark.yaml, read and checked. Raises InputError with the line of each mistake.

    In `description`, a sheet has become its questions, and a site with `split_by` its many sites.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._document = read_yaml(path)
        self._sheet: QuestionSheet | None = None
        self._parts: dict[str, _Part] = {}
        for number, line in enumerate(read_lines(path), start=1):
            if _TEXT_CUT_BY_A_COMMENT.match(line):
                raise InputError(
                    f"{path}, line {number}: the # starts a comment, and the agent would not see "
                    "the rest. Put the text in quotes, or the comment on a line of its own."
                )
        values = to_plain_values(self._document)
        if isinstance(values, dict):
            self._read_sheet_into(values)
        try:
            as_written = BenchmarkSpec.model_validate(values)
        except ValidationError as error:
            raise InputError("\n".join(map(self._describe, error.errors()))) from None
        self.description = as_written.model_copy(update={"sites": self._split(as_written.sites)})
        lines = []
        for keys, text in self.description.mistakes():
            sentence = text if text.endswith("?") else f"{text}."
            lines.append(f"{self.place(keys)}: {sentence}")
        if lines:
            raise InputError("\n".join(lines))

    @property
    def files_with_references(self) -> list[Path]:
        """The file itself, and its sheet of questions if it has one."""
        return [self.path, self._sheet.path] if self._sheet else [self.path]

    def place(self, keys: Sequence[str | int]) -> str:
        """Name the file and the line or row that `keys` lead to, for the start of a message."""
        match keys:
            case ["questions", int(number), *inner] if self._sheet:
                return self._sheet.place(number, inner)
            case ["sites", str(name), *inner] if name in self._parts:
                line = line_of(self._document, ["sites", self._parts[name].parent, *inner])
                return f"{self.path}, line {line}, site {name}"
        return f"{self.path}, line {line_of(self._document, keys)}"

    def resolve(self, given: str) -> Path:
        """Resolve a path that the file gives, which is relative to the file's folder."""
        return self.path.parent / Path(given).expanduser()

    def area(self, name: str, shown: Collection[Path] = ()) -> Area | None:
        """Read the area of a site. None if it has none.

        Args:
            shown: The files that the agent will see. The outline's own may not be among them.
        """
        site = self.description.sites[name]
        if not site.area:
            return None
        outline = self._parts[name].outline if name in self._parts else self._outline(site)
        outline.check_is_not_among(shown)
        return Area.of(outline)

    def _read_sheet_into(self, values: dict[str, Any]) -> None:
        """Replace the name of a sheet, if `questions` is one, by the questions that it holds."""
        given, worksheet = values.get("questions"), values.get("worksheet")
        is_workbook = isinstance(given, str) and given.lower().endswith(WORKBOOK_SUFFIXES)
        if worksheet is not None and not is_workbook:
            place = self.place(["worksheet"])
            raise InputError(f"{place}: `worksheet` needs `questions` to name a workbook.")
        if isinstance(given, str):
            name = None if worksheet is None else str(worksheet)
            self._sheet = QuestionSheet(self.resolve(given), name)
            values["questions"] = self._sheet.questions

    def _describe(self, problem: Any) -> str:
        keys = problem["loc"]
        if self._sheet and keys[:1] == ("questions",):
            return self._sheet.describe(problem)
        return describe_problem(problem, self.place(keys))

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
