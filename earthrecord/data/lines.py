"""What the two files of a benchmark share: a bad line concerns its own question and no other."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from earthrecord.support.text import describe_problem, misspelt_keys, read_json_lines


class BadLine(NamedTuple):
    """A line of a benchmark file that is refused, or is used with a warning."""

    id: str | None
    """None if the line is too damaged to tell."""
    problem: str
    """It names the file, the line and the field. Reports show it, so it quotes no reference."""
    is_refused: bool
    """If not, the line is used as the authors' code would use it."""

    def __str__(self) -> str:
        if not self.is_refused:
            return f"Check {self.id}, which is taken as the authors' code takes it: {self.problem}"
        return f"{self.id or 'A line'} is left out: {self.problem}"


class BenchmarkLine(BaseModel, extra="allow", frozen=True, strict=True):
    """An object of a benchmark file: unknown keys are kept, and no value is converted."""


def read_objects(path: Path, bad_lines: list[BadLine]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Give each line's place and its object, and add the lines that hold none to `bad_lines`."""

    def refuse(problem: str) -> None:
        bad_lines.append(BadLine(None, problem.replace(str(path), path.name), is_refused=True))

    for number, line in read_json_lines(path, refuse):
        yield f"{path.name}, line {number}", line


def id_of(line: dict[str, Any]) -> str | None:
    """Return the line's id, or None if it has none that is text."""
    return line["id"] if isinstance(line.get("id"), str) else None


def first_problem(error: ValidationError, place: str) -> str:
    """Describe the first problem of a line, without quoting a value."""
    return describe_problem(error.errors()[0], place, quote=False)


def misspellings(line: BenchmarkLine, place: str) -> Iterator[str]:
    """Name the keys, of the line or its fields, that are ignored for their spelling."""
    for part in (line, *getattr(line, "fields", ())):
        for problem in misspelt_keys(type(part), part.model_extra or {}):
            yield f"{place}: {problem}."
