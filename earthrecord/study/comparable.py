"""Says before any spending whether a study's figures will stand beside the published ones."""

from collections.abc import Mapping
from dataclasses import replace

from earthrecord.analysis.comparability import Setup, comparability
from earthrecord.analysis.results import PASSES
from earthrecord.records import Conditions
from earthrecord.records.protocol import Protocol
from earthrecord.study.options import StudyOptions
from earthrecord.study.plan import Plan, make_plan
from earthrecord.study.protocol import whose_phrasing
from earthrecord.views.opening import View
from earthrecord.views.published import why_not_published

_PILOT = "This is a pilot: its score will not be the benchmark's. The full study reuses its runs."


def comparability_notice(
    plan: Plan,
    options: StudyOptions,
    protocol: Protocol,
    conditions: Conditions | None,
    views: Mapping[str, View],
) -> str:
    """Say whether the study will be comparable. For a pilot, say it of the full study."""
    subject = "This study"
    if plan.is_pilot:
        subject = f"{_PILOT} That study"
        options = replace(options, sample=None, seed=0)
        plan = make_plan(options)
    not_comparable = f"{subject} will not be comparable with the published one"
    if any(getattr(item.question, "synthetic", False) for item in plan.items):
        return f"{not_comparable}: its data are synthetic."
    if reason := why_not_published(options.data_dir):
        return f"{not_comparable}: {reason}."  # nothing else matters then
    found = comparability(
        Setup(
            benchmark=plan.benchmark,
            protocol=protocol,
            phrasing=whose_phrasing(protocol),
            questions_short_of_runs=_questions_short_of_runs(plan, options),
            limits=[options.limits],
            sandboxes=[conditions] if conditions else [],
            has_unverified_views=not all(view.verified for view in views.values()),
            shows_view_names=not all(view.name_hidden for view in views.values()),
        )
    )
    if found.obstacles:
        return f"{not_comparable}: {'; '.join(found.obstacles)}."
    notice = f"{subject} will be comparable with the published one."
    if found.differences:
        notice += f" Reports will state how it differs: {'; '.join(found.differences)}."
    return notice


def _questions_short_of_runs(plan: Plan, options: StudyOptions) -> int:
    """Count those that the command leaves out. The other shards count as part of it."""
    if options.shard:
        plan = make_plan(replace(options, shard=None))
    versions = {item.question.version for item in plan.items}
    offered = {q.id for q in plan.benchmark.questions if q.answerable and q.version in versions}
    asked = {item.question.id for item in plan.items} if plan.passes >= PASSES else set()
    return len(offered - asked)
