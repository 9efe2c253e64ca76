"""An agent at a task; then, once, the test."""

from pathlib import Path

from earthrecord.agent.models import SELF_TRAINING, ModelEntry, resolve_models
from earthrecord.engine.sandboxes import prepare_sandbox
from earthrecord.engine.status import why_unfinished
from earthrecord.engine.study import Study
from earthrecord.errors import InputError
from earthrecord.progress import Progress
from earthrecord.records.run import timestamp
from earthrecord.support.checks import unknown
from earthrecord.support.files import StrPath
from earthrecord.verifier.lineage import Final, Tested, best_of
from earthrecord.verifier.options import VerifierOptions, engine_options, with_task_defaults
from earthrecord.verifier.result import VerifierResult, load_result
from earthrecord.verifier.sealed import Grader, Verdict
from earthrecord.verifier.task import SEALED, Task, read_rules
from earthrecord.verifier.work import TaskWork


def run_task(
    task: StrPath,
    model: str | ModelEntry,
    options: VerifierOptions | None = None,
    progress: Progress | None = None,
) -> VerifierResult:
    """Give the agent the rest of its budget, then score its best pipeline on the test split.

    A finished task is only reported. Faults and a reached cap are in the result.
    """
    loaded, progress = Task.load(task), progress or Progress()
    options = with_task_defaults(options or VerifierOptions(), loaded)
    entry, *others = resolve_models([model], options.config)
    if others or (entry.is_baseline and entry.model != SELF_TRAINING):
        raise InputError(f"A task takes one model. The one that needs no key is {SELF_TRAINING}.")
    work = TaskWork(loaded, entry, options, progress)
    lineage = work.lineage
    with lineage.held():
        study = Study(work, [entry], work.engine_options)
        work.restart_clock_if_new()
        if options.finish and not (study.runs or best_of(lineage.submissions(), 1)):
            raise InputError(f"There is nothing to finish: {entry.id} has no verified pipeline.")
        if not _has_agent_ended(work, study):
            study.run(progress)
        if _has_agent_ended(work, study) and not lineage.tested:
            _test(work, study, progress)
    result = load_result(loaded.folder, entry.id, options.out)
    if not lineage.final:
        result.warnings.extend(
            why_unfinished(study.cap, study.spent, study.faults, study.folder.path)
        )
    return result


def _has_agent_ended(work: TaskWork, study: Study) -> bool:
    return bool(work.lineage.final or work.options.finish or study.runs or work.seconds_left < 1)


def _test(work: TaskWork, study: Study, progress: Progress) -> None:
    """Choose the final pipeline and score it. This needs no model, and so no key."""
    lineage, grader = work.lineage, work.grader
    if grader is None:
        choice = prepare_sandbox(
            study.options, {}, progress, work.agent.mounts, trusted_code=study.are_baselines
        )
        study.check_protocol(work.model, choice.conditions)
        grader = work.make_grader(choice.spec)
    final = lineage.final
    if final is None:
        best = best_of(lineage.submissions(), work.task.rules.sign)
        sha256, n = (best.submission_sha256, best.n) if best else (lineage.left, None)
        final = Final(submission_sha256=sha256, n=n)
        lineage.set_final(final)
    verdict = Verdict("invalid_submission")
    if final.submission_sha256:
        progress.note("Scoring the final pipeline on the test split.")
        verdict = grader.grade(lineage.pipeline(final.submission_sha256), "test")
    lineage.set_tested(Tested(status=verdict.status, score=verdict.score, finished_at=timestamp()))


def grade_pipeline(
    task: StrPath,
    pipeline: StrPath,
    split: str = "validation",
    options: VerifierOptions | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """Score a pipeline of one's own as the verifier would. Nothing is recorded.

    Args:
        task: A task's folder, or its folder `tests` alone.
    """
    options, sealed = options or VerifierOptions(), Path(task)
    if split not in ("validation", "test"):
        raise unknown("split", split, ("validation", "test"))
    if not (sealed / split).is_dir():
        options, sealed = with_task_defaults(options, Task.load(task)), sealed / SEALED
    if sealed.resolve().is_relative_to(Path(pipeline).resolve()):
        raise InputError(f"{pipeline} holds the labels. Put the pipeline in a folder of its own.")
    rules = read_rules(sealed)
    choice = prepare_sandbox(
        engine_options(options, Path(task), Path(task)), {}, progress or Progress()
    )
    grader = Grader(sealed, rules, choice.spec, options.pipeline_timeout_s or 3600)
    return grader.grade(Path(pipeline), split)
