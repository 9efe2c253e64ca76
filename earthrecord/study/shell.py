"""A question's sandbox, opened by hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from earthrecord.agent.briefs import brief
from earthrecord.agent.program import ENVIRON, set_up_program, standard_prompt
from earthrecord.data.questions import read_questions, select_questions
from earthrecord.engine.own_agent import check_agent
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
    """Start the sandbox that an agent gets for a question, in the version that `options` names.

    With an agent in `options`, it also has that agent's files and variables. No model answers.
    """
    options = replace(options or StudyOptions(), ids=[question_id])
    progress = progress or Progress()
    questions = select_questions(read_questions(options.data_dir), options.ids, options.versions)
    if len(questions) > 1:
        raise InputError("A sandbox shows one version of a question. Name just one.")
    question, agent = questions[0], check_agent(options)
    with open_views(options.data_dir, [question.view], progress) as views:
        if agent.package:
            agent.package.fetch(progress)
        choice = prepare_sandbox(options, views, progress, agent.mounts)
        with start_sandbox(with_view(choice.spec, views[question.view], agent.mounts)) as sandbox:
            if agent.own and agent.own.is_program:
                asked, timeout_s = brief(question, "record"), options.limits.tool_timeout_s
                prompt = standard_prompt(asked)
                command = set_up_program(sandbox, agent.own, asked, prompt, "", timeout_s)
                sandbox.set_environ(ENVIRON)
                progress.note(f"No model answers here. A run starts the agent with: {command}")
            yield sandbox
