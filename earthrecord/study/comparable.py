"""Says before any spending whether a study's figures will stand beside the published ones."""

from collections.abc import Mapping
from dataclasses import replace

from earthrecord.analysis.comparability import Setup, comparability
from earthrecord.analysis.results import PASSES
from earthrecord.data.views import View
from earthrecord.records import Conditions
from earthrecord.study.plan import make_plan
from earthrecord.study.standing import Standing
from earthrecord.study.terms import whose_phrasing


def comparability_notice(
    standing: Standing, conditions: Conditions | None, views: Mapping[str, View]
) -> str:
    terms = standing.terms(standing.models[0])
    found = comparability(
        Setup(
            benchmark=standing.plan.benchmark,
            protocol=terms,
            phrasing=whose_phrasing(terms),
            questions_short_of_runs=_questions_short_of_runs(standing),
            limits=[standing.options.limits],
            sandboxes=[conditions] if conditions else [],
            has_unverified_views=not all(view.verified for view in views.values()),
            shows_view_names=not all(view.name_hidden for view in views.values()),
        )
    )
    lines = ["This study will be comparable with the published one."]
    if found.obstacles:
        lines = ["This study will not be comparable with the published one:"]
        lines += [f"  - {obstacle}" for obstacle in found.obstacles]
    if found.differences:
        lines.append(f"Reports will state how it differs: {'; '.join(found.differences)}.")
    return "\n".join(lines)


def _questions_short_of_runs(standing: Standing) -> int:
    """Count those that the command leaves out. The other shards count as part of it."""
    options = standing.options
    plan = make_plan(replace(options, shard=None)) if options.shard else standing.plan
    versions = {item.question.version for item in plan.items}
    offered = {q.id for q in plan.benchmark.questions if q.answerable and q.version in versions}
    asked = {item.question.id for item in plan.items} if plan.passes >= PASSES else set()
    return len(offered - asked)
