"""What `list` prints."""

from collections.abc import Iterator

from earthrecord.data import Question
from earthrecord.render.blocks import Block, Table
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import pluralize
from earthrecord.views.opening import view_status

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
        f"{pluralize(len(answerable), 'question')} ({sum(answerable.values()):,} answerable), "
        f"{pluralize(pairs, 'pair version')}. Views here: {here:,} of {len(status):,}."
    )
