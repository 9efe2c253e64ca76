"""What an analysis gives: an answer, or the reason why there is none."""

from dataclasses import dataclass


class CannotAnswer(Exception):
    """The question's form is unknown, or the record does not settle it."""


@dataclass(frozen=True)
class Answer:
    """The value of each field, and how they were found."""

    fields: dict[str, object]
    method: str
