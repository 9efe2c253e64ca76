"""Says before any spending whether a study's figures will stand beside the published ones."""

from collections.abc import Iterator, Mapping

from earthrecord.agent.briefs import system_prompt
from earthrecord.analysis.departures import limit_departures, sandbox_departures
from earthrecord.data.published import why_not_published
from earthrecord.data.views import View
from earthrecord.records import Conditions
from earthrecord.sandbox import Resources
from earthrecord.study.standing import Standing
from earthrecord.units import counted


def comparability(
    standing: Standing, conditions: Conditions | None, views: Mapping[str, View]
) -> str:
    items = standing.plan.items
    ours = {item.setting: item.brief.system_prompt == system_prompt(item.setting) for item in items}
    if all(ours.values()):
        wording = "The prompts state the published facts in our own words."
    else:
        own = " and ".join(setting for setting in ours if not ours[setting])
        wording = (
            f"The prompt for {own} is your own" + "; the others are ours" * any(ours.values()) + "."
        )
    if reasons := list(_departures(standing, conditions, views)):
        listed = "".join(f"  - {reason}\n" for reason in reasons)
        return f"This study will not be comparable with the published one:\n{listed}{wording}"
    return f"This study will be comparable with the published one. {wording}"


def _departures(
    standing: Standing, conditions: Conditions | None, views: Mapping[str, View]
) -> Iterator[str]:
    plan, options = standing.plan, standing.options
    if reason := why_not_published(options.data_dir):
        yield reason
    asked = {item.question.id for item in plan.items}
    versions = {item.question.version for item in plan.items}
    offered = {q.id for q in plan.benchmark.questions if q.version in versions}
    if asked != offered and (options.ids or options.available):
        yield f"{len(asked):,} of the {counted(len(offered), 'question')}"
    if plan.passes < 3:
        yield f"{counted(plan.passes, 'pass', 'passes')}, not 3"
    yield from limit_departures(options.limits)
    if standing.agent.own:
        yield "an agent of your own, not the published loop"
    if conditions:
        yield from sandbox_departures(conditions)
    elif standing.view_states and options.resources != Resources():
        yield "other limits of the sandbox than the published ones"
    if unverified := sum(not view.verified for view in views.values()):
        yield counted(unverified, "unverified view")
    if not all(view.name_hidden for view in views.values()):
        yield "the agent can read the names of views"
