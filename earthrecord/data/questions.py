"""questions.jsonl: what an agent is asked. Nothing here gives an answer away."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from earthrecord.data.text import Line, read_json_lines, validated
from earthrecord.errors import InputError, MissingDataError, unknown
from earthrecord.files import StrPath

QUESTIONS_FILE = "questions.jsonl"
VERSIONS = ("original", "altered", "placebo")
ANSWERABLE_CLASSES = ("computable", "recognition")
CLASSES = (*ANSWERABLE_CLASSES, "insufficient_evidence")
COMMON_ANSWER_FIELDS = ("confidence", "datasets_used", "method_summary", "caveats")


def _folder_name(name: str) -> str:
    if not name or name.startswith(".") or any(character in name for character in "/\\\0"):
        raise ValueError(f"{name!r} is not the plain name of a folder under views/")
    return name


class AnswerField(Line, frozen=True):
    """One value that the agent is asked for."""

    name: Annotated[str, Field(min_length=1)]
    kind: str
    desc: str | None = None
    options: list[Any] | None = None
    enum: list[Any] | None = None
    alt: list[str] | None = None
    """Words allowed in place of a number."""

    @property
    def choices(self) -> list[str]:
        # The scorer compares choices as text, so the option 2 can be offered as "2".
        return [str(choice) for choice in self.options or self.enum or []]


class Question(Line, frozen=True):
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

    @property
    def answerable(self) -> bool:
        return self.class_ in ANSWERABLE_CLASSES

    @property
    def reference_id(self) -> str:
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
            raise unknown("class", name, CLASSES)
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
    chosen = (versions,) if isinstance(versions, str) else tuple(versions)
    for version in chosen:
        if version not in VERSIONS:
            raise unknown("version", version, VERSIONS)
    return chosen


def benchmark_file(data_dir: StrPath, name: str) -> Path:
    path = Path(data_dir, name)
    if not path.exists():
        raise MissingDataError(
            f"{path} does not exist. Fetch it with `earthrecord download --metadata-only`, "
            "or point --data-dir at a benchmark's folder. `earthrecord demo` makes one: demo/data."
        )
    return path


def read_questions(data_dir: StrPath) -> list[Question]:
    """Every line, validated, in file order."""
    return [question for question, _ in _read(data_dir)]


def load_questions(
    data_dir: StrPath, versions: Iterable[str] = ("original",)
) -> list[dict[str, Any]]:
    """The lines of the given versions, as they stand in the file and in its order."""
    chosen = check_versions(versions)
    return [line for question, line in _read(data_dir) if question.version in chosen]


def _read(data_dir: StrPath) -> list[tuple[Question, dict[str, Any]]]:
    path = benchmark_file(data_dir, QUESTIONS_FILE)
    first_line: dict[tuple[str, str], int] = {}
    lines = []
    for number, line in read_json_lines(path):
        question = validated(Question, line, f"{path}, line {number}")
        first = first_line.setdefault((question.id, question.version), number)
        if first != number:
            raise InputError(
                f"{path}, line {number}, field id: the {question.version} version of "
                f"{question.id!r} is already on line {first}."
            )
        lines.append((question, line))
    if not lines:
        raise InputError(f"{path} holds no question.")
    return lines


def select_questions(
    questions: list[Question],
    ids: Iterable[str] | None = None,
    versions: Iterable[str] = VERSIONS,
) -> list[Question]:
    """The lines asked for, in file order. An id that selects nothing is an error."""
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
            raise unknown("question id", name, known, "`earthrecord list` shows them all.")
        if name not in offered:
            has = [question.version for question in questions if question.id == name]
            raise InputError(
                f"Question {name!r} has no {' or '.join(versions)} version, only: {', '.join(has)}."
            )
    return [question for question in chosen if question.id in wanted]


def sites_of(chosen: Iterable[Question], questions: list[Question]) -> dict[str, str]:
    """Each view that the chosen lines need, with its site view. Site views come first."""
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
