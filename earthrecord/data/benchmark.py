"""A data folder's questions together with their references."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from earthrecord.data.questions import QUESTIONS_FILE, Question, read_questions
from earthrecord.data.references import REFERENCES_FILE, Reference, load_references
from earthrecord.errors import InputError
from earthrecord.files import StrPath


@dataclass(frozen=True)
class Benchmark:
    folder: Path
    questions: list[Question]
    """Every version, in file order."""
    references: dict[str, dict[str, Any]]

    @classmethod
    def load(cls, data_dir: StrPath) -> Self:
        return cls(Path(data_dir), read_questions(data_dir), load_references(data_dir))

    def reference(self, question: Question) -> dict[str, Any]:
        try:
            return self.references[question.reference_id]
        except KeyError:
            raise InputError(
                f"{self.folder / REFERENCES_FILE} has no line with the id "
                f"{question.reference_id!r}, so that question cannot be scored."
            ) from None

    def doubts(self, questions: Iterable[Question]) -> list[str]:
        """Of references that look mistyped. They are still scored as the authors would."""
        found: dict[str, None] = {}
        for question in (q for q in questions if q.reference_id in self.references):
            options = {field.name: field.choices for field in question.fields}
            if doubt := Reference.model_validate(self.reference(question)).doubt(options):
                found[f"Check the reference of {question.reference_id}: {doubt}."] = None
        return list(found)

    def check_scorable(self, questions: Iterable[Question]) -> None:
        """Refuse questions whose runs would be paid for and could never be right."""
        for question in questions:
            asked = {field.name for field in question.fields}
            for name in Reference.model_validate(self.reference(question)).conclusion_fields:
                if name not in asked:
                    raise InputError(
                        f"The reference of {question.id!r} concludes from the field {name!r}, but "
                        f"{self.folder / QUESTIONS_FILE} asks only for {', '.join(sorted(asked))}."
                    )
