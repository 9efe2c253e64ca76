"""Running and previewing a study of EarthRecord."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from earthrecord.agent.models import SELF_TRAINING, ModelEntry, resolve_models
from earthrecord.agent.prices import quote, require_prices, with_price
from earthrecord.agent.rates import ListPrice
from earthrecord.analysis.loading import KEY_FIELDS, load_runs
from earthrecord.download import DownloadOptions, download
from earthrecord.engine.estimates import PastRun
from earthrecord.engine.preview import Preview, preview
from earthrecord.engine.study import Study
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records import RunKey, StudyFolder, Tokens
from earthrecord.records.protocol import COST_LIMIT, read_protocol
from earthrecord.study.options import StudyOptions
from earthrecord.study.plan import Plan, make_plan
from earthrecord.study.result import StudyResult
from earthrecord.study.work import QuestionWork
from earthrecord.support.files import StrPath
from earthrecord.support.formatting import format_list, pluralize
from earthrecord.support.text import validated
from earthrecord.views.published import PUBLISHED_FOLDER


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
    """Run several models in turn, as `run_study` does one. All are checked before any is asked."""
    options, progress = options or StudyOptions(), progress or Progress()
    entries = _models_within_limits(models, options)
    if any(model.model == SELF_TRAINING for model in entries):
        raise InputError(f"{SELF_TRAINING} answers no questions. See `earthrecord verifier`.")
    plan = _fetch_and_plan(options)
    study = Study(QuestionWork(plan, options, progress), entries, options)
    for warning in plan.warnings():
        progress.note(warning)
    had_work = bool(study.missing)
    study.run(progress)
    if not had_work:
        names = format_list([model.name for model in entries])
        runs = pluralize(len(study.keys), "run")
        progress.note(f"Nothing to do: {study.folder.path} has the {runs} of {names}.")
    return [_result_of(model, plan, study) for model in study.models]


def preview_study(
    models: Iterable[str | ModelEntry], options: StudyOptions | None = None
) -> Preview:
    """Say what `run_models` would do. This needs no key, and writes nothing to the study."""
    options = options or StudyOptions()
    entries = _models_within_limits(models, options)
    study = Study(QuestionWork(_fetch_and_plan(options), options), entries, options)
    return preview(study, _published_runs(options.data_dir), options.limits)


def _published_runs(data_dir: StrPath) -> Iterator[PastRun]:
    """Read the published runs, if they have been downloaded."""
    path = Path(data_dir, PUBLISHED_FOLDER, "runs.jsonl.gz")
    if not path.exists():
        return
    for run in load_runs(path):
        counts = run.get("input_tokens"), run.get("output_tokens")
        tokens = None if None in counts else Tokens(run["input_tokens"], run["output_tokens"])
        key = RunKey(*(run[name] for name in KEY_FIELDS))
        yield PastRun(key, tokens, run.get("working_time_s"), is_published=True)


def _models_within_limits(
    models: Iterable[str | ModelEntry], options: StudyOptions
) -> list[ModelEntry]:
    """Find the models, and refuse limits that could not be held for them."""
    entries = resolve_models(models, options.config)
    if options.limits.cost_usd:
        folder = StudyFolder(options.out)
        entries = [_with_price_of_cost_limit(entry, folder) for entry in entries]
        require_prices(entries, "--cost-limit", "--token-limit")
    if options.limits.compact_at_tokens and (options.agent or options.agent_command):
        raise InputError(
            "--compact-at is for the built-in loop. Any other agent manages its own context."
        )
    return entries


def _with_price_of_cost_limit(entry: ModelEntry, folder: StudyFolder) -> ModelEntry:
    """Price a model for a cost limit. A list price stays the one with which its runs began."""
    stored = read_protocol(folder, entry.id).get(COST_LIMIT, {}).get("price") or {}
    if (
        "rates" in stored
        and not entry.price
        and quote(entry).provider
        and folder.has_runs(entry.id)
    ):
        source = "the list price with which the study began, which its cost limit keeps"
        price = validated(ListPrice, stored | {"source": source}, f"The protocol of {entry.id}")
        entry = entry.model_copy(update={"price": price})
    return with_price(entry, is_required=True)


def _fetch_and_plan(options: StudyOptions) -> Plan:
    """Plan the runs. With `fetch`, download the questions and references first."""
    if options.fetch:
        wanted = DownloadOptions(
            data_dir=options.data_dir, source=options.source, metadata_only=True
        )
        download(wanted, Progress(quiet=True))
    elif options.source or options.max_disk_bytes is not None:
        raise InputError("--source and --max-disk go with --fetch.")
    return make_plan(options)


def _result_of(model: ModelEntry, plan: Plan, study: Study) -> StudyResult:
    return StudyResult(
        model,
        plan,
        study.folder.path,
        runs={key: run for key, run in study.runs.items() if key.model == model.id},
        faults={key: fault for key, fault in study.faults.items() if key.model == model.id},
        cap=study.cap if model in study.unfinished_models else None,
        spent=study.spent,
    )
