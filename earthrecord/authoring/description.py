"""benchmark.yaml: sites and questions, with every mistake named by its line."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from earthrecord.analysis import NO_CHANGE
from earthrecord.authoring.alterations import Alteration
from earthrecord.data.questions import CLASSES, COMMON_ANSWER_FIELDS
from earthrecord.data.references import Reference
from earthrecord.errors import InputError
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, is_right
from earthrecord.scoring.fields import is_number
from earthrecord.support.checks import unknown
from earthrecord.support.text import describe_problem, read_lines
from earthrecord.support.yaml_file import line_of, plain, read_yaml

PLANETARY_COMPUTER = "https://planetarycomputer.microsoft.com/api/stac/v1"

_SHOWN = {"name", "kind", "desc", "options", "alt"}
_CUT_TEXT = re.compile(r"[ -]*(question|desc): +[^'\">|#\s][^#]*\s#")

Place = tuple[str | int, ...]


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} must be made of letters, digits, dots and dashes")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]
Range = Annotated[list[int | float], Field(min_length=2, max_length=2)]


class _Part(
    BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: object) -> object:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value if isinstance(value, dict) else ():
            if key not in known:
                raise unknown("key", key, known)
        return value


class Site(_Part, frozen=True):
    folder: str | None = None
    exclude: list[str] = []
    area: str | None = None
    collections: list[str] = []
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
        if self.years and not 1972 <= self.years[0] <= self.years[1] <= 9999:
            raise ValueError("`years` is the first and the last, such as [1984, 2026]")
        return self


class AskedField(_Part, frozen=True):
    name: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")]
    kind: Literal["choice", "num", "year", "month", "set", "ci"]
    desc: str | None = None
    options: list[str] | None = None
    alt: list[str] | None = None
    reference: Any = None
    range: Range | None = None
    abs_tol: Annotated[float, Field(ge=0)] | None = None
    accept: list[Any] | None = None
    depends_on: str | None = None
    by_year: dict[str, Any] | None = None
    by_year_range: dict[str, Range] | None = None

    @field_validator("options", mode="before")
    @classmethod
    def _decimals_are_quoted(cls, options: object) -> object:
        if isinstance(options, list) and any(isinstance(option, float) for option in options):
            raise ValueError("put decimal options in quotes, or 1.10 would become 1.1")
        return options

    @model_validator(mode="after")
    def _reference_can_be_given(self) -> Self:
        if self.name in COMMON_ANSWER_FIELDS:
            raise ValueError(f"every answer already has a field {self.name!r}")
        if (self.range or self.abs_tol) and self.kind != "num":
            raise ValueError("only a `num` has a range or a tolerance")
        if self.accept and self.kind not in ("choice", "year", "month"):
            raise ValueError(f"`accept` means nothing for a {self.kind}")
        for value in (self.reference, *(self.accept or ())):
            if value not in (None, INSUFFICIENT_EVIDENCE, *(self.alt or ())):
                self._check(value)
        return self

    def _check(self, value: Any) -> None:
        if self.kind == "choice" and self.options:
            if str(value) not in self.options:
                raise unknown("option as a reference:", str(value), self.options)
        elif self.kind in ("set", "ci"):
            if not (isinstance(value, list) and all(map(is_number, value))):
                raise ValueError(f"the reference {value!r} is not a list of numbers")
        elif not is_number(value):
            raise ValueError(f"the reference {value!r} is not a number, an option or an `alt` word")
        elif self.range and not self.range[0] <= value <= self.range[1]:
            raise ValueError(f"the reference {value} lies outside its range {self.range}")
        elif self.kind == "month" and not 1 <= value <= 12:
            raise ValueError(f"{value} is no month")


class Altered(_Part, frozen=True):
    type: str
    scale: float | None = None
    shape: Literal["step", "ramp"] = "step"
    start: str | None = Field(default=None, alias="from")
    end: str | None = Field(default=None, alias="to")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        self.alteration()
        return self

    def alteration(self) -> Alteration:
        start, end = (
            date.fromisoformat(text + rest if len(text) == 4 else text) if text else None
            for text, rest in ((self.start, "-01-01"), (self.end, "-12-31"))
        )
        return Alteration(self.type, self.scale, self.shape, start, end)


class Asked(_Part, frozen=True):
    id: Name
    site: str
    question: Annotated[str, Field(min_length=1)]
    fields: Annotated[list[AskedField], Field(min_length=1)]
    conclusion: str | list[str] | None = None
    """By default the first field."""
    sign_accept: list[Literal[-1, 0, 1]] | None = None
    task: str = "Other"
    class_: str | None = Field(default=None, alias="class")
    theme: str | None = None
    reference_source: str | None = None
    altered: Altered | None = None
    placebo: bool = False

    def reference_line(self) -> dict[str, Any]:
        hidden = _SHOWN - {"name", "kind"}
        fields = [field.model_dump(exclude=hidden, exclude_none=True) for field in self.fields]
        line = {
            "id": self.id,
            "conclusion": self.conclusion or self.fields[0].name,
            "fields": fields,
        }
        return line | ({"sign_accept": self.sign_accept} if self.sign_accept else {})

    def shared_keys(self) -> dict[str, Any]:
        """What the lines of all its versions have in common."""
        return {
            "id": self.id,
            "pair": self.id,
            "site": self.site,
            "question": self.question.strip(),
            "fields": [
                field.model_dump(include=_SHOWN, exclude_none=True) for field in self.fields
            ],
            "class": self.class_ or CLASSES[2 * (self._concluded == INSUFFICIENT_EVIDENCE)],
            **self.model_dump(include={"task", "theme", "reference_source"}),
            "no_change_reference": self._concluded in NO_CHANGE,
        }

    def mistakes(self) -> Iterator[tuple[Place, str]]:
        line = self.reference_line()
        try:
            Reference.model_validate(line)
        except ValidationError as error:
            yield ("conclusion",), describe_problem(error.errors()[0], "").lstrip(", ").rstrip(".")
            return
        if not is_right(line, {field.name: field.reference for field in self.fields}):
            yield ("fields",), "the reference does not score as right against itself"
        if self.class_ not in (None, *CLASSES):
            yield ("class",), str(unknown("class", str(self.class_), CLASSES)).rstrip(".")
        elif self.class_ and (self.class_ == CLASSES[2]) != (
            self._concluded == INSUFFICIENT_EVIDENCE
        ):
            yield ("class",), f"the class and the reference must both be {CLASSES[2]}, or neither"
        names = [field.name for field in self.fields]
        for number, field in enumerate(self.fields):
            if field.depends_on not in (None, *names):
                yield ("fields", number), f"`depends_on` names no field: {field.depends_on!r}"

    @property
    def _concluded(self) -> Any:
        name = self.conclusion or self.fields[0].name
        return next((field.reference for field in self.fields if field.name == name), None)


class Description(_Part, frozen=True):
    sites: dict[Name, Site]
    questions: Annotated[list[Asked], Field(min_length=1)]
    seed: int = 0

    def mistakes(self) -> Iterator[tuple[Place, str]]:
        # In lower case, since views are folders and some disks ignore it.
        ids, views = set(), {site.casefold() for site in self.sites}
        if len(views) < len(self.sites):
            yield ("sites",), "two sites differ only in letter case"
        for number, asked in enumerate(self.questions):
            own: list[tuple[Place, str]] = list(asked.mistakes())
            if (name := asked.id.casefold()) in ids:
                own.append((("id",), f"the id {asked.id!r} is used twice"))
            if not views.isdisjoint([f"{name}-altered", f"{name}-placebo"]):
                own.append((("id",), "a site has the name of this question's pair view"))
            if asked.site not in self.sites:
                own.append((("site",), str(unknown("site", asked.site, self.sites)).rstrip(".")))
            ids.add(name)
            yield from ((("questions", number, *place), text) for place, text in own)


class BenchmarkFile:
    def __init__(self, path: Path) -> None:
        self.path, self._document = path, read_yaml(path)
        for number, line in enumerate(read_lines(path), start=1):
            if _CUT_TEXT.match(line):
                raise InputError(
                    f"{path}, line {number}: the # starts a comment, and the agent would not see "
                    "the rest. Put the text in quotes, or the comment on a line of its own."
                )
        try:
            self.description = Description.model_validate(plain(self._document))
        except ValidationError as error:
            problems = (describe_problem(each, self.place(each["loc"])) for each in error.errors())
            raise InputError("\n".join(problems)) from None
        if mistakes := list(self.description.mistakes()):
            lines = (f"{self.place(at)}: {text}{'.' * (text[-1] != '?')}" for at, text in mistakes)
            raise InputError("\n".join(lines))

    def place(self, keys: Sequence[str | int]) -> str:
        return f"{self.path}, line {line_of(self._document, keys)}"

    def resolve(self, given: str) -> Path:
        """Paths are relative to the file."""
        return self.path.parent / Path(given).expanduser()
