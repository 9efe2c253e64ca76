"""The sandbox of a study: choosing it, checking it against the views, and opening one by hand."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from earthrecord.data.questions import read_questions, select_questions
from earthrecord.data.views import View, open_views
from earthrecord.errors import InputError, PrerequisiteError
from earthrecord.files import hub_home, usable_cores
from earthrecord.progress import Progress
from earthrecord.sandbox import Mount, Sandbox, SandboxSpec, choose_sandbox, start_sandbox
from earthrecord.sandbox.backends import MOST_RUNS_AT_ONCE, Choice
from earthrecord.sandbox.spec import DATA
from earthrecord.sandbox.upkeep import clean
from earthrecord.study.options import StudyOptions
from earthrecord.units import counted, format_size


def with_view(spec: SandboxSpec, view: View | None, others: Sequence[Mount] = ()) -> SandboxSpec:
    data = [Mount(source=view.folder, target=DATA)] if view else []
    return spec.model_copy(update={"mounts": (*data, *others)})


def prepare_sandbox(
    options: StudyOptions,
    views: Mapping[str, View],
    progress: Progress,
    other_mounts: Sequence[Mount] = (),
    *,
    trusted_code: bool = False,
) -> Choice:
    wanted = SandboxSpec(
        backend=options.sandbox,
        image=options.image,
        resources=options.resources,
        gpus=options.gpus,
        hidden=tuple(Path(p).resolve() for p in (options.data_dir, options.out, hub_home())),
    )
    choice = choose_sandbox(
        with_view(wanted, next(iter(views.values()), None), other_mounts),
        trusted_code=trusted_code,
        build_image=options.build_image,
        progress=progress,
    )
    if removed := clean(options.data_dir, containers=choice.spec.backend == "docker"):
        progress.note(f"Removed {counted(removed, 'leftover')} of killed processes.")
    for view in views.values():
        _check_readable(choice.spec, view, options)
    return choice


def runs_at_once(
    asked: int | None, choice: Choice | None, progress: Progress, *, is_baseline: bool
) -> int:
    if is_baseline:  # it needs little memory and never waits; one more covers a sandbox's start
        return asked or usable_cores() + 1
    if choice is None:
        return asked or MOST_RUNS_AT_ONCE
    memory = format_size(choice.host_memory_bytes, base=1024)
    fits = f"the host's {memory} of memory hold {counted(choice.fitting_runs, 'full run')}"
    if asked and asked > choice.fitting_runs:
        progress.note(f"Note that {fits}: with {asked} at once, one may run short through another.")
    elif not asked and choice.fitting_runs < MOST_RUNS_AT_ONCE:
        progress.note(f"{choice.fitting_runs} at a time, since {fits}. --max-samples does more.")
    return asked or min(choice.fitting_runs, MOST_RUNS_AT_ONCE)


@contextmanager
def open_sandbox(
    question_id: str, options: StudyOptions | None = None, progress: Progress | None = None
) -> Iterator[Sandbox]:
    """The sandbox that an agent gets for a question, in the one version that `options` names."""
    options, progress = (
        replace(options or StudyOptions(), ids=[question_id]),
        progress or Progress(),
    )
    questions = select_questions(read_questions(options.data_dir), options.ids, options.versions)
    if len(questions) > 1:
        raise InputError("A sandbox shows one version of a question. Name just one.")
    with open_views(options.data_dir, [questions[0].view], progress) as views:
        choice = prepare_sandbox(options, views, progress)
        with start_sandbox(with_view(choice.spec, views[questions[0].view])) as sandbox:
            yield sandbox


def _check_readable(spec: SandboxSpec, view: View, options: StudyOptions) -> None:
    """By trying, since Docker Desktop and the backends without a daemon map the owner."""
    if view.private_file is None:
        return
    with start_sandbox(with_view(spec, view)) as sandbox:
        path = f"{sandbox.moved.get(DATA, DATA)}/{view.private_file}"
        if sandbox.run(["test", "-r", path]).status:
            folder = Path(options.data_dir, "views", view.name)
            raise PrerequisiteError(
                f"The sandbox's user may not read {view.private_file} in {folder}. "
                f"Run `chmod -R a+rX {folder}/`."
            )
