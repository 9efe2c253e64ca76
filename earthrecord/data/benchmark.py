"""A data folder's questions together with their references."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from earthrecord.data.lines import BadLine
from earthrecord.data.questions import (
    QUESTIONS_FILE,
    VERSIONS,
    Question,
    read_question_file,
    select_questions,
)
from earthrecord.data.references import REFERENCES_FILE, Reference, read_reference_file
from earthrecord.errors import InputError
from earthrecord.scoring.conclusion import conclusion_fields
from earthrecord.support.files import StrPath


@dataclass(frozen=True)
class Benchmark:
    """A data folder's questions and references.

    Its repr shows no question and no reference, so that a notebook can be shared.
    """

    folder: Path
    questions: list[Question] = field(repr=False)
    """Every version of each question that can be asked and scored, in file order."""
    references: dict[str, dict[str, Any]] = field(repr=False)
    bad_lines: Sequence[BadLine] = field(default=(), repr=False)

    @classmethod
    def load(cls, data_dir: StrPath) -> Self:
        """Read a data folder. A question is left out if its line or its reference is unusable."""
        questions, _, bad_questions = read_question_file(data_dir)
        references, bad_references = read_reference_file(data_dir)
        bad_lines = [*bad_questions, *bad_references]
        without_reference = {
            q.id: q.reference_id for q in questions if q.reference_id not in references
        }
        explained = {bad_line.id for bad_line in bad_lines if bad_line.is_refused}
        for name, reference_id in without_reference.items():
            if name not in explained:
                problem = f"{REFERENCES_FILE} has no usable line with the id {reference_id!r}."
                bad_lines.append(BadLine(name, problem, is_refused=True))
        kept = [question for question in questions if question.id not in without_reference]
        benchmark = cls(Path(data_dir), kept, references, bad_lines)
        if not kept:
            raise InputError(f"No question in {data_dir} can be scored. {benchmark.refusals[0]}")
        return benchmark

    @property
    def refusals(self) -> list[str]:
        """A sentence for each question that is left out, with the reason."""
        return [str(bad_line) for bad_line in self.bad_lines if bad_line.is_refused]

    def select(
        self, ids: Sequence[str] | None = None, versions: Iterable[str] = VERSIONS
    ) -> list[Question]:
        """Pick questions, in file order. To name one that is left out is an error."""
        named = {ids} if isinstance(ids, str) else set(ids or ())
        for bad_line in self.bad_lines:
            if bad_line.is_refused and bad_line.id in named:
                raise InputError(f"In {self.folder}, {bad_line}")
        return select_questions(self.questions, ids, versions)

    def reference(self, question: Question) -> dict[str, Any]:
        """Look up the reference of one version of a question."""
        try:
            return self.references[question.reference_id]
        except KeyError:
            raise InputError(
                f"{self.folder / REFERENCES_FILE} has no line with the id "
                f"{question.reference_id!r}, so that question cannot be scored."
            ) from None

    def doubts(self, questions: Iterable[Question]) -> list[str]:
        """Warn of lines that look mistyped. They are still scored as the authors would."""
        warnings: list[str] = []
        for question in questions:
            warnings.extend(self._warnings_about(question))
        return list(dict.fromkeys(warnings))

    def check_scorable(self, questions: Iterable[Question]) -> None:
        """Raise if a question does not ask for the field that its reference concludes from."""
        for question in questions:
            if name := self._unasked_field(question):
                raise InputError(
                    f"The reference of {question.id!r} concludes from the field {name!r}, which "
                    f"{self.folder / QUESTIONS_FILE} does not ask for."
                )

    def _warnings_about(self, question: Question) -> Iterator[str]:
        for bad_line in self.bad_lines:
            if not bad_line.is_refused and bad_line.id in (question.id, question.reference_id):
                yield str(bad_line)
        if question.reference_id not in self.references:
            return
        check = f"Check the reference of {question.reference_id}"
        if name := self._unasked_field(question):
            yield f"{check}: it concludes from {name}, which the question does not ask for."
        options = {each.name: each.choices for each in question.fields}
        with suppress(ValidationError):  # it is among the bad lines
            reference = Reference.model_validate(self.reference(question))
            if cause := reference.why_truth_may_fail(options):
                yield f"{check}: {cause}."

    def _unasked_field(self, question: Question) -> str | None:
        """Name a field that decides the question but that it does not ask for, if any."""
        asked = {each.name for each in question.fields}
        deciding = conclusion_fields(self.reference(question))
        return next((name for name in deciding if name not in asked), None)
