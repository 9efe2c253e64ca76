"""Do the runs that a study lacks. Everything that can be checked is checked before the first."""

import shlex
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

from earthrecord.agent.models import ModelEntry
from earthrecord.data.views import View, open_views
from earthrecord.errors import PrerequisiteError, some_of
from earthrecord.progress import Progress
from earthrecord.records.claims import Claims
from earthrecord.records.protocol import adopt_protocol
from earthrecord.study.comparable import comparability
from earthrecord.study.feed import StudyFeed
from earthrecord.study.options import StudyOptions
from earthrecord.study.result import Spent, StudyResult
from earthrecord.study.sandboxes import prepare_sandbox, runs_at_once
from earthrecord.study.standing import Standing
from earthrecord.study.work import QuestionWork

_MOST_IDS_IN_A_COMMAND = 12


def run_study(
    model: str | ModelEntry, options: StudyOptions | None = None, progress: Progress | None = None
) -> StudyResult:
    """Run a model on the chosen questions, skipping the runs that `options.out` already has.

    Args:
        model: A name from models.yaml, `baseline/naive`, `baseline/careful`, or any Inspect model.

    Raises:
        InputError, PrerequisiteError: Before any model call, or when the provider refuses the key,
            the model or the quota. Faults and a reached cap are in the result instead.
    """
    return run_models([model], options, progress)[0]


def run_models(
    models: Iterable[str | ModelEntry],
    options: StudyOptions | None = None,
    progress: Progress | None = None,
) -> list[StudyResult]:
    """As `run_study`, for several models in turn. All are checked before the first is asked."""
    options, progress = options or StudyOptions(), progress or Progress()
    standing = Standing(models, options)
    _check_views_are_here(standing)
    here = [view for view, state in standing.view_states.items() if state == "here"]
    with open_views(options.data_dir, here, progress) as views:
        if views:
            standing.check_inputs(views)
        if not standing.missing:
            names = some_of([model.name for model in standing.models])
            total = f"{len(standing.items):,}"
            progress.note(f"Nothing to do: {standing.study.path} has all {total} runs of {names}.")
            return standing.results
        cap = standing.budget.reached_cap() or _do_missing(standing, views, progress)
    standing.budget.update()
    spent = Spent(standing.budget.tokens, standing.budget.cost_usd)
    return [replace(r, cap=cap if r.missing else None, spent=spent) for r in standing.results]


def _check_views_are_here(standing: Standing) -> None:
    if needs := standing.missing_views:
        folder = standing.plan.benchmark.folder
        views = [f"{view} ({standing.view_states[view]})" for view in needs]
        ids = list(dict.fromkeys(name for names in needs.values() for name in names))
        command = ["earthrecord", "download", "--data-dir", str(folder)]
        command += ["--ids", ",".join(ids)] if len(ids) <= _MOST_IDS_IN_A_COMMAND else []
        raise PrerequisiteError(
            f"{folder / 'views'} lacks {some_of(views)}, needed by {some_of(ids)}. "
            f"Add --available to run the other questions, or fetch the views:\n"
            f"  {shlex.join(command)}"
        )


def _do_missing(standing: Standing, views: dict[str, View], progress: Progress) -> str | None:
    """Gives the cap that stopped it, if one did."""
    from earthrecord.agent.connect import connect
    from earthrecord.agent.loops import load_agent
    from earthrecord.agent.runner import run_jobs

    options, study, agent = standing.options, standing.study, standing.agent
    entries = [result.model for result in standing.results if result.missing]
    models = {entry.id: connect(entry, options.server_wait_s) for entry in entries}
    if agent.own and agent.own.file:
        load_agent(agent.own)
    are_baselines = not agent.own and all(entry.is_baseline for entry in entries)
    choice = None
    if agent.needs_sandbox or any(standing.items[key].view for key in standing.missing):
        choice = prepare_sandbox(options, views, progress, agent.mounts, trusted_code=are_baselines)
    sandbox, conditions = (choice.spec, choice.conditions) if choice else (None, None)
    at_once = runs_at_once(options.max_samples, choice, progress, is_baseline=are_baselines)
    if not are_baselines:
        progress.note(comparability(standing, conditions, views))
    study.create()
    with closing(Claims(study)) as claims:
        for entry in entries:
            adopt_protocol(study, entry.id, standing.terms(entry, conditions), claims)
        done = [run for result in standing.results for run in result.runs.values()]
        label = standing.models[0].name if len(standing.models) == 1 else "All models"
        work = QuestionWork(standing, sandbox, views)
        with progress.bar(label, len(standing.items), unit="runs", done=len(done)) as bar:
            feed = StudyFeed(
                work, standing.missing, done, study, standing.budget, claims, progress, bar
            )
            run_jobs(feed, models, at_once)
    for result in standing.results:
        result.runs.update({k: run for k, run in feed.runs.items() if k.model == result.model.id})
        result.faults.update({k: f for k, f in feed.faults.items() if k.model == result.model.id})
    return feed.cap
