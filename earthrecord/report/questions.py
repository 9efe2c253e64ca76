"""The list of a benchmark's questions."""

from collections.abc import Iterator

from earthrecord.data import Question
from earthrecord.data.views import view_status
from earthrecord.files import StrPath
from earthrecord.report.blocks import Block, Table
from earthrecord.units import counted

_SHORT_CLASSES = {"insufficient_evidence": "no evidence"}


def question_list(questions: list[Question], data_dir: StrPath) -> Iterator[Block]:
    status = {view: view_status(data_dir, view) for view in {q.view for q in questions}}
    here = list(status.values()).count("here")
    yield Table(
        ("id", "version", "class", "task", "view", "question"),
        [
            (
                question.id,
                question.version,
                _SHORT_CLASSES.get(question.class_, question.class_),
                question.task or "",
                status[question.view],
                question.question,
            )
            for question in questions
        ],
        ends_in_prose=True,
    )
    answerable = {question.id: question.answerable for question in questions}
    pairs = sum(question.version != "original" for question in questions)
    yield (
        f"{counted(len(answerable), 'question')} ({sum(answerable.values()):,} answerable), "
        f"{counted(pairs, 'pair version')}. Views here: {here:,} of {len(status):,}."
    )
