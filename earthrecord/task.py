"""The task for `inspect eval earthrecord/earthrecord`.

Every Inspect process imports this module, so all else is imported when the task is made.
"""

import atexit
import json
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from inspect_ai import Epochs, Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, mean, metric, scorer
from inspect_ai.solver import TaskState

if TYPE_CHECKING:
    from earthrecord.study.plan import Item, Plan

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
) -> Task:
    """EarthRecord under Inspect's own runner, with the parameters of the authors' task.

    `earthrecord run` adds what this lacks: resume, caps and a study folder.
    """
    from earthrecord.agent.inspect_sandbox import sandbox_of
    from earthrecord.agent.job import Job
    from earthrecord.agent.outcomes import sample_id
    from earthrecord.agent.standalone import standalone_solver
    from earthrecord.data.views import open_views
    from earthrecord.progress import Progress
    from earthrecord.records import RunLimits
    from earthrecord.study.options import StudyOptions
    from earthrecord.study.plan import make_plan
    from earthrecord.study.sandboxes import prepare_sandbox, with_view

    options = StudyOptions(
        data_dir=data_dir,
        ids=None if ids is None else _items(ids),
        versions=_items(versions),
        setting=setting,
        passes=passes,
        sandbox=sandbox,
        image=None if image == _AUTHORS_IMAGE else image,
    )
    limits = RunLimits(working_time_s=working_limit, messages=message_limit)
    plan, progress, stack = make_plan(options), Progress(), ExitStack()
    atexit.register(stack.close)  # a task is not told when its last evaluation has ended
    names = dict.fromkeys(item.view for item in plan.items if item.view)
    views = stack.enter_context(open_views(data_dir, names, progress))
    spec = prepare_sandbox(options, views, progress).spec if views else None
    items = {sample_id(item.key("", 1)): item for item in plan.items}
    jobs = {
        name: Job(
            key=item.key("", 1),
            brief=item.brief,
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
        scorer=_scorer(plan, items),
        epochs=Epochs(passes, ["mean", f"at_least_{passes}"]),
        fail_on_error=False,
    )


def _items(given: str | Sequence[str]) -> list[str]:
    """Inspect makes a list of `a,b`, and a number of `7`."""
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    return [name for part in parts if (name := str(part).strip())]


def _metadata(item: "Item") -> dict[str, object]:
    question = item.question
    return {
        "pair": question.id,
        "version": question.version,
        "fields": [field.model_dump(exclude_unset=True) for field in question.fields],
        "answerable": question.answerable,
        **({} if item.view else {"sandboxed": False}),
    }


@metric
def answerable_originals() -> Metric:
    """Under `at_least_3`, the leaderboard's pass^3, provided that no sample has failed."""

    def compute(scores: list[SampleScore]) -> float:
        values = [
            each.score.as_float()
            for each in scores
            if (facts := each.sample_metadata) and facts["answerable"]
            if facts["version"] == "original"
        ]
        return sum(values) / len(values) if values else float("nan")

    return compute


def _scorer(plan: "Plan", items: "dict[str, Item]") -> Scorer:
    from earthrecord.scoring import score_run

    @scorer(metrics=[mean(), answerable_originals()])
    def earthrecord_scorer() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            reference = plan.benchmark.reference(items[str(state.sample_id)].question)
            answer, rule = state.store.get("answer"), reference["conclusion"]
            scores = score_run(reference, answer)
            concluded = rule if isinstance(rule, str) else rule[1]
            kept = {name: scores[name] for name in ("abstained", "question_score", "field_scores")}
            return Score(
                value=int(scores["right"]),
                answer=json.dumps(answer.get(concluded)) if answer else None,
                metadata={
                    "answer": answer,
                    **kept,
                    "work_archive": state.store.get("work_archive"),
                },
            )

        return score

    return earthrecord_scorer()
