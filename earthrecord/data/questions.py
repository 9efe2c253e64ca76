"""questions.jsonl: what an agent is asked. Nothing here gives an answer away."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, ValidationError, field_validator

from earthrecord.data.folder import benchmark_file
from earthrecord.data.lines import (
    BadLine,
    BenchmarkLine,
    first_problem,
    id_of,
    misspellings,
    read_objects,
)
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath

QUESTIONS_FILE = "questions.jsonl"
VERSIONS = ("original", "altered", "placebo")
ANSWERABLE_CLASSES = ("computable", "recognition")
CLASSES = (*ANSWERABLE_CLASSES, "insufficient_evidence")
COMMON_ANSWER_FIELDS = ("confidence", "datasets_used", "method_summary", "caveats")

_MOST_PROBLEMS_SHOWN = 5


def _folder_name(name: str) -> str:
    if not name or name.startswith(".") or any(character in name for character in "/\\\0"):
        raise ValueError(f"{name!r} is not the plain name of a folder under views/")
    return name


class AnswerField(BenchmarkLine, frozen=True):
    """One value that the agent is asked for."""

    name: Annotated[str, Field(min_length=1)]
    kind: str
    desc: str | None = None
    options: list[Any] | None = None
    enum: list[Any] | None = None
    alt: list[Any] | None = None

    @property
    def words(self) -> list[str]:
        """The words that are allowed in place of a number."""
        return [word for word in self.alt or () if isinstance(word, str)]

    @property
    def choices(self) -> list[str]:
        """The options of a field of the kind `choice`, as text."""
        # The scorer compares choices as text, so the option 2 can be offered as "2".
        return [str(choice) for choice in self.options or self.enum or []]


class Question(BenchmarkLine, frozen=True):
    """One version of one question."""

    id: Annotated[str, Field(min_length=1)]
    version: str
    view: Annotated[str, AfterValidator(_folder_name)]
    question: Annotated[str, Field(min_length=1)]
    fields: Annotated[list[AnswerField], Field(min_length=1)]
    class_: str = Field(alias="class")
    pair: str | None = None
    location: str | None = None
    task: str | None = None

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """Leave out the text and the canary: a notebook that shows a question may be shared."""
        yield "id", self.id
        yield "version", self.version

    @property
    def answerable(self) -> bool:
        """Whether the record holds enough evidence to answer it."""
        return self.class_ in ANSWERABLE_CLASSES

    @property
    def reference_id(self) -> str:
        """The id of this version's line in references.jsonl."""
        return self.pair or self.id

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: str) -> str:
        return check_versions([version])[0]

    @field_validator("class_")
    @classmethod
    def _known_class(cls, name: str) -> str:
        # The class decides whether a question counts, so a typo would change the headline figure.
        if name not in CLASSES:
            raise unknown_name_error("class", name, CLASSES)
        return name

    @field_validator("fields")
    @classmethod
    def _distinct_names(cls, fields: list[AnswerField]) -> list[AnswerField]:
        names = [field.name for field in fields]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two fields are named {name!r}")
            if name in COMMON_ANSWER_FIELDS:
                raise ValueError(f"every answer already has a field {name!r}; choose another name")
        return fields


def check_versions(versions: str | Iterable[str]) -> tuple[str, ...]:
    """Return the versions as a tuple, or raise if one is unknown."""
    chosen = (versions,) if isinstance(versions, str) else tuple(versions)
    for version in chosen:
        if version not in VERSIONS:
            raise unknown_name_error("version", version, VERSIONS)
    return chosen


class QuestionFile(NamedTuple):
    """All that was read from questions.jsonl."""

    questions: list[Question]
    """Those that can be asked, in file order."""
    lines: list[dict[str, Any]]
    """The same, as they stand in the file."""
    bad_lines: list[BadLine]


def read_questions(data_dir: StrPath) -> list[Question]:
    """Read the questions that can be asked, and say on stderr which cannot."""
    return _read_and_note_refusals(data_dir).questions


def load_questions(
    data_dir: StrPath, versions: Iterable[str] = ("original",)
) -> list[dict[str, Any]]:
    """Read the lines of the given versions, as they stand in the file and in its order.

    A line that cannot be used is left out, with a note on stderr.
    """
    chosen = check_versions(versions)
    return [line for line in _read_and_note_refusals(data_dir).lines if line["version"] in chosen]


