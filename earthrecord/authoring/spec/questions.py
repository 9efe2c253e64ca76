"""A question as its author gives it: what the agent is told, and how an answer is scored."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from earthrecord.analysis import NO_CHANGE
from earthrecord.authoring.spec.sections import AlterationSpec, Section
from earthrecord.data.questions import CLASSES, COMMON_ANSWER_FIELDS
from earthrecord.data.references import Reference
from earthrecord.scoring import INSUFFICIENT_EVIDENCE, is_right
from earthrecord.scoring.fields import is_number
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.text import describe_problem

_KEYS_SHOWN_TO_THE_AGENT = {"name", "kind", "desc", "options", "alt"}
_COMPUTABLE = "computable"
_UNANSWERABLE = "insufficient_evidence"

KeyPath = tuple[str | int, ...]
"""The keys and list positions that lead to a value in the file."""


class Mistake(NamedTuple):
    """Something that is wrong, and the keys that lead to it."""

    keys: KeyPath
    text: str


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} must be made of letters, digits, dots and dashes")
    return name


Name = Annotated[str, AfterValidator(_plain_name)]
Range = Annotated[list[int | float], Field(min_length=2, max_length=2)]


class FieldSpec(Section, frozen=True):
    """One field of an answer: what the agent is told about it, and how it is scored."""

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
                self._check_reference(value)
        return self

    def _check_reference(self, value: Any) -> None:
        if self.kind == "choice" and self.options:
            if str(value) not in self.options:
                raise unknown_name_error("option as a reference:", str(value), self.options)
        elif self.kind in ("set", "ci"):
            if not (isinstance(value, list) and all(map(is_number, value))):
                raise ValueError(f"the reference {value!r} is not a list of numbers")
        elif not is_number(value):
            raise ValueError(f"the reference {value!r} is not a number, an option or an `alt` word")
        elif self.range and not self.range[0] <= value <= self.range[1]:
            raise ValueError(f"the reference {value} lies outside its range {self.range}")
        elif self.kind == "month" and not 1 <= value <= 12:
            raise ValueError(f"{value} is not a month: give a number from 1 to 12")


class QuestionSpec(Section, frozen=True):
    """One question, with its reference and the pair versions to build."""

    id: Name
    site: str
    question: Annotated[str, Field(min_length=1)]
    fields: Annotated[list[FieldSpec], Field(min_length=1)]
    conclusion: str | list[str] | None = None
    """By default the first field."""
    sign_accept: list[Literal[-1, 0, 1]] | None = None
    task: str = "Other"
    class_: str | None = Field(default=None, alias="class")
    theme: str | None = None
    reference_source: str | None = None
    altered: AlterationSpec | None = None
    placebo: bool = False

    def reference_line(self) -> dict[str, Any]:
        """Make its line of references.jsonl."""
        left_out = _KEYS_SHOWN_TO_THE_AGENT - {"name", "kind"}
        line: dict[str, Any] = {
            "id": self.id,
            "conclusion": self.conclusion or self.fields[0].name,
            "fields": [
                field.model_dump(exclude=left_out, exclude_none=True) for field in self.fields
            ],
        }
        if self.sign_accept:
            line["sign_accept"] = self.sign_accept
        return line

    def shared_keys(self) -> dict[str, Any]:
        """Make the part of a line of questions.jsonl that all its versions share."""
        default_class = _UNANSWERABLE if self._is_unanswerable else _COMPUTABLE
        return {
            "id": self.id,
            "pair": self.id,
            "site": self.site,
            "question": self.question.strip(),
            "fields": [
                field.model_dump(include=_KEYS_SHOWN_TO_THE_AGENT, exclude_none=True)
                for field in self.fields
            ],
            "class": self.class_ or default_class,
            **self.model_dump(include={"task", "theme", "reference_source"}),
            "no_change_reference": self._conclusion_reference in NO_CHANGE,
        }

    def mistakes(self) -> Iterator[Mistake]:
        """Find what is wrong between its keys, each of which is valid alone."""
        line = self.reference_line()
        try:
            Reference.model_validate(line)
        except ValidationError as error:
            problem = describe_problem(error.errors()[0], "")
            yield Mistake(("conclusion",), problem.lstrip(", ").rstrip("."))
            return
        if not is_right(line, {field.name: field.reference for field in self.fields}):
            yield Mistake(("fields",), "the reference does not score as right against itself")
        if self.class_ not in (None, *CLASSES):
            yield Mistake(
                ("class",), str(unknown_name_error("class", str(self.class_), CLASSES)).rstrip(".")
            )
        elif self.class_ and (self.class_ == _UNANSWERABLE) != self._is_unanswerable:
            text = f"the class and the reference must both be {_UNANSWERABLE}, or neither"
            yield Mistake(("class",), text)
        names = [field.name for field in self.fields]
        for number, field in enumerate(self.fields):
            if field.depends_on not in (None, *names):
                text = f"`depends_on` names no field: {field.depends_on!r}"
                yield Mistake(("fields", number), text)

    @property
    def _is_unanswerable(self) -> bool:
        return bool(self._conclusion_reference == INSUFFICIENT_EVIDENCE)

    @property
    def _conclusion_reference(self) -> Any:
        """The reference of the field that is the conclusion. None if that is a rule."""
        name = self.conclusion or self.fields[0].name
        return next((field.reference for field in self.fields if field.name == name), None)
