"""The list of a benchmark's questions."""

from collections.abc import Iterator

from earthrecord.data import Question
from earthrecord.data.views import has_view
from earthrecord.files import StrPath
from earthrecord.report.terminal import Block, Table
from earthrecord.units import counted

_SHORT_CLASSES = {"insufficient_evidence": "no evidence"}


def question_list(questions: list[Question], data_dir: StrPath) -> Iterator[Block]:
    here = {view: has_view(data_dir, view) for view in {question.view for question in questions}}
    yield Table(
        ("id", "version", "class", "task", "view", "question"),
        [
            (
                question.id,
                question.version,
                _SHORT_CLASSES.get(question.class_, question.class_),
                question.task or "",
                "here" if here[question.view] else "missing",
                question.question,
            )
            for question in questions
        ],
    )
    answerable = {question.id: question.answerable for question in questions}
    pairs = sum(question.version != "original" for question in questions)
    yield (
        f"{counted(len(answerable), 'question')} ({sum(answerable.values()):,} answerable), "
        f"{counted(pairs, 'pair version')}. Views here: {sum(here.values()):,} of {len(here):,}."
    )
