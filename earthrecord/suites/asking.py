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
from earthrecord.suites.grading import Selection, SuiteOptions, select_items
from earthrecord.suites.predictions import Predictions
from earthrecord.suites.registry import download_instructions, open_suite
from earthrecord.suites.result import SuiteResult
from earthrecord.suites.suite import AskedSuite
from earthrecord.suites.tool_suite import ToolSuite
from earthrecord.suites.tool_work import ToolWork
from earthrecord.suites.work import ItemWork, ReplyWork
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
    selection, work, study = _open_study(name, model, options or SuiteOptions(), progress)
    study.run(progress)
    progress.note(f"The replies are in {study.folder.path}.")
    result = _unscored_result(selection, study)
    if study.missing:
        return result

    predictions, lines = Predictions(), []
    for key in study.keys:
        cells = work.row_of(study.runs[key])
        predictions.rows[key.question] = Row(f"The reply to {key.question}", cells)
        lines.append({work.suite.id_columns[0]: key.question, **cells})
    result.warnings.extend(work.notes(study.runs.values()))
    grading = selection.grade(predictions)
    return selection.add_figures(replace(result, predictions=lines), predictions, grading)


def preview_suite(
    name: str, model: str | ModelEntry, options: SuiteOptions | None = None
) -> Preview:
    """Say which replies `run_suite` would ask for, without asking any model.

    A dataset that is missing is fetched, since its items must be counted. A judge's verdicts are
    not counted.
    """
    _, work, study = _open_study(name, model, options or SuiteOptions(), Progress())
    preview = study.preview()
    if problem := work.missing_data(study.missing):
        preview.caveats.append(f"{problem} {download_instructions(work.suite)}")
    return preview


def _open_study(
    name: str, model: str | ModelEntry, options: SuiteOptions, progress: Progress
) -> tuple[Selection, ItemWork, Study]:
    """Load the suite, and read what its study folder already holds of the model."""
    entry, *others = resolve_models([model], options.config)
    if others or entry.is_baseline:
        raise InputError("A suite is put to one model at a time, and not to a baseline.")
    suite = open_suite(name, options.data_dir, options.settings, progress)
    work: ItemWork
    if isinstance(suite, ToolSuite):
        if options.sandbox == "none":
            raise InputError(f"{name} needs a sandbox, which keeps its tools from the gold files.")
        selection = select_items(name, suite, options, progress)
        work = ToolWork(name, suite, selection.items, selection.judge)
    elif isinstance(suite, AskedSuite):
        if entry.model.startswith("hf/"):
            raise InputError(
                "Inspect's hf provider takes no images. Serve the model, as with vLLM, and name it "
                "as openai-api/SERVICE/MODEL."
            )
        selection = select_items(name, suite, options, progress)
        work = ReplyWork(name, suite, selection.items, selection.judge)
    else:
        raise InputError(
            f"{name} can only be scored here, since its tools and data live elsewhere. "
            f"Run it with the authors' code, then: earthrecord suite score {name} PREDICTIONS"
        )
    entry = entry.with_defaults(**suite.generate)
    return selection, work, Study(work, [entry], selection.study_options)


def _unscored_result(selection: Selection, study: Study) -> SuiteResult:
    """Report how many replies there are, what they cost and how they ended."""
    runs = study.runs.values()
    attempts = [each for each in unscored_attempts(study.folder) if each.key in study.keys]
    endings = count_endings([run.model_dump() for run in runs], attempts)
    result = selection.empty_result(study.models[0].name)
    result.warnings.extend([*_reply_warnings(study), *ending_warnings(endings)])
    done = f"{len(runs):,} of {pluralize(len(study.keys), 'reply', 'replies')}"
    return replace(result, standing=f"{done}, {usage(runs)}", endings=endings)


def _reply_warnings(study: Study) -> Iterator[str]:
    """Warn of replies that are missing, empty or cut short, and of images that were shrunk."""
    runs = study.runs.values()
    if study.missing:
        yield from why_unfinished(study.cap, study.spent, study.faults, study.folder.path)
        yield "There are no figures until every item has its reply: a gap is not a wrong answer."
    without_reply = Counter(run.ending for run in runs if run.answer is None)
    for ending, count in without_reply.items():
        yield f"{pluralize(count, 'request')} ended by {ending.replace('_', ' ')}, with no reply."
    cut_count = sum(1 for run in runs if run.answer and run.answer.get("cut"))
    if cut_count:
        yield (
            f"{pluralize(cut_count, 'reply', 'replies')} met the limit of tokens. A model that "
            "reasons may need --reply-tokens, with another --name."
        )
    shrunk_count = sum(1 for run in runs if run.images_shrunk)
    if shrunk_count:
        yield f"For {pluralize(shrunk_count, 'item')}, images were shrunk to suit the provider."
