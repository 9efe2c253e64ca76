"""references.jsonl: the right answers. They never reach a sandbox, a model or a study folder."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from earthrecord.data.folder import benchmark_file
from earthrecord.data.lines import (
    BadLine,
    BenchmarkLine,
    first_problem,
    id_of,
    misspellings,
    read_objects,
)
from earthrecord.progress import Progress
from earthrecord.scoring.conclusion import RULE_FIELD_COUNTS
from earthrecord.scoring.fields import (
    SCORED_KINDS,
    as_integer,
    is_abstention,
    is_number,
    score_field,
)
from earthrecord.scoring.run import can_be_scored
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath

REFERENCES_FILE = "references.jsonl"

_SHAPES = {"num": "a number", "year": "a number", "month": "a number", "set": "a list of years"}


def _check_range(value: Any) -> Any:
    if value and not (isinstance(value, list) and len(value) == 2 and all(map(is_number, value))):
        raise ValueError("a range is two numbers, [low, high]")
    return value


def _check_tolerance(value: Any) -> Any:
    if value and not is_number(value):
        raise ValueError("must be a number")
    return value


def _fits(kind: str, value: object) -> bool:
    """Say whether any answer can score against this value as a reference of this kind."""
    if kind == "set":
        return isinstance(value, list) and all(as_integer(item) is not None for item in value)
    return kind not in _SHAPES or is_number(value)


class ReferenceField(BenchmarkLine, frozen=True):
    """The right value of one field, and how near to it an answer must be."""

    name: str
    kind: str
    reference: Any = None
    range: Annotated[Any, AfterValidator(_check_range)] = None
    abs_tol: Annotated[Any, AfterValidator(_check_tolerance)] = None
    accept: list[Any] | None = None
    depends_on: str | None = None
    by_year: dict[str, Any] | None = None
    by_year_range: dict[str, Annotated[Any, AfterValidator(_check_range)]] | None = None

    @field_validator("accept", "depends_on", "by_year", "by_year_range", mode="before")
    @classmethod
    def _empty_is_absent(cls, value: object) -> object:
        return None if value in ("", [], {}) else value

    @field_validator("reference")
    @classmethod
    def _not_a_quoted_number(cls, value: object, info: ValidationInfo) -> object:
        # Words are left alone: a field that allows "not_recovered" may have it as its reference.
        if info.data.get("kind") in _SHAPES and isinstance(value, str) and _reads_as_number(value):
            raise ValueError("it is text; write the number plainly, without quotes")
        return value

    def why_never_right(self) -> str | None:
        """Say what keeps every answer from scoring on this field, if anything does."""
        if is_abstention(self.reference):
            return None
        if self.kind not in SCORED_KINDS:
            return f"its kind {self.kind!r} is none of {', '.join(SCORED_KINDS)}"
        values = [self.reference]
        if self.accept and self.kind not in ("num", "set"):
            values = self.accept
        for value in values:
            if value is None or not _fits(self.kind, value):
                return f"its reference is not {_SHAPES.get(self.kind, 'an option')}"
        return None


def _reads_as_number(text: str) -> bool:
    digits = text.strip().lstrip("+-").rstrip("%").replace(",", "").replace(".", "").strip()
    return digits.isdigit()


class Reference(BenchmarkLine, frozen=True):
    """A line in its usual form. No error quotes a value."""

    id: str
    fields: list[ReferenceField]
    conclusion: Any
    sign_accept: list[Annotated[float, Field(ge=-1, le=1)]] | None = None

    @model_validator(mode="after")
    def _conclusion_can_be_scored(self) -> Self:
        fields = {field.name: field for field in self.fields}
        if len(fields) < len(self.fields):
            raise ValueError("field fields: two have the same name")
        for name in _fields_named_by(self.conclusion):
            if name not in fields:
                raise ValueError(f"field conclusion: {unknown_name_error('field', name, fields)}")
        if isinstance(self.conclusion, str) and (why := fields[self.conclusion].why_never_right()):
            raise ValueError(f"field conclusion: no answer can match {self.conclusion!r}: {why}")
        return self

    def why_truth_may_fail(self, options: Mapping[str, Sequence[str]]) -> str | None:
        """Say why the true answer may not score as right, without quoting a value.

        `options` holds the choices that the question offers for each field.
        """
        rule = None if isinstance(self.conclusion, str) else self.conclusion[0]
        deciding = _fields_named_by(self.conclusion)
        for field in self.fields:
            value, offered = field.reference, options.get(field.name)
            if field.name not in deciding or is_abstention(value):
                continue
            score = partial(score_field, field.model_dump())
            if rule == "recovered":
                if isinstance(value, str) and any(map(str.isdigit, value)):
                    return f"{field.name} is text, which counts as not recovered"
            elif rule and not is_number(value):
                return f"{rule} needs a number as {field.name}"
            elif field.kind == "num" and score(value) != 1:
                return f"{field.name} lies outside its own range and tolerance"
            elif field.kind == "choice" and offered and not any(map(score, offered)):
                return f"none of the question's options for {field.name} is right"
        return None


def _fields_named_by(conclusion: object) -> list[str]:
    """List the fields that a conclusion rests on. Raise ValueError if it is malformed."""
    if isinstance(conclusion, str):
        return [conclusion]
    if not (isinstance(conclusion, list) and conclusion and all(map(_is_text, conclusion))):
        raise ValueError(
            'field conclusion: must be a field\'s name, or a rule such as ["sign", "rate"]'
        )
    rule, *names = conclusion
    if rule not in RULE_FIELD_COUNTS:
        raise ValueError(f"field conclusion: {unknown_name_error('rule', rule, RULE_FIELD_COUNTS)}")
    if len(names) != RULE_FIELD_COUNTS[rule]:
        raise ValueError(
            f"field conclusion: {rule} takes {RULE_FIELD_COUNTS[rule]} field(s), not {len(names)}"
        )
    return names


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def load_references(data_dir: StrPath) -> dict[str, dict[str, Any]]:
    """Read the references by id, as they stand in the file and in its order.

    A line that cannot be scored is left out. It, and any odd one, gets a note on stderr.
    """
    references, bad_lines = read_reference_file(data_dir)
    for bad_line in bad_lines:
        Progress().note(str(bad_line))
    return references


def read_reference_file(data_dir: StrPath) -> tuple[dict[str, dict[str, Any]], list[BadLine]]:
    """Read the references that the scorer can use, and list the lines that are odd or refused."""
    references: dict[str, dict[str, Any]] = {}
    bad_lines: list[BadLine] = []
    for place, line in read_objects(benchmark_file(data_dir, REFERENCES_FILE), bad_lines):
        name = id_of(line)
        bad_lines += _problems(line, place)
        if name is not None:
            if references.get(name, line) != line:
                problem = f"{place}, field id: it takes the place of an earlier line."
                bad_lines.append(BadLine(name, problem, is_refused=False))
            references[name] = line
    refused = {bad_line.id for bad_line in bad_lines if bad_line.is_refused}
    return {name: line for name, line in references.items() if name not in refused}, bad_lines


def _problems(line: dict[str, Any], place: str) -> Iterator[BadLine]:
    name = id_of(line)
    try:
        reference = Reference.model_validate(line)
    except ValidationError as error:
        is_refused = name is None or not can_be_scored(line)
        yield BadLine(name, first_problem(error, place), is_refused)
    else:
        for problem in misspellings(reference, place):
            yield BadLine(name, problem, is_refused=False)
