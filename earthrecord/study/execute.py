"""Do the runs that a study lacks. Everything that can be checked is checked before the first."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from earthrecord.agent.models import SELF_TRAINING, ModelEntry
from earthrecord.data.views import View, open_views
from earthrecord.download.shelf import Shelf
from earthrecord.errors import InputError, PrerequisiteError, needs_extra, some_of
from earthrecord.progress import Progress
from earthrecord.records import Conditions
from earthrecord.records.claims import Claims
from earthrecord.study.comparable import comparability_notice
from earthrecord.study.feed import StudyFeed
from earthrecord.study.machine import prepare_machine
from earthrecord.study.options import StudyOptions
from earthrecord.study.recorder import Recorder
from earthrecord.study.redo import set_aside
from earthrecord.study.result import Spent, StudyResult
from earthrecord.study.standing import Standing
from earthrecord.study.work import FetchingWork, QuestionWork

_MOST_IDS_IN_A_COMMAND = 12


def run_study(
    model: str | ModelEntry, options: StudyOptions | None = None, progress: Progress | None = None
) -> StudyResult:
    """Run a model on the chosen questions, skipping the runs that `options.out` already has.

    Args:
        model: A name from models.yaml, `baseline/naive`, `baseline/careful`, or any Inspect model.

    Raises:
        InputError, PrerequisiteError: Before any model call, or when the requests show a wrong
            set-up, such as a bad key. Faults and a reached cap are in the result instead.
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
    if any(model.model == SELF_TRAINING for model in standing.models):
        raise InputError(f"{SELF_TRAINING} answers no questions. See `earthrecord verifier`.")
    for warning in standing.plan.warnings():
        progress.note(warning)
    with ExitStack() as stack:
        views: dict[str, View] = {}
        if not (options.cluster or (options.fetch and standing.missing)):
            _check_views_are_here(standing)
            here = [view for view, state in standing.view_states.items() if state == "here"]
            opened = open_views(options.data_dir, here, progress, standing.view_hashes)
            views = stack.enter_context(opened)
        if views:
            standing.check_inputs({name: view.sha256 for name, view in views.items()})
        if not standing.missing:
            names = some_of([model.name for model in standing.models])
            total = f"{len(standing.items):,}"
            progress.note(f"Nothing to do: {standing.study.path} has all {total} runs of {names}.")
            return standing.results
        cap = standing.budget.reached_cap()
        if not cap and options.cluster:
            cap = _run_on_cluster(standing, progress)
        elif not cap:
            cap = _run_here(standing, views, progress, stack)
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
            f"Add --fetch, or --available to run the other questions; or download them:\n"
            f"  {shlex.join(command)}"
        )


def _run_here(
    standing: Standing, views: dict[str, View], progress: Progress, stack: ExitStack
) -> str | None:
    """Gives the cap that stopped it, if one did."""
    options, origin = standing.options, standing.origin
    needed = {view for key in standing.missing if (view := standing.items[key].view)}
    entries = [result.model for result in standing.results if result.missing]
    machine = prepare_machine(
        entries, options, standing.agent, views, progress, needs_sandbox=bool(needed)
    )
    work = QuestionWork(standing, machine.spec, views)
    if origin and needed:
        shelf = Shelf(options.data_dir, origin, options.max_disk_bytes, progress)
        stack.callback(shelf.stop)
        shelf.check_fits(needed)
        work = FetchingWork(standing, machine.spec, shelf, progress)
    with _feeding(work, machine.conditions, views, progress) as feed:
        if isinstance(work, FetchingWork):
            stack.enter_context(work.fetching())
        machine.run(feed)
    return feed.cap


def _run_on_cluster(standing: Standing, progress: Progress) -> str | None:
    needs_extra("cluster", "distributed")
    from earthrecord.study.cluster.coordinator import coordinating

    with coordinating(standing, progress) as coordinator:
        conditions = coordinator.await_workers()
        with _feeding(coordinator.work, conditions, {}, progress) as feed:
            coordinator.run(feed)
    return feed.cap


@contextmanager
def _feeding(
    work: QuestionWork, conditions: Conditions | None, views: dict[str, View], progress: Progress
) -> Iterator[StudyFeed]:
    standing, study = work.standing, work.standing.study
    if not standing.are_baselines:
        progress.note(comparability_notice(standing, conditions, views))
    study.create()
    with closing(Claims(study)) as claims, closing(Recorder(study, progress)) as recorder:
        for model in (result.model for result in standing.results if result.missing):
            recorder.adopt_protocol(model.id, standing.terms(model, conditions), claims)
        set_aside(standing.to_redo.values(), study, claims, progress)
        done = [run for result in standing.results for run in result.runs.values()]
        label = standing.models[0].name if len(standing.models) == 1 else "All models"
        with progress.bar(label, len(standing.items), unit="runs", done=len(done)) as bar:
            feed = StudyFeed(
                work, work.keys, done, recorder, standing.budget, claims, progress, bar
            )
            yield feed
    feed.raise_setup_problems()
    for result in standing.results:
        result.runs.update({k: run for k, run in feed.runs.items() if k.model == result.model.id})
        result.faults.update({k: f for k, f in feed.faults.items() if k.model == result.model.id})
