"""Running an agent at a task, and then scoring its final pipeline on the test split, once."""

from pathlib import Path

from earthrecord.agent.models import SELF_TRAINING, ModelEntry, resolve_models
from earthrecord.engine.sandboxes import prepare_sandbox
from earthrecord.engine.status import why_unfinished
from earthrecord.engine.study import Study
from earthrecord.errors import EarthRecordError, InputError
from earthrecord.progress import Progress
from earthrecord.records.protocol import read_protocol
from earthrecord.records.run import timestamp
from earthrecord.support.checks import unknown_name_error
from earthrecord.support.files import StrPath
from earthrecord.verifier.grader import Grade, Grader
from earthrecord.verifier.lineage import FinalPipeline, FinalScore, Lineage, best_of
from earthrecord.verifier.options import VerifierOptions, engine_options, with_task_defaults
from earthrecord.verifier.result import VerifierResult, load_result
from earthrecord.verifier.task import TESTS_FOLDER, Task, read_rules
from earthrecord.verifier.work import TaskWork


def run_task(
    task: StrPath,
    model: str | ModelEntry,
    options: VerifierOptions | None = None,
    progress: Progress | None = None,
) -> VerifierResult:
    """Give the agent the rest of its budget, then score its best pipeline on the test split.

    A finished task asks the model nothing. Faults and a reached cap are in the result.
    """
    loaded, progress = Task.load(task), progress or Progress()
    options = with_task_defaults(options or VerifierOptions(), loaded)
    entry, *others = resolve_models([model], options.config)
    if others or (entry.is_baseline and entry.model != SELF_TRAINING):
        raise InputError(f"A task takes one model. The one that needs no key is {SELF_TRAINING}.")
    work = TaskWork(loaded, entry, options, progress)
    lineage = work.lineage
    with lineage.locked():
        study = Study(work, [entry], work.engine_options)
        work.restart_clock_if_new()
        best = best_of(lineage.submissions(), loaded.rules.sign)
        if options.finish and not (study.runs or best):
            raise InputError(f"There is nothing to finish: {entry.id} has no verified pipeline.")
        if not _has_agent_ended(work, study):
            study.run(progress)
        if _has_agent_ended(work, study) and not (lineage.tested and lineage.starter):
            _finish(work, study, progress)
    if study.cap and not read_protocol(study.folder, entry.id):
        # The cap had been reached before this model could start, so nothing of it is stored.
        result = VerifierResult(loaded, entry.id, lineage.path, [], 0.0, None, None, [])
    else:
        result = load_result(loaded.folder, entry.id, options.out)
    if not lineage.final:
        result.warnings.extend(
            why_unfinished(study.cap, study.spent, study.faults, study.folder.path)
        )
    return result


def _has_agent_ended(work: TaskWork, study: Study) -> bool:
    return bool(work.lineage.final or work.options.finish or study.runs or work.seconds_left < 1)


def _finish(work: TaskWork, study: Study, progress: Progress) -> None:
    """Test the final pipeline, and then the starter that it is to be compared with."""
    lineage, grader = work.lineage, work.grader
    if not lineage.tested:
        grader = grader or _prepare_grader(work, study, progress)
        if not _has_agent_ended(work, study):  # another environment has restarted the clock
            return
        _score_on_test(lineage, grader, progress)
    try:
        grader = grader or _prepare_grader(work, study, progress)
        progress.note("Scoring the starter on the test split.")
        grade = grader.grade(work.task.harness / "starter", "test")
    except EarthRecordError as error:  # the run's own result is whole without it
        progress.note(f"The starter has no score yet. {error}")
        return
    lineage.set_starter(FinalScore(status=grade.status, score=grade.score, finished_at=timestamp()))


def _prepare_grader(work: TaskWork, study: Study, progress: Progress) -> Grader:
    """Choose a sandbox for the test alone, which needs no agent, no model and no key."""
    choice = prepare_sandbox(study.options, {}, progress, trusted_code=study.are_baselines)
    study.check_protocol(work.model, choice.conditions)
    work.restart_clock_if_new(choice.conditions)
    return work.make_grader(choice.spec)


def _score_on_test(lineage: Lineage, grader: Grader, progress: Progress) -> None:
    """Choose the final pipeline unless that has been done, and record its test score."""
    final = lineage.final
    if final is None:
        if best := best_of(lineage.submissions(), grader.rules.sign):
            final = FinalPipeline(submission_sha256=best.submission_sha256, n=best.n)
        else:
            final = FinalPipeline(submission_sha256=lineage.unverified_sha256, n=None)
        lineage.set_final(final)
    if final.submission_sha256:
        progress.note("Scoring the final pipeline on the test split.")
        grade = grader.grade(lineage.pipeline(final.submission_sha256), "test")
    else:
        grade = Grade("invalid_submission")
    lineage.set_tested(FinalScore(status=grade.status, score=grade.score, finished_at=timestamp()))


def grade_pipeline(
    task: StrPath,
    pipeline: StrPath,
    split: str = "validation",
    options: VerifierOptions | None = None,
    progress: Progress | None = None,
) -> Grade:
    """Score a pipeline of one's own as the verifier would. Nothing is recorded.

    Args:
        task: A task's folder, or its folder `tests` alone.
    """
    options = options or VerifierOptions()
    if split not in ("validation", "test"):
        raise unknown_name_error("split", split, ("validation", "test"))
    if Path(task, split).is_dir():
        tests_folder = Path(task)
    else:
        tests_folder = Path(task, TESTS_FOLDER)
        options = with_task_defaults(options, Task.load(task))
    if tests_folder.resolve().is_relative_to(Path(pipeline).resolve()):
        raise InputError(f"{pipeline} holds the labels. Put the pipeline in a folder of its own.")
    rules = read_rules(tests_folder)
    choice = prepare_sandbox(
        engine_options(options, Path(task), Path(task)), {}, progress or Progress()
    )
    grader = Grader(tests_folder, rules, choice.spec, options.pipeline_timeout_s or 3600)
    return grader.grade(Path(pipeline), split)
