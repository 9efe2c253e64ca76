"""The task for `inspect eval earthrecord/earthrecord`.

Every Inspect process imports this module, so it imports only what Inspect must find by name: the
scorer and the sandbox. All else is imported when the task is made.
"""

import atexit
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from inspect_ai import Epochs, Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, mean, metric, scorer
from inspect_ai.solver import TaskState

from earthrecord.agent.inspect_sandbox import sandbox_of

if TYPE_CHECKING:
    from earthrecord.study.plan import Item

_AUTHORS_IMAGE = "earthrecord-sandbox:1.0"


@task
def earthrecord(
    data_dir: str = "data",
    setting: str = "record",
    versions: str | Sequence[str] = "original",
    passes: int = 3,
    ids: str | Sequence[str] | None = None,
    working_limit: int = 3600,
    message_limit: int = 300,
    image: str = _AUTHORS_IMAGE,
    work_archive_dir: str | None = None,
    sandbox: str = "auto",
    prompts_from: str | None = None,
) -> Task:
    """EarthRecord under Inspect's own runner, with the parameters of the authors' task.

    `earthrecord run` adds what this lacks: resume, caps and a study folder.
    """
    from earthrecord.agent.job import Job
    from earthrecord.agent.outcomes import sample_id
    from earthrecord.agent.standalone import standalone_solver
    from earthrecord.engine.sandboxes import prepare_sandbox, with_view
    from earthrecord.progress import Progress
    from earthrecord.records import RunLimits
    from earthrecord.study.options import StudyOptions
    from earthrecord.study.plan import make_plan
    from earthrecord.views.opening import open_views

    options = StudyOptions(
        data_dir=data_dir,
        ids=None if ids is None else _items(ids),
        versions=_items(versions),
        setting=setting,
        passes=passes,
        sandbox=sandbox,
        prompts_from=prompts_from,
        image=None if image == _AUTHORS_IMAGE else image,
    )
    limits = RunLimits(working_time_s=working_limit, messages=message_limit)
    plan, progress, stack = make_plan(options), Progress(), ExitStack()
    atexit.register(stack.close)  # a task is not told when its last evaluation has ended
    for warning in plan.warnings():
        progress.note(warning)
    names = dict.fromkeys(item.view for item in plan.items if item.view)
    views = stack.enter_context(open_views(data_dir, names, progress))
    spec = prepare_sandbox(options, views, progress).spec if views else None
    items = {sample_id(item.key("", 1)): item for item in plan.items}
    jobs = {
        name: Job(
            key=item.key("", 1),
            brief=item.brief,
            descriptions=dict(plan.descriptions),
            limits=limits,
            sandbox=with_view(spec, views[item.view]) if spec and item.view else None,
        )
        for name, item in items.items()
    }
    samples = [
        Sample(
            item.brief.user_message,
            id=name,
            metadata=_metadata(item),
            sandbox=sandbox_of(jobs[name]),
        )
        for name, item in items.items()
    ]
    return Task(
        dataset=samples,
        solver=standalone_solver(jobs, work_archive_dir),
        scorer=earthrecord_scorer(str(Path(data_dir).absolute()), work_archive_dir),
        message_limit=message_limit,
        epochs=Epochs(passes, ["mean", f"at_least_{passes}"]),
        fail_on_error=False,
    )


def _items(given: str | Sequence[str]) -> list[str]:
    """Read a list. Inspect makes one of `a,b` already, and a number of `7`."""
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    return [name for part in parts if (name := str(part).strip())]


def _metadata(item: "Item") -> dict[str, object]:
    question = item.question
    return {
        "pair": question.id,
        "version": question.version,
        "setting": item.setting,
        "fields": [field.model_dump(exclude_unset=True) for field in question.fields],
        "answerable": question.answerable,
        **({} if item.view else {"sandboxed": False}),
    }


@metric
def answerable_originals() -> Metric:
    """Average over the answerable originals.

    Under `at_least_3`, that is the leaderboard's pass^3, provided that no sample has failed.
    """

    def compute(scores: list[SampleScore]) -> float:
        values = [
            each.score.as_float()
            for each in scores
            if (facts := each.sample_metadata) and facts["answerable"]
            if facts["version"] == "original"
        ]
        return sum(values) / len(values) if values else float("nan")

    return compute


_METRICS = [mean(), answerable_originals()]


@scorer(_METRICS)
def earthrecord_scorer(data_dir: str = "data", work_archive_dir: str | None = None) -> Scorer:
    """Score 1 for a right answer. It reads the references itself, so that no log holds them."""
    from earthrecord.agent.standalone import answer_in, archive_work
    from earthrecord.data import Benchmark
    from earthrecord.scoring.conclusion import conclusion_fields
    from earthrecord.scoring.run import score_run

    benchmark = Benchmark.load(data_dir)

    async def score(state: TaskState, target: Target) -> Score:
        (question,) = benchmark.select([state.metadata["pair"]], [state.metadata["version"]])
        reference, answer = benchmark.reference(question), answer_in(state)
        if "work_archive" not in state.store:  # another solver has run
            state.store.set("work_archive", await archive_work(state, work_archive_dir))
        scores = score_run(reference, answer)
        kept = {name: scores[name] for name in ("abstained", "question_score", "field_scores")}
        return Score(
            value=int(scores["right"]),
            answer=json.dumps(answer.get(conclusion_fields(reference)[0])) if answer else None,
            metadata={"answer": answer, **kept, "work_archive": state.store.get("work_archive")},
        )

    return score


# A log names a scorer without its package, and `inspect score` looks for just that name. Inspect
# registers a name so only for a function that belongs to no package.
def _scorer_by_bare_name(data_dir: str = "data", work_archive_dir: str | None = None) -> Scorer:
    return earthrecord_scorer(data_dir, work_archive_dir)


_scorer_by_bare_name.__module__ = "builtins"
scorer(_METRICS, name="earthrecord_scorer")(_scorer_by_bare_name)
