"""Putting a suite to a model, and scoring its replies."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from earthrecord.agent.models import ModelEntry, resolve_models
from earthrecord.analysis.endings import count_endings
from earthrecord.engine.endings import ending_warnings
from earthrecord.engine.preview import Preview
from earthrecord.engine.status import usage, why_unfinished
from earthrecord.engine.study import Study
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.attempts import unscored_attempts
from earthrecord.suites.grading import Scope, SuiteOptions
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.result import SuiteResult
from earthrecord.suites.suite import AskedSuite
from earthrecord.suites.work import SuiteWork
from earthrecord.support.formatting import pluralize
from earthrecord.support.sheets import Row


def run_suite(
    name: str,
    model: str | ModelEntry,
    options: SuiteOptions | None = None,
    progress: Progress | None = None,
) -> SuiteResult:
    """Ask the model for the replies that the study lacks, and score them once all are there."""
    progress = progress or Progress()
    scope, work, study = _open_study(name, model, options or SuiteOptions(), progress)
    study.run(progress)
    progress.note(f"The replies are in {study.folder.path}.")
    result = _unscored_result(scope, study)
    if study.missing:
        return result
    rows = {}
    for key in study.keys:
        text = (study.runs[key].answer or {}).get("text", "")
        rows[key.question] = work.suite.read_reply(work.items[key.question], text)
    lines = [{work.suite.id_columns[0]: item_id, **row} for item_id, row in rows.items()]
    predictions = Predictions({name: Row(f"The reply to {name}", rows[name]) for name in rows})
    return scope.graded(replace(result, predictions=lines), predictions)


def preview_suite(
    name: str, model: str | ModelEntry, options: SuiteOptions | None = None
) -> Preview:
    """Say which replies `run_suite` would ask for. A judge's verdicts are not counted."""
    _, _, study = _open_study(name, model, options or SuiteOptions(), Progress())
    return study.preview()


def _open_study(
    name: str, model: str | ModelEntry, options: SuiteOptions, progress: Progress
) -> tuple[Scope, SuiteWork, Study]:
    entry, *others = resolve_models([model], options.config)
    if others or entry.is_baseline:
        raise InputError("A suite is put to one model at a time, and not to a baseline.")
    if entry.model.startswith("hf/"):
        raise InputError(
            "Inspect's hf provider takes no images. Serve the model, as with vLLM, and name it "
            "as openai-api/SERVICE/MODEL."
        )
    scope = Scope(name, options, progress, asks=True)
    assert isinstance(scope.suite, AskedSuite)
    work = SuiteWork(name, scope.suite, scope.items, scope.judge)
    entry = entry.with_defaults(**scope.suite.generate)
    return scope, work, Study(work, [entry], scope.study_options)


def _unscored_result(scope: Scope, study: Study) -> SuiteResult:
    runs = study.runs.values()
    attempts = [each for each in unscored_attempts(study.folder) if each.key in study.keys]
    endings = count_endings([run.model_dump() for run in runs], attempts)
    result = scope.result(study.models[0].name)
    result.warnings.extend([*_caveats(study), *ending_warnings(endings)])
    done = f"{len(runs):,} of {pluralize(len(study.keys), 'reply', 'replies')}"
    return replace(result, standing=f"{done}, {usage(runs)}", endings=endings)


def _caveats(study: Study) -> Iterator[str]:
    runs = study.runs.values()
    if study.missing:
        yield from why_unfinished(study.cap, study.spent, study.faults, study.folder.path)
        yield "There are no figures until every item has its reply: a gap is not a wrong answer."
    for ending, number in Counter(run.ending for run in runs if run.answer is None).items():
        yield f"{pluralize(number, 'request')} ended by {ending.replace('_', ' ')}, with no reply."
    if cut := sum(bool(run.answer and run.answer.get("cut")) for run in runs):
        yield (
            f"{pluralize(cut, 'reply', 'replies')} met the limit of tokens. A model that reasons "
            "may need --reply-tokens, with another --name."
        )
    if shrunk := sum(bool(run.images_shrunk) for run in runs):
        yield f"For {pluralize(shrunk, 'item')}, images were shrunk to suit the provider."
