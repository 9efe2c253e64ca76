"""What must stay the same for a model's runs to belong in one score."""

from collections.abc import Iterable, Mapping
from typing import Any

from earthrecord.agent.briefs import SETTING_TOOLS, system_prompt
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.phrasing import is_authors
from earthrecord.records import Conditions, Run
from earthrecord.records.options import holds_headers
from earthrecord.records.protocol import DESCRIPTIONS, MODEL_OPTIONS, SYSTEM_PROMPT, Protocol
from earthrecord.study.options import StudyOptions
from earthrecord.study.own_agent import AgentChoice
from earthrecord.study.plan import Plan


def model_terms(model: ModelEntry) -> dict[str, Any]:
    options = model.options
    return {
        "model": model.model,
        "reasoning effort": model.reasoning_effort,
        MODEL_OPTIONS: {name: options[name] for name in options if not holds_headers(name)},
        # A term of their own, so that they extend the first release's studies, which left them out.
        "model headers": {name: options[name] for name in options if holds_headers(name)},
    }


def protocol_terms(
    model: ModelEntry,
    plan: Plan,
    options: StudyOptions,
    agent: AgentChoice,
    conditions: Conditions | None = None,
) -> dict[str, Any]:
    """Limits are the requested ones: what a host clamps them to is recorded with each run."""
    terms = {
        **model_terms(model),
        "agent": agent.identity,
        "working time limit (s)": options.limits.working_time_s,
        "message limit": options.limits.messages,
    }
    for item in plan.items:
        terms[SYSTEM_PROMPT.format(item.setting)] = item.brief.system_prompt
        terms[DESCRIPTIONS.format(item.setting)] = dict(plan.descriptions) or None
    if agent.needs_sandbox or any(item.view for item in plan.items):
        terms["tool time-out (s)"] = options.limits.tool_timeout_s
        terms |= {f"sandbox {name}": value for name, value in options.resources}
    # A baseline is one fixed program, whichever Python runs it.
    if conditions and not model.is_baseline:
        terms["environment"] = conditions.environment
    return terms


def whose_phrasing(terms: Protocol) -> str | None:
    """Say how a protocol's prompts differ from the published ones, if they are known to."""
    settings = [setting for setting in SETTING_TOOLS if SYSTEM_PROMPT.format(setting) in terms]
    prompts = {setting: terms[SYSTEM_PROMPT.format(setting)] for setting in settings}
    descriptions = [terms.get(DESCRIPTIONS.format(setting)) for setting in settings]
    if any(text != system_prompt(s) and not is_authors(text) for s, text in prompts.items()):
        return "a prompt of its own"
    if any(each and not is_authors(each) for each in descriptions):
        return "descriptions of its own for the tools"
    if not all(map(is_authors, prompts.values())):
        return "earthrecord's wording of the prompts"
    if not all(descriptions):
        return "earthrecord's descriptions of the tools"
    return None


def changed_inputs(runs: Iterable[Run], plan: Plan, view_hashes: Mapping[str, str]) -> list[str]:
    """The questions and views that are no longer what the recorded runs were given."""
    items = {(i.setting, i.question.version, i.question.id): i for i in plan.items}
    asked = {key: item.brief.question_sha256 for key, item in items.items()}
    changes = {}
    for run in runs:
        key = (run.setting, run.version, run.question)
        if key not in items:
            continue
        if run.question_sha256 != asked[key]:
            changes[f"question {run.question}"] = "its text or its fields have changed"
        view = items[key].view or ""
        if run.view_sha256 != view_hashes.get(view, run.view_sha256):
            changes[f"view {view}"] = "its files have changed"
    return [f"{thing}: {change}" for thing, change in changes.items()]
