"""A question's sandbox, opened by hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from earthrecord.data.questions import read_questions, select_questions
from earthrecord.engine.sandboxes import prepare_sandbox, with_view
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.sandbox import Sandbox, start_sandbox
from earthrecord.study.options import StudyOptions
from earthrecord.views.opening import open_views


@contextmanager
def open_sandbox(
    question_id: str, options: StudyOptions | None = None, progress: Progress | None = None
) -> Iterator[Sandbox]:
    """Start the sandbox that an agent gets for a question, in the version that `options` names."""
    options = replace(options or StudyOptions(), ids=[question_id])
    progress = progress or Progress()
    questions = select_questions(read_questions(options.data_dir), options.ids, options.versions)
    if len(questions) > 1:
        raise InputError("A sandbox shows one version of a question. Name just one.")
    with open_views(options.data_dir, [questions[0].view], progress) as views:
        choice = prepare_sandbox(options, views, progress)
        with start_sandbox(with_view(choice.spec, views[questions[0].view])) as sandbox:
            yield sandbox
