"""Do the runs that a study lacks. Everything that can be checked is checked before the first."""

import os
from pathlib import Path

from earthrecord.agent.models import ModelEntry, resolve_model
from earthrecord.data.views import View, has_view, open_views
from earthrecord.errors import InputError, PrerequisiteError, some_of
from earthrecord.progress import Progress
from earthrecord.records import Conditions, StudyFolder
from earthrecord.records.protocol import adopt_protocol, changed_protocol, check_protocol
from earthrecord.sandbox import Mount, SandboxSpec, choose_sandbox
from earthrecord.sandbox.backends import check_backend_name
from earthrecord.sandbox.spec import DATA
from earthrecord.study.feed import StudyFeed
from earthrecord.study.options import StudyOptions
from earthrecord.study.plan import Item, Plan, make_plan
from earthrecord.study.result import StudyResult
from earthrecord.study.terms import changed_inputs, protocol_terms

_RUNS_AT_ONCE = 8


def run_study(
    model: str | ModelEntry, options: StudyOptions | None = None, progress: Progress | None = None
) -> StudyResult:
    """Run a model on the chosen questions, skipping the runs that `options.out` already has.

    Args:
        model: A name from models.yaml, `baseline/naive`, `baseline/careful`, or any Inspect model.

    Raises:
        InputError, PrerequisiteError: Before any model call. Faults are in the result instead.
    """
    options, progress = options or StudyOptions(), progress or Progress()
    entry = resolve_model(model, options.config) if isinstance(model, str) else model
    check_backend_name(options.sandbox)
    if options.max_samples is not None and options.max_samples < 1:
        raise InputError(f"Runs at once must be at least 1, not {options.max_samples}.")
    plan = make_plan(options)
    study = StudyFolder(options.out)
    check_protocol(study, entry.id, protocol_terms(entry, plan, options))

    planned = dict(plan.runs(entry.id))
    recorded = list(study.runs(entry.id))
    done = {run.key: run for run in recorded if run.key in planned}
    result = StudyResult(entry, plan, study.path, done, faults={})
    views = _views(plan, [planned[key] for key in result.missing], progress)
    if changes := changed_inputs(recorded, plan, views):
        raise changed_protocol(study, entry.id, changes)
    if result.missing:
        _do_missing(result, options, views, progress)
    else:
        progress.note(f"Nothing to do: {study.path} has all {len(done):,} runs of {entry.name}.")
    return result


def _views(plan: Plan, to_do: list[Item], progress: Progress) -> dict[str, View]:
    """The plan's views that are here. One whose runs are all done may have been removed."""
    folder = plan.benchmark.folder
    names = dict.fromkeys(item.view for item in plan.items if item.view)
    absent = {name for name in names if not has_view(folder, name)}
    if blocked := [item.question for item in to_do if item.view in absent]:
        raise PrerequisiteError(
            f"{folder / 'views'} lacks {some_of(list(dict.fromkeys(q.view for q in blocked)))}, "
            f"needed by {some_of(list(dict.fromkeys(q.id for q in blocked)))}. "
            "Unpack each site's archive with `mkdir -p views/NAME && tar -xf NAME.tar -C "
            "views/NAME`, or choose other questions with --ids."
        )
    return open_views(folder, [name for name in names if name not in absent], progress)


def _do_missing(
    result: StudyResult, options: StudyOptions, views: dict[str, View], progress: Progress
) -> None:
    from earthrecord.agent.connect import connect
    from earthrecord.agent.runner import run_jobs

    entry, study = result.model, StudyFolder(result.folder)
    # A baseline never waits for a model; one run more than cores covers a sandbox's start.
    usual = (os.cpu_count() or 1) + 1 if entry.is_baseline else _RUNS_AT_ONCE
    at_once = options.max_samples or usual
    model = connect(entry, at_once)
    sandbox, conditions = _sandbox(entry, options, views, progress) if views else (None, None)
    study.create()
    adopt_protocol(study, entry.id, protocol_terms(entry, result.plan, options, conditions))
    total = len(result.plan.items) * result.plan.passes
    with progress.bar(entry.name, total, unit="runs", done=len(result.runs)) as bar:
        run_jobs(StudyFeed(result, options.limits, sandbox, views, progress, bar), model, at_once)


def _sandbox(
    entry: ModelEntry, options: StudyOptions, views: dict[str, View], progress: Progress
) -> tuple[SandboxSpec, Conditions]:
    wanted = SandboxSpec(
        backend=options.sandbox,
        image=options.image,
        resources=options.resources,
        mounts=(Mount(source=next(iter(views.values())).folder, target=DATA),),
        hidden=(Path(options.data_dir).resolve(), Path(options.out).resolve()),
    )
    return choose_sandbox(
        wanted, trusted_code=entry.is_baseline, build_image=options.build_image, progress=progress
    )
