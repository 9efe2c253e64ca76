"""Do the runs that a study lacks. Everything that can be checked is checked before the first."""

import shlex

from earthrecord.agent.models import ModelEntry, resolve_model
from earthrecord.data.views import View, open_views, view_status
from earthrecord.errors import InputError, PrerequisiteError, some_of
from earthrecord.progress import Progress
from earthrecord.records import StudyFolder
from earthrecord.records.protocol import adopt_protocol, changed_protocol, check_protocol
from earthrecord.sandbox.backends import check_backend_name
from earthrecord.study.feed import StudyFeed
from earthrecord.study.options import StudyOptions
from earthrecord.study.plan import Item, Plan, make_plan
from earthrecord.study.result import StudyResult
from earthrecord.study.sandboxes import prepare_sandbox, runs_at_once
from earthrecord.study.terms import changed_inputs, protocol_terms

_MOST_IDS_IN_A_COMMAND = 12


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
    names = _views_here(plan, [planned[key] for key in result.missing])
    with open_views(options.data_dir, names, progress) as views:
        if changes := changed_inputs(recorded, plan, views):
            raise changed_protocol(study, entry.id, changes)
        if result.missing:
            _do_missing(result, options, views, progress)
        else:
            progress.note(
                f"Nothing to do: {study.path} has all {len(done):,} runs of {entry.name}."
            )
    return result


def _views_here(plan: Plan, to_do: list[Item]) -> list[str]:
    """The plan's views that are here. One whose runs are all done may have been removed."""
    folder = plan.benchmark.folder
    status = {item.view: view_status(folder, item.view) for item in plan.items if item.view}
    if blocked := [i.question for i in to_do if i.view and status[i.view] != "here"]:
        views = [f"{view} ({status[view]})" for view in dict.fromkeys(q.view for q in blocked)]
        ids = list(dict.fromkeys(question.id for question in blocked))
        command = ["earthrecord", "download", "--data-dir", str(folder)]
        command += ["--ids", ",".join(ids)] if len(ids) <= _MOST_IDS_IN_A_COMMAND else []
        raise PrerequisiteError(
            f"{folder / 'views'} lacks {some_of(views)}, needed by {some_of(ids)}. "
            f"Add --available to run the other questions, or fetch the views:\n"
            f"  {shlex.join(command)}"
        )
    return [view for view in status if status[view] == "here"]


def _do_missing(
    result: StudyResult, options: StudyOptions, views: dict[str, View], progress: Progress
) -> None:
    from earthrecord.agent.connect import connect
    from earthrecord.agent.runner import run_jobs

    entry, study = result.model, StudyFolder(result.folder)
    model = connect(entry)
    choice = None
    if views:
        choice = prepare_sandbox(options, views, progress, trusted_code=entry.is_baseline)
    sandbox, conditions = (choice.spec, choice.conditions) if choice else (None, None)
    at_once = runs_at_once(options.max_samples, choice, progress, is_baseline=entry.is_baseline)
    study.create()
    adopt_protocol(study, entry.id, protocol_terms(entry, result.plan, options, conditions))
    total = len(result.plan.items) * result.plan.passes
    with progress.bar(entry.name, total, unit="runs", done=len(result.runs)) as bar:
        run_jobs(StudyFeed(result, options.limits, sandbox, views, progress, bar), model, at_once)
