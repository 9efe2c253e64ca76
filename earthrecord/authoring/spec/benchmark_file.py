"""benchmark.yaml: sites and questions, with every mistake named by its line."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from earthrecord.authoring.spec.question_sheet import QuestionSheet
from earthrecord.authoring.spec.questions import Mistake, Name, QuestionSpec
from earthrecord.authoring.spec.sections import Section
from earthrecord.authoring.spec.sites import SiteList, SiteSpec
from earthrecord.errors import InputError
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.text import describe_problem, read_lines
from earthrecord.support.workbooks import WORKBOOK_SUFFIXES
from earthrecord.support.yaml_file import read_yaml, to_plain_values

_TEXT_CUT_BY_A_COMMENT = re.compile(r"[ -]*(question|desc): +[^'\">|#\s][^#]*\s#")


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


class BenchmarkFile:
    """A benchmark.yaml, read and checked. Raises InputError with the line of each mistake.

    In `description`, a sheet has become its questions, and a site with `split_by` its many sites.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        document = read_yaml(path)
        self._sheet: QuestionSheet | None = None
        self.site_list = SiteList(path, document, {})  # until they are checked, for `place`
        for number, line in enumerate(read_lines(path), start=1):
            if _TEXT_CUT_BY_A_COMMENT.match(line):
                raise InputError(
                    f"{path}, line {number}: the # starts a comment, and the agent would not see "
                    "the rest. Put the text in quotes, or the comment on a line of its own."
                )
        values = to_plain_values(document)
        if isinstance(values, dict):
            self._read_sheet_into(values)
        try:
            as_written = BenchmarkSpec.model_validate(values)
        except ValidationError as error:
            raise InputError("\n".join(map(self._describe, error.errors()))) from None
        self.site_list = SiteList(path, document, as_written.sites)
        self.description = as_written.model_copy(update={"sites": self.site_list.sites})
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
        return self.site_list.place(keys)

    def _read_sheet_into(self, values: dict[str, Any]) -> None:
        """Replace the name of a sheet, if `questions` is one, by the questions that it holds."""
        given, worksheet = values.get("questions"), values.get("worksheet")
        is_workbook = isinstance(given, str) and given.lower().endswith(WORKBOOK_SUFFIXES)
        if worksheet is not None and not is_workbook:
            place = self.place(["worksheet"])
            raise InputError(f"{place}: `worksheet` needs `questions` to name a workbook.")
        if isinstance(given, str):
            name = None if worksheet is None else str(worksheet)
            self._sheet = QuestionSheet(self.site_list.resolve(given), name)
            values["questions"] = self._sheet.questions

    def _describe(self, problem: Any) -> str:
        keys = problem["loc"]
        if self._sheet and keys[:1] == ("questions",):
            return self._sheet.describe(problem)
        return describe_problem(problem, self.place(keys))
