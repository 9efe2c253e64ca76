"""Asking a model for verdicts. They are runs in a study of their own, so none is paid for twice."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from earthrecord.agent.job import Brief, Job
from earthrecord.agent.models import ModelEntry
from earthrecord.progress import Progress
from earthrecord.records import RunKey, RunLimits, StudyFolder
from earthrecord.records.claims import Claims
from earthrecord.sandbox.backends import MOST_RUNS_AT_ONCE
from earthrecord.study.budget import Budget
from earthrecord.study.feed import StudyFeed, Work
from earthrecord.study.options import StudyOptions

_LIMITS = RunLimits(messages=8)


@dataclass(frozen=True)
class _Verdicts(Work):
    briefs: Mapping[RunKey, Brief]

    def job(self, key: RunKey) -> Job:
        return Job(key=key, brief=self.briefs[key], limits=_LIMITS, needs_answer=True)


def judge(
    model: ModelEntry, briefs: Mapping[str, Brief], options: StudyOptions, progress: Progress
) -> dict[str, dict[str, Any]]:
    """The verdict on each brief that got one. They are kept in `options.out`, by their content."""
    study, budget = StudyFolder(options.out), Budget(options, [model])
    identity = repr((model.model, model.reasoning_effort, model.options))
    keys = {
        name: RunKey(model.id, "judge", "original", b.digest(identity), 1)
        for name, b in briefs.items()
    }
    runs = {key: run for key in keys.values() if (run := study.run(key))}
    if missing := {key: briefs[name] for name, key in keys.items() if key not in runs}:
        from earthrecord.agent.connect import connect
        from earthrecord.agent.runner import run_jobs

        models = {model.id: connect(model, options.server_wait_s)}
        study.create()
        total = len(runs) + len(missing)
        with (
            closing(Claims(study)) as claims,
            progress.bar(model.name, total, unit="verdicts", done=len(runs)) as bar,
        ):
            work = _Verdicts(missing)
            feed = StudyFeed(work, missing, runs.values(), study, budget, claims, progress, bar)
            run_jobs(feed, models, options.max_samples or MOST_RUNS_AT_ONCE)
        runs |= feed.runs
    return {name: runs[key].answer or {} for name, key in keys.items() if key in runs}
