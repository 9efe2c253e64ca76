"""An agent at a task, on the one runner; then, once, the test."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from earthrecord.agent.models import SELF_TRAINING, ModelEntry, resolve_models
from earthrecord.errors import InputError, unknown
from earthrecord.files import StrPath
from earthrecord.progress import Progress
from earthrecord.records.protocol import changed_protocol, protocol_differences
from earthrecord.records.run import timestamp
from earthrecord.report.summary import fault_list
from earthrecord.study import StudyOptions
from earthrecord.study.batch import Batch
from earthrecord.study.machine import prepare_machine
from earthrecord.study.own_agent import AgentChoice, choose_agent
from earthrecord.study.sandboxes import prepare_sandbox
from earthrecord.study.terms import model_terms
from earthrecord.verifier.attempts import Attempts
from earthrecord.verifier.desk import Desk
from earthrecord.verifier.lineage import Final, Lineage, Tested, best_of, study_path
from earthrecord.verifier.metrics.answers import WITHOUT_WORDNET, meanings
from earthrecord.verifier.options import VerifierOptions, settled, study_options
from earthrecord.verifier.result import VerifierResult, load_result, run_key
from earthrecord.verifier.sealed import Grader, Verdict
from earthrecord.verifier.task import SEALED, Task, read_rules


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
    options = settled(options or VerifierOptions(), loaded)
    entry, *others = resolve_models([model], options.config)
    if others or (entry.is_baseline and entry.model != SELF_TRAINING):
        raise InputError(f"A task takes one model. The one that needs no key is {SELF_TRAINING}.")
    asked = study_options(options, loaded.folder, study_path(loaded, options.out))
    agent, lineage = choose_agent(asked), Lineage(Path(asked.out), entry.id)
    terms = _terms(loaded, entry, agent, options, asked)
    batch = Batch(entry, [run_key(loaded, entry.id)], asked, terms)
    with lineage.held():
        _check_protocol(batch, lineage)
        if options.finish and not (batch.runs or best_of(lineage.submissions(), 1)):
            raise InputError(f"There is nothing to finish: {entry.id} has no verified pipeline.")
        if not lineage.tested:
            _finish(loaded, batch, lineage, agent, options, progress)
    result = load_result(loaded.folder, entry.id, options.out)
    if not lineage.final:
        result.warnings.extend(fault_list(batch.faults, batch.study.path))
        result.warnings.extend([f"Stopped at {batch.cap}."] * bool(batch.cap))
    return result


def _finish(
    task: Task,
    batch: Batch,
    lineage: Lineage,
    agent: AgentChoice,
    options: VerifierOptions,
    progress: Progress,
) -> None:
    def is_over() -> bool:
        return (
            options.finish
            or bool(batch.runs)
            or round((options.budget_s or 0) - lineage.elapsed_s) < 1
        )

    # A test that was cut short needs no model, and so no key.
    entries = [] if lineage.final or is_over() else [batch.model]
    machine = prepare_machine(
        entries,
        batch.options,
        agent,
        {},
        progress,
        needs_sandbox=True,
        is_trusted=batch.model.is_baseline,
    )
    assert machine.spec
    assert machine.conditions
    if not batch.model.is_baseline:
        batch.terms = {**batch.terms, "environment": machine.conditions.environment}
        _check_protocol(batch, lineage)
    grader = Grader(task.folder / SEALED, task.rules, machine.spec, options.pipeline_timeout_s or 0)
    if entries:
        if task.rules.kind == "answers" and not meanings():
            progress.note(WITHOUT_WORDNET)
        desk = Desk(lineage, grader, options.max_calls, progress)
        with desk.open():
            work = Attempts(task, lineage, desk, machine.spec, agent, options)
            batch.run(work, progress, "runs", replace(machine, host=desk))
    if not lineage.final and is_over():
        best = best_of(lineage.submissions(), task.rules.sign)
        sha256, n = (best.submission_sha256, best.n) if best else (lineage.left, None)
        lineage.set_final(Final(submission_sha256=sha256, n=n))
    if final := lineage.final:
        verdict = Verdict("invalid_submission")
        if final.submission_sha256:
            progress.note("Scoring the final pipeline on the test split.")
            verdict = grader.grade(lineage.pipeline(final.submission_sha256), "test")
        lineage.set_tested(
            Tested(status=verdict.status, score=verdict.score, finished_at=timestamp())
        )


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
        options, sealed = settled(options, Task.load(task)), sealed / SEALED
    if sealed.resolve().is_relative_to(Path(pipeline).resolve()):
        raise InputError(f"{pipeline} holds the labels. Put the pipeline in a folder of its own.")
    rules = read_rules(sealed)
    choice = prepare_sandbox(
        study_options(options, Path(task), Path(task)), {}, progress or Progress()
    )
    grader = Grader(sealed, rules, choice.spec, options.pipeline_timeout_s or 3600)
    return grader.grade(Path(pipeline), split)


def _terms(
    task: Task, model: ModelEntry, agent: AgentChoice, options: VerifierOptions, asked: StudyOptions
) -> dict[str, Any]:
    terms = model_terms(model) | {
        "recorded as": model.id,
        "agent": agent.identity,
        "task": task.checked_identity(),
        "instruction": task.instruction,
        "metric": task.rules.model_dump(mode="json", exclude={"convention"}),
        "budget (s)": options.budget_s,
        "calls": options.max_calls,
        "pipeline time-out (s)": options.pipeline_timeout_s,
        "message limit": options.messages,
        "sandbox gpus": options.gpus,
        **{f"sandbox {name}": value for name, value in asked.resources},
    }
    return terms | ({"WordNet": bool(meanings())} if task.rules.kind == "answers" else {})


def _check_protocol(batch: Batch, lineage: Lineage) -> None:
    """A lineage binds its protocol before there is any record of a run."""
    differences = protocol_differences(batch.study, batch.model.id, batch.terms)
    if differences and (batch.runs or lineage.submissions() or lineage.final):
        raise changed_protocol(batch.study, batch.model.id, differences)
    if differences:  # nothing came of the earlier start, so this one begins afresh
        lineage.set_clock(0)