def _read_and_note_refusals(data_dir: StrPath) -> QuestionFile:
    file = read_question_file(data_dir)
    for bad_line in file.bad_lines:
        if bad_line.is_refused:
            Progress().note(str(bad_line))
    return file


def read_question_file(data_dir: StrPath) -> QuestionFile:
    """Read the questions that can be asked, and list the lines that are odd or refused."""
    path = benchmark_file(data_dir, QUESTIONS_FILE)
    bad_lines: list[BadLine] = []
    found: dict[tuple[str, str], tuple[Question, dict[str, Any]]] = {}
    for place, line in read_objects(path, bad_lines):
        try:
            question = Question.model_validate(line)
        except ValidationError as error:
            bad_lines.append(BadLine(id_of(line), first_problem(error, place), is_refused=True))
            continue
        _, first_line = found.setdefault((question.id, question.version), (question, line))
        if first_line != line:
            problem = f"{place}, field id: an earlier line has another {question.version} version."
            bad_lines.append(BadLine(question.id, problem, is_refused=True))
        for problem in _warnings_about(question, place):
            bad_lines.append(BadLine(question.id, problem, is_refused=False))
    # One bad version costs them all, since each is scored and fetched by way of the original.
    refused = {bad_line.id for bad_line in bad_lines if bad_line.is_refused}
    kept = [(question, line) for question, line in found.values() if question.id not in refused]
    if not kept:
        problems = [bad_line.problem for bad_line in bad_lines[:_MOST_PROBLEMS_SHOWN]]
        raise InputError("\n".join([f"{path} holds no question that can be asked.", *problems]))
    return QuestionFile([question for question, _ in kept], [line for _, line in kept], bad_lines)


def _warnings_about(question: Question, place: str) -> Iterator[str]:
    yield from misspellings(question, place)
    for number, field in enumerate(question.fields):
        if field.words != (field.alt or []):
            yield f"{place}, field fields[{number}].alt: some of its entries are not text."


def select_questions(
    questions: list[Question],
    ids: Iterable[str] | None = None,
    versions: Iterable[str] = VERSIONS,
) -> list[Question]:
    """Pick the questions asked for, in file order. An id that selects nothing is an error."""
    versions = check_versions(versions)
    chosen = [question for question in questions if question.version in versions]
    if ids is None:
        if not chosen:
            raise InputError(f"No question has the version {' or '.join(versions)}.")
        return chosen
    wanted = dict.fromkeys([ids] if isinstance(ids, str) else ids)
    if not wanted:
        raise InputError("The list of question ids is empty. Leave it out to take them all.")
    known = dict.fromkeys(question.id for question in questions)
    offered = {question.id for question in chosen}
    for name in wanted:
        if name not in known:
            raise unknown_name_error(
                "question id", name, known, "`earthrecord list` shows them all."
            )
        if name not in offered:
            has = [question.version for question in questions if question.id == name]
            raise InputError(
                f"Question {name!r} has no {' or '.join(versions)} version, only: {', '.join(has)}."
            )
    return [question for question in chosen if question.id in wanted]


def sites_of(chosen: Iterable[Question], questions: list[Question]) -> dict[str, str]:
    """Map each view that the chosen questions need to its site's view. Those come first."""
    originals = {q.id: q.view for q in questions if q.version == "original"}
    site_views = set(originals.values())
    sites: dict[str, str] = {}
    for question in chosen:
        if question.id not in originals:
            raise InputError(
                f"Question {question.id!r} has no original version, "
                f"so the site of its view {question.view!r} is not known."
            )
        site = originals[question.id]
        sites[site] = site
        sites.setdefault(question.view, question.view if question.view in site_views else site)
    return dict(sorted(sites.items(), key=lambda item: (item[0] != item[1], item)))


def views_by_site(sites: Mapping[str, str]) -> dict[str, list[str]]:
    """Turn a map from view to site into the list of each site's views, in the same order."""
    groups: dict[str, list[str]] = {}
    for view, site in sites.items():
        groups.setdefault(site, []).append(view)
    return groups
