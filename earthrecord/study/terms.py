"""What must stay the same for a model's runs to belong in one score."""

from collections.abc import Iterable, Mapping
from typing import Any

from earthrecord.agent.models import ModelEntry
from earthrecord.records import Conditions, Run
from earthrecord.records.options import holds_headers
from earthrecord.records.protocol import MODEL_OPTIONS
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
    terms |= {f"system prompt ({item.setting})": item.brief.system_prompt for item in plan.items}
    if agent.needs_sandbox or any(item.view for item in plan.items):
        terms["tool time-out (s)"] = options.limits.tool_timeout_s
        terms |= {f"sandbox {name}": value for name, value in options.resources}
    # A baseline is one fixed program, whichever Python runs it.
    if conditions and not model.is_baseline:
        terms["environment"] = conditions.environment
    return terms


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
