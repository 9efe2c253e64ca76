"""What must stay the same for a model's runs to belong in one score."""

from typing import Any

from earthrecord.agent.briefs import SETTING_TOOLS, system_prompt
from earthrecord.agent.models import ModelEntry
from earthrecord.agent.phrasing import is_authors
from earthrecord.engine.own_agent import AgentChoice
from earthrecord.engine.work import model_protocol
from earthrecord.records import Conditions
from earthrecord.records.protocol import (
    COMPACTION,
    COST_LIMIT,
    DESCRIPTIONS,
    SYSTEM_PROMPT,
    TOKEN_LIMIT,
    Protocol,
)
from earthrecord.study.options import StudyOptions
from earthrecord.study.plan import Plan


def protocol_of(
    model: ModelEntry,
    plan: Plan,
    options: StudyOptions,
    agent: AgentChoice,
    conditions: Conditions | None = None,
) -> dict[str, Any]:
    """List all fields of a model's protocol."""
    protocol = model_protocol(model) | shared_fields(plan, options, agent)
    if options.limits.cost_usd:
        # At other prices, the same dollars would be another budget.
        price = model.price and model.price.model_dump()
        protocol[COST_LIMIT] = {"dollars": options.limits.cost_usd, "price": price}
    # A baseline is one fixed program, whichever Python runs it.
    if conditions and not model.is_baseline:
        protocol["environment"] = conditions.environment
    return protocol


def shared_fields(plan: Plan, options: StudyOptions, agent: AgentChoice) -> dict[str, Any]:
    """List the fields that are the same for all models.

    Limits are the requested ones. Each run records what its host made of them.
    """
    fields: dict[str, Any] = {
        **agent.protocol_fields,
        "working time limit (s)": options.limits.working_time_s,
        "message limit": options.limits.messages,
    }
    if options.limits.tokens:
        fields[TOKEN_LIMIT] = options.limits.tokens
    if options.limits.compact_at_tokens:
        fields[COMPACTION] = options.limits.compact_at_tokens
    for item in plan.items:
        fields[SYSTEM_PROMPT.format(item.setting)] = item.brief.system_prompt
        fields[DESCRIPTIONS.format(item.setting)] = dict(plan.descriptions) or None
    if agent.needs_sandbox or any(item.view for item in plan.items):
        fields["tool time-out (s)"] = options.limits.tool_timeout_s
        fields |= {f"sandbox {name}": value for name, value in options.resources}
    return fields


def whose_phrasing(protocol: Protocol) -> str | None:
    """Say how a protocol's prompts differ from the published ones, if they are known to."""
    settings = [setting for setting in SETTING_TOOLS if SYSTEM_PROMPT.format(setting) in protocol]
    prompts = {setting: protocol[SYSTEM_PROMPT.format(setting)] for setting in settings}
    descriptions = [protocol.get(DESCRIPTIONS.format(setting)) for setting in settings]
    if any(text != system_prompt(s) and not is_authors(text) for s, text in prompts.items()):
        return "a prompt of its own"
    if any(each and not is_authors(each) for each in descriptions):
        return "descriptions of its own for the tools"
    if not all(map(is_authors, prompts.values())):
        return "earthrecord's wording of the prompts"
    if not all(descriptions):
        return "earthrecord's descriptions of the tools"
    return None
